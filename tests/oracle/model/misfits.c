/* Joins, tests and heads whose outcome the types decide. No type at all, 0, says nothing. */
#include "model/slips.h"

static bool is_only_null(Types types) { return (types & ALL_TYPES) == MAY_NULL; }

static Types with_equal_numbers(Types types) { return types & MAY_NUMERIC ? types | MAY_NUMERIC : types; }

/* Null counts as common ground only for a side that has nothing else. */
static bool are_apart(Types a, Types b) {
    Types common = with_equal_numbers(a) & b & ALL_TYPES;
    return common == 0 || (common == MAY_NULL && !is_only_null(a) && !is_only_null(b));
}

static bool never_match(Types a, Types b) { return a != 0 && b != 0 && are_apart(a, b); }

static bool has_idle_argument(Region *region, const Branch *branch) {
    const Statement *statement = branch->statement;
    Types *left = NEW(region, Types, statement->variable_count);
    for (uint32_t i = 0; i < statement->variable_count; i++) left[i] = ALL_TYPES;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        for (uint32_t j = 0; branch->typing.atoms[i] != NULL && j < literal->atom.term_count; j++) {
            const Term *term = &literal->atom.terms[j];
            Types column = branch->typing.atoms[i][j];
            if (term->kind == TERM_WILDCARD || column == 0) continue;
            bool joins = literal->kind == LITERAL_ATOM && literal_binds_column(literal, j);
            if (joins ? are_apart(left[term->variable], column)
                      : never_match(types_of_term(term, branch->typing.variables), column))
                return true;
            if (joins) left[term->variable] &= with_equal_numbers(column);
        }
    }
    return false;
}

/* Null has its place in the order, so it may stand against anything. */
static bool are_unlike_rows(const Branch *branch, const Literal *test) {
    Types left = types_of_term(test->left->operands, branch->typing.variables);
    Types right = types_of_term(test->right->operands, branch->typing.variables);
    return never_match(left, right) && !is_only_null(left) && !is_only_null(right);
}

static bool is_idle_test(const Branch *branch, const Literal *test) {
    if (compares_rows(test)) return are_unlike_rows(branch, test);
    Types left = types_of_term(test->left, branch->typing.variables);
    if (test->kind != LITERAL_COMPARISON) return is_only_null(left);
    Types right = types_of_term(test->right, branch->typing.variables);
    if (left == 0 || right == 0) return false;
    if (test->comparison != COMPARE_EQUAL && test->comparison != COMPARE_NOT_EQUAL)
        return (with_equal_numbers(left) & right & (MAY_NUMERIC | MAY_STRING)) == 0;
    if (!is_only_null(left) && !is_only_null(right)) return are_apart(left, right);
    return mode_between(test->left, test->right, branch->typing.variables) == WITH_ARITHMETIC ||
           (test->comparison == COMPARE_EQUAL && are_apart(left, right));
}

static bool is_same_argument(const Term *a, const Term *b) {
    switch (a->kind) {
    case TERM_VARIABLE: return is_the_variable(b, a->variable);
    case TERM_CONSTANT:
        return b->kind == TERM_CONSTANT && cell_identical(cell_of(a->constant), cell_of(b->constant));
    default: return a->kind == TERM_WILDCARD && b->kind == TERM_WILDCARD;
    }
}

static bool is_repeated(const Statement *statement, const Literal *literal) {
    for (const Literal *earlier = statement->body; earlier < literal; earlier++) {
        bool same =
            earlier->kind == literal->kind && strcmp(earlier->atom.relation, literal->atom.relation) == 0;
        for (uint32_t i = 0; same && i < literal->atom.term_count; i++)
            same = is_same_argument(&literal->atom.terms[i], &earlier->atom.terms[i]);
        if (same) return true;
    }
    return false;
}

/* Null passes `X != 0`, so that says nothing of it. */
static bool decides_null(const Literal *test, uint32_t variable) {
    if (test->kind != LITERAL_COMPARISON) return false;
    const Term *other = is_the_variable(test->left, variable)    ? test->right
                        : is_the_variable(test->right, variable) ? test->left
                                                                 : NULL;
    return other != NULL && other->kind == TERM_CONSTANT &&
           (test->comparison != COMPARE_NOT_EQUAL || other->constant.type == TYPE_NULL);
}

static bool joins_nulls(const Branch *branch, uint32_t variable) {
    const Statement *statement = branch->statement;
    unsigned positive = 0, all = 0;
    if (!(branch->typing.variables[variable] & SAID_NULLABLE)) return false;
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        if (decides_null(literal, variable)) return false;
        for (uint32_t j = 0; j < literal->atom.term_count; j++) {
            if (!is_the_variable(&literal->atom.terms[j], variable) ||
                !(typing_column(&branch->typing, i, j) & SAID_NULLABLE) || is_repeated(statement, literal))
                continue;
            positive += literal->kind == LITERAL_ATOM;
            all++;
        }
    }
    return positive > 0 && all > 1;
}

bool has_null_join(const Body *body) {
    EACH_BRANCH(branch, body)
    for (uint32_t i = 0; i < body->statement->variable_count; i++)
        if (joins_nulls(branch, i)) return true;
    return false;
}

static bool is_unfit(Types given, const Column *column) {
    bool takes_ints = column->type == COLUMN_INT || column->type == COLUMN_TIMESTAMP;
    return column_is_refined(column) || never_match(given, types_of_column(column)) ||
           (takes_ints && ((given & (SAID_FLOAT | MAY_DECIMAL)) || (given & MAY_NUMBER) == MAY_FLOAT)) ||
           ((given & SAID_NULLABLE) && !column->nullable && column->type != COLUMN_ANY);
}

bool head_is_unfit(const Body *body, const Statement *schema) {
    EACH_BRANCH(branch, body)
    for (uint32_t i = 0; schema != NULL && i < schema->arity; i++)
        if (is_unfit(types_of_term(head_column(body->statement, i), branch->typing.variables),
                     &schema->columns[i]))
            return true;
    return false;
}

static bool is_idle(Region *region, const Branch *branch) {
    EACH_LITERAL(literal, branch->statement)
        if (!is_relational(literal) && literal->binds == BINDS_NEITHER && is_idle_test(branch, literal))
            return true;
    return has_idle_argument(region, branch);
}

/* The sides of two `or` may rule each other out, so long as each literal is in some branch that can hold. */
static bool has_idle_literal(Region *region, const Body *body) {
    bool *may_hold = NEW(region, bool, body->statement->body_count);
    EACH_BRANCH(branch, body) {
        if (is_idle(region, branch)) continue;
        EACH_LITERAL(literal, branch->statement) may_hold[literal->position] = true;
    }
    return memchr(may_hold, false, body->statement->body_count) != NULL;
}

bool has_misfit(Context *context, const World *world, const Body *body) {
    const Statement *statement = body->statement;
    const Statement *schema = statement_is_rule(statement)
                                  ? world->relations[context_relation(context, statement->name)].schema
                                  : NULL;
    return has_idle_literal(context->region, body) || has_null_join(body) || head_is_unfit(body, schema);
}
