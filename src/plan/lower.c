/* From a statement's syntax tree to a clause. */
#include "plan/columns.h"
#include "plan/passes.h"

/* Constants beyond these stay in the shape. */
enum { PARAMETERS_MAX = 64 };

typedef struct {
    Blueprint *blueprint;
    Arena *arena;
    const Statement *statement;
    Error *err;
    Clause clause;
    LIST(Variable) merged_into; /* A forest: variables of one tree are one variable. */
    LIST(Variable) solution;    /* The body's variables, as first written; only a ranking needs them. */
    bool lifting;
    LIST(Variable) parameters;
    bool has_clock;
    Variable clock;
} Lowering;

static Status too_large(const Lowering *lowering) {
    return error_set(
        lowering->err, ENTAIL_VALIDATION,
        "The statement at line %u is too large: with one for each constant and expression, a clause "
        "may have %d variables and %d conditions",
        lowering->statement->place.line, CLAUSE_VARIABLES_MAX, CLAUSE_GOALS_MAX);
}

static Status new_variable(Lowering *lowering, Variable *out) {
    if (lowering->merged_into.count >= CLAUSE_VARIABLES_MAX) return too_large(lowering);
    *out = (Variable)lowering->merged_into.count;
    TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->merged_into, *out));
    return ENTAIL_OK;
}

static void rename_to_merged(void *context, Variable *variable) {
    const Lowering *lowering = context;
    ASSERT(*variable < lowering->merged_into.count && lowering->merged_into.items != NULL);
    while (lowering->merged_into.items[*variable] != *variable)
        *variable = lowering->merged_into.items[*variable];
}

static Status add_goal(Lowering *lowering, Goal goal) {
    if (lowering->clause.goals.count >= CLAUSE_GOALS_MAX) return too_large(lowering);
    TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->clause.goals, goal));
    return ENTAIL_OK;
}

static Status add_test(Lowering *lowering, Expr left, Comparison comparison, Match match, Expr right) {
    return add_goal(
        lowering, (Goal){GOAL_TEST, .left = left, .comparison = comparison, .match = match, .right = right});
}

static Status bind(Lowering *lowering, Variable variable, Expr value) {
    if (value.kind != EXPR_VARIABLE)
        return add_goal(lowering, (Goal){GOAL_BIND, .left = expr_variable(variable), .right = value});
    rename_to_merged(lowering, &variable);
    rename_to_merged(lowering, &value.variable);
    lowering->merged_into.items[variable] = value.variable;
    return ENTAIL_OK;
}

static Status variable_for(Lowering *lowering, Expr value, Variable *out) {
    if (value.kind == EXPR_VARIABLE) {
        *out = value.variable;
        return ENTAIL_OK;
    }
    TRY(new_variable(lowering, out));
    return bind(lowering, *out, value);
}

static Status wrap(Lowering *lowering, ExprKind kind, Expr *expr) {
    Expr *operand = arena_copy(lowering->arena, expr, sizeof *expr);
    TRY_ALLOC(operand);
    *expr = (Expr){.kind = kind, .operand_count = 1, .operands = operand};
    return ENTAIL_OK;
}

static Status lower_constant(Lowering *lowering, Datum datum, Expr *out) {
    Blueprint *blueprint = lowering->blueprint;
    Value value = 0;
    TRY(intern(blueprint->store->interner, datum, &value, NULL));
    if (!lowering->lifting || lowering->parameters.count == PARAMETERS_MAX) {
        *out = expr_constant(value);
        if (value_is_interned(value)) TRY_ALLOC(ARENA_PUSH(lowering->arena, blueprint->constants, value));
        return ENTAIL_OK;
    }
    Variable parameter = 0;
    TRY(new_variable(lowering, &parameter));
    TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->parameters, parameter));
    TRY_ALLOC(ARENA_PUSH(lowering->arena, blueprint->parameters, value));
    *out = expr_variable(parameter);
    return ENTAIL_OK;
}

/* The time is a row like any other, so that a tick of the clock is a change like any other. */
static Status lower_clock(Lowering *lowering, Expr *out) {
    if (!lowering->has_clock) {
        Goal goal = {GOAL_ATOM, .arity = 1};
        lowering->has_clock = true;
        TRY(new_variable(lowering, &lowering->clock));
        TRY(table_of_relation(lowering->blueprint, CLOCK_RELATION, 1, &goal.table));
        TRY_ALLOC(goal.arguments = arena_copy(lowering->arena, &lowering->clock, sizeof(Variable)));
        TRY(add_goal(lowering, goal));
    }
    *out = expr_variable(lowering->clock);
    return ENTAIL_OK;
}

