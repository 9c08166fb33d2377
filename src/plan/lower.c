/* Lowers the syntax tree of a body to the goals of a clause. */
#include "plan/lower.h"

static Status too_large(const Lowering *lowering) {
    return error_set(
        lowering->err, ENTAIL_VALIDATION,
        "The statement at line %u is too large: with one for each constant and expression, a clause "
        "may have %d variables and %d conditions",
        lowering->statement->place.line, CLAUSE_VARIABLES_MAX, CLAUSE_GOALS_MAX);
}

Status lower_new_variable(Lowering *lowering, Variable *out) {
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

Status lower_goal(Lowering *lowering, Goal goal) {
    if (lowering->clause.goals.count >= CLAUSE_GOALS_MAX) return too_large(lowering);
    TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->clause.goals, goal));
    return ENTAIL_OK;
}

Status lower_test(Lowering *lowering, Expr left, Comparison comparison, Match match, Expr right) {
    return lower_goal(
        lowering, (Goal){GOAL_TEST, .left = left, .comparison = comparison, .match = match, .right = right});
}

Status lower_bind(Lowering *lowering, Variable variable, Expr value) {
    if (value.kind != EXPR_VARIABLE)
        return lower_goal(lowering, (Goal){GOAL_BIND, .left = expr_variable(variable), .right = value});
    rename_to_merged(lowering, &variable);
    rename_to_merged(lowering, &value.variable);
    lowering->merged_into.items[variable] = value.variable;
    return ENTAIL_OK;
}

Status lower_variable_for(Lowering *lowering, Expr value, Variable *out) {
    if (value.kind == EXPR_VARIABLE) {
        *out = value.variable;
        return ENTAIL_OK;
    }
    TRY(lower_new_variable(lowering, out));
    return lower_bind(lowering, *out, value);
}

Status lower_wrap(Lowering *lowering, ExprKind kind, Expr *expr) {
    Expr *operand = arena_copy(lowering->arena, expr, sizeof *expr);
    TRY_ALLOC(operand);
    *expr = (Expr){.kind = kind, .operand_count = 1, .operands = operand};
    return ENTAIL_OK;
}

Status lower_lift(Lowering *lowering, const Term *constant, size_t *number) {
    LogicalPlan *logical = lowering->logical;
    *number = SIZE_MAX;
    if (lowering->lifted == NULL || constant->place.line == 0) return ENTAIL_OK;
    for (size_t i = 0; i < logical->parameters.count; i++)
        if (lowering->lifted->constants[i] == constant) *number = i;
    if (*number != SIZE_MAX || logical->parameters.count + constant_has_twin(constant) >= PARAMETERS_MAX)
        return ENTAIL_OK;
    Value value = 0;
    TRY(intern(logical->store->interner, constant->constant, &value, NULL));
    *number = logical->parameters.count;
    lowering->lifted->constants[*number] = constant;
    TRY_ALLOC(ARENA_PUSH(lowering->arena, logical->parameters, value));
    if (!constant_has_twin(constant)) return ENTAIL_OK;
    TRY(intern(logical->store->interner, column_convert(COLUMN_DECIMAL, constant->constant), &value, NULL));
    TRY_ALLOC(ARENA_PUSH(lowering->arena, logical->parameters, value));
    return ENTAIL_OK;
}

Status lower_parameter(Lowering *lowering, size_t number, Variable *out) {
    if (lowering->parameters[number] == 0) {
        TRY(lower_new_variable(lowering, out));
        lowering->parameters[number] = (Variable)(*out + 1);
    }
    *out = (Variable)(lowering->parameters[number] - 1);
    return ENTAIL_OK;
}

