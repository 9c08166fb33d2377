/* Reads and writes the commit log's stream. A batch of records is one message, or several in a row, and is
 * committed once its last message is stored.
 *
 *   message   version:1 flags:1 id:8 previous:8, then its part of the batch
 *
 * One message is in flight at a time, and names the sequence number that must come before it. With several in
 * flight, the ones after a refused message could still be stored, if their numbers happened to match.
 *
 * The messages of a batch that did not fit are deleted, which leaves a gap in the numbers. So a message that
 * does not directly follow a whole batch names the end of the last one, in a header. A reader that has that
 * batch knows that a gap before the message held no commit. */
#include <inttypes.h>
#include <stdlib.h>

#include "cluster/node.h"

#define LAST_BATCH_HEADER "Entail-Last-Batch"

enum {
    MESSAGE_VERSION = 1,
    HEADER_BYTES = 18,
    FLAG_FIRST = 1,
    FLAG_LAST = 2,
    STORED_OVERHEAD_BYTES = 100, /* What NATS keeps beside each message. */

    WRITE_TIMEOUT_US = 10000000, /* NATS takes several seconds to replace a stream's leader. */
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
    Bytes payload;
} LogMessage;

static bool message_decode(Bytes bytes, LogMessage *out) {
    if (bytes.length < HEADER_BYTES || bytes.data[0] != MESSAGE_VERSION) return false;
    out->flags = (unsigned char)bytes.data[1];
    memcpy(&out->id, bytes.data + 2, sizeof out->id);
    memcpy(&out->previous, bytes.data + 10, sizeof out->previous);
    out->payload = (Bytes){bytes.data + HEADER_BYTES, bytes.length - HEADER_BYTES};
    return true;
}

static void message_encode(Buffer *out, const LogMessage *message) {
    buffer_byte(out, MESSAGE_VERSION);
    buffer_byte(out, (char)message->flags);
    buffer_append(out, &message->id, sizeof message->id);
    buffer_append(out, &message->previous, sizeof message->previous);
    buffer_append(out, message->payload.data, message->payload.length);
}

static void move_head(Cluster *cluster, uint64_t sequence, const LogMessage *message) {
    cluster->commits.head = (LogPosition){sequence, message->id};
    if ((message->flags & FLAG_LAST) != 0) cluster->commits.batch_end = cluster->commits.head;
    cluster->log.bytes += message->payload.length + STORED_OVERHEAD_BYTES;
}

Status commit_log_check_message(Cluster *cluster, uint64_t sequence, uint64_t id, Error *err) {
    natsMsg *stored = NULL;
    jsErrCode code = 0;
    natsStatus status =
        js_GetMsg(&stored, cluster->broker.js_short, cluster->broker.log_stream.text, sequence, NULL, &code);
    if (status != NATS_OK) {
        (void)broker_failure(&cluster->broker, status, code, "looking for a commit", err);
        return ENTAIL_OVERLOADED;
    }
    LogMessage message;
    bool is_ours =
        message_decode((Bytes){natsMsg_GetData(stored), (size_t)natsMsg_GetDataLength(stored)}, &message) &&
        message.id == id;
    natsMsg_Destroy(stored);
    return is_ours ? ENTAIL_OK : ENTAIL_CONFLICT;
}

/* `*maybe_stored` is set once any attempt may have been stored without being acknowledged. */
static Status try_to_store(Cluster *cluster, natsMsg *sent, uint64_t id, uint64_t *sequence,
                           bool *maybe_stored, Error *err) {
    if (!broker_is_connected(&cluster->broker))
        return error_set(err, ENTAIL_OVERLOADED, "NATS: not connected");
    jsPubAck *ack = NULL;
    jsErrCode code = 0;
    natsStatus status = js_PublishMsg(&ack, cluster->broker.js_short, sent, NULL, &code);
    if (status == NATS_OK) {
        *sequence = ack->Sequence;
        jsPubAck_Destroy(ack);
        return ENTAIL_OK;
    }
    if (code == JSStreamWrongLastSequenceErr || (int)code == WRONG_LAST_SEQUENCE_IN_FLIGHT)
        return *maybe_stored ? commit_log_check_message(cluster, *sequence, id, err) : ENTAIL_CONFLICT;
    Status failure =
        broker_failure(&cluster->broker, status, code,
                       short_text("storing a commit in %s", cluster->broker.log_stream.text).text, err);
    if (failure == ENTAIL_NO_SPACE && !*maybe_stored) return failure;
    *maybe_stored |= status != NATS_NO_RESPONDERS;
    return ENTAIL_OVERLOADED;
}