static Status lower_term(Lowering *lowering, const Term *term, Expr *out) {
    switch (term->kind) {
    case TERM_CONSTANT: return lower_constant(lowering, term->constant, out);
    case TERM_ARITHMETIC: *out = (Expr){.kind = EXPR_ARITHMETIC, .arithmetic = term->arithmetic}; break;
    case TERM_NEGATE: *out = (Expr){.kind = EXPR_NEGATE}; break;
    case TERM_CALL:
        if (term->function == FUNCTION_TIME_NOW) return lower_clock(lowering, out);
        *out = (Expr){.kind = EXPR_CALL, .function = term->function};
        break;
    default: *out = expr_variable((Variable)term->variable); return ENTAIL_OK;
    }
    out->operand_count = term->operand_count;
    TRY_ALLOC(out->operands = ARENA_ARRAY(lowering->arena, Expr, term->operand_count));
    for (uint32_t i = 0; i < term->operand_count; i++)
        TRY(lower_term(lowering, &term->operands[i], &out->operands[i]));
    return ENTAIL_OK;
}

static Status variable_for_term(Lowering *lowering, const Term *term, Variable *out) {
    Expr value = {0};
    TRY(lower_term(lowering, term, &value));
    return variable_for(lowering, value, out);
}

/* What `=` means between a variable and this term. */
static Match match_for(const Term *term) {
    switch (term->kind) {
    case TERM_ARITHMETIC:
    case TERM_NEGATE: return MATCH_CLOSE;
    case TERM_CALL: return MATCH_NUMERIC;
    case TERM_CONSTANT: return datum_is_number(term->constant) ? MATCH_NUMERIC : MATCH_IDENTICAL;
    default: return MATCH_IDENTICAL;
    }
}

static Status note_solution(Lowering *lowering, const Term *term) {
    if (term == NULL) return ENTAIL_OK;
    if (term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD)
        TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->solution, (Variable)term->variable));
    for (uint32_t i = 0; i < term->operand_count; i++) TRY(note_solution(lowering, &term->operands[i]));
    return ENTAIL_OK;
}

static Status lower_argument(Lowering *lowering, const Term *term, Variable *out) {
    Match match = match_for(term);
    if (match == MATCH_IDENTICAL) return variable_for_term(lowering, term, out);
    Expr value = {0};
    TRY(lower_term(lowering, term, &value));
    TRY(new_variable(lowering, out));
    return add_test(lowering, expr_variable(*out), COMPARE_EQUAL, match, value);
}

/* Each written term gets a variable, since a query's first atom gives its columns. */
static Status lower_search(Lowering *lowering, const Atom *atom, Variable **arguments) {
    enum { INDEX, QUERY, K, ID, DISTANCE, EF };
    Expr terms[EF + 1] = {[EF] = expr_constant(value_of_small_int(0))};
    TRY_ALLOC(*arguments = ARENA_ARRAY(lowering->arena, Variable, atom->term_count));
    bool lifting = lowering->lifting;
    lowering->lifting = false;
    for (uint32_t i = 0; i < atom->term_count; i++) {
        TRY(lower_term(lowering, &atom->terms[i], &terms[i]));
        TRY(variable_for(lowering, terms[i], &(*arguments)[i]));
    }
    lowering->lifting = lifting;
    Expr asked[SEARCH_OPERANDS] = {terms[INDEX], terms[QUERY], terms[K], terms[EF]};
    Expr found[] = {expr_variable((*arguments)[ID]), expr_variable((*arguments)[DISTANCE])};
    Goal goal = {GOAL_SEARCH, .left = {EXPR_LIST, .operand_count = COUNT_OF(found)},
                 .right = {EXPR_LIST, .operand_count = COUNT_OF(asked)}};
    TRY_ALLOC(goal.left.operands = arena_copy(lowering->arena, found, sizeof found));
    TRY_ALLOC(goal.right.operands = arena_copy(lowering->arena, asked, sizeof asked));
    TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->blueprint->searches, terms[INDEX].constant));
    return add_goal(lowering, goal);
}

static Status lower_atom(Lowering *lowering, const Atom *atom, Variable **arguments) {
    if (strcmp(atom->relation, SEARCH_PREDICATE) == 0) return lower_search(lowering, atom, arguments);
    Goal goal = {GOAL_ATOM, .arity = atom->term_count};
    TRY(table_of_relation(lowering->blueprint, atom->relation, atom->term_count, &goal.table));
    TRY_ALLOC(*arguments = goal.arguments = ARENA_ARRAY(lowering->arena, Variable, atom->term_count));
    for (uint32_t i = 0; i < atom->term_count; i++)
        TRY(lower_argument(lowering, &atom->terms[i], &goal.arguments[i]));
    return add_goal(lowering, goal);
}

