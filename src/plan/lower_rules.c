/* Lowers a relation's rules to clauses: their heads, aggregates and rankings. */
#include "lang/alternatives.h"
#include "plan/lower.h"

typedef struct {
    Lowering *lowering;
    HeadColumns columns;
    TableSpec *table;
    /* Other clauses fill the table too, so each input has the same place in every head. */
    bool is_shared;
} Head;

static bool is_float_column(const Head *head, uint32_t column) {
    return head->columns.schema != NULL && head->columns.schema->columns[column].type == COLUMN_FLOAT;
}

static TypeSet types_of_column(const Head *head, uint32_t column) {
    return head->columns.types != NULL ? head->columns.types[column] : 0;
}

Status head_columns(const Rulebook *rulebook, const Definition *definition, HeadColumns *out) {
    const Statement *rule = definition->clauses.items[0];
    *out = (HeadColumns){definition->schema, NULL};
    return rulebook->column_types != NULL
               ? rulebook->column_types(rulebook->context, rule->name, rule->arity, &out->types)
               : ENTAIL_OK;
}

/* Where the column, or the term itself, may be a decimal, so are its other numbers. */
static Status lower_for_column(Lowering *lowering, const Term *term, TypeSet column, Expr *out) {
    TRY(lower_term_beside(lowering, term, column, out));
    bool converts = types_have_decimal(column | lower_types(lowering, term)) &&
                    (term_types(term, lowering->variable_types) & TYPES_NUMBER) != 0;
    return converts ? lower_wrap(lowering, EXPR_AS_DECIMAL, out) : ENTAIL_OK;
}

