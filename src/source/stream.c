/* Follows the slot. While the writer commits one batch, the next gathers, so small transactions share a probe
 * and a sync. A batch is handed over only between transactions.
 *
 * Three positions matter. `received` is how far the stream has got, by commits or by keepalives. The stored
 * one is as far as the graph has committed. Only that is ever confirmed, so the slot is never ahead of it. */
#include <poll.h>
#include <sys/eventfd.h>

#include "source/pgoutput.h"

enum {
    /* Between probes, which cost Postgres a query. A source that is behind gains more from large batches. */
    PAUSE_US = 1000,
    BEHIND_PAUSE_US = 25000,
    IDLE_PAUSE_US = 250000,
    BEHIND_US = 100000,
    BEHIND_NAP_NS = 200000,
    STATUS_US = 1000000,
    /* A position that comes with no rows is stored after so long, or so much of Postgres's log. */
    IDLE_COMMIT_US = 10000000,
    IDLE_COMMIT_BYTES = 16 << 20,
    MESSAGES_PER_READ = 1024,
    FULL_BATCH_ROWS = 65536,
    LOG_PAGE_BYTES = 8192,
    LONG_RECORD_BYTES = 65536,
};

/* How long Postgres keeps the slot for a reader that has fallen silent, such as a cluster's former leader. */
#define SENDER_TIMEOUT "10s"

typedef struct {
    Attempt *attempt;
    Worker *worker;
    Error *err;
    Decoder decoder;
    Batch batches[2], *open, *writing;
    int64_t writing_as_of_us; /* What the worker's `current_as_of_us` becomes once `writing` is in. */

    Lsn received;
    bool is_unseen; /* The open batch waits until Postgres's own queries can see it. */
    bool is_behind, owes_status, wants_keepalive;
    int64_t probed_us, stored_us, status_us;

    /* The end of Postgres's log at some time, or 0. Once that is reached, the source is current as of then.
     */
    Lsn goal;
    int64_t goal_us;
} Stream;

static bool is_writing(const Stream *stream) { return stream->writing->write.is_started; }

static bool may_read(const Stream *stream) {
    return stream->decoder.in_transaction || (!stream->is_unseen && stream->open->count < FULL_BATCH_ROWS);
}

static Status take_message(Stream *stream, const CopyMessage *message) {
    WireReader reader = {{message->data, message->length}, false};
    Lsn reached = 0;
    if (wire_number(&reader, 1) == 'w') {
        wire_bytes(&reader, 24); /* Two positions and a time. */
        TRY(decoder_take(&stream->decoder, &reader, stream->open, stream->err));
        reached = stream->decoder.committed;
    } else { /* A keepalive: all commits before its position have been sent. */
        reached = wire_number(&reader, 8);
        wire_bytes(&reader, 8);
        stream->owes_status |= wire_number(&reader, 1) != 0;
    }
    if (!stream->decoder.in_transaction && reached > stream->received) stream->received = reached;
    return ENTAIL_OK;
}

/* It tries to stop between transactions. */
static Status read_messages(Stream *stream, bool *has_more) {
    for (size_t count = 0; (*has_more = may_read(stream)); count++) {
        if (count >= (size_t)MESSAGES_PER_READ * (stream->decoder.in_transaction ? 2 : 1)) break;
        CopyMessage message FREED_BY(copy_message_free);
        TRY(postgres_receive(&stream->attempt->replication, &message, stream->err));
        if (message.is_end) return error_set(stream->err, ENTAIL_IO, "Postgres has ended the stream");
        *has_more = message.data != NULL;
        if (!*has_more) break;
        TRY(take_message(stream, &message));
    }
    return ENTAIL_OK;
}

static void note_current(Stream *stream, int64_t as_of_us) {
    if (as_of_us > stream->worker->current_as_of_us) stream->worker->current_as_of_us = as_of_us;
    if (!stream->attempt->has_followed) worker_report(stream->worker, SOURCE_FOLLOWING, "%s", "");
    stream->attempt->has_followed = true;
}

static Status note_progress(Stream *stream) {
    Attempt *attempt = stream->attempt;
    if (is_writing(stream) && stream->writing->write.has_ended) {
        TRY(batch_await(stream->writing, stream->err));
        attempt->position = stream->writing->to;
        note_current(stream, stream->writing_as_of_us);
    }
    bool is_idle = !is_writing(stream) && stream->open->count == 0;
    if (stream->goal != 0 && stream->goal <= (is_idle ? stream->received : attempt->position)) {
        note_current(stream, stream->goal_us);
        stream->goal = 0;
    }
    return ENTAIL_OK;
}

static bool wants_commit(const Stream *stream, int64_t now_us) {
    Lsn gain = stream->received - stream->attempt->position;
    return stream->open->count > 0 || (gain > 0 && (stream->worker->is_awaited || gain >= IDLE_COMMIT_BYTES ||
                                                    now_us - stream->stored_us >= IDLE_COMMIT_US));
}

/* INT64_MAX while something else must happen first. */
static int64_t probe_due_us(const Stream *stream, int64_t now_us) {
    if (is_writing(stream) || stream->decoder.in_transaction) return INT64_MAX;
    if (!wants_commit(stream, now_us)) return stream->probed_us + IDLE_PAUSE_US;
    return stream->probed_us + (stream->is_behind && may_read(stream) ? BEHIND_PAUSE_US : PAUSE_US);
}