static Status lower_negation(Lowering *lowering, const Atom *atom) {
    Goal goal = {GOAL_NEGATION, .arity = atom->term_count};
    TRY(table_of_relation(lowering->blueprint, atom->relation, atom->term_count, &goal.table));
    TRY_ALLOC(goal.patterns = ARENA_ARRAY(lowering->arena, Pattern, atom->term_count));
    for (uint32_t i = 0; i < atom->term_count; i++) {
        if (atom->terms[i].kind == TERM_WILDCARD) continue;
        goal.patterns[i].match = match_for(&atom->terms[i]);
        TRY(lower_term(lowering, &atom->terms[i], &goal.patterns[i].expr));
    }
    return add_goal(lowering, goal);
}

static Status lower_comparison(Lowering *lowering, const Literal *literal) {
    Expr left = {0};
    Expr right = {0};
    TRY(lower_term(lowering, literal->left, &left));
    TRY(lower_term(lowering, literal->right, &right));
    Match left_match = match_for(literal->left);
    Match right_match = match_for(literal->right);
    Match match = left_match > right_match ? left_match : right_match;
    bool identity = literal->comparison == COMPARE_EQUAL && match == MATCH_IDENTICAL;
    if (literal->binds == BINDS_LEFT || (identity && left.kind == EXPR_VARIABLE))
        return bind(lowering, left.variable, right);
    if (literal->binds == BINDS_RIGHT || (identity && right.kind == EXPR_VARIABLE))
        return bind(lowering, right.variable, left);
    return add_test(lowering, left, literal->comparison, match, right);
}

static Status lower_filter(Lowering *lowering, const Literal *literal) {
    Expr call = {0};
    TRY(lower_term(lowering, literal->left, &call));
    return add_test(lowering, call, literal->kind == LITERAL_FILTER ? COMPARE_EQUAL : COMPARE_NOT_EQUAL,
                    MATCH_IDENTICAL, expr_constant(VALUE_TRUE));
}

static Status note_literal(Lowering *lowering, const Literal *literal, const Variable *arguments) {
    if (literal->kind != LITERAL_ATOM && literal->kind != LITERAL_NEGATION) {
        TRY(note_solution(lowering, literal->left));
        return note_solution(lowering, literal->right);
    }
    for (uint32_t i = 0; i < literal->atom.term_count; i++) {
        const Term *term = &literal->atom.terms[i];
        if (arguments != NULL) TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->solution, arguments[i]));
        if (term->kind != TERM_WILDCARD) TRY(note_solution(lowering, term));
    }
    return ENTAIL_OK;
}

/* `first_arguments` gets the variables of the first literal, if it is an atom. */
static Status lower_body(Lowering *lowering, bool ranked, Variable **first_arguments) {
    const Statement *statement = lowering->statement;
    Variable variable = 0;
    for (uint32_t i = 0; i < statement->variable_count; i++) TRY(new_variable(lowering, &variable));
    for (const Literal *literal = statement->body; literal < statement->body + statement->body_count;
         literal++) {
        Variable *arguments = NULL;
        switch (literal->kind) {
        case LITERAL_ATOM: TRY(lower_atom(lowering, &literal->atom, &arguments)); break;
        case LITERAL_NEGATION: TRY(lower_negation(lowering, &literal->atom)); break;
        case LITERAL_COMPARISON: TRY(lower_comparison(lowering, literal)); break;
        default: TRY(lower_filter(lowering, literal)); break;
        }
        if (literal == statement->body) *first_arguments = arguments;
        if (ranked) TRY(note_literal(lowering, literal, arguments));
    }
    return ENTAIL_OK;
}

static Status add_to_head(Lowering *lowering, Variable variable) {
    if (lowering->clause.head.count >= CLAUSE_VARIABLES_MAX) return too_large(lowering);
    TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->clause.head, variable));
    return ENTAIL_OK;
}

static Status add_term_to_head(Lowering *lowering, const Term *term) {
    Variable variable = 0;
    TRY(variable_for_term(lowering, term, &variable));
    return add_to_head(lowering, variable);
}

