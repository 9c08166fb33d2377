#include "model/body.h"

#include "model/compute.h"

typedef enum {
    MOVE_SCAN,     /* A positive atom. */
    MOVE_ARGUMENT, /* `slot`, from an atom's row, must equal `term`, which was written there. */
    MOVE_BIND,     /* `slot` takes the value of `term`. */
    MOVE_TEST,     /* Any other literal. */
} MoveKind;

typedef struct Move {
    MoveKind kind;
    const Literal *literal;
    unsigned relation;
    const uint32_t *slots;
    bool *fills; /* For each argument of a scan: whether its slot gets its value here. */
    uint32_t slot, column;
    const Term *term;
    bool placed;
} Move;

typedef ARRAY(Move) Moves;

static bool has_value(const Term *term, const bool *bound) {
    if (is_variable(term)) return bound[term->variable];
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (!has_value(&term->operands[i], bound)) return false;
    return true;
}

bool body_binds(const Body *body, const Term *term) { return has_value(term, body->bound); }

/* Where an int may meet an equal float, the variable has its value from the columns that are not known to
 * hold floats. If all are, it has it from the first that may hold ints. */
static bool gives_value(const Body *body, uint32_t position, uint32_t column, bool *given) {
    const Term *term = &body->statement->body[position].atom.terms[column];
    if (term->kind != TERM_VARIABLE) return term->kind == TERM_WILDCARD;
    Types here = typing_column(&body->typing, position, column), all = body->typing.variables[term->variable];
    if (!(here & SAID_FLOAT) || !(all & MAY_INT)) return true;
    bool gives = (all & SAID_FLOAT) && (here & MAY_INT) && !given[term->variable];
    given[term->variable] |= gives;
    return gives;
}

/* One move for each literal, and one for each argument of a positive atom that is matched by value. */
static Moves list_moves(Context *context, Body *body) {
    Moves moves = {0};
    bool *given = NEW(context->region, bool, body->statement->variable_count);
    for (uint32_t i = 0; i < body->statement->body_count; i++) {
        const Literal *literal = &body->statement->body[i];
        Move move = {.kind = MOVE_TEST, .literal = literal};
        if (is_relational(literal)) {
            move.relation = context_relation(context, literal->atom.relation);
            body->reads |= relation_bit(move.relation);
            if (literal->kind == LITERAL_NEGATION) body->negates |= relation_bit(move.relation);
        }
        if (literal->kind == LITERAL_ATOM) {
            uint32_t *slots = NEW(context->region, uint32_t, literal->atom.term_count);
            for (uint32_t j = 0; j < literal->atom.term_count; j++) {
                const Term *term = &literal->atom.terms[j];
                bool gives = gives_value(body, i, j, given);
                slots[j] = gives ? term->variable : body->slot_count++;
                if (!gives)
                    APPEND(context->region, moves,
                           (Move){.kind = MOVE_ARGUMENT,
                                  .literal = literal,
                                  .column = j,
                                  .slot = slots[j],
                                  .term = term});
            }
            move.kind = MOVE_SCAN;
            move.slots = body->atom_slots[i] = slots;
        }
        APPEND(context->region, moves, move);
    }
    return moves;
}

static bool is_open_equation(const Move *move) {
    return move->kind == MOVE_TEST && move->literal->kind == LITERAL_COMPARISON &&
           move->literal->comparison == COMPARE_EQUAL;
}

static bool is_the_variable(const Term *term, uint32_t variable) {
    return term->kind == TERM_VARIABLE && term->variable == variable;
}

static bool has_earlier_equation(const Moves *moves, const Move *move, uint32_t variable) {
    for (const Move *earlier = moves->items; earlier < move; earlier++)
        if (is_open_equation(earlier) && (is_the_variable(earlier->literal->left, variable) ||
                                          is_the_variable(earlier->literal->right, variable)))
            return true;
    return false;
}

/* Of two equations for a variable the first binds, even if it has to wait for another binding. The second may
 * only when `out_of_turn`, which is for when nothing else can go on. */
