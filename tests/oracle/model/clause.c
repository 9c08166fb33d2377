#include "model/clause.h"

#include <stdlib.h>

#include "model/compute.h"
#include "model/fold.h"

static bool counts_wildcard(const Term *term) {
    return term->kind == TERM_AGGREGATE && term->aggregate.kind == AGGREGATE_COUNT &&
           term->operands[0].kind == TERM_WILDCARD;
}

static bool minds_repeats(const Term *term) {
    AggregateKind kind = term->aggregate.kind;
    return term->kind == TERM_AGGREGATE && kind != AGGREGATE_MIN && kind != AGGREGATE_MAX &&
           kind != AGGREGATE_COUNT_DISTINCT && kind != AGGREGATE_WITHIN_RADIUS;
}

bool counts_repeats(const Statement *rule) {
    EACH(term, rule->head.terms, rule->head.term_count, const Term)
        if (minds_repeats(term)) return true;
    return false;
}

bool clause_tells_solutions_by_variables(const Clause *clause) {
    return clause->aggregate != NULL && has_choices(clause->statement) && counts_repeats(clause->statement) &&
           (clause->body->branches.count > 1 || aggregate_is_ranking(clause->aggregate->aggregate.kind));
}

static bool is_in_head(const Statement *rule, uint32_t variable) {
    EACH(term, rule->head.terms, rule->head.term_count, const Term)
        if (term_uses(term, variable)) return true;
    return false;
}

/* Whether an atom inside `or` gives the head a value, and has rows that the solutions do not tell apart. */
static bool merges_rows(const Body *body) {
    const Statement *rule = body->statement;
    bool is_outside[VARIABLES_MAX] = {false};
    for (int inside = 0; inside < 2; inside++) {
        int depth = 0;
        EACH_LITERAL(literal, rule) {
            bool is_due = literal->kind == LITERAL_ATOM && (depth + literal->opens > 0) == inside;
            bool drops = literal->atom.named != NULL, gives_value = false, gives_more = false;
            depth += literal->opens - literal->closes;
            EACH(term, literal->atom.terms, is_due ? literal->atom.term_count : 0, const Term) {
                if (!is_variable(term)) continue;
                is_outside[term->variable] |= !inside;
                drops |= !body->in_solution[term->variable];
                if (body->in_solution[term->variable] && !is_outside[term->variable])
                    *(is_in_head(rule, term->variable) ? &gives_value : &gives_more) = true;
            }
            if (drops && gives_value && !gives_more) return true;
        }
    }
    return false;
}

const Clause *clause_of(Context *context, const Body *body, const Destination *destination) {
    const Statement *rule = body->statement;
    Clause *clause = NEW(context->region, Clause, 1);
    clause->statement = rule;
    clause->body = body;
    if (destination != NULL) clause->destination = *destination;
    clause->safe = clause->body->safe;
    bool ranks = false;
    for (uint32_t i = 0; i < rule->head.term_count; i++) {
        const Term *term = &rule->head.terms[i];
        if (!counts_wildcard(term) && !body_binds(clause->body, term)) clause->safe = false;
        if (term->kind != TERM_AGGREGATE) continue;
        if (minds_repeats(term) && term->aggregate.kind != AGGREGATE_COUNT &&
            !aggregate_is_ranking(term->aggregate.kind) && body->branches.count > 1 && merges_rows(body))
            clause->safe = false;
        ranks |= aggregate_is_ranking(term->aggregate.kind);
        if (clause->aggregate_count++ > 0) continue;
        clause->aggregate = term;
        clause->aggregate_column = i;
    }
    if (ranks && clause->aggregate_count > 1) clause->safe = false;
    return clause;
}

static Types column_types_of(const Destination *destination, uint32_t column) {
    return destination->types != NULL ? destination->types[column] : 0;
}

Cell destination_cell(const Destination *destination, uint32_t column, Cell value) {
    value = cell_in_column(destination->schema, column, value);
    if (column_types_of(destination, column) & MAY_DECIMAL) value = cell_as_decimal(value);
    return destination->is_recursive ? cell_trimmed(value) : value;
}

Cell clause_value(Context *context, const Clause *clause, Solution solution, const Term *term,
                  uint32_t column) {
    const Destination *destination = &clause->destination;
    Cell value = solution_value_beside(context, solution, term, column_types_of(destination, column));
    return destination_cell(destination, column, value);
}

typedef ARRAY(Solution) Solutions;

