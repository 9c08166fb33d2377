#include "plan/ordering.h"

#include "plan/columns.h"

bool query_is_marked(const Statement *query) {
    EACH_LITERAL(literal, query)
        for (uint32_t i = 0; literal->kind == LITERAL_ATOM && i < literal->atom.term_count; i++)
            if (literal->atom.terms[i].sort != SORT_NONE) return true;
    return false;
}

static uint32_t column_of(const Statement *query, const VariableList *later, uint32_t variable) {
    const Atom *first = &query->body[0].atom;
    for (uint32_t i = 0; i < first->term_count; i++)
        if (first->terms[i].kind == TERM_VARIABLE && first->terms[i].variable == variable) return i;
    uint32_t at = 0;
    while (at < later->count && later->items[at] != variable) at++;
    ASSERT(at < later->count);
    return first->term_count + at;
}

static Status add_key(Arena *arena, Ordering *ordering, SortKey key) {
    for (size_t i = 0; i < ordering->keys.count; i++)
        if (ordering->keys.items[i].column == key.column) return ENTAIL_OK;
    TRY_ALLOC(ARENA_PUSH(arena, ordering->keys, key));
    return ENTAIL_OK;
}

Status ordering_of(Arena *arena, const Statement *query, Ordering *out) {
    VariableList later;
    TRY(later_columns(arena, query, &later));
    *out = (Ordering){.width = query->body[0].atom.term_count + later.count};
    EACH_LITERAL(literal, query) {
        for (uint32_t i = 0; literal->kind == LITERAL_ATOM && i < literal->atom.term_count; i++) {
            const Term *term = &literal->atom.terms[i];
            if (term->sort == SORT_NONE) continue;
            TRY(add_key(arena, out,
                        (SortKey){column_of(query, &later, term->variable), term->sort == SORT_DESCENDING}));
        }
    }
    return ENTAIL_OK;
}

int ordering_compare(const void *ordering, const Value *a, const Value *b) {
    const Ordering *self = ordering;
    for (size_t i = 0; i < self->keys.count; i++) {
        uint32_t column = self->keys.items[i].column;
        if (a[column] == b[column]) continue;
        return self->keys.items[i].descending ? value_compare(b[column], a[column])
                                              : value_compare(a[column], b[column]);
    }
    return values_compare(a, b, self->width);
}