/* The term's value as the column stores it. */
static Status variable_for_column(Head *head, const Term *term, uint32_t column, Variable *out) {
    Expr value = {0};
    TRY(lower_for_column(head->lowering, term, types_of_column(head, column), &value));
    if (is_float_column(head, column) &&
        (term_types(term, head->lowering->variable_types) & (TYPES_INT | TYPES_DECIMAL)) != 0)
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

static Status note_decimal(const Head *head, uint32_t column) {
    return types_have_decimal(types_of_column(head, column))
               ? table_note_decimal(head->lowering->arena, head->table, column)
               : ENTAIL_OK;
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
        TRY(note_decimal(head, column + i));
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
    *output = (Output){.aggregated = true,
                       .aggregate = kind,
                       .as_float = !picks && is_float_column(head, column),
                       .as_decimal = !picks && types_have_decimal(types_of_column(head, column))};
    if (kind == AGGREGATE_MEDIAN || kind == AGGREGATE_PERCENTILE)
        output->millionths = (uint32_t)(term->aggregate.bound * 1e6 + 0.5);
    if (counts_all && !head->is_shared) return ENTAIL_OK;
    output->skips_null = kind == AGGREGATE_COUNT;
    Variable variable = 0;
    Expr value = expr_constant(VALUE_TRUE);
    if (!counts_all && !picks)
        TRY(lower_for_column(head->lowering, term->operands,
                             output_sums(output) ? types_of_column(head, column) : 0, &value));
    if (kind == AGGREGATE_COUNT_DISTINCT && types_have_decimal(lower_types(head->lowering, term->operands)))
        TRY(lower_wrap(head->lowering, EXPR_TRIMMED, &value));
    TRY(picks ? variable_for_column(head, term->operands, column, &variable)
              : lower_variable_for(head->lowering, value, &variable));
    return input_for(head, variable, &output->input);
}

static Status lower_aggregating_head(Head *head, const Atom *atom) {
    TableSpec *table = head->table;
    const Term *end = atom->terms + atom->term_count;
    table->kind = TABLE_AGGREGATE;
    TRY_ALLOC(table->outputs = ARENA_ARRAY(head->lowering->arena, Output, table->arity));
    uint32_t first = (uint32_t)head->lowering->clause.head.count;
    uint32_t column = first;
    for (uint32_t i = 0; i < first; i++) table->outputs[i].input = i;
    for (const Term *term = atom->terms; term < end; column += term_columns(term++)) {
        if (term->kind == TERM_AGGREGATE) continue;
        table->outputs[column].input = (uint32_t)head->lowering->clause.head.count;
        TRY(add_column(head, term, column));
        TRY(note_decimal(head, column));
    }
    table->group_width = (uint32_t)head->lowering->clause.head.count;
    column = first;
    for (const Term *term = atom->terms; term < end; column += term_columns(term++))
        if (term->kind == TERM_AGGREGATE)
            TRY((aggregate_is_ranking(term->aggregate.kind) ? lower_ranking : lower_aggregate)(head, term,
                                                                                               column));
    return ENTAIL_OK;
}

/* A head with no aggregate, or with within_radius, which is only a filter. */
static Status lower_plain_head(Head *head, const Atom *atom) {
    uint32_t column = (uint32_t)head->lowering->clause.head.count;
    EACH(term, atom->terms, atom->term_count, const Term) {
        bool filters = term->kind == TERM_AGGREGATE;
        for (uint32_t i = 0; i < term_columns(term); i++, column++) {
            TRY(add_column(head, filters ? &term->operands[i] : term, column));
            if (head->table != NULL) TRY(note_decimal(head, column));
        }
        if (filters) TRY(test_score(head->lowering, term));
    }
    return ENTAIL_OK;
}

Status lower_plain_rule(Lowering *lowering, HeadColumns columns) {
    Variable *first_arguments = NULL;
    TRY(lower_body(lowering, false, &first_arguments));
    return lower_plain_head(&(Head){lowering, .columns = columns}, &lowering->statement->head);
}

static bool ranks(const Statement *statement) {
    const Term *aggregate = rule_aggregate(statement);
    return aggregate != NULL && aggregate_is_ranking(aggregate->aggregate.kind);
}

Status lower_head(Lowering *lowering, HeadColumns columns, TableSpec *table, bool is_shared) {
    const Term *aggregate = rule_aggregate(lowering->statement);
    bool is_plain = aggregate == NULL || aggregate->aggregate.kind == AGGREGATE_WITHIN_RADIUS;
    return (is_plain ? lower_plain_head : lower_aggregating_head)(
        &(Head){lowering, columns, table, is_shared}, &lowering->statement->head);
}

bool needs_solutions(const Statement *statement) {
    return statement->alternative_count > 0 && head_counts_repeats(statement) &&
           (ranks(statement) || body_has_or(statement));
}

/* An optional atom that has no match gives its wildcards no value. */
static bool lacks_wildcard(const Statement *alternative, uint32_t variable) {
    EACH_LITERAL(literal, alternative)
        EACH(term, literal->atom.terms, literal->kind == LITERAL_NEGATION ? literal->atom.term_count : 0,
             const Term)
            if (term->kind == TERM_WILDCARD && term->variable == variable)
                return alternative->variables[variable] == NULL;
    return false;
}

Status lower_solution(Lowering *lowering, TableSpec *table, TypeSet *types) {
    const Statement *alternative = lowering->statement;
    for (uint32_t i = 0; i < alternative->variable_count; i++) {
        if (!alternative->written->in_solution[i]) continue;
        if (lacks_wildcard(alternative, i)) TRY(lower_bind(lowering, (Variable)i, expr_constant(VALUE_NULL)));
        types[i] |= lowering->variable_types[i];
        if (types_have_decimal(lowering->variable_types[i]))
            TRY(table_note_decimal(lowering->arena, table, (uint32_t)lowering->clause.head.count));
        TRY(lower_add_to_head(lowering, (Variable)i));
    }
    Variable none = 0;
    if (lowering->clause.head.count == 0) { /* A table needs a column. */
        TRY(lower_variable_for(lowering, expr_constant(VALUE_NULL), &none));
        TRY(lower_add_to_head(lowering, none));
    }
    if (lowering->clause.head.count <= ARITY_MAX) return ENTAIL_OK;
    return error_set(
        lowering->err, ENTAIL_VALIDATION,
        "The statement at line %u aggregates over 'or' or 'optional', and may then read at most %d columns",
        alternative->place.line, ARITY_MAX);
}

static Status list_solution(Lowering *lowering, const Term *terms, uint32_t count) {
    EACH(term, terms, count, const Term) {
        if ((term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD) &&
            lowering->statement->in_solution[term->variable])
            TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->solution, (Variable)term->variable));
        TRY(list_solution(lowering, term->operands, term->operand_count));
    }
    return ENTAIL_OK;
}