static Status lower_constant(Lowering *lowering, const Term *term, bool as_decimal, Expr *out) {
    LogicalPlan *logical = lowering->logical;
    if (term->original != NULL) term = term->original;
    bool is_twin = as_decimal && constant_has_twin(term);
    for (uint32_t i = 0; lowering->form != NULL && i < lowering->form->count; i++) {
        if (lowering->form->constants[i] != term || (lowering->form->twins >> i & 1) != is_twin ||
            lowering->stand_ins[i] == NO_VARIABLE)
            continue;
        *out = expr_variable(lowering->stand_ins[i]);
        return ENTAIL_OK;
    }
    size_t number = 0;
    TRY(lower_lift(lowering, term, &number));
    *out = (Expr){.kind = number != SIZE_MAX ? EXPR_VARIABLE : EXPR_CONSTANT};
    if (number != SIZE_MAX) return lower_parameter(lowering, number + is_twin, &out->variable);
    TRY(intern(logical->store->interner,
               is_twin ? column_convert(COLUMN_DECIMAL, term->constant) : term->constant, &out->constant,
               NULL));
    if (value_is_interned(out->constant))
        TRY_ALLOC(ARENA_PUSH(lowering->arena, logical->constants, out->constant));
    return ENTAIL_OK;
}

/* For a view the time is a stored row, so that a move of the clock is maintained like any other change. */
static Status read_clock(Lowering *lowering) {
    if (!lowering->logical->watched)
        return lower_variable_for(lowering, (Expr){.kind = EXPR_NOW}, &lowering->clock);
    Goal goal = {GOAL_ATOM, .arity = 1, .reads_clock = true};
    TRY(lower_new_variable(lowering, &lowering->clock));
    TRY(table_of_relation(lowering->logical, CLOCK_RELATION, 1, &goal.table));
    TRY_ALLOC(goal.arguments = arena_copy(lowering->arena, &lowering->clock, sizeof(Variable)));
    return lower_goal(lowering, goal);
}

static Status lower_clock(Lowering *lowering, Expr *out) {
    if (!lowering->has_clock) TRY(read_clock(lowering));
    lowering->has_clock = lowering->logical->reads_clock = true;
    *out = expr_variable(lowering->clock);
    return ENTAIL_OK;
}

/* The types that a term's operands meet: each other's, and those that it passes them on to. */
static TypeSet met_by_operands(const Lowering *lowering, const Term *term, TypeSet other) {
    Function function = term->kind == TERM_CALL ? term->function : FUNCTION_COUNT;
    bool picks = function == FUNCTION_IF || function == FUNCTION_COALESCE;
    if (function == FUNCTION_TO_DECIMAL) return TYPES_DECIMAL;
    if (!lowering->has_decimals && !types_have_decimal(other)) return 0;
    if (term->kind == TERM_CALL && !picks && (function < FUNCTION_DIV || function > FUNCTION_MAX_VAL))
        return 0;
    TypeSet met = picks || term->kind == TERM_ARITHMETIC || term->kind == TERM_NEGATE ? other : 0;
    for (uint32_t i = function == FUNCTION_IF; i < term->operand_count; i++)
        met |= lower_types(lowering, &term->operands[i]);
    return met;
}

Status lower_term(Lowering *lowering, const Term *term, Expr *out) {
    return lower_term_beside(lowering, term, 0, out);
}