static void set_goal(Stream *stream, Lsn flushed, int64_t now_us) {
    /* A log that ends with a page may end inside a record, which no keepalive will pass for now. */
    if (flushed % LOG_PAGE_BYTES == 0) flushed -= LONG_RECORD_BYTES;
    if (stream->goal != 0 && stream->goal <= flushed) return;
    stream->goal = flushed;
    stream->goal_us = now_us;
}

static Status probe_and_commit(Stream *stream, int64_t now_us) {
    Attempt *attempt = stream->attempt;
    Decoder *decoder = &stream->decoder;
    ProbeResult probe;
    TRY(attempt_probe(attempt, &decoder->transactions, &probe, stream->err));
    stream->probed_us = attempt_now_us(attempt);
    set_goal(stream, probe.flushed, now_us);
    stream->is_unseen = !probe.sees_all;
    if (stream->is_unseen) return ENTAIL_OK;
    /* Both times are of Postgres's clock, which need not agree with ours. */
    int64_t age_us = probe.clock_us - decoder->committed_at_us;
    bool has_rows = stream->open->count > 0;
    stream->is_behind = has_rows && age_us > BEHIND_US;
    decoder->transactions.count = 0;
    if (!wants_commit(stream, now_us)) {
        stream->wants_keepalive = stream->goal > stream->received;
        return ENTAIL_OK;
    }
    Batch *full = stream->open;
    stream->open = stream->writing;
    stream->writing = full;
    stream->writing_as_of_us = has_rows ? now_us - (age_us > 0 ? age_us : 0) : 0;
    stream->stored_us = now_us;
    stream->worker->is_awaited = false;
    return batch_start(full, attempt->position, stream->received);
}

static Status send_status(Stream *stream, int64_t now_us) {
    Log *log = stream->worker->graph->db->log;
    if (log != NULL && !stream->worker->graph->db->options.sync_each_commit) TRY(log_sync(log, stream->err));
    /* What is written, flushed and applied; and our time, which Postgres only shows. */
    const uint64_t fields[] = {stream->received, stream->attempt->position, stream->attempt->position, 0};
    char message[1 + sizeof fields + 1] = {'r'};
    for (size_t i = 0; i < sizeof fields; i++) message[1 + i] = (char)(fields[i / 8] >> (56 - i % 8 * 8));
    message[sizeof message - 1] = (char)stream->wants_keepalive;
    stream->owes_status = stream->wants_keepalive = false;
    stream->status_us = now_us;
    return postgres_send(&stream->attempt->replication, (Bytes){message, sizeof message}, stream->err);
}

static void wait_for_work(const Stream *stream) {
    int64_t now_us = attempt_now_us(stream->attempt), due_us = probe_due_us(stream, now_us);
    int64_t left_us =
        (due_us < stream->status_us + STATUS_US ? due_us : stream->status_us + STATUS_US) - now_us;
    if (left_us <= 0) return;
    /* Postgres sends each message by itself, and waking us for each would slow it down. */
    if (stream->is_behind || (stream->decoder.in_transaction && stream->open->count > MESSAGES_PER_READ))
        nanosleep(&(struct timespec){.tv_nsec = BEHIND_NAP_NS}, NULL);
    struct pollfd events[] = {{stream->worker->wake_fd, POLLIN, 0},
                              {pq.socket(stream->attempt->replication.connection), POLLIN, 0}};
    (void)ppoll(events, may_read(stream) ? 2 : 1,
                &(struct timespec){left_us / 1000000, left_us % 1000000 * 1000}, NULL);
    if (events[0].revents != 0) (void)eventfd_read(stream->worker->wake_fd, &(eventfd_t){0});
}

static Status follow(Stream *stream) {
    Attempt *attempt = stream->attempt;
    TRY(postgres_run(&attempt->replication, stream->err, "SET wal_sender_timeout = '" SENDER_TIMEOUT "'"));
    TRY(postgres_run(&attempt->replication, stream->err,
                     "START_REPLICATION SLOT %s LOGICAL " LSN_FORMAT
                     " (proto_version '1', publication_names '\"%s\"')",
                     attempt->source.slot, LSN_ARG(attempt->position), attempt->source.publication));
    for (;;) {
        bool has_more = false;
        TRY(wait_limit_check(&attempt->replication.limit));
        TRY(read_messages(stream, &has_more));
        TRY(note_progress(stream));
        int64_t now_us = attempt_now_us(attempt);
        bool probes = now_us >= probe_due_us(stream, now_us);
        if (probes) TRY(probe_and_commit(stream, now_us));
        if (stream->owes_status || stream->wants_keepalive || now_us - stream->status_us >= STATUS_US)
            TRY(send_status(stream, now_us));
        /* After a probe, libpq may hold messages that the socket no longer shows. */
        if (!has_more && !probes) wait_for_work(stream);
    }
}

Status stream_follow(Attempt *attempt, Error *err) {
    Worker *worker = attempt->worker;
    Stream stream = {attempt, worker, err, .received = attempt->position,
                     .stored_us = attempt_now_us(attempt)};
    stream.open = &stream.batches[0];
    stream.writing = &stream.batches[1];
    Status status = decoder_init(&stream.decoder, attempt->arena.memory, &attempt->tables);
    for (size_t i = 0; status == ENTAIL_OK && i < COUNT_OF(stream.batches); i++)
        status = batch_init(&stream.batches[i], attempt, NULL);
    if (status == ENTAIL_OK) status = follow(&stream);
    for (size_t i = 0; i < COUNT_OF(stream.batches); i++) batch_free(&stream.batches[i]);
    decoder_free(&stream.decoder);
    return status;
}
