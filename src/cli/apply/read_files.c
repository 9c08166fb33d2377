#include <errno.h>
#include <fts.h>
#include <strings.h>

#include "cli/apply/definitions.h"
#include "tabular/source.h"

static bool has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

static Status add_path(Arena *arena, const char *path, Paths *out) {
    Names *list = has_suffix(path, ".test.iql") ? &out->tests : &out->definitions;
    const char *copy = arena_text(arena, bytes_of(path));
    TRY_ALLOC(copy && ARENA_PUSH(arena, *list, copy));
    return ENTAIL_OK;
}

static int compare_entries(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A file that was passed over would lose its rules, so what cannot be read is an error. */
static Status take_entry(Arena *arena, FTS *walk, FTSENT *entry, Paths *out) {
    bool is_operand = entry->fts_level == FTS_ROOTLEVEL;
    if (!is_operand && entry->fts_name[0] == '.') {
        (void)fts_set(walk, entry, FTS_SKIP);
        return ENTAIL_OK;
    }
    int kind = entry->fts_info;
    if (kind == FTS_DNR || kind == FTS_ERR)
        return report_at((Origin){0}, ENTAIL_IO, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
    if (kind == FTS_D || kind == FTS_DP || kind == FTS_DC) return ENTAIL_OK;
    bool is_wanted =
        is_operand || has_suffix(entry->fts_name, ".iql") || has_suffix(entry->fts_name, ".iql.gz");
    return is_wanted ? add_path(arena, entry->fts_path, out) : ENTAIL_OK;
}

Status paths_find(Arena *arena, char *const *operands, Paths *out) {
    *out = (Paths){0};
    Status status = ENTAIL_OK;
    for (; status == ENTAIL_OK && *operands != NULL; operands++) {
        if (strcmp(*operands, "-") == 0) {
            TRY(add_path(arena, *operands, out));
            continue;
        }
        FTS *walk = fts_open((char *[]){*operands, NULL}, FTS_LOGICAL, compare_entries);
        if (walk == NULL) return report_at((Origin){0}, ENTAIL_IO, "'%s': %s", *operands, strerror(errno));
        for (FTSENT *entry; status == ENTAIL_OK && (entry = fts_read(walk)) != NULL;)
            status = take_entry(arena, walk, entry, out);
        (void)fts_close(walk);
    }
    return status;
}

static const char *shown_name(const char *path) { return strcmp(path, "-") == 0 ? "<stdin>" : path; }

Status text_file_read(const char *path, const char *encoding, Buffer *out) {
    Error err = {0};
    Status status = source_read_file(path, encoding, out, &err);
    if (status == ENTAIL_OK || status == ENTAIL_NO_MEMORY) return status;
    return report_at((Origin){0}, status, "%s: %s", shown_name(path), error_message(&err, status));
}

Status definitions_read_files(Definitions *definitions, const Names *paths, const char *encoding) {
    Status outcome = ENTAIL_OK;
    for (size_t i = 0; i < paths->count; i++) {
        Buffer text FREED_BY(buffer_free) = buffer_make(cli_memory());
        Status status = text_file_read(paths->items[i], encoding, &text);
        if (status == ENTAIL_OK)
            status = definitions_add(definitions, buffer_bytes(&text), shown_name(paths->items[i]));
        if (status != ENTAIL_OK) outcome = status;
    }
    return outcome;
}