typedef struct {
    Context *context;
    const Clause *clause;
    Cell *row;
    /* The head's rows, with null for each aggregate and with decimals trimmed; and the solutions that give
     * each. */
    RowSet *keys;
    ARRAY(Solutions) groups;
    RowSet *seen; /* The identities of the clause's solutions, if it has `or`. */
} Deriving;

/* A solution that counts once belongs to no one branch, so the head has the types of them all. */
static const Branch *with_all_types(Region *region, const Body *body, const Branch *own) {
    Branch *copy = region_copy(region, own, sizeof *own, sizeof *own);
    Types *types = NEW(region, Types, body->statement->variable_count);
    EACH_BRANCH(branch, body)
    for (uint32_t i = 0; i < body->statement->variable_count; i++) types[i] |= branch->typing.variables[i];
    copy->typing.variables = types;
    return copy;
}

static void take_solution(void *state, Solution solution) {
    Deriving *deriving = state;
    Region *region = deriving->context->region;
    if (deriving->seen != NULL) {
        size_t count = deriving->seen->count;
        if (rowset_add(deriving->seen, solution_identity(region, deriving->clause->body, solution)) < count)
            return;
        solution.branch = with_all_types(region, deriving->clause->body, solution.branch);
    }
    const Atom *head = &deriving->clause->statement->head;
    for (uint32_t i = 0, column = 0; i < head->term_count; column += term_columns(&head->terms[i++])) {
        const Term *term = &head->terms[i];
        Cell value = term->kind == TERM_AGGREGATE
                         ? cell_null()
                         : clause_value(deriving->context, deriving->clause, solution, term, column);
        deriving->row[i] = deriving->clause->aggregate != NULL ? cell_trimmed(value) : value;
    }
    size_t group = rowset_add(deriving->keys, deriving->row);
    if (deriving->clause->aggregate == NULL) return;
    if (group == deriving->groups.count) APPEND(region, deriving->groups, (Solutions){0});
    size_t size = solution.branch->slot_count * sizeof(Cell);
    APPEND(region, deriving->groups.items[group],
           (Solution){solution.branch, region_copy(region, solution.slots, size, size)});
}

/* A term of the head that is no aggregate, with the greatest scale that it has in the group. */
static Cell key_of(const Deriving *deriving, Solutions group, uint32_t nth, uint32_t column) {
    Cell key = cell_null();
    for (size_t i = 0; i < group.count && (i == 0 || key.type == TYPE_DECIMAL); i++) {
        const Term *term = &group.items[i].branch->statement->head.terms[nth];
        Cell own = clause_value(deriving->context, deriving->clause, group.items[i], term, column);
        if (cell_order(own, key) > 0) key = own;
    }
    return key;
}

static Cell input_of(const Deriving *deriving, Solution solution, uint32_t column) {
    const Term *term = &solution.branch->statement->head.terms[column];
    AggregateKind kind = term->aggregate.kind;
    if (counts_wildcard(term)) return cell_bool(true);
    if (kind == AGGREGATE_MIN || kind == AGGREGATE_MAX)
        return clause_value(deriving->context, deriving->clause, solution, term->operands, column);
    Types met = kind == AGGREGATE_SUM || kind == AGGREGATE_AVG
                    ? column_types_of(&deriving->clause->destination, column)
                    : 0;
    Cell value = solution_value_beside(deriving->context, solution, term->operands, met);
    return (met | types_of_term(term->operands, solution.branch->typing.variables)) & MAY_DECIMAL
               ? cell_as_decimal(value)
               : value;
}

static void fold_group(Deriving *deriving, Solutions group, RowSet *out) {
    const Atom *head = &deriving->clause->statement->head;
    Cell *values = NEW(deriving->context->region, Cell, group.count);
    for (uint32_t column = 0; column < head->term_count; column++) {
        const Term *term = &head->terms[column];
        if (term->kind != TERM_AGGREGATE) {
            deriving->row[column] = key_of(deriving, group, column, column);
            continue;
        }
        for (size_t i = 0; i < group.count; i++) values[i] = input_of(deriving, group.items[i], column);
        deriving->row[column] =
            destination_cell(&deriving->clause->destination, column,
                             fold(deriving->context, term->aggregate, values, group.count));
    }
    rowset_add(out, deriving->row);
}

typedef struct {
    const Cell *a, *b;
    const bool *in_solution;
} Pair;

