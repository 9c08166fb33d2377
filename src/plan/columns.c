#include "plan/columns.h"

#include "builtin/call.h"
#include "lang/unparse.h"

static const char *name_of_term(Arena *arena, const Statement *query, const Term *term) {
    if (term->kind == TERM_WILDCARD) return "_";
    if (term->kind == TERM_VARIABLE) return arena_text(arena, bytes_of(query->variables[term->variable]));
    Buffer text FREED_BY(buffer_free) = buffer_make(arena->memory);
    Datum name = datum_null();
    if (term->kind == TERM_CONSTANT && term->constant.type != TYPE_NULL) { /* As `concat` writes it. */
        text.failed = builtin_call(FUNCTION_CONCAT, &term->constant, 1, &text, &name) != ENTAIL_OK;
    } else {
        Term unmarked = *term;
        unmarked.sort = SORT_NONE;
        unparse_term(&text, query, &unmarked);
        name = datum_string(buffer_bytes(&text));
    }
    const char *copy = text.failed ? NULL : arena_text(arena, datum_content(name));
    return copy;
}

Status column_names(Arena *arena, const Statement *query, const Statement *schema, const char *const **names,
                    size_t *count) {
    uint32_t leading = query_leading_columns(query);
    const char **list = ARENA_ARRAY(arena, const char *, query_width(query));
    TRY_ALLOC(*names = list);
    *count = 0;
    for (; *count < leading; ++*count)
        TRY_ALLOC(list[*count] = schema != NULL && schema->arity == query_width(query)
                                     ? arena_text(arena, bytes_of(schema->columns[*count].name))
                                     : name_of_term(arena, query, &query->body->atom.terms[*count]));
    EACH(term, query->head.terms, query->head.term_count, const Term) {
        bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
        EACH(part, ranks ? term->operands : term, term_columns(term), const Term)
            TRY_ALLOC(list[(*count)++] = name_of_term(arena, query, part));
    }
    return ENTAIL_OK;
}

TypeSet query_column_types(const Statement *query, AtomTypes atoms, const TypeSet *variables,
                           uint32_t column) {
    if (column < query_leading_columns(query)) return atom_column_types(atoms, 0, column);
    column -= query_leading_columns(query);
    const Term *term = query->head.terms;
    for (; column >= term_columns(term); term++) column -= term_columns(term);
    bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
    return term_types(ranks ? &term->operands[column] : term, variables);
}

Status decimal_columns(Arena *arena, Rulebook rulebook, const Statement *query, const bool **out) {
    bool *flags = NULL;
    EACH_ALTERNATIVE(body, query) {
        const TypeSet *atoms[BODY_LITERALS_MAX] = {0};
        TypeSet variables[VARIABLES_MAX];
        TRY(rulebook_infer(&rulebook, body, atoms, variables));
        if (!statement_meets_decimals(body, atoms)) continue;
        if (flags == NULL) TRY_ALLOC(flags = ARENA_ARRAY(arena, bool, query_width(query)));
        for (uint32_t i = 0; i < query_width(query); i++)
            flags[i] |= types_have_decimal(query_column_types(query, atoms, variables, i));
    }
    *out = flags;
    return ENTAIL_OK;
}
