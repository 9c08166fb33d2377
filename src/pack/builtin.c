/* The packs of packs/, which builtin.cmake builds into the program. */
#include "pack/files.h"

#define BUILTIN_FILE(pack, path, content) {pack, {path, {content, sizeof(content) - 1}}},

static const struct {
    const char *pack;
    PackFile file;
} FILES[] = {
#include "builtin.inc"
};

const char *pack_builtin_after(const char *name) {
    const char *next = NULL;
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        if ((name == NULL || strcmp(FILES[i].pack, name) > 0) &&
            (next == NULL || strcmp(FILES[i].pack, next) < 0))
            next = FILES[i].pack;
    return next;
}

Status pack_read_builtin(Pack *pack, const char *name, Error *err) {
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        if (strcmp(FILES[i].pack, name) != 0) continue;
        pack->folder = FILES[i].pack;
        TRY_ALLOC(ARENA_PUSH(&pack->arena, pack->files, FILES[i].file));
    }
    if (pack->folder == NULL) return ENTAIL_NOT_FOUND;
    TRY(files_sort(pack, err));
    pack->digest = files_digest(pack);
    return ENTAIL_OK;
}