static Status finish_clause(Lowering *lowering, TableSpec *table) {
    Clause *clause = &lowering->clause;
    for (size_t i = 0; i < clause->goals.count; i++)
        goal_each_variable(&clause->goals.items[i], rename_to_merged, lowering);
    for (size_t i = 0; i < clause->head.count; i++) rename_to_merged(lowering, &clause->head.items[i]);
    clause->variable_count = (uint32_t)lowering->merged_into.count;
    if (lowering->blueprint->proves) {
        for (size_t i = 0; i < clause->variable_count; i++)
            rename_to_merged(lowering, &lowering->merged_into.items[i]);
        clause->rule = lowering->statement;
        clause->written = lowering->merged_into.items;
    }
    TRY_ALLOC(ARENA_PUSH(lowering->arena, table->clauses, *clause));
    return ENTAIL_OK;
}

static Status add_column(Lowering *lowering, Variable variable) {
    if (lowering->lifting && lowering->blueprint->body_table == BLUEPRINT_ROOT) {
        Expr sent = expr_variable(variable);
        TRY(wrap(lowering, EXPR_AS_SENT, &sent));
        TRY(variable_for(lowering, sent, &variable));
    }
    return add_to_head(lowering, variable);
}

static Status add_parameters(Lowering *lowering) {
    Blueprint *blueprint = lowering->blueprint;
    Goal goal = {GOAL_ATOM, .arity = (uint32_t)lowering->parameters.count,
                 .arguments = lowering->parameters.items};
    TRY(table_add(blueprint, TABLE_STORED, "$watched", goal.arity, (Key){0, 0}, &goal.table));
    blueprint->parameters_table = goal.table;
    for (uint32_t i = 0; i < goal.arity; i++) TRY(add_to_head(lowering, goal.arguments[i]));
    return add_goal(lowering, goal);
}

Status lower_root(Blueprint *blueprint, const Statement *statement, Error *err) {
    static const Term SOME_VALUE = {TERM_CONSTANT, .constant = {.type = TYPE_NULL}};
    Lowering lowering = {blueprint, &blueprint->arena, statement, err, .lifting = blueprint->watched};
    uint32_t root = 0;
    Variable *first_arguments = NULL;
    TRY(table_add(blueprint, TABLE_UNION, "$answer", 0, (Key){0, 0}, &root));
    bool is_page = blueprint->watched && statement->paged;
    if (is_page) TRY(table_add(blueprint, TABLE_UNION, "$rows", 0, (Key){0, 1}, &root));
    blueprint->body_table = root;
    TRY(lower_body(&lowering, false, &first_arguments));

    if (blueprint->watched) TRY(add_parameters(&lowering));

    for (uint32_t i = 0; i < statement->target_count; i++)
        for (uint32_t j = 0; j < statement->targets[i].atom.term_count; j++)
            TRY(add_term_to_head(&lowering, &statement->targets[i].atom.terms[j]));
    if (is_guard(statement)) TRY(add_term_to_head(&lowering, &SOME_VALUE)); /* A table needs a column. */
    if (statement->kind != STATEMENT_UPDATE) {
        ASSERT(first_arguments != NULL);
        for (uint32_t i = 0; i < statement->body[0].atom.term_count; i++)
            TRY(add_column(&lowering, first_arguments[i]));
    }
    if (statement->kind == STATEMENT_QUERY) {
        VariableList later;
        TRY(later_columns(&blueprint->arena, statement, &later));
        for (size_t i = 0; i < later.count; i++) TRY(add_column(&lowering, (Variable)later.items[i]));
    }
    blueprint_table(blueprint, root)->arity = (uint32_t)lowering.clause.head.count;
    TRY(finish_clause(&lowering, blueprint_table(blueprint, root)));
    if (is_page) TRY(lower_page(blueprint, statement, err));
    return blueprint->watched ? shape_key(blueprint, &blueprint->shape) : ENTAIL_OK;
}

static Status add_threshold(Lowering *lowering, const Term *term) {
    const Aggregate *ranking = &term->aggregate;
    if (ranking->kind == AGGREGATE_TOP_K) return ENTAIL_OK;
    Expr score = expr_variable((Variable)term->operands[ranking->score].variable);
    TRY(wrap(lowering, EXPR_AS_NUMBER, &score));
    bool at_least = ranking->kind == AGGREGATE_TOP_K_THRESHOLD && ranking->descending;
    return add_test(lowering, score, at_least ? COMPARE_GREATER_EQUAL : COMPARE_LESS_EQUAL, MATCH_NUMERIC,
                    expr_constant(value_of_float(ranking->bound)));
}

