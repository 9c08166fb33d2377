/* Lowers a relation's rules to clauses: their heads, aggregates and rankings. */
#include "plan/lower.h"

typedef struct {
    Lowering *lowering;
    const Statement *schema; /* Or NULL. */
    TableSpec *table;
    /* Other clauses fill the table too, so each input has the same place in every head. */
    bool is_shared;
} Head;

static bool is_float_column(const Head *head, uint32_t column) {
    return head->schema != NULL && head->schema->columns[column].type == COLUMN_FLOAT;
}

/* The term's value as the column stores it. */
static Status variable_for_column(Head *head, const Term *term, uint32_t column, Variable *out) {
    Expr value = {0};
    TRY(lower_term(head->lowering, term, &value));
    if (is_float_column(head, column) && (term_types(term, head->lowering->variable_types) & TYPES_INT) != 0)
        TRY(lower_wrap(head->lowering, EXPR_AS_FLOAT, &value));
    return lower_variable_for(head->lowering, value, out);
}

static Status add_column(Head *head, const Term *term, uint32_t column) {
    Variable variable = 0;
    TRY(variable_for_column(head, term, column, &variable));
    return lower_add_to_head(head->lowering, variable);
}

/* Gives the variable's position in the head, after the group. Only an unshared table reuses a position. */
static Status input_for(Head *head, Variable variable, uint32_t *input) {
    const Clause *clause = &head->lowering->clause;
    for (*input = head->table->group_width; *input < clause->head.count; ++*input)
        if (!head->is_shared && clause->head.items[*input] == variable) return ENTAIL_OK;
    return lower_add_to_head(head->lowering, variable);
}

/* Filters out solutions whose score is null or fails the threshold. */
static Status test_score(Lowering *lowering, const Term *term) {
    const Aggregate *ranking = &term->aggregate;
    Expr score = expr_variable((Variable)term->operands[ranking->score].variable);
    if (ranking->kind == AGGREGATE_TOP_K)
        return lower_test(lowering, score, COMPARE_NOT_EQUAL, MATCH_IDENTICAL, expr_constant(VALUE_NULL));
    bool at_least = ranking->kind == AGGREGATE_TOP_K_THRESHOLD && ranking->descending;
    return lower_test(lowering, score, at_least ? COMPARE_GREATER_EQUAL : COMPARE_LESS_EQUAL, MATCH_NUMERIC,
                      expr_constant(value_of_float(ranking->bound)));
}

static Status lower_ranking(Head *head, const Term *term, uint32_t column) {
    TableSpec *table = head->table;
    uint32_t input = 0;
    table->kind = TABLE_RANKING;
    table->ranking = term->aggregate;
    table->descending = term->aggregate.descending;
    TRY(add_column(head, &term->operands[term->aggregate.score], column + term->aggregate.score));
    for (size_t i = 0; i < head->lowering->solution.count; i++)
        TRY(input_for(head, head->lowering->solution.items[i], &input));
    for (uint32_t i = 0; i < term->operand_count; i++) {
        Variable variable = 0;
        TRY(variable_for_column(head, &term->operands[i], column + i, &variable));
        TRY(input_for(head, variable, &input));
        table->outputs[column + i] =
            (Output){.aggregated = true, .aggregate = term->aggregate.kind, .input = input};
    }
    return test_score(head->lowering, term);
}

static Status lower_aggregate(Head *head, const Term *term, uint32_t column) {
    AggregateKind kind = term->aggregate.kind;
    bool counts_all = term->operands->kind == TERM_WILDCARD;
    bool picks = kind == AGGREGATE_MIN || kind == AGGREGATE_MAX;
    Output *output = &head->table->outputs[column];
    *output =
        (Output){.aggregated = true, .aggregate = kind, .as_float = !picks && is_float_column(head, column)};
    if (counts_all && !head->is_shared) return ENTAIL_OK;
    output->skips_null = kind == AGGREGATE_COUNT;
    Variable variable = 0;
    Expr value = expr_constant(VALUE_TRUE);
    if (!counts_all && !picks) TRY(lower_term(head->lowering, term->operands, &value));
    TRY(picks ? variable_for_column(head, term->operands, column, &variable)
              : lower_variable_for(head->lowering, value, &variable));
    return input_for(head, variable, &output->input);
}