Status lower_term_beside(Lowering *lowering, const Term *term, TypeSet other, Expr *out) {
    switch (term->kind) {
    case TERM_CONSTANT: return lower_constant(lowering, term, types_have_decimal(other), out);
    case TERM_ARITHMETIC: *out = (Expr){.kind = EXPR_ARITHMETIC, .arithmetic = term->arithmetic}; break;
    case TERM_NEGATE: *out = (Expr){.kind = EXPR_NEGATE}; break;
    case TERM_CALL:
        if (term->function == FUNCTION_TIME_NOW) return lower_clock(lowering, out);
        *out = (Expr){.kind = EXPR_CALL, .function = term->function};
        break;
    case TERM_ITEMS: return lower_term(lowering, term->operands, out);
    case TERM_TEST:
        *out = (Expr){
            .kind = term->operands[1].kind == TERM_ITEMS ? EXPR_IN : EXPR_TEST,
            .test = {term->comparison, match_between(lowering, &term->operands[0], &term->operands[1])}};
        break;
    case TERM_ALL:
    case TERM_ANY: *out = (Expr){.kind = term->kind == TERM_ALL ? EXPR_ALL : EXPR_ANY}; break;
    default: *out = expr_variable((Variable)term->variable); return ENTAIL_OK;
    }
    out->operand_count = term->operand_count;
    TRY_ALLOC(out->operands = ARENA_ARRAY(lowering->arena, Expr, term->operand_count));
    TypeSet met = met_by_operands(lowering, term, other);
    for (uint32_t i = 0; i < term->operand_count; i++)
        TRY(lower_term_beside(lowering, &term->operands[i], met, &out->operands[i]));
    bool is_extreme =
        term->kind == TERM_CALL && (term->function == FUNCTION_MIN_VAL || term->function == FUNCTION_MAX_VAL);
    if ((term->kind == TERM_ARITHMETIC || is_extreme) && types_have_decimal(met) &&
        (term_types(term, lowering->variable_types) & TYPES_FLOAT) != 0)
        TRY(lower_wrap(lowering, EXPR_AS_DECIMAL, out->operands));
    return ENTAIL_OK;
}

/* The same where a decimal may be among these types. */
static Match match_among(Match match, TypeSet types) {
    if (match == MATCH_IDENTICAL || !types_have_decimal(types)) return match;
    return match_refuses_null(match) ? MATCH_EXACT_RESULT : MATCH_EXACT;
}