static int order_by_variables(const Term *term, Pair pair) {
    if (term == NULL) return 0;
    if (is_variable(term))
        return pair.in_solution[term->variable]
                   ? cell_sort_order(pair.a[term->variable], pair.b[term->variable])
                   : 0;
    int order = 0;
    for (uint32_t i = 0; order == 0 && i < term->operand_count; i++)
        order = order_by_variables(&term->operands[i], pair);
    return order;
}

/* One of the variables that a ranking lists, as its column stores it. */
static Cell listed(const Clause *clause, const Cell *slots, uint32_t operand) {
    return destination_cell(&clause->destination, clause->aggregate_column + operand,
                            slots[clause->aggregate->operands[operand].variable]);
}

/* By score, and then by the variables of the body as they appear. */
static int order_ranked(const void *first, const void *second, void *state) {
    const Clause *clause = ((const Deriving *)state)->clause;
    Pair pair = {((const Solution *)first)->slots, ((const Solution *)second)->slots,
                 clause->body->in_solution};
    const Aggregate *ranking = &clause->aggregate->aggregate;
    int order =
        cell_sort_order(listed(clause, pair.a, ranking->score), listed(clause, pair.b, ranking->score));
    if (ranking->descending) order = -order;
    for (uint32_t i = 0; order == 0 && i < clause->statement->body_count; i++) {
        const Literal *literal = &clause->statement->body[i];
        for (uint32_t j = 0; order == 0 && j < literal->atom.term_count; j++) {
            const uint32_t *slots =
                has_choices(clause->statement) ? NULL : clause->body->branches.items[0]->atom_slots[i];
            if (slots != NULL) order = cell_sort_order(pair.a[slots[j]], pair.b[slots[j]]);
            if (order == 0) order = order_by_variables(&literal->atom.terms[j], pair);
        }
        if (order == 0) order = order_by_variables(literal->left, pair);
        if (order == 0) order = order_by_variables(literal->right, pair);
    }
    return order;
}

static bool within_bound(const Aggregate *ranking, Cell score) {
    if (ranking->kind == AGGREGATE_TOP_K) return score.type != TYPE_NULL;
    bool at_least = ranking->kind == AGGREGATE_TOP_K_THRESHOLD && ranking->descending;
    return cell_test(score, at_least ? COMPARE_GREATER_EQUAL : COMPARE_LESS_EQUAL, cell_float(ranking->bound),
                     WITH_LITERAL);
}

static void rank_group(Deriving *deriving, Solutions group, RowSet *out) {
    const Clause *clause = deriving->clause;
    const Term *term = clause->aggregate;
    qsort_r(group.items, group.count, sizeof(Solution), order_ranked, deriving);
    size_t places = term->aggregate.kind == AGGREGATE_WITHIN_RADIUS ? group.count : term->aggregate.k;
    for (size_t i = 0; i < group.count && places > 0; i++) {
        const Cell *slots = group.items[i].slots;
        if (!within_bound(&term->aggregate, slots[term->operands[term->aggregate.score].variable])) continue;
        places--;
        Cell *next = deriving->row;
        for (uint32_t column = 0; column < clause->statement->head.term_count; column++) {
            if (column == clause->aggregate_column) {
                for (uint32_t j = 0; j < term->operand_count; j++) *next++ = listed(clause, slots, j);
                continue;
            }
            *next = key_of(deriving, (Solutions){&group.items[i], 1, 1}, column,
                           (uint32_t)(next - deriving->row));
            next++;
        }
        rowset_add(out, deriving->row);
    }
}

void peers_derive(Context *context, Peers peers, const RowSet *const *sets, RowSet *out) {
    const Clause *clause = peers.items[0];
    const Statement *rule = clause->statement;
    Deriving deriving = {
        .context = context, .clause = clause, .row = NEW(context->region, Cell, rule->arity)};
    deriving.keys = clause->aggregate == NULL ? out : rowset_new(context->region, rule->head.term_count);
    for (size_t i = 0; i < peers.count; i++) {
        deriving.clause = peers.items[i];
        bool may_repeat = clause_tells_solutions_by_variables(deriving.clause);
        deriving.seen =
            may_repeat ? rowset_new(context->region, deriving.clause->statement->variable_count) : NULL;
        body_solve(context, deriving.clause->body, sets, take_solution, &deriving);
    }
    if (clause->aggregate == NULL) return;
    for (size_t i = 0; i < deriving.groups.count; i++) {
        if (aggregate_is_ranking(clause->aggregate->aggregate.kind))
            rank_group(&deriving, deriving.groups.items[i], out);
        else
            fold_group(&deriving, deriving.groups.items[i], out);
    }
}
