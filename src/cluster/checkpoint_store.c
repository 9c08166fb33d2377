/* Finds, reads and describes the object "checkpoint", which holds length-prefixed records, compressed by
 * zstd. The library has no object store yet, so this and checkpoint_upload.c implement its layout (NATS
 * ADR-20). */
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

#include "cluster/node.h"
#include "log/format.h"
#include "text/json.h"

#define OBJECT_NAME "checkpoint"
#define OBJECT_NAME_IN_BASE64 "Y2hlY2twb2ludA=="
#define OBJECT_VERSION "1"

static ShortText description_subject(const Cluster *cluster) {
    return short_text("$O.%s.M." OBJECT_NAME_IN_BASE64, cluster->broker.bucket.text);
}

ShortText checkpoint_chunk_subject(const Cluster *cluster, const char *nuid) {
    return short_text("$O.%s.C.%s", cluster->broker.bucket.text, nuid);
}

void checkpoint_print_digest(const unsigned char *sha256, StoredCheckpoint *stored) {
    int length = snprintf(stored->digest, sizeof stored->digest, "SHA-256=");
    sodium_bin2base64(stored->digest + length, sizeof stored->digest - (size_t)length, sha256,
                      crypto_hash_sha256_BYTES, sodium_base64_VARIANT_URLSAFE);
}

static bool copy_text(const Json *value, char *out, size_t size) {
    Bytes text;
    return json_read_string(value, &text) && (size_t)snprintf(out, size, "%.*s", BYTES_ARG(text)) < size;
}

/* An object's metadata can hold only strings. */
static bool read_digits(const Json *value, int base, uint64_t *out) {
    char digits[32];
    if (!copy_text(value, digits, sizeof digits)) return false;
    *out = strtoull(digits, NULL, base);
    return true;
}

static bool decode(const Json *json, StoredCheckpoint *out) {
    const Json *metadata = json_get(json, "metadata");
    out->chunks = json_unsigned(json_get(json, "chunks"));
    out->bytes = json_unsigned(json_get(json, "size"));
    return out->chunks > 0 && out->bytes > 0 && json_is(json_get(metadata, "version"), OBJECT_VERSION) &&
           read_digits(json_get(metadata, "cluster"), 16, &out->cluster) && out->cluster != 0 &&
           read_digits(json_get(metadata, "line"), 10, &out->position) &&
           read_digits(json_get(metadata, "first_chunk"), 10, &out->first_chunk) &&
           copy_text(json_get(json, "nuid"), out->nuid, sizeof out->nuid) &&
           copy_text(json_get(json, "digest"), out->digest, sizeof out->digest);
}

Status checkpoint_store_find(Cluster *cluster, StoredCheckpoint *out, Error *err) {
    Broker *broker = &cluster->broker;
    natsMsg *message = NULL;
    jsErrCode code = 0;
    *out = (StoredCheckpoint){0};
    natsStatus status = js_GetLastMsg(&message, broker->js_short, broker->checkpoint_stream.text,
                                      description_subject(cluster).text, NULL, &code);
    if (code == JSNoMessageFoundErr) return ENTAIL_OK;
    if (status != NATS_OK)
        return broker_failure(&cluster->broker, status, code, "looking for the checkpoint", err);
    JsonDocument json FREED_BY(json_document_free) = json_document_make(cluster->memory);
    Status parsed =
        json_parse(&json, (Bytes){natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message)},
                   JSON_TRUSTED_DEPTH_MAX);
    bool understood = decode(json.root, out);
    out->sequence = natsMsg_GetSequence(message);
    natsMsg_Destroy(message);
    if (understood || parsed == ENTAIL_NO_MEMORY) return parsed;
    return error_set(err, ENTAIL_CORRUPT,
                     "the object '" OBJECT_NAME
                     "' in the bucket %s is not understood; a later version may have "
                     "written it",
                     broker->bucket.text);
}