Match match_for(const Term *term) {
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

static Status lower_argument(Lowering *lowering, uint32_t literal, uint32_t column, Variable *out) {
    const Term *term = &lowering->statement->body[literal].atom.terms[column];
    Match match = match_for(term);
    Expr value = {0};
    if (term->kind == TERM_VARIABLE && !column_gives_value(lowering->statement, lowering->atom_types,
                                                           lowering->variable_types, literal, column))
        match = MATCH_NUMERIC;
    TypeSet types = atom_column_types(lowering->atom_types, literal, column);
    TRY(lower_term_beside(lowering, term, types, &value));
    if (match == MATCH_IDENTICAL) return lower_variable_for(lowering, value, out);
    TRY(lower_new_variable(lowering, out));
    return lower_test(lowering, expr_variable(*out), COMPARE_EQUAL,
                      match_among(match, types | lower_types(lowering, term)), value);
}

/* What `=` means between the term and something that has these types. */
static Match match_with(const Lowering *lowering, const Term *term, TypeSet other) {
    bool by_value =
        term->kind == TERM_VARIABLE && types_match_by_value(lowering->variable_types[term->variable], other);
    return match_among(by_value ? MATCH_NUMERIC : match_for(term), other | lower_types(lowering, term));
}

Match match_between(const Lowering *lowering, const Term *left, const Term *right) {
    Match left_match = right->kind == TERM_VARIABLE
                           ? match_with(lowering, left, lowering->variable_types[right->variable])
                           : match_for(left);
    return match_among(left_match > match_for(right) ? left_match : match_for(right),
                       lower_types(lowering, left) | lower_types(lowering, right));
}

static const MovedColumns *moved_columns(const Lowering *lowering, uint32_t literal) {
    const Statement *statement = lowering->statement;
    if (lowering->moved == NULL || !literal_reads_relation(&statement->body[literal])) return NULL;
    const MovedColumns *moved =
        &lowering->moved[statement->written != NULL ? statement->body[literal].position : literal];
    return moved->arity != 0 ? moved : NULL;
}

/* Points the goal at its relation, with each argument or pattern where its column is now. */
static Status read_relation(Lowering *lowering, uint32_t literal, Goal goal) {
    const MovedColumns *moved = moved_columns(lowering, literal);
    const Goal written = goal;
    if (moved != NULL) {
        goal.arity = moved->arity;
        TRY_ALLOC(goal.kind == GOAL_ATOM
                      ? (void *)(goal.arguments = ARENA_ARRAY(lowering->arena, Variable, goal.arity + 1))
                      : (void *)(goal.patterns = ARENA_ARRAY(lowering->arena, Pattern, goal.arity + 1)));
        for (uint32_t i = 0; goal.kind == GOAL_ATOM && i < goal.arity; i++)
            TRY(lower_new_variable(lowering, &goal.arguments[i]));
    }
    for (uint32_t i = 0; moved != NULL && i < written.arity; i++) {
        if (goal.kind == GOAL_ATOM) goal.arguments[moved->positions[i]] = written.arguments[i];
        if (goal.kind != GOAL_ATOM) goal.patterns[moved->positions[i]] = written.patterns[i];
    }
    for (uint32_t i = 0; i < written.arity; i++)
        if ((atom_column_types(lowering->atom_types, literal, i) & TYPES_NUMERIC) == TYPES_NUMBER)
            goal.mixed_columns |= UINT64_C(1) << (moved != NULL ? moved->positions[i] : i) % 64;
    TRY(table_of_relation(lowering->logical, lowering->statement->body[literal].atom.relation, goal.arity,
                          &goal.table));
    return lower_goal(lowering, goal);
}

/* Each written term gets a variable, since a query's first atom gives its columns. */
static Status lower_search(Lowering *lowering, const Atom *atom, Variable **arguments) {
    enum { INDEX, QUERY, K, ID, DISTANCE, EF };
    Expr terms[EF + 1] = {[EF] = expr_constant(value_of_small_int(0))};
    TRY_ALLOC(*arguments = ARENA_ARRAY(lowering->arena, Variable, atom->term_count));
    Lifted *lifted = lowering->lifted;
    lowering->lifted = NULL;
    for (uint32_t i = 0; i < atom->term_count; i++) {
        TRY(lower_term(lowering, &atom->terms[i], &terms[i]));
        TRY(lower_variable_for(lowering, terms[i], &(*arguments)[i]));
    }
    lowering->lifted = lifted;
    Expr asked[SEARCH_OPERANDS] = {terms[INDEX], terms[QUERY], terms[K], terms[EF]};
    Expr found[] = {expr_variable((*arguments)[ID]), expr_variable((*arguments)[DISTANCE])};
    Goal goal = {GOAL_SEARCH, .left = {EXPR_LIST, .operand_count = COUNT_OF(found)},
                 .right = {EXPR_LIST, .operand_count = COUNT_OF(asked)}};
    TRY_ALLOC(goal.left.operands = arena_copy(lowering->arena, found, sizeof found));
    TRY_ALLOC(goal.right.operands = arena_copy(lowering->arena, asked, sizeof asked));
    TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->logical->searches, terms[INDEX].constant));
    return lower_goal(lowering, goal);
}

static Status lower_atom(Lowering *lowering, uint32_t literal, Variable **arguments) {
    const Atom *atom = &lowering->statement->body[literal].atom;
    if (strcmp(atom->relation, SEARCH_PREDICATE) == 0) return lower_search(lowering, atom, arguments);
    Goal goal = {GOAL_ATOM, .arity = atom->term_count};
    TRY_ALLOC(*arguments = goal.arguments = ARENA_ARRAY(lowering->arena, Variable, atom->term_count));
    for (uint32_t i = 0; i < atom->term_count; i++)
        TRY(lower_argument(lowering, literal, i, &goal.arguments[i]));
    return read_relation(lowering, literal, goal);
}

