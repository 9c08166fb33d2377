#include "model/body.h"

typedef struct {
    Statement *statement;
    bool *bound;
} Binder;

static bool is_open_equation(const Literal *literal) {
    return literal->kind == LITERAL_COMPARISON && literal->comparison == COMPARE_EQUAL &&
           literal->binds == BINDS_NEITHER;
}

static bool has_earlier_equation(const Statement *statement, const Literal *literal, uint32_t variable) {
    for (const Literal *earlier = statement->body; earlier < literal; earlier++)
        if (is_open_equation(earlier) &&
            (is_the_variable(earlier->left, variable) || is_the_variable(earlier->right, variable)))
            return true;
    return false;
}

/* Among the first `count` literals. Of two equations for a variable the first binds, even if it has to wait
 * for another binding. The second may only when `out_of_turn`, which is for when nothing else can go on. */
static bool find_binding(const Binder *binder, uint32_t count, bool out_of_turn) {
    EACH(literal, binder->statement->body, count, Literal) {
        const Term *sides[] = {literal->left, literal->right};
        for (int side = 0; side < 2 && is_open_equation(literal); side++) {
            const Term *variable = sides[side];
            if (variable->kind != TERM_VARIABLE || binder->bound[variable->variable] ||
                !term_has_value(sides[1 - side], binder->bound) ||
                (!out_of_turn && has_earlier_equation(binder->statement, literal, variable->variable)))
                continue;
            literal->binds = side == 0 ? BINDS_LEFT : BINDS_RIGHT;
            binder->bound[variable->variable] = true;
            return true;
        }
    }
    return false;
}

static void find_bindings(const Binder *binder, uint32_t count) {
    while (find_binding(binder, count, false) || find_binding(binder, count, true)) continue;
}

static void bind_arguments(const Binder *binder, const Atom *atom) {
    EACH(term, atom->terms, atom->term_count, const Term)
        if (term->kind == TERM_VARIABLE) binder->bound[term->variable] = true;
}

/* An optional atom is matched on what plain atoms bind, and on what is bound before it. It binds the rest. */
static void mark_bindings(Region *region, Statement *statement) {
    Binder binder = {statement, NEW(region, bool, statement->variable_count)};
    EACH_LITERAL(literal, statement)
        if (literal->kind == LITERAL_ATOM && !literal->is_optional) bind_arguments(&binder, &literal->atom);
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Atom *atom = &statement->body[i].atom;
        if (!statement->body[i].is_optional) continue;
        find_bindings(&binder, i);
        bool *is_key = NEW(region, bool, atom->term_count);
        for (uint32_t j = 0; j < atom->term_count; j++)
            is_key[j] = atom->terms[j].kind == TERM_VARIABLE && binder.bound[atom->terms[j].variable];
        statement->body[i].is_key = is_key;
        bind_arguments(&binder, atom);
    }
    find_bindings(&binder, statement->body_count);
}

typedef struct {
    Context *context;
    Body *body;
    const Types **atoms;
    size_t ways; /* So far. An optional atom has two, and a comparison of rows one for each column. */
} Chooser;

static void add_branch(Chooser *chooser, const bool *left_out) {
    Region *region = chooser->context->region;
    const Statement *written = chooser->body->statement;
    Statement *statement = region_copy(region, written, sizeof *written, sizeof *written);
    const Types **atoms = NEW(region, const Types *, written->body_count);
    statement->body = NEW(region, Literal, written->body_count);
    statement->body_count = 0;
    size_t ways = 1;
    for (uint32_t i = 0; i < written->body_count; i++) {
        const Literal *literal = &written->body[i];
        if (left_out[i]) continue;
        if (ways <= ALTERNATIVES_MAX)
            ways *= compares_rows(literal) ? literal->left->operand_count : 1U + literal->is_optional;
        atoms[statement->body_count] = chooser->atoms[i];
        statement->body[statement->body_count++] = (Literal){.kind = literal->kind,
                                                             .atom = literal->atom,
                                                             .comparison = literal->comparison,
                                                             .left = literal->left,
                                                             .right = literal->right,
                                                             .is_optional = literal->is_optional,
                                                             .position = i};
    }
    chooser->ways += ways;
    mark_bindings(region, statement);
    const Branch *branch = branch_of(chooser->context, statement, atoms);
    APPEND(region, chooser->body->branches, branch);
}

