#include "pack/registry.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "lang/text.h"
#include "pack/download.h"

static const char *const PACK_FOLDERS[] = {"ontologies", "."};

static bool has_prefix(const char *text, const char *prefix) {
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_index(const PackRegistry *registry) {
    return has_prefix(registry->location, "http://") || has_prefix(registry->location, "https://");
}

static const char *folder_of(const PackRegistry *registry) {
    return registry->location + (has_prefix(registry->location, "file://") ? strlen("file://") : 0);
}

Status pack_index_parse(JsonDocument *index, const char *name, Bytes text, Error *err) {
    if (bytes_start_with(text, "\uFEFF")) text = text_between(text.data + strlen("\uFEFF"), text_end(text));
    Status status = json_parse(index, text, JSON_TRUSTED_DEPTH_MAX);
    if (status == ENTAIL_NO_MEMORY) return status;
    const Json *invalid = json_find_invalid(index->root);
    if (status != ENTAIL_OK || invalid != NULL) {
        TextCursor cursor = {text.data, {1, 1}};
        text_cursor_advance(&cursor,
                            status == ENTAIL_OK ? invalid->text.data : text.data + index->fault_offset);
        return error_set(err, ENTAIL_IO, "%s is not JSON: the fault is near line %u, column %u", name,
                         cursor.place.line, cursor.place.column);
    }
    JsonNumber format;
    if (json_read_number(json_get(index->root, "apiVersion")->text, &format) && format.real != 1)
        return error_set(err, ENTAIL_IO, "%s has an apiVersion other than 1", name);
    if (json_shape(json_get(index->root, "entries")->text) != SHAPE_OBJECT)
        return error_set(err, ENTAIL_IO, "%s has no object named \"entries\"", name);
    return ENTAIL_OK;
}

/* The index borrows `text`. */
static Status fetch_index(const PackRegistry *registry, Buffer *text, JsonDocument *index, Error *err) {
    TRY(download(registry, NULL, INDEX_BYTES_MAX, text, err));
    return pack_index_parse(index, "The registry's index", buffer_bytes(text), err);
}

static Status fetch_archive(const PackRegistry *registry, const char *link, const char *digest, Pack *pack,
                            Error *err) {
    Buffer archive FREED_BY(buffer_free) = buffer_make(pack->arena.memory);
    Status status = download(registry, link, PACK_ARCHIVE_BYTES_MAX, &archive, err);
    TRY(status == ENTAIL_IO ? ENTAIL_VALIDATION : status);
    Digest actual = digest_of(buffer_bytes(&archive));
    if (strcasecmp(actual.text, digest) == 0) return pack_unpack(pack, buffer_bytes(&archive), err);
    return error_set(err, ENTAIL_VALIDATION, "The archive's digest is %s, but the index says %.100s",
                     actual.text, digest);
}

static Status fetch_entry(const PackRegistry *registry, const char *name, const Json *entry, Pack *pack,
                          Error *err) {
    const char *version = json_c_string(&pack->arena, json_get(entry, "version"));
    const char *digest = json_c_string(&pack->arena, json_get(entry, "digest"));
    const char *link = json_c_string(&pack->arena, json_at(json_get(entry, "urls"), 0));
    if (version[0] == '\0' || digest[0] == '\0' || link[0] == '\0')
        return error_set(err, ENTAIL_VALIDATION, "Its entry in the index needs a version, urls and a digest");
    TRY(fetch_archive(registry, link, digest, pack, err));
    TRY(pack_read_manifest(pack, err));
    if (strcmp(pack->name, name) == 0 && strcmp(pack->version, version) == 0) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "The index lists %s@%.200s, but its archive holds %s@%s", name,
                     version, pack->name, pack->version);
}

static Status find_in_index(const PackRegistry *registry, const char *name, const char *version, Pack *pack,
                            bool *is_unlisted, Error *err) {
    Buffer text FREED_BY(buffer_free) = buffer_make(pack->arena.memory);
    JsonDocument index FREED_BY(json_document_free) = json_document_make(pack->arena.memory);
    TRY(fetch_index(registry, &text, &index, err));
    const Json *versions = json_get(json_get(index.root, "entries"), name);
    *is_unlisted = versions->count == 0;
    if (*is_unlisted) return error_set(err, ENTAIL_NOT_FOUND, "The registry has no such pack");
    JSON_EACH(entry, versions)
        if (version == NULL || json_is(json_get(entry, "version"), version))
            return fetch_entry(registry, name, entry, pack, err);
    return error_set(err, ENTAIL_NOT_FOUND, "The registry has no such version, and its latest is %.200s",
                     json_c_string(&pack->arena, json_get(json_at(versions, 0), "version")));
}

static Status check_folder(const PackRegistry *registry, Error *err) {
    DIR *folder = opendir(folder_of(registry));
    if (folder == NULL)
        return error_set(err, ENTAIL_IO, "Cannot read the registry's folder: %s", strerror(errno));
    closedir(folder);
    return ENTAIL_OK;
}

