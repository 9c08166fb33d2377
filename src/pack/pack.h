/* A pack, wholly in memory: its files, and once it is checked, its manifest and its statements. Nothing of an
 * archive is ever written to disk.
 *
 * Ownership   All that a pack points to lasts until pack_free, which is due whether or not loading succeeded.
 * Threads     One at a time. Loading waits for the disk or the network. */
#pragma once

#include "base/buffer.h"
#include "lang/parse.h"

#define PACK_MANIFEST "ontology.toml"
#define PACK_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

enum {
    PACK_ARCHIVE_BYTES_MAX = 16 << 20,
    PACK_BYTES_MAX = 64 << 20,
    PACK_RULE_BYTES_MAX = 8 << 20,
    PACK_ENTRIES_MAX = 4096, /* Files and folders. */
    PACK_PATH_BYTES_MAX = 1024,
    PACK_NAME_BYTES_MAX = 128, /* Also of a version. */
};

/* "sha256:" and 64 digits. */
typedef struct {
    char text[72];
} Digest;

typedef struct {
    const char *path; /* From the pack's folder, with no empty part, "." or "..". */
    Bytes content;
} PackFile;

typedef struct {
    const char *path;
    Program *program;
} RuleFile;

typedef struct {
    Arena arena;
    const char *folder; /* Its name alone. */
    LIST(PackFile) files;
    size_t entries, bytes; /* For the limits. */
    Digest digest;

    const char *name, *version;
    const char *title, *description, *engine; /* "" if not given. */
    const char *golden, *snapshot;            /* The paths of the script and its transcript, there or not. */
    LIST(RuleFile) rules;
    size_t statement_count;
} Pack;

static inline Pack pack_make(Memory *memory) { return (Pack){.arena = arena_make(memory)}; }
/* It can be used again. */
void pack_free(Pack *pack);

/* Each of these three fills in an empty pack's files and digest. */

/* A folder or a .tar.gz file. */
MUST_USE Status pack_read_path(Pack *pack, const char *path, Error *err);
MUST_USE Status pack_unpack(Pack *pack, Bytes archive, Error *err);
/* ENTAIL_NOT_FOUND, with no message, if no pack of that name is built in. */
MUST_USE Status pack_read_builtin(Pack *pack, const char *name, Error *err);
/* The one after `name`, or with NULL the first. NULL after the last. */
const char *pack_builtin_after(const char *name);

/* Fills in the manifest's fields, and the paths of the rules. */
MUST_USE Status pack_read_manifest(Pack *pack, Error *err);
/* After that: parses the rules, and refuses what a pack may not hold. `options` may be NULL. */
MUST_USE Status pack_check_rules(Pack *pack, const ParseOptions *options, Error *err);

/* What the statement is, such as "a delete", if it neither defines something nor inserts facts; or NULL. */
const char *kind_outside_packs(const Statement *statement);

/* After that: its last statement of this kind about the relation, or NULL. */
const Statement *pack_statement(const Pack *pack, StatementKind kind, const char *relation);
/* Whether `name` means this column, counted from 0, of a relation as the pack declares it. */
bool pack_names_column(const Pack *pack, const char *relation, ColumnName name, uint32_t column);

/* Appends a .tar.gz of all but the hidden files. Equal files give equal bytes. */
MUST_USE Status pack_archive(const Pack *pack, Buffer *out, Error *err);

/* NULL if there is none. */
const PackFile *pack_file(const Pack *pack, const char *path);
/* `what` is "A pack's name", say. */
MUST_USE Status pack_check_name(const char *name, const char *what, Error *err);
Digest digest_of(Bytes content);