/* Leaves out all but one side of a bracket that opens at `at`, inside `outer` others that open there too.
 * False if it has no such side. */
static bool keep_side(const Statement *statement, uint32_t at, int outer, uint32_t wanted, bool *left_out) {
    uint32_t side = 0;
    for (int depth = -outer; side == 0 || depth > 0; at++) {
        const Literal *literal = &statement->body[at];
        side += side == 0 || (depth == 1 && literal->follows_or);
        left_out[at] |= side != wanted;
        depth += literal->opens - literal->closes;
    }
    return wanted <= side;
}

/* Chooses a side of each bracket from that one on. */
static void choose(Chooser *chooser, uint32_t at, int outer, const bool *left_out) {
    const Statement *statement = chooser->body->statement;
    uint32_t count = statement->body_count;
    for (; at < count && (left_out[at] || outer == statement->body[at].opens); at++) outer = 0;
    if (at == count) add_branch(chooser, left_out);
    for (uint32_t side = 1; at < count && chooser->ways <= ALTERNATIVES_MAX; side++) {
        bool *chosen = region_copy(chooser->context->region, left_out, count, count);
        if (!keep_side(statement, at, outer, side, chosen)) return;
        choose(chooser, at, outer + 1, chosen);
    }
}

const Body *body_typed(Context *context, const Statement *statement, const Types **atoms) {
    Body *body = NEW(context->region, Body, 1);
    body->statement = statement;
    EACH_LITERAL(literal, statement) {
        if (!is_relational(literal)) continue;
        RelationSet relation = relation_bit(context_relation(context, literal->atom.relation));
        body->reads |= relation;
        if (literal->kind == LITERAL_NEGATION || literal->is_optional) body->negates |= relation;
    }
    Chooser chooser = {context, body, atoms, 0};
    choose(&chooser, 0, 0, NEW(context->region, bool, statement->body_count));
    body->safe = chooser.ways <= ALTERNATIVES_MAX;
    body->in_solution = NEW(context->region, bool, statement->variable_count);
    memset(body->in_solution, true, statement->variable_count);
    EACH_BRANCH(branch, body) {
        body->safe &= branch->safe;
        for (uint32_t i = 0; i < statement->variable_count; i++) body->in_solution[i] &= branch->bound[i];
    }
    return body;
}

const Body *body_prepare(Context *context, const Statement *statement) {
    return body_typed(context, statement, NEW(context->region, const Types *, statement->body_count));
}

bool body_binds_targets(const Body *body) {
    EACH(target, body->statement->targets, body->statement->target_count, const Target)
        EACH(term, target->atom.terms, target->atom.term_count, const Term)
            if (!body_binds(body, term)) return false;
    return true;
}

bool has_choices(const Statement *statement) {
    EACH_LITERAL(literal, statement)
        if (literal->opens > 0 || literal->is_optional || compares_rows(literal)) return true;
    return false;
}

const Cell *solution_identity(Region *region, const Body *body, Solution solution) {
    Cell *cells = NEW(region, Cell, body->statement->variable_count);
    for (uint32_t i = 0; i < body->statement->variable_count; i++) {
        Cell cell = body->in_solution[i] ? solution.slots[i] : cell_null();
        EACH_BRANCH(branch, body)
        if (branch->typing.variables[i] & MAY_DECIMAL) cell = cell_as_decimal(cell);
        cells[i] = cell_trimmed(cell);
    }
    return cells;
}

void body_solve(Context *context, const Body *body, const RowSet *const *sets, SolutionFn *visit,
                void *state) {
    EACH_BRANCH(branch, body) branch_solve(context, branch, sets, visit, state);
}