static Status lower_negation(Lowering *lowering, uint32_t literal) {
    const Atom *atom = &lowering->statement->body[literal].atom;
    Goal goal = {GOAL_NEGATION, .arity = atom->term_count};
    TRY_ALLOC(goal.patterns = ARENA_ARRAY(lowering->arena, Pattern, atom->term_count));
    for (uint32_t i = 0; i < atom->term_count; i++) {
        if (atom->terms[i].kind == TERM_WILDCARD) continue;
        TypeSet types = atom_column_types(lowering->atom_types, literal, i);
        goal.patterns[i].match = match_with(lowering, &atom->terms[i], types);
        TRY(lower_term_beside(lowering, &atom->terms[i], types, &goal.patterns[i].expr));
    }
    return read_relation(lowering, literal, goal);
}

static bool has_variable(const Term *term) {
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (has_variable(&term->operands[i])) return true;
    return term->kind == TERM_VARIABLE;
}

static Status lower_comparison(Lowering *lowering, const Literal *literal) {
    Expr left = {0};
    Expr right = {0};
    /* A join on computed values needs a table of them, which cannot depend on a subscriber's constants. */
    Lifted *lifted = lowering->lifted;
    if (literal->comparison == COMPARE_EQUAL && literal->binds == BINDS_NEITHER &&
        has_variable(literal->left) && has_variable(literal->right))
        lowering->lifted = NULL;
    bool compares = literal->binds == BINDS_NEITHER;
    TRY(lower_term_beside(lowering, literal->left, compares ? lower_types(lowering, literal->right) : 0,
                          &left));
    TRY(lower_term_beside(lowering, literal->right, compares ? lower_types(lowering, literal->left) : 0,
                          &right));
    lowering->lifted = lifted;
    Match match = match_between(lowering, literal->left, literal->right);
    bool identity = literal->comparison == COMPARE_EQUAL && match == MATCH_IDENTICAL;
    if (literal->binds == BINDS_LEFT || (identity && left.kind == EXPR_VARIABLE))
        return lower_bind(lowering, left.variable, right);
    if (literal->binds == BINDS_RIGHT || (identity && right.kind == EXPR_VARIABLE))
        return lower_bind(lowering, right.variable, left);
    return lower_test(lowering, left, literal->comparison, match, right);
}

/* JSON may turn the 5.0 of a cursor into 5, which sorts before it. */
static Status lower_sorted_side(Lowering *lowering, const Term *term, const Term *other, Expr *out) {
    TypeSet others = other->kind == TERM_VARIABLE ? lowering->variable_types[other->variable] : 0;
    Variable variable = 0;
    TRY(lower_term_beside(lowering, term, others, out));
    if (types_have_decimal(others | lower_types(lowering, other)) &&
        (term->kind != TERM_VARIABLE || (lower_types(lowering, term) & TYPES_NUMBER) != 0))
        TRY(lower_wrap(lowering, EXPR_AS_DECIMAL, out));
    else if (term->kind != TERM_VARIABLE && (others & (TYPES_KNOWN_FLOAT | TYPES_INT)) == TYPES_KNOWN_FLOAT)
        TRY(lower_wrap(lowering, EXPR_AS_FLOAT, out));
    if (out->operand_count == 0) return ENTAIL_OK;
    TRY(lower_variable_for(lowering, *out, &variable));
    *out = expr_variable(variable);
    return ENTAIL_OK;
}

static Status lower_in_value_order(Lowering *lowering, const Literal *literal) {
    Expr left = {0};
    Expr right = {0};
    TRY(lower_sorted_side(lowering, literal->left, literal->right, &left));
    TRY(lower_sorted_side(lowering, literal->right, literal->left, &right));
    TypeSet types = lower_types(lowering, literal->left) | lower_types(lowering, literal->right);
    Match same = types_have_decimal(types) ? MATCH_EXACT : MATCH_IDENTICAL;
    return lower_test(lowering, left, literal->comparison,
                      literal->comparison == COMPARE_EQUAL ? same : MATCH_SORTED, right);
}