static Status store(Cluster *cluster, const LogMessage *message, Buffer *scratch, Error *err) {
    uint64_t sequence = cluster->commits.head.sequence + 1;
    natsMsg *sent = NULL;
    buffer_clear(scratch);
    message_encode(scratch, message);
    TRY(buffer_status(scratch));
    TRY_ALLOC(natsMsg_Create(&sent, cluster->broker.log_subject.text, NULL, scratch->data,
                             (int)scratch->length) == NATS_OK);
    /* By hand, since the library's option takes 0 for "check nothing". */
    Status status = natsMsgHeader_Set(sent, "Nats-Expected-Last-Sequence",
                                      short_text("%" PRIu64, sequence - 1).text) == NATS_OK
                        ? ENTAIL_OVERLOADED
                        : ENTAIL_NO_MEMORY;
    LogPosition batch_end = cluster->commits.batch_end;
    if (batch_end.sequence != sequence - 1 &&
        natsMsgHeader_Set(sent, LAST_BATCH_HEADER,
                          short_text("%" PRIu64 " %" PRIu64, batch_end.sequence, batch_end.id).text) !=
            NATS_OK)
        status = ENTAIL_NO_MEMORY;
    bool maybe_stored = false;
    for (int64_t until_us = cluster_now_us(cluster) + WRITE_TIMEOUT_US; status == ENTAIL_OVERLOADED;) {
        status = try_to_store(cluster, sent, message->id, &sequence, &maybe_stored, err);
        if (status != ENTAIL_OVERLOADED || cluster_now_us(cluster) > until_us || cluster->stopping) break;
        nats_Sleep(RETRY_MS);
    }
    natsMsg_Destroy(sent);
    if (status == ENTAIL_OK) move_head(cluster, sequence, message);
    /* A batch cannot be committed before its last message has been sent. */
    bool may_be_committed = maybe_stored && (message->flags & FLAG_LAST) != 0;
    return status == ENTAIL_OVERLOADED && may_be_committed ? ENTAIL_OUTCOME_UNKNOWN : status;
}

Status commit_log_write(Cluster *cluster, Bytes records, Error *err) {
    ASSERT(pthread_mutex_trylock(&cluster->commits.lock) != 0);
    Buffer scratch FREED_BY(buffer_free) = buffer_make(cluster->memory);
    Status status = ENTAIL_OK;
    for (unsigned flags = FLAG_FIRST; status == ENTAIL_OK && (flags == FLAG_FIRST || records.length > 0);
         flags = 0) {
        Bytes payload = records;
        if (payload.length > cluster->broker.body_bytes_max) payload.length = cluster->broker.body_bytes_max;
        records = (Bytes){records.data + payload.length, records.length - payload.length};
        LogMessage message = {flags | (records.length == 0 ? FLAG_LAST : 0), cluster_random(cluster),
                              cluster->commits.head.id, payload};
        status = store(cluster, &message, &scratch, err);
        monitor_advance(cluster); /* Or a long write would put the leader itself out of touch. */
    }
    return status;
}

/* Whether NATS answered. If it refuses, the message has gone already, or stays until the log is trimmed. */
static bool delete_message(Cluster *cluster, uint64_t sequence) {
    jsErrCode code = 0;
    return js_DeleteMsg(cluster->broker.js_short, cluster->broker.log_stream.text, sequence, NULL, &code) ==
               NATS_OK ||
           code != 0;
}

/* A node is up to date, and may take over, only once it has read the stream's last message. So that one stays
 * until an empty batch follows it, for which deleting the others makes room. */
void commit_log_discard(Cluster *cluster) {
    ASSERT(pthread_mutex_trylock(&cluster->commits.lock) != 0);
    uint64_t first = cluster->commits.batch_end.sequence + 1, last = cluster->commits.head.sequence;
    if (first > last) return;
    for (uint64_t sequence = first; sequence < last; sequence++)
        if (cluster->stopping || !delete_message(cluster, sequence)) return;
    if (commit_log_write(cluster, bytes_of(""), &(Error){0}) == ENTAIL_OK)
        (void)delete_message(cluster, last);
}

void commit_log_rewind(Cluster *cluster) {
    CommitLog *commits = &cluster->commits;
    consumer_close(&commits->consumer);
    buffer_free(&commits->batches);
    commits->head = commits->batch_end;
    commits->complete_bytes = 0;
    commits->within_batch = false;
}

static Status fail_trimmed(Error *err) {
    return error_set(err, ENTAIL_NOT_FOUND, "the log has been trimmed past this node's position");
}

/* Whether no batch was completed between the last one that this node read and the consumer's message. */
static bool follows_last_batch(const CommitLog *commits) {
    const char *header = NULL;
    char *rest = NULL;
    if (natsMsgHeader_Get(commits->consumer.message, LAST_BATCH_HEADER, &header) != NATS_OK) return false;
    uint64_t sequence = strtoull(header, &rest, 10), id = strtoull(rest, NULL, 10);
    return sequence == commits->batch_end.sequence &&
           (id == commits->batch_end.id || id == 0 || commits->batch_end.id == 0);
}

