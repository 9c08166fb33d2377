/* `entail pack build`: an archive and an index beside it, which together are a registry to put on the web. */
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files/output.h"
#include "cli/pack/verbs.h"
#include "lang/text.h"
#include "pack/registry.h"
#include "protocol/encode.h"
#include "tabular/source.h"
#include "value/print.h"

static void write_entry(Buffer *out, const Pack *pack, const char *file, const char *digest) {
    buffer_text(out, "{\"version\":");
    print_json_string(out, bytes_of(pack->version));
    encode_text(out, "title", pack->title);
    encode_text(out, "description", pack->description);
    encode_text(out, "engine", pack->engine);
    buffer_text(out, ",\"urls\":[");
    print_json_string(out, bytes_of(file));
    buffer_printf(out, "],\"digest\":\"%s\"}", digest);
}

/* Rewrites the pack's list of versions, and keeps the rest of the index. A new version comes first, which
 * makes it the latest. One that is built again keeps its place. */
static Status list_in_index(const Pack *pack, const Json *root, const char *file, const char *digest,
                            bool replace, Buffer *out, Error *err) {
    const Json *entries = json_get(root, "entries");
    const Json *versions = json_get(entries, pack->name), *old = NULL;
    JSON_EACH(entry, versions)
        if (old == NULL && json_is(json_get(entry, "version"), pack->version)) old = entry;
    if (old != NULL && !json_is(json_get(old, "digest"), digest) && !replace)
        return error_set(
            err, ENTAIL_CONFLICT,
            "the index has %s@%s with other files. Give the pack a new version, or add --replace", pack->name,
            pack->version);
    Bytes cut = versions != &JSON_ABSENT ? versions->text : (Bytes){text_end(entries->text) - 1, 0};
    buffer_append(out, root->text.data, (size_t)(cut.data - root->text.data));
    if (cut.length == 0) buffer_printf(out, "%s\"%s\":", entries->span > 1 ? "," : "", pack->name);
    buffer_byte(out, '[');
    if (old == NULL) write_entry(out, pack, file, digest);
    JSON_EACH(entry, versions) {
        if (old == NULL || entry > versions + 1) buffer_byte(out, ',');
        if (entry == old)
            write_entry(out, pack, file, digest);
        else
            buffer_append(out, entry->text.data, entry->text.length);
    }
    buffer_printf(out, "]%.*s", BYTES_ARG(text_between(text_end(cut), text_end(root->text))));
    return ENTAIL_OK;
}

static void write_indented(FILE *out, const Json *value, int indent) {
    JsonShape shape = json_shape(value->text);
    if (value->span == 1 || shape == SHAPE_STRING) {
        (void)fprintf(out, "%.*s", BYTES_ARG(value->text));
        return;
    }
    for (const Json *inner = value + 1; inner < json_next(value); inner = json_next(inner)) {
        (void)fprintf(out, "%c\n%*s", inner == value + 1 ? value->text.data[0] : ',', indent + 2, "");
        if (shape == SHAPE_OBJECT) {
            (void)fprintf(out, "%.*s: ", BYTES_ARG(inner->text));
            inner = json_next(inner);
        }
        write_indented(out, inner, indent + 2);
    }
    (void)fprintf(out, "\n%*s%c", indent, "", text_end(value->text)[-1]);
}

static Status write_files(const Pack *pack, const char *folder, bool replace, Error *err) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    Buffer archive FREED_BY(buffer_free) = buffer_make(cli_memory());
    Buffer old_text FREED_BY(buffer_free) = buffer_make(cli_memory());
    Buffer new_text FREED_BY(buffer_free) = buffer_make(cli_memory());
    JsonDocument index FREED_BY(json_document_free) = json_document_make(cli_memory());
    TRY(pack_archive(pack, &archive, err));
    Digest digest = digest_of(buffer_bytes(&archive));
    const char *archive_path = arena_printf(&arena, "%s/%s-%s.tar.gz", folder, pack->name, pack->version);
    const char *index_path = arena_printf(&arena, "%s/index.json", folder);
    TRY_ALLOC(archive_path != NULL && index_path != NULL);
    if (access(index_path, F_OK) != 0)
        buffer_text(&old_text, "{\"apiVersion\":1,\"entries\":{}}");
    else if (source_read_file(index_path, NULL, &old_text, err) != ENTAIL_OK)
        return error_wrap(err, ENTAIL_IO, "%s", index_path);
    TRY(pack_index_parse(&index, index_path, buffer_bytes(&old_text), err));
    TRY(list_in_index(pack, index.root, strrchr(archive_path, '/') + 1, digest.text, replace, &new_text,
                      err));
    TRY(json_parse_buffer(&index, &new_text));

    Output output;
    TRY(output_open(&output, archive_path, false, err));
    (void)fwrite(archive.data, 1, archive.length, output.file);
    TRY(output_close(&output, ENTAIL_OK, err));
    TRY(output_open(&output, index_path, false, err));
    write_indented(output.file, index.root, 0);
    (void)fputc('\n', output.file);
    TRY(output_close(&output, ENTAIL_OK, err));
    printf("built %s\ndigest %s\n", archive_path, digest.text);
    return ENTAIL_OK;
}

static Status build_pack(const char *source, const char *folder, bool replace, Error *err) {
    Pack pack FREED_BY(pack_free) = pack_make(cli_memory());
    TRY(pack_open_path(&pack, source, err));
    /* Refuses an output folder inside the pack, or each archive would contain the previous one. */
    char inside[PATH_MAX], around[PATH_MAX];
    bool made = mkdir(folder, 0777) == 0;
    if (realpath(folder, inside) == NULL || realpath(source, around) == NULL)
        return error_set(err, ENTAIL_IO, "cannot make the folder %s: %s", folder, strerror(errno));
    size_t length = strlen(around);
    if (strncmp(inside, around, length) == 0 && (inside[length] == '/' || inside[length] == '\0')) {
        if (made) (void)rmdir(folder);
        return error_set(err, ENTAIL_VALIDATION,
                         "%s lies in the pack. Name a folder outside it with --output", folder);
    }
    return write_files(&pack, folder, replace, err);
}

int pack_build_verb(int argc, char **argv) {
    enum { OUTPUT, REPLACE, FLAG_COUNT };
    Flag flags[FLAG_COUNT] = {
        [OUTPUT] = {"-o, --output", "DIR", "Where the archive and index.json go (dist)", NULL},
        [REPLACE] = {"--replace", NULL, "Overwrite a version that the index has with other files", NULL},
    };
    Usage usage = {
        "FOLDER", 1, 1,
        .description =
            "Checks a pack, writes NAME-VERSION.tar.gz, and lists it as the latest version in index.json."};
    int exit_code;
    if (!cli_parse(argc, argv, &usage, flags, FLAG_COUNT, &exit_code)) return exit_code;
    Error err = {0};
    Status status = build_pack(argv[1], flags[OUTPUT].value != NULL ? flags[OUTPUT].value : "dist",
                               flags[REPLACE].value != NULL, &err);
    return cli_finish(status, &err);
}
