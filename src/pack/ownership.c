/* An alteration changes only the atoms of a body: it appends `_`, takes out a term that nothing uses, or
 * renames a column. So a recorded clause that is no longer stored has become the one that the fewest such
 * edits lead to. */
#include "pack/ownership.h"

#include "lang/index.h"
#include "lang/unparse.h"

enum { UNRELATED = 1 << 20 }; /* More edits than any clause has terms. */

typedef struct {
    Arena arena;
    const Headings *headings;
    const Statement *old, *new;
} Pair;

/* The clause with nothing in the atoms of its body. No `data` if memory runs out. */
static Bytes outline(Arena *arena, const Statement *clause) {
    Statement copy = *clause;
    copy.body = arena_copy(arena, clause->body, clause->body_count * sizeof(Literal));
    if (copy.body == NULL) return (Bytes){0};
    EACH(literal, copy.body, copy.body_count, Literal)
        if (literal_reads_relation(literal)) literal->atom = (Atom){.relation = literal->atom.relation};
    Buffer text = buffer_make(arena->memory);
    unparse_rule(&text, &copy);
    return buffer_move(&text, arena);
}

static Bytes term_text(Arena *arena, const Statement *clause, const Term *term) {
    Buffer text = buffer_make(arena->memory);
    unparse_term(&text, clause, term);
    return buffer_move(&text, arena);
}

static bool may_be_dropped(const Pair *pair, const Term *term) {
    if (term->kind != TERM_VARIABLE) return term->kind == TERM_WILDCARD;
    const char *name = pair->old->variables[term->variable];
    for (uint32_t i = 0; i < pair->new->variable_count; i++)
        if (pair->new->variables[i] != NULL && strcmp(pair->new->variables[i], name) == 0) return false;
    return true;
}

/* A dump keeps no count of alterations, but the old atom may show that there was one. */
static bool may_have_changed(const Atom *old, const Heading *heading) {
    if (heading == NULL) return false;
    bool is_stale = old->named == NULL && old->term_count != heading->count;
    for (uint32_t i = 0; old->named != NULL && i < old->named_count; i++)
        is_stale |= heading_find(heading->names, heading->count, old->named[i].name) == heading->count;
    return is_stale || heading->alterations > 0;
}

/* Adds the terms that were dropped or renamed to `*edits`. */
static Status count_edits(Pair *pair, const Atom *old, const Atom *new, size_t *edits) {
    uint32_t kept = 0, count = atom_written_count(new);
    size_t before = *edits;
    bool are_named = old->named != NULL && new->named != NULL;
    if (!are_named && old->named != new->named) *edits += UNRELATED;
    for (uint32_t i = 0; i < atom_written_count(old); i++) {
        const Term *term = atom_written_term(old, i);
        Bytes was = term_text(&pair->arena, pair->old, term);
        Bytes is =
            kept < count ? term_text(&pair->arena, pair->new, atom_written_term(new, kept)) : bytes_of("");
        TRY_ALLOC(was.data && is.data);
        if (bytes_equal(was, is)) {
            *edits += are_named && strcmp(old->named[i].name, new->named[kept].name) != 0;
            kept++;
        } else {
            *edits += may_be_dropped(pair, term) ? 1 : UNRELATED;
        }
    }
    if (*edits == before && kept == count) return ENTAIL_OK;
    for (; kept < count; kept++)
        if (are_named || atom_written_term(new, kept)->kind != TERM_WILDCARD) *edits += UNRELATED;
    const Heading *heading = NULL;
    TRY(pair->headings->find(pair->headings->context, &pair->arena, old->relation, &heading));
    if (!may_have_changed(old, heading)) *edits += UNRELATED;
    return ENTAIL_OK;
}

static bool is_clause(const Program *program) {
    return program->error_count == 0 && program->count == 1 && statement_is_rule(program->statements);
}

static Status measure(Pair *pair, Bytes stored, size_t *edits) {
    Program *program FREED_BY(program_release) = NULL;
    *edits = UNRELATED;
    TRY(program_reparse(pair->arena.memory, stored, &program));
    if (!is_clause(program)) return ENTAIL_OK;
    pair->new = program->statements;
    Bytes was = outline(&pair->arena, pair->old), is = outline(&pair->arena, pair->new);
    TRY_ALLOC(was.data && is.data);
    if (!bytes_equal(was, is) || pair->old->body_count != pair->new->body_count) return ENTAIL_OK;
    *edits = 0;
    for (uint32_t i = 0; i < pair->old->body_count; i++)
        if (literal_reads_relation(&pair->old->body[i]))
            TRY(count_edits(pair, &pair->old->body[i].atom, &pair->new->body[i].atom, edits));
    return ENTAIL_OK;
}

/* `claims` leads from a stored text to the recorded one that stands for it. */
static Status find_successor(const Headings *headings, const ClauseTexts *stored, const Map *claims,
                             Bytes *text) {
    Bytes recorded = *text;
    const char *arrow = memmem(recorded.data, recorded.length, " <- ", strlen(" <- "));
    if (arrow == NULL) return ENTAIL_OK;
    Bytes head = {recorded.data, (size_t)(arrow - recorded.data)};
    Program *program FREED_BY(program_release) = NULL;
    TRY(program_parse(claims->memory, recorded, NULL, &program));
    if (!is_clause(program)) return ENTAIL_OK;
    size_t fewest = UNRELATED;
    EACH_ITEM(clause, *stored, const Bytes) {
        if (clause->length < head.length || memcmp(clause->data, head.data, head.length) != 0) continue;
        const Bytes *claim = map_get(claims, *clause);
        if (claim != NULL && !bytes_equal(*claim, recorded)) continue;
        Pair pair = {arena_make(claims->memory), headings, program->statements, NULL};
        size_t edits = 0;
        Status status = measure(&pair, *clause, &edits);
        arena_free(&pair.arena);
        TRY(status);
        if (edits >= fewest) continue;
        fewest = edits;
        *text = *clause;
        if (edits == 0) break;
    }
    return ENTAIL_OK;
}

Status recorded_clauses_now(Arena *arena, const Headings *headings, const ClauseTexts *stored,
                            const RecordRows *recorded, Bytes **out) {
    Map present FREED_BY(map_free) = map_make(arena->memory);
    Map claims FREED_BY(map_free) = map_make(arena->memory);
    TRY_ALLOC(*out = ARENA_ARRAY(arena, Bytes, recorded->count));
    EACH_ITEM(clause, *stored, Bytes) TRY(map_put(&present, *clause, clause));
    EACH_ITEM(row, *recorded, RecordRow) TRY(map_put(&claims, row->cells[2], &row->cells[2]));
    for (size_t i = 0; i < recorded->count; i++) {
        Bytes *text = &(*out)[i];
        *text = recorded->items[i].cells[2];
        if (map_get(&present, *text) != NULL) continue;
        TRY(find_successor(headings, stored, &claims, text));
        TRY(map_put(&claims, *text, &recorded->items[i].cells[2]));
    }
    return ENTAIL_OK;
}