static bool find_binding(Moves *moves, bool *bound, bool out_of_turn) {
    for (size_t i = 0; i < moves->count; i++) {
        Move *move = &moves->items[i];
        if (!is_open_equation(move)) continue;
        const Term *sides[] = {move->literal->left, move->literal->right};
        for (int side = 0; side < 2; side++) {
            const Term *variable = sides[side], *value = sides[1 - side];
            if (variable->kind != TERM_VARIABLE || bound[variable->variable] || !has_value(value, bound))
                continue;
            if (!out_of_turn && has_earlier_equation(moves, move, variable->variable)) continue;
            *move = (Move){.kind = MOVE_BIND, .slot = variable->variable, .term = value};
            bound[move->slot] = true;
            return true;
        }
    }
    return false;
}

static bool test_is_ready(const Literal *literal, const bool *bound) {
    if (literal->kind == LITERAL_COMPARISON)
        return has_value(literal->left, bound) && has_value(literal->right, bound);
    if (literal->kind != LITERAL_NEGATION) return has_value(literal->left, bound);
    for (uint32_t i = 0; i < literal->atom.term_count; i++) {
        const Term *term = &literal->atom.terms[i];
        if (term->kind != TERM_WILDCARD && !has_value(term, bound)) return false;
    }
    return true;
}

/* Whatever needs no scan comes first, then an atom that joins, then any other. 0 is not yet possible. */
static int urgency(const Move *move, const bool *bound) {
    switch (move->kind) {
    case MOVE_ARGUMENT: return bound[move->slot] && has_value(move->term, bound) ? 3 : 0;
    case MOVE_BIND: return has_value(move->term, bound) ? 3 : 0;
    case MOVE_TEST: return test_is_ready(move->literal, bound) ? 3 : 0;
    default:
        for (uint32_t i = 0; i < move->literal->atom.term_count; i++)
            if (bound[move->slots[i]]) return 2;
        return 1;
    }
}

static bool place_next(Region *region, Body *body, Moves *moves) {
    Move *next = NULL;
    int most = 0;
    for (size_t i = 0; i < moves->count; i++) {
        int level = moves->items[i].placed ? 0 : urgency(&moves->items[i], body->bound);
        if (level > most) {
            most = level;
            next = &moves->items[i];
        }
    }
    if (next == NULL) return false;
    next->placed = true;
    if (next->kind == MOVE_BIND) body->bound[next->slot] = true;
    if (next->kind == MOVE_SCAN) {
        next->fills = NEW(region, bool, next->literal->atom.term_count);
        for (uint32_t i = 0; i < next->literal->atom.term_count; i++) {
            next->fills[i] = !body->bound[next->slots[i]];
            body->bound[next->slots[i]] = true;
        }
    }
    APPEND(region, body->moves, *next);
    return true;
}

const Body *body_typed(Context *context, const Statement *statement, const Types **atoms) {
    Region *region = context->region;
    Body *body = NEW(region, Body, 1);
    body->statement = statement;
    body->typing = typing_of(region, statement, atoms);
    body->slot_count = statement->variable_count;
    body->atom_slots = NEW(region, uint32_t *, statement->body_count);
    Moves moves = list_moves(context, body);

    bool *bindable = NEW(region, bool, body->slot_count);
    for (size_t i = 0; i < moves.count; i++) {
        const Move *move = &moves.items[i];
        if (move->kind != MOVE_SCAN) continue;

        for (uint32_t j = 0; j < move->literal->atom.term_count; j++) bindable[move->slots[j]] = true;
    }
    while (find_binding(&moves, bindable, false) || find_binding(&moves, bindable, true)) continue;

    body->bound = NEW(region, bool, body->slot_count);
    while (place_next(region, body, &moves)) continue;
    body->safe = body->moves.count == moves.count;
    return body;
}

const Body *body_prepare(Context *context, const Statement *statement) {
    return body_typed(context, statement, NEW(context->region, const Types *, statement->body_count));
}

typedef struct {
    Context *context;
    const Body *body;
    const RowSet *const *sets;
    Cell *slots;
    SolutionFn *visit;
    void *state;
} Search;