/* The comparisons that make up a test of time, each as the positions of a lesser and a greater operand. */
enum { AGE = FUNCTION_ARGUMENTS_MAX }; /* The second operand less the first. */
static const struct {
    bool is_strict;
    uint8_t count, pairs[2][2];
} TIME_TESTS[FUNCTION_COUNT] = {
    [FUNCTION_TIME_BEFORE] = {true, 1, {{0, 1}}},
    [FUNCTION_TIME_AFTER] = {true, 1, {{1, 0}}},
    [FUNCTION_TIME_BETWEEN] = {false, 2, {{1, 0}, {0, 2}}},
    [FUNCTION_POINT_IN_INTERVAL] = {false, 2, {{1, 0}, {0, 2}}},
    [FUNCTION_WITHIN_LAST] = {false, 2, {{0, 1}, {AGE, 2}}},
    [FUNCTION_INTERVALS_OVERLAP] = {false, 2, {{0, 3}, {2, 1}}},
    [FUNCTION_INTERVAL_CONTAINS] = {false, 2, {{0, 2}, {3, 1}}},
};

/* As comparisons, the planner can use it for a range. */
static Status lower_time_test(Lowering *lowering, const Term *call) {
    Expr operands[AGE + 1] = {0};
    for (uint32_t i = 0; i < call->operand_count; i++) {
        Variable variable = 0;
        TRY(lower_term(lowering, &call->operands[i], &operands[i]));
        if (operands[i].operand_count == 0) continue;
        TRY(lower_variable_for(lowering, operands[i], &variable));
        operands[i] = expr_variable(variable);
    }
    operands[AGE] = (Expr){EXPR_CALL, .operand_count = 2, .function = FUNCTION_TIME_DIFF};
    TRY_ALLOC(operands[AGE].operands =
                  arena_copy(lowering->arena, (Expr[]){operands[1], operands[0]}, 2 * sizeof(Expr)));
    for (uint32_t i = 0; i < TIME_TESTS[call->function].count; i++) {
        const uint8_t *pair = TIME_TESTS[call->function].pairs[i];
        TRY(lower_test(lowering, operands[pair[0]],
                       TIME_TESTS[call->function].is_strict ? COMPARE_LESS : COMPARE_LESS_EQUAL, MATCH_INTS,
                       operands[pair[1]]));
    }
    return ENTAIL_OK;
}

static Status lower_filter(Lowering *lowering, const Term *term, bool holds) {
    if (holds && term->kind == TERM_CALL && TIME_TESTS[term->function].count > 0)
        return lower_time_test(lowering, term);
    Expr call = {0};
    TRY(lower_term(lowering, term, &call));
    return lower_test(lowering, call, holds ? COMPARE_EQUAL : COMPARE_NOT_EQUAL, MATCH_IDENTICAL,
                      expr_constant(VALUE_TRUE));
}

/* f(X) = true */
static bool spells_filter(const Literal *literal) {
    return literal->comparison == COMPARE_EQUAL && literal->left->kind == TERM_CALL &&
           term_is_constant(literal->right, TYPE_BOOL) && literal->right->constant.truth;
}

static Status lower_test_literal(Lowering *lowering, const Literal *literal) {
    if (literal->in_value_order) return lower_in_value_order(lowering, literal);
    if (literal_is_membership(literal)) return lower_membership(lowering, literal);
    return spells_filter(literal) ? lower_filter(lowering, literal->left, true)
                                  : lower_comparison(lowering, literal);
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

Status rulebook_infer(const Rulebook *rulebook, const Statement *statement, const TypeSet **atoms,
                      TypeSet *variables) {
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        if (literal_reads_relation(&statement->body[i]))
            TRY(rulebook->column_types(rulebook->context, atom->relation, atom->term_count, &atoms[i]));
    }
    infer_variables(statement, atoms, variables);
    return ENTAIL_OK;
}

