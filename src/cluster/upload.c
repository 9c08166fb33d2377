/* Writes a checkpoint to the object store, and trims behind the one before it. So a node that has begun to
 * join from that one, or that lags by less than a checkpoint's worth of log, still finds all that it needs.
 */
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <zstd.h>

#include "cluster/node.h"
#include "log/format.h"

enum { CHUNK_BYTES_MAX = 128 * 1024, COMPRESSION_LEVEL = 1 };

typedef struct Upload {
    Archived former, next;
    uint64_t log_bytes; /* Before its line. */
    ZSTD_CCtx *compressor;
    crypto_hash_sha256_state hash;
    ZSTD_outBuffer chunk;
    char room[CHUNK_BYTES_MAX];
} Upload;

static Cluster *cluster_of(RemoteLog *log) { return CONTAINER_OF(log, Cluster, log); }

static void end_upload(Cluster *cluster) {
    ZSTD_freeCCtx(cluster->upload->compressor);
    MEMORY_DELETE(cluster->memory, cluster->upload);
    cluster->upload = NULL;
}

static Status begin(RemoteLog *log, Error *err) {
    Cluster *cluster = cluster_of(log);
    Archived former;
    if (!cluster->leading && !cluster->founding)
        return error_set(err, ENTAIL_OVERLOADED, "Only the cluster's leader writes checkpoints. Try again.");
    /* The log is trimmed on the strength of a checkpoint, so its stream must still be as safe as at the
     * start. */
    StreamInfo stream;
    TRY(jetstream_describe(&cluster->broker, &cluster->broker.archive_stream, PATIENT_MS, &stream, err));
    TRY(jetstream_check(&cluster->options, &cluster->broker.archive_stream, &stream, err));
    TRY(archive_find(cluster, &former, err));
    uint64_t line = cluster->line;
    if (former.line > line || (former.sequence != 0 && former.cluster != cluster->id))
        return error_set(err, ENTAIL_OVERLOADED, "Another node has written a newer checkpoint. Try again.");
    Upload *upload = cluster->upload = MEMORY_NEW(cluster->memory, Upload);
    TRY_ALLOC(upload);
    upload->former = former;
    upload->next = (Archived){.cluster = cluster->id, .line = line};
    (void)snprintf(upload->next.nuid, sizeof upload->next.nuid, "%016" PRIx64, cluster_random(cluster));
    upload->log_bytes = log->bytes;
    size_t piece_bytes = cluster->broker.piece_bytes;
    upload->chunk =
        (ZSTD_outBuffer){upload->room, piece_bytes < CHUNK_BYTES_MAX ? piece_bytes : CHUNK_BYTES_MAX, 0};
    crypto_hash_sha256_init(&upload->hash);
    upload->compressor = ZSTD_createCCtx();
    if (upload->compressor == NULL) {
        end_upload(cluster);
        return ENTAIL_NO_MEMORY;
    }
    (void)ZSTD_CCtx_setParameter(upload->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    return ENTAIL_OK;
}

/* It is not tried again, since it might then be there twice. */
static Status send_chunk(Cluster *cluster, Error *err) {
    Upload *upload = cluster->upload;
    jsPubAck *ack = NULL;
    jsErrCode code = 0;
    natsStatus status =
        js_Publish(&ack, cluster->broker.patient, archive_chunk_subject(cluster, upload->next.nuid).text,
                   upload->room, (int)upload->chunk.pos, NULL, &code);
    if (status != NATS_OK)
        return broker_failure(
            &cluster->broker, status, code,
            broker_name("storing the checkpoint in %s", cluster->broker.archive_stream.text).text, err);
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
    archive_print_digest(sha256, &upload->next);
    return ENTAIL_OK;
}

static void trim(Cluster *cluster, const Archived *kept) {
    Broker *broker = &cluster->broker;
    Error err = {{0}};
    if (trim_before(cluster, &broker->log_stream, kept->line + 1, &err) != ENTAIL_OK ||
        trim_before(cluster, &broker->archive_stream, kept->first_chunk, &err) != ENTAIL_OK)
        cluster_warn(cluster, "Old data stays in NATS until the next checkpoint: %s", err.message);
}

/* What this leaves behind goes with a later trim. */
static void abandon(RemoteLog *log) {
    Cluster *cluster = cluster_of(log);
    if (cluster->upload->next.chunks > 0)
        trim_subject(cluster, &cluster->broker.archive_stream,
                     archive_chunk_subject(cluster, cluster->upload->next.nuid).text);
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
    status = archive_describe(cluster, &upload->former, &upload->next, err);
    if (status == ENTAIL_OK) {
        log->bytes -= upload->log_bytes;
        log->checkpoint_bytes = upload->next.bytes;
        trim(cluster, &upload->former);
    }
    end_upload(cluster);
    return status;
}

void upload_init(RemoteLog *log) {
    log->checkpoint_begin = begin;
    log->checkpoint_append = append;
    log->checkpoint_finish = finish;
    log->checkpoint_abandon = abandon;
}
