#include "model/query.h"

#include <stdlib.h>

#include "model/columns.h"
#include "model/scales.h"
#include "model/slips.h"

/* Between a new schema and the end of its program. */
static bool holds_stray_decimals(const Relation *relation) {
    const RowSet *facts = relation->facts;
    for (size_t i = 0; facts != NULL && relation->schema != NULL && i < facts->count * facts->arity; i++)
        if (rowset_row(facts, i / facts->arity)[i % facts->arity].type == TYPE_DECIMAL &&
            relation->schema->columns[i % facts->arity].type != COLUMN_DECIMAL)
            return true;
    return false;
}

bool body_is_accepted(Context *context, const World *world, const Body *body) {
    for (uint32_t i = 0; i < body->statement->body_count; i++) {
        const Literal *literal = &body->statement->body[i];
        if (!is_relational(literal)) continue;
        if (strcmp(literal->atom.relation, "hnsw_nearest") == 0) context_give_up(context, "hnsw_nearest");
        if (holds_stray_decimals(&world->relations[context_relation(context, literal->atom.relation)]))
            context_give_up(context, "a read of decimals that their column no longer takes");
        if (!world_allows_arity(world, context_relation(context, literal->atom.relation),
                                literal->atom.term_count))
            return false;
    }
    return body->safe;
}

/* A watched query keeps the columns that its first atom had. Later ones come after them. */
static uint32_t leading_columns(const Statement *query) {
    const Heading *pinned = query->body->atom.heading;
    return query_leading_columns(query) > 0 && pinned != NULL ? pinned->count : query_leading_columns(query);
}

#define NO_COLUMN UINT32_MAX

/* Rows have been compared before their order is, so the parser's list of the columns will do here. */
static uint32_t column_of(const Statement *query, uint32_t variable) {
    uint32_t leading = leading_columns(query);
    for (uint32_t i = 0; i < leading + query->arity; i++)
        if (is_the_variable(i < leading ? &query->body->atom.terms[i] : head_column(query, i - leading),
                            variable))
            return i;
    return NO_COLUMN;
}

typedef struct {
    uint32_t column;
    SortMark sort;
} Mark;

/* In the order written. False past the last. */
static bool nth_mark(const Statement *query, uint32_t nth, Mark *out) {
    uint32_t column = 0;
    EACH(term, query->head.terms, query->head.term_count, const Term) {
        *out = (Mark){column, term->sort};
        if (term->sort != SORT_NONE && nth-- == 0) return true;
        column += term_columns(term);
    }
    EACH_LITERAL(literal, query)
        for (uint32_t i = 0; i < atom_written_count(&literal->atom); i++) {
            const Term *term = atom_written_term(&literal->atom, i);
            if (term->sort == SORT_NONE || nth-- > 0) continue;
            *out = (Mark){column_of(query, term->variable), term->sort};
            return true;
        }
    return false;
}

bool query_has_marks(const Statement *query) { return nth_mark(query, 0, &(Mark){0}); }

static bool is_safe(Context *context, const Body *body) {
    if (!body->safe || (body->statement->has_head && !clause_of(context, body, NULL)->safe)) return false;
    Mark mark;
    for (uint32_t i = 0; nth_mark(body->statement, i, &mark); i++)
        if (mark.column == NO_COLUMN) return false;
    return true;
}

bool query_is_safe(Context *context, const Statement *query) {
    return is_safe(context, body_prepare(context, query));
}

/* NULL if it is refused. */
static const Body *accepted_body(Context *context, World *world, const Statement *written) {
    const Statement *query = columns_resolve(context, world, written);
    if (query == NULL) return NULL;
    const Body *body = world_body(context, world, query);
    return is_safe(context, body) && body_is_accepted(context, world, body) && !has_slip(context, world, body)
               ? body
               : NULL;
}

bool query_is_accepted(Context *context, World *world, const Statement *query) {
    return accepted_body(context, world, query) != NULL;
}

typedef struct {
    Context *context;
    const Body *body;
    ARRAY(uint32_t) later; /* The variable of each column after the leading ones. */
    Cell *row;
    Types *types; /* Of the columns. */
    RowSet *rows;
} Answering;

static void add_variables(Answering *answering, const Term *term) {
    const Statement *query = answering->body->statement;
    for (uint32_t i = 0; i < term->operand_count; i++) add_variables(answering, &term->operands[i]);
    if (term->kind != TERM_VARIABLE || !answering->body->in_solution[term->variable]) return;
    for (uint32_t i = 0; i < leading_columns(query); i++)
        if (is_the_variable(&query->body->atom.terms[i], term->variable)) return;
    for (size_t i = 0; i < answering->later.count; i++)
        if (answering->later.items[i] == term->variable) return;
    APPEND(answering->context->region, answering->later, term->variable);
}

static void choose_columns(Answering *answering) {
    const Statement *query = answering->body->statement;
    for (uint32_t i = query->body->atom.named == NULL; i < query->body_count; i++) {
        const Literal *literal = &query->body[i];
        if (literal->kind == LITERAL_COMPARISON) {
            add_variables(answering, literal->left);
            add_variables(answering, literal->right);
        } else if (literal->kind == LITERAL_ATOM) {
            for (uint32_t j = 0; j < atom_written_count(&literal->atom); j++)
                add_variables(answering, atom_written_term(&literal->atom, j));
        }
    }
    /* "As first written" can be read two ways for a variable that first stands in a negation, say. */
    for (size_t i = 1; i < answering->later.count; i++)
        if (answering->later.items[i - 1] > answering->later.items[i])
            context_give_up(answering->context,
                            "a column whose variable is first written where it makes none");
}

