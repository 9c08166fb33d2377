/* Which way each value of a recursion can move when a min or a max finds a better row. */
#include "model/slips.h"

typedef struct {
    bool falls, rises;
} Drift;

typedef struct {
    Context *context;
    const World *world;
    RelationSet cycle;
    Drift *columns[RELATIONS_MAX];
    const Statement *rule; /* The clause in hand. */
    Drift *variables;
} Recursion;

static bool moves(Drift drift) { return drift.falls || drift.rises; }
static Drift either(Drift a, Drift b) { return (Drift){a.falls || b.falls, a.rises || b.rises}; }
static Drift opposite(Drift drift) { return (Drift){drift.rises, drift.falls}; }
static Drift any_way(Drift drift) { return either(drift, opposite(drift)); }

static bool is_made_of_literals(const Statement *rule, const Term *term) {
    if (term->kind == TERM_VARIABLE) {
        for (const Literal *literal = rule->body; literal < rule->body + rule->body_count; literal++) {
            bool left = literal->binds == BINDS_LEFT;
            if (literal->binds != BINDS_NEITHER &&
                (left ? literal->left : literal->right)->variable == term->variable)
                return is_made_of_literals(rule, left ? literal->right : literal->left);
        }
        return false;
    }
    bool all = term->kind != TERM_CALL;
    for (uint32_t i = 0; i < term->operand_count; i++) all &= is_made_of_literals(rule, &term->operands[i]);
    return all;
}

/* A factor from the data is taken to be positive. */
static Drift times(const Recursion *recursion, Drift drift, const Term *factor) {
    if (moves(drift) && factor->kind != TERM_CONSTANT && is_made_of_literals(recursion->rule, factor))
        context_give_up(recursion->context, "a computed constant as a factor in a recursive min or max");
    bool is_negative = factor->kind == TERM_CONSTANT &&
                       cell_test(cell_of(factor->constant), COMPARE_LESS, cell_int(0), WITH_LITERAL);
    return is_negative ? opposite(drift) : drift;
}

static Drift through_call(const Recursion *recursion, const Term *call, uint32_t argument, Drift drift) {
    switch (call->function) {
    case FUNCTION_IS_NULL: return (Drift){0};
    case FUNCTION_MIN_VAL:
    case FUNCTION_MAX_VAL:
    case FUNCTION_COALESCE:
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL:
    case FUNCTION_TO_INT:
    case FUNCTION_TO_FLOAT:
    case FUNCTION_SQRT:
    case FUNCTION_TIME_ADD: return drift;
    case FUNCTION_IF: return argument == 0 ? any_way(drift) : drift;
    case FUNCTION_ABS: return any_way(drift);
    case FUNCTION_DIV: return argument == 0 ? times(recursion, drift, &call->operands[1]) : any_way(drift);
    default:
        if (moves(drift)) context_give_up(recursion->context, "this function of a recursive min or max");
        return drift;
    }
}

static Drift drift_of(const Recursion *recursion, const Term *term) {
    if (term->kind == TERM_VARIABLE) return recursion->variables[term->variable];
    Drift drift = {0};
    for (uint32_t i = 0; i < term->operand_count; i++) {
        Drift part = drift_of(recursion, &term->operands[i]);
        if (term->kind == TERM_CALL) part = through_call(recursion, term, i, part);
        if (term->kind == TERM_ITEMS || term->kind == TERM_ROW || term->kind == TERM_TEST)
            part = any_way(part);
        if (term->kind == TERM_NEGATE) part = opposite(part);
        if (term->kind == TERM_ARITHMETIC) {
            const Term *other = &term->operands[1 - i];
            switch (term->arithmetic) {
            case ARITHMETIC_ADD: break;
            case ARITHMETIC_SUBTRACT: part = i == 0 ? part : opposite(part); break;
            case ARITHMETIC_MULTIPLY: part = times(recursion, part, other); break;
            case ARITHMETIC_DIVIDE:
                part = i == 0                         ? times(recursion, part, other)
                       : other->kind == TERM_CONSTANT ? times(recursion, opposite(part), other)
                                                      : any_way(part);
                break;
            default: part = any_way(part);
            }
        }
        drift = either(drift, part);
    }
    return drift;
}

static Drift column_drift(const Recursion *recursion, const Atom *atom, uint32_t column) {
    unsigned relation = context_relation(recursion->context, atom->relation);
    bool is_member = (recursion->cycle & relation_bit(relation)) &&
                     world_arity(recursion->world, relation) == (int)atom->term_count;
    return is_member ? recursion->columns[relation][column] : (Drift){0};
}

