/* The log's stream. A batch of records is one message, or several in a row, and counts once its last is
 * stored.
 *
 *   message   version:1 flags:1 id:8 previous:8, then its share of the batch
 *
 * One message is in flight at a time, and names the sequence that must come before it. With several in
 * flight, those behind a refused one could be stored, as their numbers might then match. */
#include <inttypes.h>

#include "cluster/node.h"

enum {
    MESSAGE_VERSION = 1,
    HEADER_BYTES = 18,
    FLAG_FIRST = 1,
    FLAG_LAST = 2,
    STORED_OVERHEAD_BYTES = 100, /* What NATS keeps beside each message. */

    WRITE_PATIENCE_US = 10000000, /* NATS takes several seconds to replace a stream's leader. */
    RETRY_MS = 50,
    READ_WAIT_MS = 50,
    STALL_US = 1000000,
    APPLIED_BYTES_MAX = 1024 * 1024,

    /* Servers from 2.11 on say this of a wrong last sequence while another message is being stored. */
    WRONG_LAST_SEQUENCE_IN_FLIGHT = 10164,
};

typedef struct {
    unsigned flags;
    uint64_t id, previous;
    Bytes share;
} Message;

static bool message_decode(Bytes bytes, Message *out) {
    if (bytes.length < HEADER_BYTES || bytes.data[0] != MESSAGE_VERSION) return false;
    out->flags = (unsigned char)bytes.data[1];
    memcpy(&out->id, bytes.data + 2, sizeof out->id);
    memcpy(&out->previous, bytes.data + 10, sizeof out->previous);
    out->share = (Bytes){bytes.data + HEADER_BYTES, bytes.length - HEADER_BYTES};
    return true;
}

static void message_encode(Buffer *out, const Message *message) {
    buffer_byte(out, MESSAGE_VERSION);
    buffer_byte(out, (char)message->flags);
    buffer_append(out, &message->id, sizeof message->id);
    buffer_append(out, &message->previous, sizeof message->previous);
    buffer_append(out, message->share.data, message->share.length);
}

static void move_head(Cluster *cluster, uint64_t sequence, const Message *message) {
    cluster->journal.head = (Place){sequence, message->id};
    if ((message->flags & FLAG_LAST) != 0) cluster->journal.whole = cluster->journal.head;
    cluster->log.bytes += message->share.length + STORED_OVERHEAD_BYTES;
}

/* After a try whose answer was lost: ENTAIL_OK if the place is this message's, ENTAIL_CONFLICT if it is
 * another's. */
static Status look_at(Cluster *cluster, uint64_t sequence, uint64_t id, Error *err) {
    natsMsg *stored = NULL;
    jsErrCode code = 0;
    natsStatus status =
        js_GetMsg(&stored, cluster->broker.quick, cluster->broker.log_stream.text, sequence, NULL, &code);
    if (status != NATS_OK) {
        (void)broker_failure(&cluster->broker, status, code, "looking for a commit", err);
        return ENTAIL_OVERLOADED;
    }
    Message message;
    bool is_ours =
        message_decode((Bytes){natsMsg_GetData(stored), (size_t)natsMsg_GetDataLength(stored)}, &message) &&
        message.id == id;
    natsMsg_Destroy(stored);
    return is_ours ? ENTAIL_OK : ENTAIL_CONFLICT;
}

/* One try. `*doubtful` is set once any try may have been stored without our hearing of it. */
static Status try_to_store(Cluster *cluster, natsMsg *sent, uint64_t id, uint64_t *sequence, bool *doubtful,
                           Error *err) {
    if (!broker_is_connected(&cluster->broker))
        return error_set(err, ENTAIL_OVERLOADED, "NATS: not connected");
    jsPubAck *ack = NULL;
    jsErrCode code = 0;
    natsStatus status = js_PublishMsg(&ack, cluster->broker.quick, sent, NULL, &code);
    if (status == NATS_OK) {
        *sequence = ack->Sequence;
        jsPubAck_Destroy(ack);
        return ENTAIL_OK;
    }
    if (code == JSStreamWrongLastSequenceErr || (int)code == WRONG_LAST_SEQUENCE_IN_FLIGHT)
        return *doubtful ? look_at(cluster, *sequence, id, err) : ENTAIL_CONFLICT;
    Status failure =
        broker_failure(&cluster->broker, status, code,
                       broker_name("storing a commit in %s", cluster->broker.log_stream.text).text, err);
    if (failure == ENTAIL_NO_SPACE && !*doubtful) return failure;
    *doubtful |= status != NATS_NO_RESPONDERS;
    return ENTAIL_OVERLOADED;
}

static Status store(Cluster *cluster, const Message *message, Buffer *scratch, Error *err) {
    uint64_t sequence = cluster->journal.head.sequence + 1;
    natsMsg *sent = NULL;
    buffer_clear(scratch);
    message_encode(scratch, message);
    TRY(buffer_status(scratch));
    TRY_ALLOC(natsMsg_Create(&sent, cluster->broker.log_subject.text, NULL, scratch->data,
                             (int)scratch->length) == NATS_OK);
    /* By hand, since the library's option takes 0 for "check nothing". */
    Status status = natsMsgHeader_Set(sent, "Nats-Expected-Last-Sequence",
                                      broker_name("%" PRIu64, sequence - 1).text) == NATS_OK
                        ? ENTAIL_OVERLOADED
                        : ENTAIL_NO_MEMORY;
    bool doubtful = false;
    for (int64_t until_us = cluster_now_us(cluster) + WRITE_PATIENCE_US; status == ENTAIL_OVERLOADED;) {
        status = try_to_store(cluster, sent, message->id, &sequence, &doubtful, err);
        if (status != ENTAIL_OVERLOADED || cluster_now_us(cluster) > until_us || cluster->stopping) break;
        pause_ms(RETRY_MS);
    }
    natsMsg_Destroy(sent);
    if (status == ENTAIL_OK) move_head(cluster, sequence, message);
    /* Until its last message is sent, a batch cannot count. */
    bool may_count = doubtful && (message->flags & FLAG_LAST) != 0;
    return status == ENTAIL_OVERLOADED && may_count ? ENTAIL_OUTCOME_UNKNOWN : status;
}