static void take_solution(void *state, Solution solution) {
    Answering *answering = state;
    uint32_t leading = leading_columns(answering->body->statement);
    for (uint32_t i = 0; i < leading + answering->later.count; i++)
        answering->row[i] =
            solution
                .slots[i < leading ? solution.branch->atom_slots[0][i] : answering->later.items[i - leading]];
    rowset_add(answering->rows, answering->row);
}

static void answer_by_variables(Answering *answering, const World *world) {
    Region *region = answering->context->region;
    const Statement *query = answering->body->statement;
    choose_columns(answering);
    uint32_t arity = leading_columns(query) + (uint32_t)answering->later.count;
    answering->row = NEW(region, Cell, arity + 1);
    answering->row[0] = cell_bool(true); /* The whole answer, if it names columns and no variable. */
    answering->rows = rowset_new(region, arity > 0 ? arity : query->body->atom.named != NULL);
    answering->types = NEW(region, Types, arity + 1);
    uint32_t leading = leading_columns(query);
    EACH_BRANCH(branch, answering->body)
    for (uint32_t i = 0; i < arity; i++)
        answering->types[i] |= i < leading ? typing_column(&branch->typing, 0, i)
                                           : branch->typing.variables[answering->later.items[i - leading]];
    body_solve(answering->context, answering->body, world->rows, take_solution, answering);
}

static void answer_by_head(Answering *answering, const World *world) {
    const Statement *query = answering->body->statement;
    answering->types = NEW(answering->context->region, Types, query->arity);
    EACH_BRANCH(branch, answering->body)
    for (uint32_t i = 0; i < query->arity; i++)
        answering->types[i] |= types_of_term(head_column(query, i), branch->typing.variables);
    /* Without an aggregate, a column that may hold decimals keeps its other numbers as they are. */
    Destination destination = {.types = rule_aggregate(query) != NULL ? answering->types : NULL};
    const Clause *clause = clause_of(answering->context, answering->body, &destination);
    answering->rows = rowset_new(answering->context->region, clause->statement->arity);
    peers_derive(answering->context, (Peers){&clause, 1, 1}, world->rows, answering->rows);
}

int query_order(const Statement *query, const Cell *a, const Cell *b, uint32_t arity) {
    int order = 0;
    Mark mark;
    for (uint32_t i = 0; order == 0 && nth_mark(query, i, &mark); i++)
        order = (mark.sort == SORT_ASCENDING ? 1 : -1) * cell_sort_order(a[mark.column], b[mark.column]);
    for (uint32_t i = 0; query->paged && order == 0 && i < arity; i++) order = cell_sort_order(a[i], b[i]);
    return order;
}

static int order_rows(const void *a, const void *b, void *state) {
    const Answering *answering = state;
    return query_order(answering->body->statement, *(const Cell *const *)a, *(const Cell *const *)b,
                       answering->rows->arity);
}

static const RowSet *sorted_page(Answering *answering) {
    const Statement *query = answering->body->statement;
    const RowSet *rows = answering->rows;
    const Cell **sorted = NEW(answering->context->region, const Cell *, rows->count);
    for (size_t i = 0; i < rows->count; i++) sorted[i] = rowset_row(rows, i);
    qsort_r((void *)sorted, rows->count, sizeof(const Cell *), order_rows, answering);
    RowSet *page = rowset_new(answering->context->region, rows->arity);
    for (size_t i = 0; i < rows->count; i++)
        if (!query->paged || (i >= query->skip && i - query->skip < query->limit))
            rowset_add(page, sorted[i]);
    page->decimal_columns = rows->decimal_columns;
    page->left_out = rows->count - page->count;
    return page;
}

/* A column that may hold decimals makes decimals of its other numbers. */
static RowSet *as_decimals(Region *region, const RowSet *rows, const Types *columns) {
    RowSet *converted = rowset_new(region, rows->arity);
    Cell *row = NEW(region, Cell, rows->arity);
    for (size_t i = 0; i < rows->count; i++) {
        for (uint32_t j = 0; j < rows->arity; j++) {
            Cell cell = rowset_row(rows, i)[j];
            row[j] = columns[j] & MAY_DECIMAL ? cell_as_decimal(cell) : cell;
        }
        rowset_add(converted, row);
    }
    return converted;
}

const RowSet *query_rows(Context *context, World *world, const Statement *statement) {
    const Body *query = accepted_body(context, world, statement);
    if (query == NULL || !world_evaluate(context, world, query->reads)) return NULL;
    Answering answering = {.context = context, .body = query};
    (statement->has_head ? answer_by_head : answer_by_variables)(&answering, world);
    if (has_decimals(answering.types, answering.rows->arity))
        answering.rows = scales_merge(
            context->region, as_decimals(context->region, answering.rows, answering.types), answering.types);
    for (uint32_t i = 0; i < answering.rows->arity; i++)
        answering.rows->decimal_columns |= (uint64_t)has_decimals(&answering.types[i], 1) << i % 64;
    return query->statement->paged || query_has_marks(query->statement) ? sorted_page(&answering)
                                                                        : answering.rows;
}