static void take_clause(Recursion *recursion, const Statement *rule) {
    recursion->rule = rule;
    Drift *variables = recursion->variables = NEW(recursion->context->region, Drift, rule->variable_count);
    for (uint32_t i = 0; i < rule->body_count * rule->body_count; i++) {
        const Literal *literal = &rule->body[i % rule->body_count];
        if (literal->binds == BINDS_LEFT)
            variables[literal->left->variable] = drift_of(recursion, literal->right);
        if (literal->binds == BINDS_RIGHT)
            variables[literal->right->variable] = drift_of(recursion, literal->left);
        for (uint32_t j = 0; literal->kind == LITERAL_ATOM && j < literal->atom.term_count; j++) {
            const Term *term = &literal->atom.terms[j];
            if (term->kind == TERM_VARIABLE)
                variables[term->variable] =
                    either(variables[term->variable], column_drift(recursion, &literal->atom, j));
        }
    }
}

static bool is_null(const Term *term) {
    return term->kind == TERM_CONSTANT && term->constant.type == TYPE_NULL;
}

static bool test_can_be_lost(const Recursion *recursion, const Literal *test) {
    Drift left = drift_of(recursion, test->left);
    if (test->kind != LITERAL_COMPARISON) return test->kind == LITERAL_FILTER ? left.falls : left.rises;
    Drift gap = either(left, opposite(drift_of(recursion, test->right)));
    switch (test->comparison) {
    case COMPARE_EQUAL: return moves(gap) && test->binds == BINDS_NEITHER;
    case COMPARE_NOT_EQUAL: return moves(gap) && !is_null(test->left) && !is_null(test->right);
    case COMPARE_LESS:
    case COMPARE_LESS_EQUAL: return gap.rises;
    default: return gap.falls;
    }
}

/* An atom may give a name to a value that moves, once. */
static bool body_can_be_lost(const Recursion *recursion, const Statement *rule) {
    bool *named = NEW(recursion->context->region, bool, rule->variable_count);
    for (const Literal *literal = rule->body; literal < rule->body + rule->body_count; literal++) {
        if (!is_relational(literal) && test_can_be_lost(recursion, literal)) return true;
        for (uint32_t i = 0; i < literal->atom.term_count; i++) {
            const Term *term = &literal->atom.terms[i];
            if (term->kind == TERM_WILDCARD ||
                !moves(either(drift_of(recursion, term), column_drift(recursion, &literal->atom, i))))
                continue;
            if (literal->kind != LITERAL_ATOM || term->kind != TERM_VARIABLE || named[term->variable])
                return true;
            named[term->variable] = true;
        }
    }
    return false;
}

/* Checks it by what is known so far, and passes what a plain relation's head does on to its columns. */
static bool branch_is_unsound(Recursion *recursion, unsigned relation, const Statement *rule, bool *grew) {
    bool keeps_best = world_keeper(recursion->world, relation) != NULL;
    take_clause(recursion, rule);
    bool unsound = body_can_be_lost(recursion, rule);
    for (uint32_t i = 0; i < rule->head.term_count; i++) {
        Drift *column = &recursion->columns[relation][i], drift = drift_of(recursion, &rule->head.terms[i]);
        if (keeps_best) {
            bool may_worsen = (drift.falls && column->rises) || (drift.rises && column->falls);
            unsound |= moves(*column) ? may_worsen : moves(drift);
        } else {
            *grew |= drift.falls > column->falls || drift.rises > column->rises;
            *column = either(*column, drift);
        }
    }
    return unsound;
}

static bool member_is_unsound(Recursion *recursion, unsigned relation, bool *grew) {
    const Relation *member = &recursion->world->relations[relation];
    bool unsound = false;
    for (size_t i = 0; i < member->clause_count; i++) EACH_BRANCH(branch, member->clauses[i]->body)
    unsound |= branch_is_unsound(recursion, relation, branch->statement, grew);
    return unsound;
}

bool recursion_is_unsound(Context *context, const World *world, unsigned relation) {
    Recursion recursion = {context, world, .cycle = world_cycle(world, relation)};
    for (RelationSet rest = recursion.cycle; rest != 0;) {
        unsigned member = relation_take(&rest);
        const Clause *keeper = world_keeper(world, member);
        recursion.columns[member] = NEW(context->region, Drift, (size_t)world_arity(world, member));
        if (keeper == NULL) continue;
        bool is_min = keeper->aggregate->aggregate.kind == AGGREGATE_MIN;
        recursion.columns[member][keeper->aggregate_column] = (Drift){is_min, !is_min};
    }
    bool unsound = false;
    for (bool grew = true; grew;) {
        grew = unsound = false;
        for (RelationSet rest = recursion.cycle; rest != 0;)
            unsound |= member_is_unsound(&recursion, relation_take(&rest), &grew);
    }
    return unsound;
}
