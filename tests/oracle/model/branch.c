#include "model/branch.h"

#include "model/compute.h"
#include "model/json.h"

typedef enum {
    MOVE_SCAN,     /* A positive atom. */
    MOVE_OPTIONAL, /* An optional one. */
    MOVE_ARGUMENT, /* `slot`, from an atom's row, must equal `term`, which was written there. */
    MOVE_BIND,     /* `slot` takes the value of `term`, or each of its items. */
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

bool term_has_value(const Term *term, const bool *bound) {
    if (is_variable(term)) return bound[term->variable];
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (!term_has_value(&term->operands[i], bound)) return false;
    return true;
}

/* Where an int may meet an equal float, the variable has its value from the columns that are not known to
 * hold floats. If all are, it has it from the first that may hold ints. The first decimal column comes before
 * all. */
static bool gives_value(const Branch *branch, uint32_t position, uint32_t column, bool *given) {
    const Term *term = &branch->statement->body[position].atom.terms[column];
    if (term->kind != TERM_VARIABLE) return term->kind == TERM_WILDCARD;
    Types here = typing_column(&branch->typing, position, column),
          all = branch->typing.variables[term->variable];
    if (!(all & MAY_DECIMAL) && (!(here & SAID_FLOAT) || !(all & MAY_INT))) return true;
    bool gives = (all & MAY_DECIMAL ? here & MAY_DECIMAL : (all & SAID_FLOAT) && (here & MAY_INT)) &&
                 !given[term->variable];
    given[term->variable] |= gives;
    return gives;
}

static Move scan_of(Region *region, Branch *branch, uint32_t position, bool *given, Moves *arguments) {
    const Literal *literal = &branch->statement->body[position];
    uint32_t count = literal->atom.term_count;
    uint32_t *slots = branch->atom_slots[position] = NEW(region, uint32_t, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        const Term *term = &literal->atom.terms[i];
        bool gives = literal->is_optional ? takes_any(literal, i) : gives_value(branch, position, i, given);
        slots[i] = gives ? term->variable : branch->slot_count++;
        if (!gives && !literal->is_optional)
            APPEND(region, *arguments,
                   (Move){MOVE_ARGUMENT, literal, .slot = slots[i], .column = i, .term = term});
    }
    if (literal->is_optional) slots[count] = branch->slot_count++;
    return (Move){literal->is_optional ? MOVE_OPTIONAL : MOVE_SCAN, literal, .slots = slots};
}

/* One move for each literal, and one for each argument of a positive atom that is matched by value. */
static Moves list_moves(Context *context, Branch *branch) {
    Moves moves = {0};
    bool *given = NEW(context->region, bool, branch->statement->variable_count);
    for (uint32_t i = 0; i < branch->statement->body_count; i++) {
        const Literal *literal = &branch->statement->body[i];
        Move move = {.kind = MOVE_TEST, .literal = literal};
        if (literal->kind == LITERAL_ATOM) move = scan_of(context->region, branch, i, given, &moves);
        if (is_relational(literal)) move.relation = context_relation(context, literal->atom.relation);
        if (literal->binds == BINDS_LEFT)
            move = (Move){MOVE_BIND, .slot = literal->left->variable, .term = literal->right};
        if (literal->binds == BINDS_RIGHT)
            move = (Move){MOVE_BIND, .slot = literal->right->variable, .term = literal->left};
        APPEND(context->region, moves, move);
    }
    return moves;
}

static bool test_is_ready(const Literal *literal, const bool *bound) {
    if (literal->kind == LITERAL_COMPARISON)
        return term_has_value(literal->left, bound) && term_has_value(literal->right, bound);
    if (!is_relational(literal)) return term_has_value(literal->left, bound);
    const Term *terms = literal->atom.terms;
    for (uint32_t i = 0; i < literal->atom.term_count; i++) {
        if (!takes_any(literal, i) && !term_has_value(&terms[i], bound)) return false;
        /* An optional atom cannot test what it binds. */
        for (uint32_t j = 0; takes_any(literal, i) && j < i; j++)
            if (is_the_variable(&terms[j], terms[i].variable)) return false;
    }
    return true;
}

/* Whatever needs no scan comes first, then an atom that joins, then any other. 0 is not yet possible. */
static int urgency(const Move *move, const bool *bound) {
    switch (move->kind) {
    case MOVE_ARGUMENT: return bound[move->slot] && term_has_value(move->term, bound) ? 3 : 0;
    case MOVE_BIND: return term_has_value(move->term, bound) ? 3 : 0;
    case MOVE_OPTIONAL: return test_is_ready(move->literal, bound) ? 2 : 0;
    case MOVE_TEST: return test_is_ready(move->literal, bound) ? 3 : 0;
    default:
        for (uint32_t i = 0; i < move->literal->atom.term_count; i++)
            if (bound[move->slots[i]]) return 2;
        return 1;
    }
}

static bool place_next(Region *region, Branch *branch, Moves *moves) {
    Move *next = NULL;
    int most = 0;
    for (size_t i = 0; i < moves->count; i++) {
        int level = moves->items[i].placed ? 0 : urgency(&moves->items[i], branch->bound);
        if (level > most) {
            most = level;
            next = &moves->items[i];
        }
    }
    if (next == NULL) return false;
    next->placed = true;
    if (next->kind == MOVE_BIND) branch->bound[next->slot] = true;
    if (next->slots != NULL) {
        next->fills = NEW(region, bool, next->literal->atom.term_count);
        for (uint32_t i = 0; i < next->literal->atom.term_count; i++) {
            next->fills[i] = !branch->bound[next->slots[i]];
            branch->bound[next->slots[i]] = true;
        }
    }
    APPEND(region, branch->moves, *next);
    return true;
}

const Branch *branch_of(Context *context, const Statement *statement, const Types **atoms) {
    Region *region = context->region;
    Branch *branch = NEW(region, Branch, 1);
    branch->statement = statement;
    branch->typing = typing_of(region, statement, atoms);
    branch->slot_count = statement->variable_count;
    branch->atom_slots = NEW(region, uint32_t *, statement->body_count);
    Moves moves = list_moves(context, branch);
    branch->bound = NEW(region, bool, branch->slot_count);
    while (place_next(region, branch, &moves)) continue;
    branch->safe = branch->moves.count == moves.count;
    return branch;
}

typedef struct {
    Context *context;
    const Branch *branch;
    const RowSet *const *sets;
    Cell *slots;
    SolutionFn *visit;
    void *state;
} Search;

EqualityMode branch_argument_mode(const Branch *branch, const Literal *literal, uint32_t column) {
    const Term *term = &literal->atom.terms[column];
    size_t position = (size_t)(literal - branch->statement->body);
    if (literal->kind == LITERAL_NEGATION || literal->is_optional || !is_variable(term))
        return mode_against(term, typing_column(&branch->typing, position, column), branch->typing.variables);
    return branch->atom_slots[position][column] == term->variable ? BETWEEN_VARIABLES : WITH_LITERAL;
}

Cell solution_value_beside(Context *context, Solution solution, const Term *term, Types other) {
    return compute_beside(context, term, other, solution_variables(solution));
}

Cell solution_value(Context *context, Solution solution, const Term *term) {
    return solution_value_beside(context, solution, term, 0);
}

bool solution_passes(Context *context, Solution solution, const Literal *test) {
    if (test->kind == LITERAL_COMPARISON)
        return compute_test(context, test->left, test->comparison, test->right, solution_variables(solution));
    return cell_is_true(solution_value(context, solution, test->left)) == (test->kind == LITERAL_FILTER);
}

bool solution_has_row(Solution solution, uint32_t literal) {
    const Literal *held = &solution.branch->statement->body[literal];
    if (!held->is_optional) return held->kind == LITERAL_ATOM;
    return cell_is_true(solution.slots[solution.branch->atom_slots[literal][held->atom.term_count]]);
}

static Solution so_far(const Search *search) { return (Solution){search->branch, search->slots}; }

static bool argument_matches(const Search *search, Cell cell, const Literal *literal, uint32_t column) {
    return takes_any(literal, column) ||
           cell_test(cell, COMPARE_EQUAL,
                     solution_value_beside(search->context, so_far(search), &literal->atom.terms[column],
                                           typing_column(&search->branch->typing,
                                                         (size_t)(literal - search->branch->statement->body),
                                                         column)),
                     branch_argument_mode(search->branch, literal, column));
}

static size_t rows_to_read(const Search *search, const Move *move) {
    const RowSet *set = search->sets[move->relation];
    if (set == NULL || set->arity != move->literal->atom.term_count) return 0;
    return context_spend(search->context, set->count) ? set->count : 0;
}

static bool row_matches(const Search *search, const Literal *literal, const Cell *row) {
    for (uint32_t i = 0; i < literal->atom.term_count; i++)
        if (!argument_matches(search, row[i], literal, i)) return false;
    return true;
}

static bool test_holds(const Search *search, const Move *move) {
    if (move->literal->kind != LITERAL_NEGATION)
        return solution_passes(search->context, so_far(search), move->literal);
    for (size_t i = 0, count = rows_to_read(search, move); i < count; i++)
        if (row_matches(search, move->literal, rowset_row(search->sets[move->relation], i))) return false;
    return true;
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

static void solve_from(const Search *search, size_t at);

static void join_or_pad(const Search *search, const Move *move, size_t next) {
    uint32_t arity = move->literal->atom.term_count;
    bool any = false;
    search->slots[move->slots[arity]] = cell_bool(true);
    for (size_t i = 0, count = rows_to_read(search, move); i < count; i++) {
        const Cell *row = rowset_row(search->sets[move->relation], i);
        if (!row_matches(search, move->literal, row) || !take_row(move, row, search->slots)) continue;
        any = true;
        solve_from(search, next);
    }
    if (any) return;
    for (uint32_t i = 0; i <= arity; i++) search->slots[move->slots[i]] = cell_null();
    solve_from(search, next);
}

static void bind(const Search *search, const Move *move, size_t next) {
    bool is_list = move->term->kind == TERM_ITEMS;
    Cell value = solution_value(search->context, so_far(search), is_list ? move->term->operands : move->term);
    const RowSet *items = is_list ? json_text_items(search->context, value) : NULL;
    for (size_t i = 0; i < (is_list ? items->count : 1); i++) {
        search->slots[move->slot] = is_list ? *rowset_row(items, i) : value;
        solve_from(search, next);
    }
}

static void solve_from(const Search *search, size_t at) {
    if (at == search->branch->moves.count) {
        search->visit(search->state, so_far(search));
        return;
    }
    const Move *move = &search->branch->moves.items[at];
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
    case MOVE_OPTIONAL: join_or_pad(search, move, at + 1); break;
    case MOVE_BIND: bind(search, move, at + 1); break;
    case MOVE_TEST:
        if (test_holds(search, move)) solve_from(search, at + 1);
        break;
    }
}

void branch_solve(Context *context, const Branch *branch, const RowSet *const *sets, SolutionFn *visit,
                  void *state) {
    ASSERT(branch->safe);
    Search search = {context, branch, sets, NEW(context->region, Cell, branch->slot_count), visit, state};
    solve_from(&search, 0);
}