/* It is stored only if `former` is still the newest, so a deposed leader cannot put an older one back. */
Status checkpoint_store_describe(Cluster *cluster, const StoredCheckpoint *former,
                                 const StoredCheckpoint *next, Error *err) {
    char text[1024];
    ASSERT(next->position >= former->position);
    int length = snprintf(
        text, sizeof text,
        "{\"name\":\"" OBJECT_NAME "\",\"bucket\":\"%s\",\"nuid\":\"%s\",\"size\":%" PRIu64
        ",\"chunks\":%" PRIu64 ",\"digest\":\"%s\",\"metadata\":{\"version\":\"" OBJECT_VERSION
        "\",\"cluster\":\"%016" PRIx64 "\",\"line\":\"%" PRIu64 "\",\"first_chunk\":\"%" PRIu64 "\"}}",
        cluster->broker.bucket.text, next->nuid, next->bytes, next->chunks, next->digest, next->cluster,
        next->position, next->first_chunk);
    natsMsg *message = NULL;
    jsErrCode code = 0;
    natsStatus status = natsMsg_Create(&message, description_subject(cluster).text, NULL, text, length);
    if (status == NATS_OK) status = natsMsgHeader_Set(message, "Nats-Rollup", "sub");
    if (status == NATS_OK)
        status = natsMsgHeader_Set(message, "Nats-Expected-Last-Subject-Sequence",
                                   short_text("%" PRIu64, former->sequence).text);
    if (status == NATS_OK) status = js_PublishMsg(NULL, cluster->broker.js_long, message, NULL, &code);
    natsMsg_Destroy(message);
    return status == NATS_OK
               ? ENTAIL_OK
               : broker_failure(
                     &cluster->broker, status, code,
                     short_text("storing the checkpoint in %s", cluster->broker.checkpoint_stream.text).text,
                     err);
}

typedef struct {
    ApplyFn *apply;
    void *context;
    Consumer consumer;
    ZSTD_DCtx *decompressor;
    Buffer records;
} Download;

static Status apply_whole_records(Download *download, Error *err) {
    Bytes all = buffer_bytes(&download->records), rest = all;
    for (Bytes record; record_take(&rest, &record);) continue;
    if (rest.length == all.length) return ENTAIL_OK;
    TRY(download->apply(download->context, (Bytes){all.data, all.length - rest.length}, err));
    memmove(download->records.data, rest.data, rest.length);
    download->records.length = rest.length;
    return ENTAIL_OK;
}

static Status take_chunk(Download *download, Bytes chunk, Error *err) {
    ZSTD_inBuffer in = {chunk.data, chunk.length, 0};
    for (bool filled = true; filled || in.pos < in.size;) {
        ZSTD_outBuffer out = {buffer_reserve(&download->records, ZSTD_DStreamOutSize()),
                              ZSTD_DStreamOutSize(), 0};
        TRY_ALLOC(out.dst);
        size_t result = ZSTD_decompressStream(download->decompressor, &out, &in);
        if (ZSTD_isError(result))
            return error_set(err, ENTAIL_CORRUPT, "the cluster's checkpoint is damaged: %s",
                             ZSTD_getErrorName(result));
        download->records.length += out.pos;
        filled = out.pos == out.size;
        TRY(apply_whole_records(download, err));
    }
    return ENTAIL_OK;
}

static Status read_chunks(Cluster *cluster, const StoredCheckpoint *stored, Download *download, Error *err) {
    ShortText subject = checkpoint_chunk_subject(cluster, stored->nuid);
    TRY(consumer_open(&download->consumer, &cluster->broker, &cluster->broker.checkpoint_stream, &subject,
                      stored->first_chunk, err));
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    for (uint64_t i = 0; i < stored->chunks; i++) {
        uint64_t sequence = 0;
        Bytes chunk;
        if (!consumer_next(&download->consumer, LONG_WAIT_MS, &sequence, &chunk))
            return error_set(err, ENTAIL_OVERLOADED,
                             "NATS: chunk %" PRIu64 " of the checkpoint did not arrive", i + 1);
        crypto_hash_sha256_update(&hash, (const unsigned char *)chunk.data, chunk.length);
        TRY(take_chunk(download, chunk, err));
    }
    unsigned char sha256[crypto_hash_sha256_BYTES];
    StoredCheckpoint read;
    crypto_hash_sha256_final(&hash, sha256);
    checkpoint_print_digest(sha256, &read);
    if (strcmp(read.digest, stored->digest) == 0 && download->records.length == 0) return ENTAIL_OK;
    return error_set(err, ENTAIL_CORRUPT,
                     "the cluster's checkpoint is damaged: it does not match its digest");
}

Status checkpoint_store_read(Cluster *cluster, const StoredCheckpoint *stored, ApplyFn *apply, void *context,
                             Error *err) {
    Download download = {apply, context, .decompressor = ZSTD_createDCtx(),
                         .records = buffer_make(cluster->memory)};
    Status status =
        download.decompressor != NULL ? read_chunks(cluster, stored, &download, err) : ENTAIL_NO_MEMORY;
    consumer_close(&download.consumer);
    ZSTD_freeDCtx(download.decompressor);
    buffer_free(&download.records);
    return status;
}
