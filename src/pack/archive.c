/* Packs as .tar.gz, through libarchive. */
#include <archive.h>
#include <archive_entry.h>

#include "pack/files.h"
#include "pack/library.h"

/* clang-format off */
#define FUNCTIONS(X) \
    X(read_new) X(read_support_filter_gzip) X(read_support_format_tar) X(read_open_memory) \
    X(read_next_header) X(read_data) X(write_new) X(write_add_filter_gzip) X(write_set_format_gnutar) \
    X(write_set_options) X(write_set_bytes_in_last_block) X(write_open) X(write_header) X(write_data) \
    X(write_close) X(free) X(error_string) X(entry_new) X(entry_free) X(entry_pathname) \
    X(entry_hardlink) X(entry_filetype) X(entry_size) X(entry_set_pathname) X(entry_set_mode) \
    X(entry_set_size)
/* clang-format on */
#define POINTER(name) __typeof__(archive_##name) *(name);
#define SYMBOL(name) {"archive_" #name, (void *)&tar.name},

static struct { FUNCTIONS(POINTER) } tar;
static const Symbol SYMBOLS[] = {FUNCTIONS(SYMBOL)};
static Library libarchive = {"libarchive.so.13", "libarchive13", SYMBOLS, .symbol_count = COUNT_OF(SYMBOLS)};

static const char *cause_of(struct archive *archive) {
    const char *cause = tar.error_string(archive);
    return cause != NULL ? cause : "it ends too soon";
}

static Status fail_unreadable(struct archive *reader, Error *err) {
    return error_set(err, ENTAIL_VALIDATION, "This is not a whole .tar.gz archive: %s", cause_of(reader));
}

/* Takes the top folder off a path that is clean, and sees that all entries have the same. */
static Status enter_top_folder(Pack *pack, const char **path, bool is_file, Error *err) {
    Bytes top = {*path, strcspn(*path, "/")};
    bool is_below = top.data[top.length] == '/';
    if (pack->folder == NULL) TRY_ALLOC(pack->folder = arena_text(&pack->arena, top));
    if ((is_file && !is_below) || !bytes_equal(top, bytes_of(pack->folder)))
        return error_set(err, ENTAIL_VALIDATION,
                         "An archive holds one folder, named as the pack, and '%s' is outside it", *path);
    *path += top.length + is_below;
    return ENTAIL_OK;
}

static Status unpack_entry(Pack *pack, struct archive *reader, struct archive_entry *entry, Error *err) {
    const char *given = tar.entry_pathname(entry);
    if (given == NULL) return fail_unreadable(reader, err);
    char *path = NULL;
    TRY(files_clean_path(&pack->arena, given, &path, err));
    bool is_file = tar.entry_filetype(entry) == AE_IFREG;
    if (tar.entry_hardlink(entry) != NULL || (!is_file && tar.entry_filetype(entry) != AE_IFDIR))
        return files_refuse_link(path, err);
    uint64_t size = (uint64_t)tar.entry_size(entry);
    TRY(files_admit(pack, path, size, err));
    /* The tar of macOS puts the attributes of `x` beside it, in `._x`. */
    if (path[0] == '\0' || strncmp(basename(path), "._", 2) == 0) return ENTAIL_OK;

    PackFile file = {.path = path};
    TRY(enter_top_folder(pack, &file.path, is_file, err));
    if (!is_file) return ENTAIL_OK;
    char *content = ARENA_ARRAY(&pack->arena, char, size);
    TRY_ALLOC(content);
    if (tar.read_data(reader, content, size) != (la_ssize_t)size) return fail_unreadable(reader, err);
    file.content = (Bytes){content, size};
    TRY_ALLOC(ARENA_PUSH(&pack->arena, pack->files, file));
    return ENTAIL_OK;
}

static Status unpack_entries(Pack *pack, struct archive *reader, Bytes archive, Error *err) {
    if (tar.read_support_filter_gzip(reader) != ARCHIVE_OK ||
        tar.read_support_format_tar(reader) != ARCHIVE_OK ||
        tar.read_open_memory(reader, archive.data, archive.length) != ARCHIVE_OK)
        return fail_unreadable(reader, err);
    for (;;) {
        struct archive_entry *entry = NULL;
        int result = tar.read_next_header(reader, &entry);
        if (result == ARCHIVE_EOF) return files_sort(pack, err);
        /* It warns of a name that the locale cannot spell, and gives its bytes. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return fail_unreadable(reader, err);
        TRY(unpack_entry(pack, reader, entry, err));
    }
}

Status pack_unpack(Pack *pack, Bytes archive, Error *err) {
    TRY(library_load(&libarchive, err));
    pack->digest = digest_of(archive);
    struct archive *reader = tar.read_new();
    TRY_ALLOC(reader);
    Status status = unpack_entries(pack, reader, archive, err);
    tar.free(reader);
    return status;
}

static la_ssize_t append(struct archive *writer, void *out, const void *data, size_t size) {
    (void)writer;
    buffer_append(out, data, size);
    return (la_ssize_t)size;
}

static bool write_file(struct archive *writer, const char *path, Bytes content) {
    struct archive_entry *entry = tar.entry_new();
    if (entry == NULL) return false;
    tar.entry_set_pathname(entry, path);
    tar.entry_set_mode(entry, AE_IFREG | 0644);
    tar.entry_set_size(entry, (la_int64_t)content.length);
    bool written = tar.write_header(writer, entry) == ARCHIVE_OK &&
                   tar.write_data(writer, content.data, content.length) == (la_ssize_t)content.length;
    tar.entry_free(entry);
    return written;
}

static bool write_files(const Pack *pack, struct archive *writer, Buffer *out) {
    bool written = tar.write_add_filter_gzip(writer) == ARCHIVE_OK &&
                   tar.write_set_format_gnutar(writer) == ARCHIVE_OK &&
                   tar.write_set_options(writer, "gzip:!timestamp") == ARCHIVE_OK &&
                   tar.write_set_bytes_in_last_block(writer, 1) == ARCHIVE_OK &&
                   tar.write_open(writer, out, NULL, append, NULL) == ARCHIVE_OK;
    for (size_t i = 0; written && i < pack->files.count; i++) {
        char path[PACK_NAME_BYTES_MAX + PACK_PATH_BYTES_MAX + 2];
        (void)snprintf(path, sizeof path, "%s/%s", pack->name, pack->files.items[i].path);
        if (strstr(path, "/.") == NULL) written = write_file(writer, path, pack->files.items[i].content);
    }
    return written && tar.write_close(writer) == ARCHIVE_OK;
}

Status pack_archive(const Pack *pack, Buffer *out, Error *err) {
    TRY(library_load(&libarchive, err));
    struct archive *writer = tar.write_new();
    TRY_ALLOC(writer);
    Status status = write_files(pack, writer, out)
                        ? buffer_status(out)
                        : error_set(err, ENTAIL_IO, "Cannot make the archive: %s", cause_of(writer));
    tar.free(writer);
    if (status == ENTAIL_OK && out->length > PACK_ARCHIVE_BYTES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "The pack is too large: an archive has at most %d MiB",
                         PACK_ARCHIVE_BYTES_MAX >> 20);
    return status;
}
