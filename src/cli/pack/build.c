/* `entail pack build`: an archive and an index beside it, which together are a registry to put on the web. */
#include <errno.h>
#include <jansson.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files/output.h"
#include "cli/pack/verbs.h"

typedef struct {
    Pack pack;
    Buffer archive;
    json_t *index;
} Build;

static Status read_index(Build *build, const char *path, Error *err) {
    json_error_t fault = {0};
    bool exists = access(path, F_OK) == 0;
    build->index =
        exists ? json_load_file(path, 0, &fault) : json_pack("{s:i,s:{}}", "apiVersion", 1, "entries");
    if (json_is_object(json_object_get(build->index, "entries"))) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "%s is not an index of packs: %s", path,
                     build->index == NULL ? fault.text : "it has no object named \"entries\"");
}

static bool has_text(const json_t *object, const char *key, const char *text) {
    const char *value = json_string_value(json_object_get(object, key));
    return value != NULL && strcmp(value, text) == 0;
}

/* A new version comes first, which makes it the latest. One that is built again keeps its place. */
static Status list_in_index(Build *build, const char *file, const char *digest, bool replace, Error *err) {
    const Pack *pack = &build->pack;
    json_t *entries = json_object_get(build->index, "entries");
    if (!json_is_array(json_object_get(entries, pack->name)))
        TRY_ALLOC(json_object_set_new(entries, pack->name, json_array()) == 0);
    json_t *versions = json_object_get(entries, pack->name);
    size_t place = 0;
    while (place < json_array_size(versions) &&
           !has_text(json_array_get(versions, place), "version", pack->version))
        place++;
    const json_t *old = json_array_get(versions, place);
    if (old != NULL && !has_text(old, "digest", digest) && !replace)
        return error_set(
            err, ENTAIL_CONFLICT,
            "the index has %s@%s with other files. Give the pack a new version, or add --replace", pack->name,
            pack->version);
    json_t *entry =
        json_pack("{s:s,s:s,s:s,s:s,s:[s],s:s}", "version", pack->version, "title", pack->title,
                  "description", pack->description, "engine", pack->engine, "urls", file, "digest", digest);
    TRY_ALLOC((old != NULL ? json_array_set_new(versions, place, entry)
                           : json_array_insert_new(versions, 0, entry)) == 0);
    return ENTAIL_OK;
}

static Status write_files(const Build *build, const char *archive_path, const char *index_path, Error *err) {
    Output output;
    TRY(output_open(&output, archive_path, false, err));
    (void)fwrite(build->archive.data, 1, build->archive.length, output.file);
    TRY(output_close(&output, ENTAIL_OK, err));
    TRY(output_open(&output, index_path, false, err));
    bool written =
        json_dumpf(build->index, output.file, JSON_INDENT(2)) == 0 && fputc('\n', output.file) != EOF;
    return output_close(&output,
                        written ? ENTAIL_OK : error_set(err, ENTAIL_IO, "cannot write %s", index_path), err);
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
    Build build = {pack_make(cli_memory()), buffer_make(cli_memory()), NULL};
    Status status = build_pack(&build, argv[1], flags[OUTPUT].value != NULL ? flags[OUTPUT].value : "dist",
                               flags[REPLACE].value != NULL, &err);
    json_decref(build.index);
    buffer_free(&build.archive);
    pack_free(&build.pack);
    return status == ENTAIL_OK ? EXIT_SUCCESS : cli_fail(status, &err);
}