/* The place of a variable in the head, from `first` on. It is added if it is not there. */
static Status input_for(Lowering *lowering, size_t first, Variable variable, uint32_t *input) {
    for (*input = (uint32_t)first; *input < lowering->clause.head.count; ++*input)
        if (lowering->clause.head.items[*input] == variable) return ENTAIL_OK;
    return add_to_head(lowering, variable);
}

static Status lower_ranking(Lowering *lowering, const Term *term, TableSpec *table, Output *outputs) {
    uint32_t input = 0;
    table->kind = TABLE_RANKING;
    table->ranking = term->aggregate;
    table->descending = term->aggregate.descending;
    TRY(add_to_head(lowering, (Variable)term->operands[term->aggregate.score].variable));
    for (size_t i = 0; i < lowering->solution.count; i++)
        TRY(input_for(lowering, table->group_width, lowering->solution.items[i], &input));
    for (uint32_t i = 0; i < term->operand_count; i++) {
        TRY(input_for(lowering, table->group_width, (Variable)term->operands[i].variable, &input));
        outputs[i] = (Output){true, term->aggregate.kind, input};
    }
    return add_threshold(lowering, term);
}

static Status lower_aggregates(Lowering *lowering, const Atom *head, TableSpec *table) {
    TRY_ALLOC(table->outputs = ARENA_ARRAY(lowering->arena, Output, table->arity));
    for (const Term *term = head->terms; term < head->terms + head->term_count; term++)
        if (term->kind != TERM_AGGREGATE) TRY(add_term_to_head(lowering, term));
    table->group_width = (uint32_t)lowering->clause.head.count;

    Output *output = table->outputs;
    uint32_t group_column = 0;
    for (const Term *term = head->terms; term < head->terms + head->term_count; term++) {
        if (term->kind != TERM_AGGREGATE) {
            *output++ = (Output){.input = group_column++};
        } else if (aggregate_is_ranking(term->aggregate.kind)) {
            TRY(lower_ranking(lowering, term, table, output));
            output += term->operand_count;
        } else {
            *output = (Output){true, term->aggregate.kind, 0};
            Variable variable = 0;
            if (term->aggregate.kind != AGGREGATE_COUNT) {
                TRY(variable_for_term(lowering, &term->operands[0], &variable));
                TRY(input_for(lowering, table->group_width, variable, &output->input));
            }
            output++;
        }
    }
    return ENTAIL_OK;
}

/* A head with no aggregate, or with within_radius, which is only a filter. */
static Status lower_plain_head(Lowering *lowering, const Atom *head) {
    for (const Term *term = head->terms; term < head->terms + head->term_count; term++) {
        if (term->kind != TERM_AGGREGATE) {
            TRY(add_term_to_head(lowering, term));
            continue;
        }
        for (uint32_t i = 0; i < term->operand_count; i++)
            TRY(add_term_to_head(lowering, &term->operands[i]));
        TRY(add_threshold(lowering, term));
    }
    return ENTAIL_OK;
}

Status lower_rule(Blueprint *blueprint, const Statement *rule, uint32_t relation, Error *err) {
    Lowering lowering = {.blueprint = blueprint, .arena = &blueprint->arena, .statement = rule, .err = err};
    const Term *aggregate = NULL;
    for (uint32_t i = 0; i < rule->head.term_count; i++)
        if (rule->head.terms[i].kind == TERM_AGGREGATE) aggregate = &rule->head.terms[i];
    Variable *first_arguments = NULL;
    TRY(lower_body(&lowering, aggregate != NULL && aggregate_is_ranking(aggregate->aggregate.kind),
                   &first_arguments));

    TableSpec *table = blueprint_table(blueprint, relation);
    if (aggregate != NULL) {
        uint32_t own = 0;
        Clause reader;
        TRY(table_add(blueprint, TABLE_UNION, table->name, table->arity,
                      key_with(blueprint->store, table->source, TABLE_AGGREGATE), &own));
        TRY(clause_of_table(&blueprint->arena, own, table->arity, &reader));
        TRY_ALLOC(ARENA_PUSH(&blueprint->arena, table->clauses, reader));
        table = blueprint_table(blueprint, own);
        table->aggregating = true;
        table->owner = relation;
    }
    if (aggregate == NULL || aggregate->aggregate.kind == AGGREGATE_WITHIN_RADIUS) {
        TRY(lower_plain_head(&lowering, &rule->head));
    } else {
        table->kind = TABLE_AGGREGATE;
        TRY(lower_aggregates(&lowering, &rule->head, table));
    }
    return finish_clause(&lowering, table);
}
