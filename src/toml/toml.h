/* TOML, read through toml++, as a flat run of dotted keys: packs' manifests, and the server's settings.
 *
 * Threads     Any. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#include "base/status.h"

enum { TOML_FILE_BYTES_MAX = 1 << 20, TOML_DOTS_IN_LINE_MAX = 4096 };

typedef enum {
    TOML_TABLE, /* Given before its keys. */
    TOML_TEXT,
    TOML_SCALAR, /* An integer or a boolean, spelled out in `text`. */
    TOML_LIST,   /* Of strings. */
    TOML_OTHER,  /* Anything else, a string that holds a zero included. */
} TomlKind;

/* It lasts for the visit. */
typedef struct {
    const char *key;
    uint32_t line;
    TomlKind kind;
    const char *text;
    const char *const *items;
    size_t item_count;
} TomlEntry;

typedef Status TomlVisit(void *context, const TomlEntry *entry, Error *err);

/* Stops at the first failure, and puts the path and the line before its message. A file that does not exist
 * is ENTAIL_NOT_FOUND. */
MUST_USE Status toml_read(const char *path, TomlVisit *visit, void *context, Error *err);
/* The same for a file's content. */
MUST_USE Status toml_parse(const char *path, const char *text, size_t length, TomlVisit *visit, void *context,
                           Error *err);

/* For a settings file in another format: reads it as toml_read does, under the same limit. `text` ends in a
 * zero, may be changed, and is wiped afterwards. */
MUST_USE Status settings_file_read(const char *path, Status (*use)(void *context, char *text), void *context,
                                   Error *err);

#ifdef __cplusplus
}
#endif