static Status read_message(Cluster *cluster, uint64_t sequence, Bytes bytes, Error *err) {
    CommitLog *commits = &cluster->commits;
    LogMessage message;
    if (!message_decode(bytes, &message))
        return error_set(err, ENTAIL_CORRUPT,
                         "message %" PRIu64 " of %s is not understood; a later version may have written it",
                         sequence, cluster->broker.log_stream.text);
    /* NATS has lost messages that we applied, and others have taken their numbers. */
    bool is_next = sequence == commits->head.sequence + 1;
    if (is_next && cluster->started && message.previous != 0 && commits->head.id != 0 &&
        message.previous != commits->head.id)
        return error_set(err, ENTAIL_CONFLICT,
                         "message %" PRIu64 " does not follow the one that this node has: NATS has lost data",
                         sequence);
    if ((message.flags & FLAG_FIRST) != 0 || !is_next) { /* Any batch that is open was given up. */
        commits->batches.length = commits->complete_bytes;
        commits->within_batch = (message.flags & FLAG_FIRST) != 0;
    }
    if (!commits->within_batch && (message.flags & FLAG_LAST) != 0) return fail_trimmed(err);
    if (commits->within_batch) buffer_append(&commits->batches, message.payload.data, message.payload.length);
    TRY(buffer_status(&commits->batches));
    if ((message.flags & FLAG_LAST) != 0) {
        commits->complete_bytes = commits->batches.length;
        commits->within_batch = false;
    }
    move_head(cluster, sequence, &message);
    return ENTAIL_OK;
}

static Status open_consumer(Cluster *cluster, Error *err) {
    Broker *broker = &cluster->broker;
    CommitLog *commits = &cluster->commits;
    StreamInfo stream;
    TRY(jetstream_describe(broker, &broker->log_stream, SHORT_WAIT_MS, &stream, err));
    commits->starts_later = stream.first > commits->head.sequence + 1;
    if (commits->starts_later && stream.first > stream.last) return fail_trimmed(err);
    Status status = consumer_open(&commits->consumer, broker, &broker->log_stream, &broker->log_subject,
                                  commits->head.sequence + 1, err);
    commits->read_us = cluster_now_us(cluster);
    return status;
}

static Status apply_complete_batches(Cluster *cluster, ApplyFn *apply, void *context, Error *err) {
    CommitLog *commits = &cluster->commits;
    Buffer *batches = &commits->batches;
    ASSERT(commits->complete_bytes <= batches->length);
    if (commits->complete_bytes > 0) {
        TRY(apply(context, (Bytes){batches->data, commits->complete_bytes}, err));
        batches->length -= commits->complete_bytes;
        memmove(batches->data, batches->data + commits->complete_bytes, batches->length);
        commits->complete_bytes = 0;
        if (batches->length == 0 && batches->capacity > (size_t)4 * APPLIED_BYTES_MAX) buffer_free(batches);
    }
    monitor_advance(cluster);
    return ENTAIL_OK;
}

Status commit_log_read(Cluster *cluster, ApplyFn *apply, void *context, bool *found_some, Error *err) {
    CommitLog *commits = &cluster->commits;
    *found_some = false;
    if (commits->consumer.subscription == NULL) TRY(open_consumer(cluster, err));
    uint64_t sequence = 0;
    Bytes bytes;
    bool skips = false;
    while (commits->complete_bytes < APPLIED_BYTES_MAX &&
           consumer_next(&commits->consumer, *found_some ? 0 : READ_WAIT_MS, &sequence, &bytes)) {
        skips = sequence != commits->head.sequence + 1 &&
                (sequence <= commits->head.sequence || !follows_last_batch(commits));
        if (skips) break;
        TRY(read_message(cluster, sequence, bytes, err));
        *found_some = true;
        commits->starts_later = false;
    }
    if (*found_some) TRY(apply_complete_batches(cluster, apply, context, err));
    int64_t now_us = cluster_now_us(cluster);
    if (*found_some || cluster->progress.last_seen <= commits->head.sequence) commits->read_us = now_us;
    bool is_broken = commits->consumer.is_broken;
    if (skips || is_broken || now_us - commits->read_us > STALL_US) consumer_close(&commits->consumer);
    if (skips && commits->starts_later) return fail_trimmed(err);
    if (skips) return error_set(err, ENTAIL_OVERLOADED, "NATS skipped a message of the log");
    return is_broken ? error_set(err, ENTAIL_OVERLOADED, "NATS: the delivery of the log broke off")
                     : ENTAIL_OK;
}
