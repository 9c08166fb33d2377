#include "lang/columns.h"

typedef struct {
    Arena *arena;
    const Statement *query;
    bool *seen;
    LIST(Term) columns;
} Finder;

static Status collect(Finder *finder, const Term *term) {
    if (term == NULL) return ENTAIL_OK;
    const bool *in_solution = finder->query->in_solution;
    if (term->kind == TERM_VARIABLE && !finder->seen[term->variable] &&
        (in_solution == NULL || in_solution[term->variable])) {
        finder->seen[term->variable] = true;
        TRY_ALLOC(ARENA_PUSH(finder->arena, finder->columns,
                             (Term){TERM_VARIABLE, term->place, .variable = term->variable}));
    }
    for (uint32_t i = 0; i < term->operand_count; i++) TRY(collect(finder, &term->operands[i]));
    return ENTAIL_OK;
}

Status query_find_columns(Arena *arena, Statement *query) {
    const Atom *first = &query->body->atom;
    if (query->body_count == 1 && first->named == NULL) return ENTAIL_OK;
    Finder finder = {arena, query, ARENA_ARRAY(arena, bool, query->variable_count), {0}};
    TRY_ALLOC(finder.seen);
    EACH(term, first->terms, query_leading_columns(query), const Term)
        if (term->kind == TERM_VARIABLE) finder.seen[term->variable] = true;
    for (uint32_t i = first->named == NULL; i < query->body_count; i++) {
        const Literal *literal = &query->body[i];
        for (uint32_t j = 0; literal->kind == LITERAL_ATOM && j < atom_written_count(&literal->atom); j++)
            TRY(collect(&finder, atom_written_term(&literal->atom, j)));
        TRY(collect(&finder, literal->left));
        TRY(collect(&finder, literal->right));
    }
    if (finder.columns.count == 0 && first->named != NULL) /* It only asks whether there is such a row. */
        TRY_ALLOC(ARENA_PUSH(arena, finder.columns,
                             (Term){TERM_CONSTANT, first->place, .constant = datum_bool(true)}));
    query->arity = (uint32_t)finder.columns.count;
    query->head = (Atom){ANSWER_RELATION, query->place, finder.columns.items, .term_count = query->arity};
    return ENTAIL_OK;
}

uint32_t query_column_of(const Statement *query, uint32_t variable) {
    uint32_t column = 0;
    for (; column < query_leading_columns(query); column++) {
        const Term *term = &query->body->atom.terms[column];
        if (term->kind == TERM_VARIABLE && term->variable == variable) return column;
    }
    EACH(term, query->head.terms, query->head.term_count, const Term) {
        bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
        EACH(part, ranks ? term->operands : term, term_columns(term), const Term) {
            if (part->kind == TERM_VARIABLE && part->variable == variable) return column;
            column++;
        }
    }
    return UINT32_MAX;
}