Status lower_read_solutions(Lowering *lowering, uint32_t table, const TypeSet *types, const Variable *leading,
                            uint32_t count) {
    const Statement *statement = lowering->statement;
    uint32_t arity = logical_table(lowering->logical, table)->arity;
    Goal goal = {GOAL_ATOM, table, count, .arguments = ARENA_ARRAY(lowering->arena, Variable, arity)};
    TRY_ALLOC(goal.arguments);
    for (uint32_t i = 0; i < count; i++) goal.arguments[i] = leading[i];
    for (uint32_t i = 0; i < statement->variable_count; i++) {
        lowering->variable_types[i] = types[i];
        if (statement->in_solution[i]) goal.arguments[goal.arity++] = (Variable)i;
    }
    lowering->has_decimals = true;
    EACH_LITERAL(literal, statement) {
        TRY(list_solution(lowering, literal->atom.terms, literal->atom.term_count));
        TRY(list_solution(lowering, literal->left, literal->left != NULL));
        TRY(list_solution(lowering, literal->right, literal->right != NULL));
    }
    if (goal.arity < arity) TRY(lower_new_variable(lowering, &goal.arguments[goal.arity++]));
    lowering->clause.reads_solutions = true;
    return lower_goal(lowering, goal);
}

static Status lower_through_solutions(LogicalPlan *logical, const Rulebook *rulebook, const Statement *rule,
                                      Head head, Error *err) {
    Lowering lowering;
    uint32_t index = 0;
    TRY(table_add(logical, TABLE_UNION, head.table->name, 0, stored_key(logical->store, "$solutions", 0),
                  &index));
    TableSpec *solutions = logical_table(logical, index);
    TypeSet *types = ARENA_ARRAY(&logical->arena, TypeSet, rule->variable_count);
    TRY_ALLOC(types);
    EACH_ALTERNATIVE(alternative, rule) {
        TRY(lower_begin(&lowering, logical, rulebook, alternative, err));
        TRY(lower_body(&lowering, false, &(Variable *){NULL}));
        TRY(lower_solution(&lowering, solutions, types));
        solutions->arity = (uint32_t)lowering.clause.head.count;
        TRY(lower_finish(&lowering, solutions));
    }
    TRY(lower_begin(&lowering, logical, NULL, rule, err));
    TRY(lower_read_solutions(&lowering, index, types, NULL, 0));
    TRY(lower_head(&lowering, head.columns, head.table, head.is_shared));
    return lower_finish(&lowering, head.table);
}

static Status lower_rule(LogicalPlan *logical, const Rulebook *rulebook, const Statement *rule, Head head,
                         Error *err) {
    if (needs_solutions(rule)) return lower_through_solutions(logical, rulebook, rule, head, err);
    EACH_ALTERNATIVE(alternative, rule) {
        Lowering lowering;
        TRY(lower_begin(&lowering, logical, rulebook, alternative, err));
        TRY(lower_body(&lowering, ranks(rule), &(Variable *){NULL}));
        TRY(lower_head(&lowering, head.columns, head.table, head.is_shared || alternative != rule));
        TRY(lower_finish(&lowering, head.table));
    }
    return ENTAIL_OK;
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
    HeadColumns columns;
    TRY(head_columns(rulebook, definition, &columns));
    for (uint32_t i = 0; columns.types != NULL && i < rules[0]->arity; i++)
        if (types_have_decimal(columns.types[i]))
            TRY(table_note_decimal(&logical->arena, logical_table(logical, relation), i));
    const TableSpec *own = logical_table(logical, relation);
    EACH_ITEM(facts, own->clauses, Clause)
        EACH_ITEM(column, own->decimals, const uint32_t)
            TRY(clause_convert_head(&logical->arena, facts, *column, EXPR_AS_DECIMAL));
    TRY(lower_families(logical, rulebook, definition, relation, lowered, err));
    for (size_t first = 0; first < count; first++) {
        if (lowered[first]) continue;
        Head head = {.columns = columns, .table = logical_table(logical, relation)};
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
