/* Writes a checkpoint to the object store, then trims what the previous checkpoint makes obsolete. So a node
 * that is joining from the previous one, or lags by less than one checkpoint, still finds what it needs. */
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <zstd.h>

#include "cluster/node.h"
#include "log/format.h"

enum { CHUNK_BYTES_MAX = 128 * 1024, COMPRESSION_LEVEL = 1 };

typedef struct Upload {
    StoredCheckpoint former, next;
    uint64_t log_bytes; /* The log's size up to this checkpoint's position. */
    ZSTD_CCtx *compressor;
    crypto_hash_sha256_state hash;
    ZSTD_outBuffer chunk;
    char room[CHUNK_BYTES_MAX];
} Upload;

static void end_upload(Cluster *cluster) {
    ZSTD_freeCCtx(cluster->upload->compressor);
    MEMORY_DELETE(cluster->memory, cluster->upload);
    cluster->upload = NULL;
}

static Status begin(RemoteLog *log, Error *err) {
    Cluster *cluster = cluster_of(log);
    StoredCheckpoint former;
    ASSERT(cluster->upload == NULL);
    if (!cluster->role.leading && !cluster->seeding)
        return error_set(err, ENTAIL_OVERLOADED, "Only the cluster's leader writes checkpoints. Try again.");
    /* The log will be trimmed up to this checkpoint, so its stream must still be safe. */
    StreamInfo stream;
    TRY(jetstream_describe(&cluster->broker, &cluster->broker.checkpoint_stream, LONG_WAIT_MS, &stream, err));
    TRY(jetstream_check(&cluster->options, &cluster->broker.checkpoint_stream, &stream, err));
    TRY(checkpoint_store_find(cluster, &former, err));
    uint64_t position = cluster->progress.applied_batch;
    if (former.position > position || (former.sequence != 0 && former.cluster != cluster->id))
        return error_set(err, ENTAIL_OVERLOADED, "Another node has written a newer checkpoint. Try again.");
    Upload *upload = cluster->upload = MEMORY_NEW(cluster->memory, Upload);
    TRY_ALLOC(upload);
    upload->former = former;
    upload->next = (StoredCheckpoint){.cluster = cluster->id, .position = position};
    (void)snprintf(upload->next.nuid, sizeof upload->next.nuid, "%016" PRIx64, cluster_random(cluster));
    upload->log_bytes = log->bytes;
    size_t body_bytes_max = cluster->broker.body_bytes_max;
    upload->chunk = (ZSTD_outBuffer){upload->room,
                                     body_bytes_max < CHUNK_BYTES_MAX ? body_bytes_max : CHUNK_BYTES_MAX, 0};
    crypto_hash_sha256_init(&upload->hash);
    upload->compressor = ZSTD_createCCtx();
    if (upload->compressor == NULL) {
        end_upload(cluster);
        return ENTAIL_NO_MEMORY;
    }
    (void)ZSTD_CCtx_setParameter(upload->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    return ENTAIL_OK;
}

/* A chunk is not retried, since it might then be stored twice. */
static Status send_chunk(Cluster *cluster, Error *err) {
    Upload *upload = cluster->upload;
    jsPubAck *ack = NULL;
    jsErrCode code = 0;
    natsStatus status =
        js_Publish(&ack, cluster->broker.js_long, checkpoint_chunk_subject(cluster, upload->next.nuid).text,
                   upload->room, (int)upload->chunk.pos, NULL, &code);
    if (status != NATS_OK)
        return broker_failure(
            &cluster->broker, status, code,
            short_text("storing the checkpoint in %s", cluster->broker.checkpoint_stream.text).text, err);
    if (upload->next.chunks++ == 0) upload->next.first_chunk = ack->Sequence;
    jsPubAck_Destroy(ack);
    crypto_hash_sha256_update(&upload->hash, (const unsigned char *)upload->room, upload->chunk.pos);
    upload->next.bytes += upload->chunk.pos;
    upload->chunk.pos = 0;
    return ENTAIL_OK;
}

static Status compress(Cluster *cluster, Bytes bytes, ZSTD_EndDirective directive, Error *err) {
    Upload *upload = cluster->upload;
    ZSTD_inBuffer in = {bytes.data, bytes.length, 0};
    for (bool more = true; more;) {
        size_t unflushed = ZSTD_compressStream2(upload->compressor, &upload->chunk, &in, directive);
        TRY_ALLOC(!ZSTD_isError(unflushed));
        if (upload->chunk.pos == upload->chunk.size) TRY(send_chunk(cluster, err));
        more = directive == ZSTD_e_end ? unflushed > 0 : in.pos < in.size;
    }
    return ENTAIL_OK;
}

static Status append(RemoteLog *log, Bytes record, Error *err) {
    char scratch[RECORD_PREFIX_MAX_BYTES];
    TRY(compress(cluster_of(log), record_prefix(record.length, scratch), ZSTD_e_continue, err));
    return compress(cluster_of(log), record, ZSTD_e_continue, err);
}

static Status send_the_rest(Cluster *cluster, Error *err) {
    Upload *upload = cluster->upload;
    unsigned char sha256[crypto_hash_sha256_BYTES];
    TRY(compress(cluster, bytes_of(""), ZSTD_e_end, err));
    if (upload->chunk.pos > 0) TRY(send_chunk(cluster, err));
    crypto_hash_sha256_final(&upload->hash, sha256);
    checkpoint_print_digest(sha256, &upload->next);
    return ENTAIL_OK;
}

static void trim(Cluster *cluster, const StoredCheckpoint *kept) {
    Broker *broker = &cluster->broker;
    Error err = {{0}};
    if (trim_stream(cluster, &broker->log_stream, NULL, kept->position + 1, &err) != ENTAIL_OK ||
        trim_stream(cluster, &broker->checkpoint_stream, NULL, kept->first_chunk, &err) != ENTAIL_OK)
        cluster_report(cluster, CLUSTER_WARNING, "Old data stays in NATS until the next checkpoint: %s",
                       err.message);
}

/* A later trim removes any chunks that this leaves behind. */
static void abandon(RemoteLog *log) {
    Cluster *cluster = cluster_of(log);
    if (cluster->upload->next.chunks > 0)
        (void)trim_stream(cluster, &cluster->broker.checkpoint_stream,
                          checkpoint_chunk_subject(cluster, cluster->upload->next.nuid).text, INT64_MAX,
                          &(Error){0});
    end_upload(cluster);
}

static Status finish(RemoteLog *log, Error *err) {
    Cluster *cluster = cluster_of(log);
    const Upload *upload = cluster->upload;
    Status status = send_the_rest(cluster, err);
    if (status != ENTAIL_OK) {
        abandon(log);
        return status;
    }
    /* From here on the chunks must stay, since a description that timed out may have been stored. */
    status = checkpoint_store_describe(cluster, &upload->former, &upload->next, err);
    if (status == ENTAIL_OK) {
        log->bytes -= upload->log_bytes;
        log->checkpoint_bytes = upload->next.bytes;
        trim(cluster, &upload->former);
    }
    end_upload(cluster);
    return status;
}

void checkpoint_upload_init(RemoteLog *log) {
    log->checkpoint_begin = begin;
    log->checkpoint_append = append;
    log->checkpoint_finish = finish;
    log->checkpoint_abandon = abandon;
}