/* ENTAIL_NOT_FOUND, with no message, if there is no such pack. */
static Status read_from_subfolder(const PackRegistry *registry, const char *folder, const char *name,
                                  Pack *pack, Error *err) {
    const char *path = arena_printf(&pack->arena, "%s/%s/%s", folder_of(registry), folder, name);
    const char *manifest = path != NULL ? arena_printf(&pack->arena, "%s/" PACK_MANIFEST, path) : NULL;
    TRY_ALLOC(manifest);
    if (access(manifest, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR)) return ENTAIL_NOT_FOUND;
    TRY(pack_read_path(pack, path, err));
    return pack_read_manifest(pack, err);
}

static Status check_version(const Pack *pack, const char *version, const char *source, Error *err) {
    if (version == NULL || strcmp(version, pack->version) == 0) return ENTAIL_OK;
    return error_set(err, ENTAIL_NOT_FOUND, "The %s version is %s", source, pack->version);
}

static Status find_in_folder(const PackRegistry *registry, const char *name, const char *version, Pack *pack,
                             bool *is_unlisted, Error *err) {
    TRY(check_folder(registry, err));
    for (size_t i = 0; i < COUNT_OF(PACK_FOLDERS); i++) {
        Status status = read_from_subfolder(registry, PACK_FOLDERS[i], name, pack, err);
        if (status == ENTAIL_OK) return check_version(pack, version, "registry's", err);
        if (status != ENTAIL_NOT_FOUND) return status;
        pack_free(pack);
    }
    *is_unlisted = true;
    return error_set(err, ENTAIL_NOT_FOUND, "The registry has no such pack");
}

Status pack_from_registry(const PackRegistry *registry, const char *name, const char *version, Pack *pack,
                          bool *is_unlisted, Error *err) {
    *is_unlisted = registry->location == NULL;
    if (*is_unlisted) return error_set(err, ENTAIL_NOT_FOUND, "No registry is set (packs.registry)");
    return (is_index(registry) ? find_in_index : find_in_folder)(registry, name, version, pack, is_unlisted,
                                                                 err);
}

Status pack_from_builtins(const char *name, const char *version, Pack *pack, Error *err) {
    Status status = pack_read_builtin(pack, name, err);
    if (status == ENTAIL_NOT_FOUND) return error_set(err, status, "No pack of that name is built in");
    TRY(status);
    TRY(pack_read_manifest(pack, err));
    return check_version(pack, version, "built-in", err);
}

static Status offer_index(Memory *memory, const PackRegistry *registry, PackOfferVisit *visit, void *context,
                          Error *err) {
    Buffer text FREED_BY(buffer_free) = buffer_make(memory);
    JsonDocument index FREED_BY(json_document_free) = json_document_make(memory);
    TRY(fetch_index(registry, &text, &index, err));
    Arena arena FREED_BY(arena_free) = arena_make(memory);
    JSON_EACH_KEY(name, json_get(index.root, "entries")) {
        const Json *latest = json_at(json_next(name), 0);
        if (latest != &JSON_ABSENT)
            visit(context, &(PackOffer){json_c_string(&arena, name),
                                        json_c_string(&arena, json_get(latest, "version")),
                                        json_c_string(&arena, json_get(latest, "title")),
                                        json_c_string(&arena, json_get(latest, "description")), false});
    }
    return ENTAIL_OK;
}

static void offer(const Pack *pack, bool is_builtin, PackOfferVisit *visit, void *context) {
    visit(context, &(PackOffer){pack->name, pack->version, pack->title, pack->description, is_builtin});
}

static Status offer_subfolder(Memory *memory, const PackRegistry *registry, const char *folder,
                              PackOfferVisit *visit, void *context) {
    Pack pack = pack_make(memory);
    const char *path = arena_printf(&pack.arena, "%s/%s", folder_of(registry), folder);
    TRY_ALLOC(path);
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, alphasort);
    pack_free(&pack);
    for (int i = 0; i < count; i++) {
        Error unsound = {0};
        if (entries[i]->d_name[0] != '.' &&
            read_from_subfolder(registry, folder, entries[i]->d_name, &pack, &unsound) == ENTAIL_OK)
            offer(&pack, false, visit, context);
        pack_free(&pack);
        free(entries[i]);
    }
    free((void *)entries);
    return ENTAIL_OK;
}

Status pack_offers(Memory *memory, const PackRegistry *registry, PackOfferVisit *visit, void *context,
                   Error *err) {
    for (const char *name = NULL; (name = pack_builtin_after(name)) != NULL;) {
        Pack pack FREED_BY(pack_free) = pack_make(memory);
        TRY(pack_from_builtins(name, NULL, &pack, err));
        offer(&pack, true, visit, context);
    }
    if (registry->location == NULL) return ENTAIL_OK;
    if (is_index(registry)) return offer_index(memory, registry, visit, context, err);
    TRY(check_folder(registry, err));
    for (size_t i = 0; i < COUNT_OF(PACK_FOLDERS); i++)
        TRY(offer_subfolder(memory, registry, PACK_FOLDERS[i], visit, context));
    return ENTAIL_OK;
}