static Status lower_aggregating_head(Head *head, const Atom *atom) {
    TableSpec *table = head->table;
    const Term *end = atom->terms + atom->term_count;
    table->kind = TABLE_AGGREGATE;
    TRY_ALLOC(table->outputs = ARENA_ARRAY(head->lowering->arena, Output, table->arity));
    uint32_t column = 0;
    for (const Term *term = atom->terms; term < end; column += term_columns(term++)) {
        if (term->kind == TERM_AGGREGATE) continue;
        table->outputs[column].input = (uint32_t)head->lowering->clause.head.count;
        TRY(add_column(head, term, column));
    }
    table->group_width = (uint32_t)head->lowering->clause.head.count;
    column = 0;
    for (const Term *term = atom->terms; term < end; column += term_columns(term++))
        if (term->kind == TERM_AGGREGATE)
            TRY((aggregate_is_ranking(term->aggregate.kind) ? lower_ranking : lower_aggregate)(head, term,
                                                                                               column));
    return ENTAIL_OK;
}

/* A head with no aggregate, or with within_radius, which is only a filter. */
static Status lower_plain_head(Head *head, const Atom *atom) {
    uint32_t column = 0;
    EACH(term, atom->terms, atom->term_count, const Term) {
        bool filters = term->kind == TERM_AGGREGATE;
        for (uint32_t i = 0; i < term_columns(term); i++)
            TRY(add_column(head, filters ? &term->operands[i] : term, column++));
        if (filters) TRY(test_score(head->lowering, term));
    }
    return ENTAIL_OK;
}

Status lower_plain_rule(Lowering *lowering, const Statement *schema) {
    Variable *first_arguments = NULL;
    TRY(lower_body(lowering, false, &first_arguments));
    return lower_plain_head(&(Head){lowering, .schema = schema}, &lowering->statement->head);
}

static Status lower_rule(LogicalPlan *logical, const Rulebook *rulebook, const Statement *rule, Head head,
                         Error *err) {
    const Term *aggregate = rule_aggregate(rule);
    Variable *first_arguments = NULL;
    Lowering lowering;
    head.lowering = &lowering;
    TRY(lower_begin(&lowering, logical, rulebook, rule, err));
    TRY(lower_body(&lowering, aggregate != NULL && aggregate_is_ranking(aggregate->aggregate.kind),
                   &first_arguments));
    bool is_plain = aggregate == NULL || aggregate->aggregate.kind == AGGREGATE_WITHIN_RADIUS;
    TRY((is_plain ? lower_plain_head : lower_aggregating_head)(&head, &rule->head));
    return lower_finish(&lowering, head.table);
}

static Status add_aggregating_table(LogicalPlan *logical, uint32_t relation, TableSpec **out) {
    TableSpec *owner = logical_table(logical, relation);
    uint32_t index = 0;
    Clause reader;
    TRY(table_add(logical, TABLE_UNION, owner->name, owner->arity,
                  key_with(logical->store, owner->source, TABLE_AGGREGATE), &index));
    TRY(clause_of_table(&logical->arena, index, owner->arity, &reader));
    TRY_ALLOC(ARENA_PUSH(&logical->arena, owner->clauses, reader));
    *out = logical_table(logical, index);
    (*out)->aggregating = true;
    (*out)->owner = relation;
    return ENTAIL_OK;
}

Status lower_rules(LogicalPlan *logical, const Rulebook *rulebook, const Definition *definition,
                   uint32_t relation, Error *err) {
    const Statement *const *rules = definition->clauses.items;
    size_t count = definition->clauses.count;
    bool *lowered = ARENA_ARRAY(&logical->arena, bool, count);
    TRY_ALLOC(lowered);
    TRY(lower_families(logical, rulebook, definition, relation, lowered, err));
    for (size_t first = 0; first < count; first++) {
        if (lowered[first]) continue;
        Head head = {.schema = definition->schema, .table = logical_table(logical, relation)};
        if (rule_aggregate(rules[first]) == NULL) {
            TRY(lower_rule(logical, rulebook, rules[first], head, err));
            continue;
        }
        TRY(add_aggregating_table(logical, relation, &head.table));
        for (size_t i = first + 1; i < count; i++)
            head.is_shared |= rules_share_groups(rules[first], rules[i]);
        for (size_t i = first; i < count; i++) {
            if (i > first && !rules_share_groups(rules[first], rules[i])) continue;
            lowered[i] = true;
            TRY(lower_rule(logical, rulebook, rules[i], head, err));
        }
    }
    return ENTAIL_OK;
}
