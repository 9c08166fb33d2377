#include "model/clause.h"

#include <stdlib.h>

#include "model/compute.h"
#include "model/fold.h"

static bool counts_wildcard(const Term *term) {
    return term->kind == TERM_AGGREGATE && term->aggregate.kind == AGGREGATE_COUNT &&
           term->operands[0].kind == TERM_WILDCARD;
}

const Clause *clause_prepare(Context *context, const Statement *rule) {
    Clause *clause = NEW(context->region, Clause, 1);
    clause->statement = rule;
    clause->body = body_prepare(context, rule);
    clause->safe = clause->body->safe;
    bool ranks = false;
    for (uint32_t i = 0; i < rule->head.term_count; i++) {
        const Term *term = &rule->head.terms[i];
        if (!counts_wildcard(term) && !body_binds(clause->body, term)) clause->safe = false;
        if (term->kind != TERM_AGGREGATE) continue;
        ranks |= aggregate_is_ranking(term->aggregate.kind);
        if (clause->aggregate_count++ > 0) continue;
        clause->aggregate = term;
        clause->aggregate_column = i;
    }
    if (ranks && clause->aggregate_count > 1) clause->safe = false;
    return clause;
}

static size_t skip_space(Bytes text, size_t at) {
    while (at < text.length && strchr(" \t\r\n", text.data[at]) != NULL) at++;
    return at;
}

bool clause_same(const Clause *a, const Clause *b) {
    Bytes x = a->statement->source, y = b->statement->source;
    bool quoted = false, escaped = false;
    for (size_t i = 0, j = 0;; i++, j++) {
        if (!quoted) {
            i = skip_space(x, i);
            j = skip_space(y, j);
        }
        if (i == x.length || j == y.length) return i == x.length && j == y.length;
        if (x.data[i] != y.data[j]) return false;
        if (x.data[i] == '"' && !escaped) quoted = !quoted;
        escaped = x.data[i] == '\\' && !escaped;
    }
}

typedef ARRAY(const Cell *) Solutions;

typedef struct {
    Context *context;
    const Clause *clause;
    Cell *row;
    /* The head's rows with null for each aggregate, and the solutions that give each. */
    RowSet *keys;
    ARRAY(Solutions) groups;
} Deriving;

static void take_solution(void *state, const Cell *slots) {
    Deriving *deriving = state;
    Region *region = deriving->context->region;
    const Atom *head = &deriving->clause->statement->head;
    for (uint32_t i = 0; i < head->term_count; i++) {
        const Term *term = &head->terms[i];
        deriving->row[i] =
            term->kind == TERM_AGGREGATE ? cell_null() : compute(deriving->context, term, slots);
    }
    size_t group = rowset_add(deriving->keys, deriving->row);
    if (deriving->clause->aggregate == NULL) return;
    if (group == deriving->groups.count) APPEND(region, deriving->groups, (Solutions){0});
    size_t size = deriving->clause->body->slot_count * sizeof(Cell);
    APPEND(region, deriving->groups.items[group], region_copy(region, slots, size, size));
}

static void fold_group(Deriving *deriving, const Cell *key, Solutions group, RowSet *out) {
    Region *region = deriving->context->region;
    const Atom *head = &deriving->clause->statement->head;
    Cell *values = NEW(region, Cell, group.count);
    for (uint32_t column = 0; column < head->term_count; column++) {
        const Term *term = &head->terms[column];
        deriving->row[column] = key[column];
        if (term->kind != TERM_AGGREGATE) continue;
        for (size_t i = 0; i < group.count; i++)
            values[i] = compute(deriving->context, &term->operands[0], group.items[i]);
        deriving->row[column] = fold(region, term->aggregate.kind, values, group.count);
    }
    rowset_add(out, deriving->row);
}

typedef struct {
    const Cell *a, *b;
} Pair;

static int order_by_variables(const Term *term, Pair pair) {
    if (term == NULL) return 0;
    if (term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD)
        return cell_order(pair.a[term->variable], pair.b[term->variable]);
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < term->operand_count; i++)
        order = order_by_variables(&term->operands[i], pair);
    return order;
}

/* By score, and then by the variables of the body as they appear. */
static int order_ranked(const void *first, const void *second, void *state) {
    const Clause *clause = ((const Deriving *)state)->clause;
    Pair pair = {*(const Cell *const *)first, *(const Cell *const *)second};
    const Aggregate *ranking = &clause->aggregate->aggregate;
    int order = order_by_variables(&clause->aggregate->operands[ranking->score], pair);
    if (ranking->descending) order = -order;
    for (uint32_t i = 0; order == 0 && i < clause->statement->body_count; i++) {
        const Literal *literal = &clause->statement->body[i];
        for (uint32_t j = 0; order == 0 && j < literal->atom.term_count; j++) {
            const uint32_t *slots = clause->body->atom_slots[i];
            if (slots != NULL) order = cell_order(pair.a[slots[j]], pair.b[slots[j]]);
            if (order == 0) order = order_by_variables(&literal->atom.terms[j], pair);
        }
        if (order == 0) order = order_by_variables(literal->left, pair);
        if (order == 0) order = order_by_variables(literal->right, pair);
    }
    return order;
}

static bool within_bound(const Aggregate *ranking, double score) {
    if (ranking->kind == AGGREGATE_TOP_K) return true;
    bool at_least = ranking->kind == AGGREGATE_TOP_K_THRESHOLD && ranking->descending;
    return at_least ? score >= ranking->bound : score <= ranking->bound;
}

static void rank_group(Deriving *deriving, const Cell *key, Solutions group, RowSet *out) {
    const Clause *clause = deriving->clause;
    const Term *term = clause->aggregate;
    qsort_r((void *)group.items, group.count, sizeof(const Cell *), order_ranked, deriving);
    size_t places = term->aggregate.kind == AGGREGATE_WITHIN_RADIUS ? group.count : term->aggregate.k;
    for (size_t i = 0; i < group.count && places > 0; i++) {
        const Cell *slots = group.items[i];
        if (!within_bound(&term->aggregate,
                          cell_as_num(slots[term->operands[term->aggregate.score].variable])))
            continue;
        places--;
        Cell *next = deriving->row;
        for (uint32_t column = 0; column < clause->statement->head.term_count; column++) {
            if (column != clause->aggregate_column)
                *next++ = key[column];
            else
                for (uint32_t j = 0; j < term->operand_count; j++)
                    *next++ = slots[term->operands[j].variable];
        }
        rowset_add(out, deriving->row);
    }
}

void clause_derive(Context *context, const Clause *clause, const RowSet *const *sets, RowSet *out) {
    const Statement *rule = clause->statement;
    Deriving deriving = {
        .context = context, .clause = clause, .row = NEW(context->region, Cell, rule->arity)};
    deriving.keys = clause->aggregate == NULL ? out : rowset_new(context->region, rule->head.term_count);
    body_solve(context, clause->body, sets, take_solution, &deriving);
    if (clause->aggregate == NULL) return;
    for (size_t i = 0; i < deriving.groups.count; i++) {
        if (aggregate_is_ranking(clause->aggregate->aggregate.kind))
            rank_group(&deriving, rowset_row(deriving.keys, i), deriving.groups.items[i], out);
        else
            fold_group(&deriving, rowset_row(deriving.keys, i), deriving.groups.items[i], out);
    }
}