Status lower_begin(Lowering *lowering, LogicalPlan *logical, const Rulebook *rulebook,
                   const Statement *statement, Error *err) {
    Arena *arena = &logical->arena;
    const TypeSet **atoms = ARENA_ARRAY(arena, const TypeSet *, statement->body_count);
    *lowering = (Lowering){logical,
                           arena,
                           statement,
                           err,
                           .atom_types = atoms,
                           .variable_types = ARENA_ARRAY(arena, TypeSet, statement->variable_count)};
    TRY_ALLOC(atoms && lowering->variable_types);
    Variable variable = 0;
    for (uint32_t i = 0; i < statement->variable_count; i++) TRY(lower_new_variable(lowering, &variable));
    return rulebook != NULL ? lower_infer_types(lowering, rulebook) : ENTAIL_OK;
}

Status lower_infer_types(Lowering *lowering, const Rulebook *rulebook) {
    const Statement *statement = lowering->statement;
    const TypeSet **atoms = (const TypeSet **)lowering->atom_types;
    if (rulebook->column_types == NULL) return ENTAIL_OK;
    TRY(rulebook_infer(rulebook, statement, atoms, lowering->variable_types));
    for (uint32_t i = 0; lowering->moved != NULL && i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        const MovedColumns *moved = moved_columns(lowering, i);
        const TypeSet *present = NULL;
        if (moved == NULL) continue;
        TRY(rulebook->column_types(rulebook->context, atom->relation, moved->arity, &present));
        TypeSet *types = ARENA_ARRAY(lowering->arena, TypeSet, atom->term_count);
        TRY_ALLOC(atoms[i] = types);
        for (uint32_t j = 0; j < atom->term_count; j++)
            types[j] = present != NULL && moved->positions[j] < moved->arity ? present[moved->positions[j]]
                                                                             : TYPES_ALL;
    }
    if (lowering->moved != NULL) infer_variables(statement, atoms, lowering->variable_types);
    lowering->has_decimals = statement_meets_decimals(statement, atoms);
    return ENTAIL_OK;
}

Status lower_body(Lowering *lowering, bool ranked, Variable **first_arguments) {
    const Statement *statement = lowering->statement;
    EACH_LITERAL(literal, statement) {
        Variable *arguments = NULL;
        switch (literal->kind) {
        case LITERAL_ATOM:
            TRY(lower_atom(lowering, (uint32_t)(literal - statement->body), &arguments));
            break;
        case LITERAL_NEGATION: TRY(lower_negation(lowering, (uint32_t)(literal - statement->body))); break;
        case LITERAL_COMPARISON: TRY(lower_test_literal(lowering, literal)); break;
        default: TRY(lower_filter(lowering, literal->left, literal->kind == LITERAL_FILTER)); break;
        }
        if (literal == statement->body) *first_arguments = arguments;
        if (ranked) TRY(note_literal(lowering, literal, arguments));
    }
    return ENTAIL_OK;
}

Status lower_add_to_head(Lowering *lowering, Variable variable) {
    if (lowering->clause.head.count >= CLAUSE_VARIABLES_MAX) return too_large(lowering);
    TRY_ALLOC(ARENA_PUSH(lowering->arena, lowering->clause.head, variable));
    return ENTAIL_OK;
}

Status lower_finish(Lowering *lowering, TableSpec *table) {
    Clause *clause = &lowering->clause;
    for (size_t i = 0; i < clause->goals.count; i++)
        goal_each_variable(&clause->goals.items[i], rename_to_merged, lowering);
    for (size_t i = 0; i < clause->head.count; i++) rename_to_merged(lowering, &clause->head.items[i]);
    clause->variable_count = (uint32_t)lowering->merged_into.count;
    if (lowering->logical->proves) {
        for (size_t i = 0; i < clause->variable_count; i++)
            rename_to_merged(lowering, &lowering->merged_into.items[i]);
        clause->rule = lowering->statement;
        clause->written = lowering->merged_into.items;
    }
    TRY_ALLOC(ARENA_PUSH(lowering->arena, table->clauses, *clause));
    return ENTAIL_OK;
}
