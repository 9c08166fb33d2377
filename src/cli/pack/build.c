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

typedef struct {
    Pack pack;
    Buffer archive, old_text, new_text;
    JsonDocument index;
} Build;

static Status read_index(Build *build, const char *path, Error *err) {
    Buffer *text = &build->old_text;
    if (access(path, F_OK) != 0)
        buffer_text(text, "{\"apiVersion\":1,\"entries\":{}}");
    else if (source_read_file(path, NULL, text, err) != ENTAIL_OK)
        return error_wrap(err, ENTAIL_IO, "%s", path);
    return pack_index_parse(&build->index, path, buffer_bytes(text), err);
}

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
static Status list_in_index(Build *build, const char *file, const char *digest, bool replace, Error *err) {
    const Pack *pack = &build->pack;
    const Json *root = build->index.root, *entries = json_get(root, "entries");
    const Json *versions = json_get(entries, pack->name), *old = NULL;
    JSON_EACH(entry, versions)
        if (old == NULL && json_is(json_get(entry, "version"), pack->version)) old = entry;
    if (old != NULL && !json_is(json_get(old, "digest"), digest) && !replace)
        return error_set(
            err, ENTAIL_CONFLICT,
            "the index has %s@%s with other files. Give the pack a new version, or add --replace", pack->name,
            pack->version);
    Buffer *out = &build->new_text;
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
    return json_parse_buffer(&build->index, out);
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

static Status write_files(const Build *build, const char *archive_path, const char *index_path, Error *err) {
    Output output;
    TRY(output_open(&output, archive_path, false, err));
    (void)fwrite(build->archive.data, 1, build->archive.length, output.file);
    TRY(output_close(&output, ENTAIL_OK, err));
    TRY(output_open(&output, index_path, false, err));
    write_indented(output.file, build->index.root, 0);
    (void)fputc('\n', output.file);
    return output_close(&output, ENTAIL_OK, err);
}

static Status build_pack(Build *build, const char *source, const char *folder, bool replace, Error *err) {
    Pack *pack = &build->pack;
    TRY(pack_open_path(pack, source, err));
    /* The last build's files would be in this one. */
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
    TRY(pack_archive(pack, &build->archive, err));
    Digest digest = digest_of(buffer_bytes(&build->archive));
    const char *file = arena_printf(&pack->arena, "%s-%s.tar.gz", pack->name, pack->version);
    const char *archive_path = file != NULL ? arena_printf(&pack->arena, "%s/%s", folder, file) : NULL;
    const char *index_path = arena_printf(&pack->arena, "%s/index.json", folder);
    TRY_ALLOC(archive_path != NULL && index_path != NULL);
    TRY(read_index(build, index_path, err));
    TRY(list_in_index(build, file, digest.text, replace, err));
    TRY(write_files(build, archive_path, index_path, err));
    printf("built %s\ndigest %s\n", archive_path, digest.text);
    return ENTAIL_OK;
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
    Memory *memory = cli_memory();
    Build build = {pack_make(memory), buffer_make(memory), buffer_make(memory), buffer_make(memory),
                   json_document_make(memory)};
    Status status = build_pack(&build, argv[1], flags[OUTPUT].value != NULL ? flags[OUTPUT].value : "dist",
                               flags[REPLACE].value != NULL, &err);
    json_document_free(&build.index);
    buffer_free(&build.old_text);
    buffer_free(&build.new_text);
    buffer_free(&build.archive);
    pack_free(&build.pack);
    return cli_finish(status, &err);
}
