#include "plan/ordering.h"

#include "lang/columns.h"

bool query_is_marked(const Statement *query) {
    EACH(term, query->head.terms, query->head.term_count, const Term)
        if (term->sort != SORT_NONE) return true;
    EACH_LITERAL(literal, query)
        for (uint32_t i = 0; literal->kind == LITERAL_ATOM && i < literal->atom.term_count; i++)
            if (literal->atom.terms[i].sort != SORT_NONE) return true;
    return false;
}

static Status add_key(Arena *arena, Ordering *ordering, SortKey key) {
    for (size_t i = 0; i < ordering->keys.count; i++)
        if (ordering->keys.items[i].column == key.column) return ENTAIL_OK;
    TRY_ALLOC(ARENA_PUSH(arena, ordering->keys, key));
    return ENTAIL_OK;
}

Status ordering_of(Arena *arena, const Statement *query, Ordering *out) {
    *out = (Ordering){.width = query_width(query)};
    uint32_t column = query_leading_columns(query);
    EACH(term, query->head.terms, query->head.term_count, const Term) {
        if (term->sort != SORT_NONE)
            TRY(add_key(arena, out, (SortKey){column, term->sort == SORT_DESCENDING}));
        column += term_columns(term);
    }
    EACH_LITERAL(literal, query) {
        for (uint32_t i = 0; literal->kind == LITERAL_ATOM && i < atom_written_count(&literal->atom); i++) {
            const Term *term = atom_written_term(&literal->atom, i);
            if (term->sort == SORT_NONE) continue;
            TRY(add_key(arena, out,
                        (SortKey){query_column_of(query, term->variable), term->sort == SORT_DESCENDING}));
        }
    }
    return ENTAIL_OK;
}

int ordering_compare(const void *ordering, const Value *a, const Value *b) {
    const Ordering *self = ordering;
    for (size_t i = 0; i < self->keys.count; i++) {
        uint32_t column = self->keys.items[i].column;
        int order = value_compare_sorted(a[column], b[column]);
        if (order != 0) return self->keys.items[i].descending ? -order : order;
    }
    for (size_t i = 0; i < self->width; i++)
        if (a[i] != b[i] && !values_differ_in_scale_at_most(a[i], b[i])) return value_compare(a[i], b[i]);
    return values_compare(a, b, self->width);
}