/* The mode of an `=` between this term and a variable that has those types. */
static EqualityMode mode_of(const Body *body, const Term *term, Types other) {
    if (term->kind == TERM_ARITHMETIC || term->kind == TERM_NEGATE) return WITH_ARITHMETIC;
    return is_variable(term) && !meet_by_value(body->typing.variables[term->variable], other)
               ? BETWEEN_VARIABLES
               : WITH_LITERAL;
}

EqualityMode body_argument_mode(const Body *body, const Literal *literal, uint32_t column) {
    const Term *term = &literal->atom.terms[column];
    size_t position = (size_t)(literal - body->statement->body);
    if (literal->kind == LITERAL_NEGATION || !is_variable(term))
        return mode_of(body, term, typing_column(&body->typing, position, column));
    return body->atom_slots[position][column] == term->variable ? BETWEEN_VARIABLES : WITH_LITERAL;
}

/* Of the modes of its two sides, the later counts. */
EqualityMode body_test_mode(const Body *body, const Literal *comparison) {
    const Term *left = comparison->left, *right = comparison->right;
    EqualityMode a = mode_of(body, left, is_variable(right) ? body->typing.variables[right->variable] : 0);
    EqualityMode b = mode_of(body, right, 0);
    return a > b ? a : b;
}

static bool argument_matches(const Search *search, Cell cell, const Literal *literal, uint32_t column) {
    const Term *term = &literal->atom.terms[column];
    return term->kind == TERM_WILDCARD ||
           cell_test(cell, COMPARE_EQUAL, compute(search->context, term, search->slots),
                     body_argument_mode(search->body, literal, column));
}

static size_t rows_to_read(const Search *search, const Move *move) {
    const RowSet *set = search->sets[move->relation];
    if (set == NULL || set->arity != move->literal->atom.term_count) return 0;
    return context_spend(search->context, set->count) ? set->count : 0;
}

static bool any_row_matches(const Search *search, const Move *move) {
    const Atom *atom = &move->literal->atom;
    for (size_t i = 0, count = rows_to_read(search, move); i < count; i++) {
        const Cell *row = rowset_row(search->sets[move->relation], i);
        uint32_t column = 0;
        while (column < atom->term_count && argument_matches(search, row[column], move->literal, column))
            column++;
        if (column == atom->term_count) return true;
    }
    return false;
}

static bool test_holds(const Search *search, const Move *move) {
    const Literal *literal = move->literal;
    if (literal->kind == LITERAL_NEGATION) return !any_row_matches(search, move);
    Cell left = compute(search->context, literal->left, search->slots);
    if (literal->kind != LITERAL_COMPARISON)
        return cell_identical(left, cell_bool(true)) == (literal->kind == LITERAL_FILTER);
    return cell_test(left, literal->comparison, compute(search->context, literal->right, search->slots),
                     body_test_mode(search->body, literal));
}

static bool take_row(const Move *move, const Cell *row, Cell *slots) {
    for (uint32_t i = 0; i < move->literal->atom.term_count; i++) {
        if (move->fills[i])
            slots[move->slots[i]] = row[i];
        else if (!cell_identical(slots[move->slots[i]], row[i]))
            return false;
    }
    return true;
}

static void solve_from(const Search *search, size_t at) {
    if (at == search->body->moves.count) {
        search->visit(search->state, search->slots);
        return;
    }
    const Move *move = &search->body->moves.items[at];
    switch (move->kind) {
    case MOVE_SCAN:
        for (size_t i = 0, count = rows_to_read(search, move); i < count; i++)
            if (take_row(move, rowset_row(search->sets[move->relation], i), search->slots))
                solve_from(search, at + 1);
        break;
    case MOVE_ARGUMENT:
        if (argument_matches(search, search->slots[move->slot], move->literal, move->column))
            solve_from(search, at + 1);
        break;
    case MOVE_BIND:
        search->slots[move->slot] = compute(search->context, move->term, search->slots);
        solve_from(search, at + 1);
        break;
    case MOVE_TEST:
        if (test_holds(search, move)) solve_from(search, at + 1);
        break;
    }
}

void body_solve(Context *context, const Body *body, const RowSet *const *sets, SolutionFn *visit,
                void *state) {
    ASSERT(body->safe);
    Search search = {context, body, sets, NEW(context->region, Cell, body->slot_count), visit, state};
    solve_from(&search, 0);
}
