#include "pack/files.h"

#include <endian.h>
#include <sodium.h>
#include <stdlib.h>

#include "base/scan.h"

#define DIGEST_PREFIX "sha256:"

void pack_free(Pack *pack) {
    for (size_t i = 0; i < pack->rules.count; i++) program_free(pack->rules.items[i].program);
    arena_free(&pack->arena);
    *pack = pack_make(pack->arena.memory);
}

Status files_clean_path(Arena *arena, const char *path, char **out, Error *err) {
    if (strlen(path) > PACK_PATH_BYTES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "The path '%.80s...' is longer than %d bytes", path,
                         PACK_PATH_BYTES_MAX);
    char *end = *out = arena_text(arena, bytes_of(path));
    TRY_ALLOC(end);
    for (Bytes rest = bytes_of(path); rest.length > 0;) {
        Bytes part = take_until(&rest, '/');
        if (path[0] == '/' || bytes_equal(part, bytes_of("..")))
            return error_set(err, ENTAIL_VALIDATION, "The path '%s' leaves the pack", path);
        if (part.length == 0 || bytes_equal(part, bytes_of("."))) continue;
        if (end != *out) *end++ = '/';
        end = mempcpy(end, part.data, part.length);
    }
    *end = '\0';
    return ENTAIL_OK;
}

Status files_admit(Pack *pack, const char *path, uint64_t size, Error *err) {
    if (++pack->entries > PACK_ENTRIES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "The pack is too large: it has over %d files and folders",
                         PACK_ENTRIES_MAX);
    if (size > PACK_BYTES_MAX - pack->bytes)
        return error_set(err, ENTAIL_VALIDATION, "The pack is too large: with '%s', its files pass %d MiB",
                         path, PACK_BYTES_MAX >> 20);
    pack->bytes += size;
    return ENTAIL_OK;
}

Status files_refuse_link(const char *path, Error *err) {
    return error_set(err, ENTAIL_VALIDATION,
                     "'%s' is a link or a special file, and a pack holds only plain files and folders", path);
}

/* Paths compare part by part, so the end of a part comes before every character. */
static int rank_in_path(char byte) { return byte == '\0' ? 0 : (byte == '/' ? 1 : (unsigned char)byte + 1); }

static int compare_paths(const void *left, const void *right) {
    const char *a = ((const PackFile *)left)->path;
    const char *b = ((const PackFile *)right)->path;
    while (*a != '\0' && *a == *b) a++, b++;
    return rank_in_path(*a) - rank_in_path(*b);
}

Status files_sort(Pack *pack, Error *err) {
    PackFile *files = pack->files.items;
    if (pack->files.count > 0) qsort(files, pack->files.count, sizeof *files, compare_paths);
    for (size_t i = 1; i < pack->files.count; i++)
        if (strcmp(files[i - 1].path, files[i].path) == 0)
            return error_set(err, ENTAIL_VALIDATION, "The pack holds '%s' twice", files[i].path);
    return ENTAIL_OK;
}

const PackFile *pack_file(const Pack *pack, const char *path) {
    if (pack->files.count == 0) return NULL;
    return bsearch(&(PackFile){.path = path}, pack->files.items, pack->files.count, sizeof(PackFile),
                   compare_paths);
}

static Digest finish(crypto_hash_sha256_state *state) {
    unsigned char sum[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(state, sum);
    Digest digest = {DIGEST_PREFIX};
    sodium_bin2hex(digest.text + strlen(DIGEST_PREFIX), 2 * sizeof sum + 1, sum, sizeof sum);
    return digest;
}

Digest digest_of(Bytes content) {
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const void *)content.data, content.length);
    return finish(&state);
}

Digest files_digest(const Pack *pack) {
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    for (size_t i = 0; i < pack->files.count; i++) {
        const PackFile *file = &pack->files.items[i];
        uint64_t length = htole64(file->content.length);
        crypto_hash_sha256_update(&state, (const void *)file->path, strlen(file->path) + 1);
        crypto_hash_sha256_update(&state, (const void *)&length, sizeof length);
        crypto_hash_sha256_update(&state, (const void *)file->content.data, file->content.length);
    }
    return finish(&state);
}