Status journal_write(Cluster *cluster, Bytes records, Error *err) {
    Buffer scratch = buffer_make(cluster->memory);
    Status status = ENTAIL_OK;
    for (unsigned flags = FLAG_FIRST; status == ENTAIL_OK && (flags == FLAG_FIRST || records.length > 0);
         flags = 0) {
        Bytes share = records;
        if (share.length > cluster->broker.piece_bytes) share.length = cluster->broker.piece_bytes;
        records = (Bytes){records.data + share.length, records.length - share.length};
        Message message = {flags | (records.length == 0 ? FLAG_LAST : 0), cluster_random(cluster),
                           cluster->journal.head.id, share};
        status = store(cluster, &message, &scratch, err);
        watch_advance(
            cluster); /* Each time, or a long upload would put the leader out of touch with itself. */
    }
    buffer_free(&scratch);
    return status;
}

void journal_rewind(Cluster *cluster) {
    Journal *journal = &cluster->journal;
    tail_close(&journal->tail);
    buffer_free(&journal->batches);
    journal->head = journal->whole;
    journal->whole_bytes = 0;
    journal->within_batch = false;
}

static Status take(Cluster *cluster, uint64_t sequence, Bytes bytes, Error *err) {
    Journal *journal = &cluster->journal;
    Message message;
    if (!message_decode(bytes, &message))
        return error_set(err, ENTAIL_CORRUPT,
                         "message %" PRIu64 " of %s is not understood; a later version may have written it",
                         sequence, cluster->broker.log_stream.text);
    /* NATS has lost messages that we applied, and others have taken their numbers. */
    if (cluster->started && message.previous != 0 && journal->head.id != 0 &&
        message.previous != journal->head.id)
        return error_set(err, ENTAIL_CONFLICT,
                         "message %" PRIu64 " does not follow the one that this node has: NATS has lost data",
                         sequence);
    if ((message.flags & FLAG_FIRST) != 0) { /* Any batch that is open was given up. */
        journal->batches.length = journal->whole_bytes;
        journal->within_batch = true;
    }
    if (journal->within_batch) buffer_append(&journal->batches, message.share.data, message.share.length);
    TRY(buffer_status(&journal->batches));
    if ((message.flags & FLAG_LAST) != 0) {
        journal->whole_bytes = journal->batches.length;
        journal->within_batch = false;
    }
    move_head(cluster, sequence, &message);
    return ENTAIL_OK;
}

static Status open_tail(Cluster *cluster, Error *err) {
    Broker *broker = &cluster->broker;
    Journal *journal = &cluster->journal;
    StreamInfo stream;
    TRY(jetstream_describe(broker, &broker->log_stream, QUICK_MS, &stream, err));
    if (stream.first > journal->head.sequence + 1)
        return error_set(err, ENTAIL_NOT_FOUND, "the log has been trimmed past this node's place in it");
    Status status = tail_open(&journal->tail, broker, &broker->log_stream, &broker->log_subject,
                              journal->head.sequence + 1, err);
    journal->read_us = cluster_now_us(cluster);
    return status;
}

static Status apply_whole_batches(Cluster *cluster, ApplyFn *apply, void *context, Error *err) {
    Journal *journal = &cluster->journal;
    Buffer *batches = &journal->batches;
    if (journal->whole_bytes > 0) {
        TRY(apply(context, (Bytes){batches->data, journal->whole_bytes}, err));
        batches->length -= journal->whole_bytes;
        memmove(batches->data, batches->data + journal->whole_bytes, batches->length);
        journal->whole_bytes = 0;
        if (batches->length == 0 && batches->capacity > (size_t)4 * APPLIED_BYTES_MAX) buffer_free(batches);
    }
    watch_advance(cluster);
    return ENTAIL_OK;
}

Status journal_read(Cluster *cluster, ApplyFn *apply, void *context, bool *found_some, Error *err) {
    Journal *journal = &cluster->journal;
    *found_some = false;
    if (journal->tail.subscription == NULL) TRY(open_tail(cluster, err));
    uint64_t sequence = 0;
    Bytes bytes;
    bool skips = false;
    while (journal->whole_bytes < APPLIED_BYTES_MAX &&
           tail_next(&journal->tail, *found_some ? 0 : READ_WAIT_MS, &sequence, &bytes)) {
        skips = sequence != journal->head.sequence + 1;
        if (skips) break;
        TRY(take(cluster, sequence, bytes, err));
        *found_some = true;
    }
    if (*found_some) TRY(apply_whole_batches(cluster, apply, context, err));
    int64_t now_us = cluster_now_us(cluster);
    if (*found_some || cluster->last_seen <= journal->head.sequence) journal->read_us = now_us;
    bool is_broken = journal->tail.is_broken;
    if (skips || is_broken || now_us - journal->read_us > STALL_US) tail_close(&journal->tail);
    if (skips) return error_set(err, ENTAIL_OVERLOADED, "NATS skipped a message of the log");
    return is_broken ? error_set(err, ENTAIL_OVERLOADED, "NATS: the delivery of the log broke off")
                     : ENTAIL_OK;
}
