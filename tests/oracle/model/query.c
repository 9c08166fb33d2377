#include "model/query.h"

#include <stdlib.h>

#include "model/slips.h"

bool body_is_accepted(Context *context, const World *world, const Body *body) {
    for (uint32_t i = 0; i < body->statement->body_count; i++) {
        const Literal *literal = &body->statement->body[i];
        if (!is_relational(literal)) continue;
        if (strcmp(literal->atom.relation, "hnsw_nearest") == 0) context_give_up(context, "hnsw_nearest");
        if (!world_allows_arity(world, context_relation(context, literal->atom.relation),
                                literal->atom.term_count))
            return false;
    }
    return body->safe;
}

static bool is_answerable(Context *context, const World *world, const Body *query) {
    return body_is_accepted(context, world, query) && !has_slip(context, world, query);
}

bool query_is_accepted(Context *context, World *world, const Statement *query) {
    return is_answerable(context, world, world_body(context, world, query));
}

typedef struct {
    Context *context;
    const Statement *query;
    ARRAY(uint32_t) columns; /* The slot of each. */
    Cell *row;
    RowSet *rows;
} Answering;

static void add_variables(Answering *answering, const Term *term) {
    for (uint32_t i = 0; i < term->operand_count; i++) add_variables(answering, &term->operands[i]);
    if (term->kind != TERM_VARIABLE) return;
    const Atom *first = &answering->query->body[0].atom;
    for (uint32_t i = 0; i < first->term_count; i++)
        if (first->terms[i].kind == TERM_VARIABLE && first->terms[i].variable == term->variable) return;
    for (size_t i = 0; i < answering->columns.count; i++)
        if (answering->columns.items[i] == term->variable) return;
    APPEND(answering->context->region, answering->columns, term->variable);
}

static void choose_columns(Answering *answering, const Body *body) {
    const Statement *query = body->statement;
    uint32_t first_count = query->body[0].atom.term_count;
    for (uint32_t i = 0; i < first_count; i++)
        APPEND(answering->context->region, answering->columns, body->atom_slots[0][i]);
    for (uint32_t i = 1; i < query->body_count; i++) {
        const Literal *literal = &query->body[i];
        if (literal->kind == LITERAL_COMPARISON) {
            add_variables(answering, literal->left);
            add_variables(answering, literal->right);
        } else if (literal->kind == LITERAL_ATOM) {
            for (uint32_t j = 0; j < literal->atom.term_count; j++)
                add_variables(answering, &literal->atom.terms[j]);
        }
    }
    /* "As first written" can be read two ways for a variable that first stands in a negation, say. */
    for (size_t i = first_count + 1; i < answering->columns.count; i++)
        if (answering->columns.items[i - 1] > answering->columns.items[i])
            context_give_up(answering->context,
                            "a column whose variable is first written where it makes none");
}

static void take_solution(void *state, const Cell *slots) {
    Answering *answering = state;
    for (size_t i = 0; i < answering->columns.count; i++)
        answering->row[i] = slots[answering->columns.items[i]];
    rowset_add(answering->rows, answering->row);
}

static bool mentions(const Term *term, uint32_t variable) {
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (mentions(&term->operands[i], variable)) return true;
    return term->kind == TERM_VARIABLE && term->variable == variable;
}

static bool makes_later_column(const Statement *query, uint32_t variable) {
    for (uint32_t i = 0; i < query->body_count; i++) {
        const Literal *literal = &query->body[i];
        if (literal->kind == LITERAL_COMPARISON &&
            (mentions(literal->left, variable) || mentions(literal->right, variable)))
            return true;
        for (uint32_t j = 0; literal->kind == LITERAL_ATOM && j < literal->atom.term_count; j++) {
            const Term *term = &literal->atom.terms[j];
            if (mentions(term, variable) && (i > 0 || term->kind == TERM_VARIABLE)) return i > 0;
        }
    }
    return false;
}

/* Later columns stand in the order of their variables' numbers, or choose_columns has given up. */
static uint32_t marked_column(const Statement *query, uint32_t variable) {
    const Atom *first = &query->body[0].atom;
    for (uint32_t i = 0; i < first->term_count; i++)
        if (first->terms[i].kind == TERM_VARIABLE && first->terms[i].variable == variable) return i;
    uint32_t column = first->term_count;
    for (uint32_t earlier = 0; earlier < variable; earlier++) column += makes_later_column(query, earlier);
    return column;
}

int query_order(const Statement *query, const Cell *a, const Cell *b, uint32_t arity) {
    int order = 0;
    for (const Literal *literal = query->body; literal < query->body + query->body_count; literal++) {
        for (uint32_t i = 0; order == 0 && i < literal->atom.term_count; i++) {
            const Term *term = &literal->atom.terms[i];
            if (term->sort == SORT_NONE) continue;
            uint32_t column = marked_column(query, term->variable);
            order = term->sort == SORT_ASCENDING ? cell_order(a[column], b[column])
                                                 : cell_order(b[column], a[column]);
        }
    }
    for (uint32_t i = 0; query->paged && order == 0 && i < arity; i++) order = cell_order(a[i], b[i]);
    return order;
}

static int order_rows(const void *a, const void *b, void *state) {
    const Answering *answering = state;
    return query_order(answering->query, *(const Cell *const *)a, *(const Cell *const *)b,
                       answering->rows->arity);
}

bool query_has_marks(const Statement *query) {
    for (const Literal *literal = query->body; literal < query->body + query->body_count; literal++)
        for (uint32_t i = 0; i < literal->atom.term_count; i++)
            if (literal->atom.terms[i].sort != SORT_NONE) return true;
    return false;
}

static const RowSet *sorted_page(Answering *answering) {
    const Statement *query = answering->query;
    const RowSet *rows = answering->rows;
    const Cell **sorted = NEW(answering->context->region, const Cell *, rows->count);
    for (size_t i = 0; i < rows->count; i++) sorted[i] = rowset_row(rows, i);
    qsort_r((void *)sorted, rows->count, sizeof(const Cell *), order_rows, answering);
    RowSet *page = rowset_new(answering->context->region, rows->arity);
    for (size_t i = 0; i < rows->count; i++)
        if (!query->paged || (i >= query->skip && i - query->skip < query->limit))
            rowset_add(page, sorted[i]);
    page->left_out = rows->count - page->count;
    return page;
}

const RowSet *query_rows(Context *context, World *world, const Statement *statement) {
    const Body *query = world_body(context, world, statement);
    if (!is_answerable(context, world, query) || !world_evaluate(context, world, query->reads)) return NULL;
    Answering answering = {.context = context, .query = query->statement};
    choose_columns(&answering, query);
    answering.row = NEW(context->region, Cell, answering.columns.count);
    answering.rows = rowset_new(context->region, (uint32_t)answering.columns.count);
    body_solve(context, query, world->rows, take_solution, &answering);
    return query->statement->paged || query_has_marks(query->statement) ? sorted_page(&answering)
                                                                        : answering.rows;
}
