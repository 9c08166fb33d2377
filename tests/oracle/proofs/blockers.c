/* For each clause of a missing row: the premises hold, the blocker is true under the bindings, and no other
 * match gets past it. */
#include <stdlib.h>

#include "adapters/verdict.h"
#include "model/compute.h"
#include "model/json.h"
#include "proofs/checker.h"

typedef struct {
    Checker *checker;
    const json_t *node;
    const Clause *clause;
    const Branch *branch;
    const Statement *rule; /* The branch's. */
    Claim missing;
    Cell *slots;
    bool *known;
    size_t premise_count;
    const json_t **premises; /* For each literal, or NULL. */
    unsigned
        optional_first; /* A bit for each premise: if it fits both kinds of atom, it is the optional one's. */
    uint32_t reached;   /* The place after the last plain atom that has one. */
} Attempt;

static bool is_asked(Cell value, Cell asked) { return cell_test(value, COMPARE_EQUAL, asked, WITH_LITERAL); }

static Cell value_of(const Attempt *attempt, const Term *term) {
    return solution_value(&attempt->checker->context, (Solution){attempt->branch, attempt->slots}, term);
}

/* Whether the row fits the atom, for some values of the variables that are not known. Arguments that are
 * computed count only if `computed`. */
static bool fits(const Attempt *attempt, const Literal *literal, const Cell *row, bool computed) {
    const Atom *atom = &literal->atom;
    Region *region = attempt->checker->context.region;
    size_t count = attempt->rule->variable_count;
    Attempt trial = *attempt;
    trial.slots = region_copy(region, attempt->slots, count * sizeof(Cell), count * sizeof(Cell));
    trial.known = region_copy(region, attempt->known, count, count);
    for (uint32_t i = 0; i < atom->term_count; i++) {
        const Term *term = &atom->terms[i];
        if (!is_variable(term) || trial.known[term->variable]) continue;
        trial.known[term->variable] = true;
        trial.slots[term->variable] = row[i];
    }
    for (uint32_t i = 0; i < atom->term_count; i++) {
        const Term *term = &atom->terms[i];
        if (term_has_value(term, trial.known) && (computed || term->operand_count == 0) &&
            !cell_test(row[i], COMPARE_EQUAL, value_of(&trial, term),
                       branch_argument_mode(attempt->branch, literal, i)))
            return false;
    }
    return true;
}

static const RowSet *rows_for(const Attempt *attempt, const Atom *atom) {
    Checker *checker = attempt->checker;
    const RowSet *rows = checker->world.rows[context_relation(&checker->context, atom->relation)];
    return rows != NULL && rows->arity == atom->term_count
               ? rows
               : rowset_new(checker->context.region, atom->term_count);
}

/* Whether a row that looks like `seen` fits, whatever it has for the variables that an optional atom binds.
 */
static bool has_match(const Attempt *attempt, const Literal *literal, const Cell *seen) {
    size_t count = attempt->rule->variable_count;
    Attempt open = *attempt;
    open.known = region_copy(attempt->checker->context.region, attempt->known, count, count);
    for (uint32_t i = 0; i < literal->atom.term_count; i++)
        if (takes_any(literal, i)) open.known[literal->atom.terms[i].variable] = false;
    const RowSet *rows = rows_for(attempt, &literal->atom);
    for (size_t i = 0; i < rows->count; i++)
        if (looks_like(rowset_row(rows, i), seen, rows->arity) &&
            fits(&open, literal, rowset_row(rows, i), true))
            return true;
    return false;
}

static bool is_premise_of(const Attempt *attempt, const Literal *literal, const json_t *premise) {
    Checker *checker = attempt->checker;
    Claim claim = claim_of(checker, premise);
    EACH(term, literal->atom.terms, literal->atom.term_count, const Term)
        if (term->kind == TERM_VARIABLE && !attempt->known[term->variable]) return false;
    return literal->kind == LITERAL_ATOM &&
           strcmp(literal->atom.relation, checker->context.names[claim.relation]) == 0 &&
           set_shows(rows_for(attempt, &literal->atom), claim) && fits(attempt, literal, claim.row, false) &&
           names_columns(checker, premise, &literal->atom);
}

/* The place of the first atom from `position` on that must have a row, or the body's end. */
static uint32_t next_atom(const Statement *rule, uint32_t position) {
    while (position < rule->body_count &&
           (rule->body[position].kind != LITERAL_ATOM || rule->body[position].is_optional))
        position++;
    return position;
}

/* One that is shown as null may be an infinity, and a decimal may look like another number. Nothing can be
 * computed from those. */
static bool take_bindings(Attempt *attempt) {
    Region *region = attempt->checker->context.region;
    const Statement *rule = attempt->rule;
    attempt->slots = NEW(region, Cell, rule->variable_count);
    attempt->known = NEW(region, bool, rule->variable_count);
    bool exact = !has_decimals(attempt->clause->destination.types, rule->arity);
    for (uint32_t i = 0; i < rule->variable_count; i++) {
        const json_t *value =
            rule->variables[i] != NULL
                ? json_object_get(json_object_get(attempt->node, "bindings"), rule->variables[i])
                : NULL;
        attempt->known[i] = value != NULL;
        if (value != NULL) attempt->slots[i] = cell_from_json(region, value);
        exact &= !json_is_null(value) && !(attempt->branch->typing.variables[i] & MAY_DECIMAL);
        require(attempt->checker, value == NULL || attempt->branch->bound[i], attempt->node,
                "its bindings are of another branch");
    }
    return exact;
}

/* Whether those of the head's variables that have values have the missing row's. */
static bool aims_at_row(const Attempt *attempt, const Cell *slots, const bool *known) {
    const Atom *head = &attempt->rule->head;
    const Cell *asked = attempt->missing.row;
    for (const Term *term = head->terms; term < head->terms + head->term_count; term++) {
        bool ranks = term->kind == TERM_AGGREGATE && aggregate_is_ranking(term->aggregate.kind);
        for (uint32_t i = 0; i < term_columns(term); i++, asked++) {
            const Term *part = ranks ? &term->operands[i] : term;
            if (part->kind == TERM_VARIABLE && known[part->variable] &&
                !is_asked(slots[part->variable], *asked))
                return false;
        }
    }
    return true;
}

enum { PREMISES_TRIED = 6 };

/* Plain atoms come in order. An optional one waits for its keys, and may have no premise. */
static void check_premises(Attempt *attempt) {
    Checker *checker = attempt->checker;
    const Statement *rule = attempt->rule;
    attempt->premises = NEW(checker->context.region, const json_t *, rule->body_count);
    for (size_t i = 0; i < attempt->premise_count; i++) {
        const json_t *premise = child_at(checker, attempt->node, i);
        Claim claim = claim_of(checker, premise);
        uint32_t plain = next_atom(rule, attempt->reached), position = 0;
        while (position < rule->body_count &&
               !(rule->body[position].is_optional && attempt->premises[position] == NULL &&
                 is_premise_of(attempt, &rule->body[position], premise)))
            position++;
        bool stays =
            position < rule->body_count && i < PREMISES_TRIED && (attempt->optional_first >> i & 1) != 0;
        if (!stays && plain < rule->body_count && is_premise_of(attempt, &rule->body[plain], premise))
            position = plain;
        if (!require(checker, text_is(premise, "kind", "fact"), premise, "it is no premise") ||
            !require(checker, position < rule->body_count, premise, "the premise does not hold"))
            return;
        attempt->premises[position] = premise;
        if (position == plain) attempt->reached = plain + 1;
        bool stored = set_shows(checker->world.relations[claim.relation].facts, claim);
        require(checker, text_is(premise, "source", stored ? "edb" : "derived"), premise,
                "its source is wrong");
    }
}

static bool atom_fails(const Attempt *attempt, const Literal *literal) {
    if (literal->kind != LITERAL_ATOM) return false;
    const RowSet *rows = rows_for(attempt, &literal->atom);
    for (size_t i = 0; i < rows->count; i++)
        if (fits(attempt, literal, rowset_row(rows, i), true)) return false;
    return true;
}

static bool negation_fails(const Attempt *attempt, const Literal *literal, const json_t *blocker) {
    const json_t *tuple = json_object_get(blocker, "matching_tuple");
    const Atom *atom = &literal->atom;
    if (!literal_negates(literal) || !text_is(blocker, "relation", atom->relation) ||
        json_array_size(tuple) != atom->term_count)
        return false;
    Cell *seen = NEW(attempt->checker->context.region, Cell, atom->term_count);
    for (uint32_t i = 0; i < atom->term_count; i++) {
        if (!takes_any(literal, i) && !term_has_value(&atom->terms[i], attempt->known)) return false;
        seen[i] = cell_from_json(attempt->checker->context.region,
                                 json_object_get(json_array_get(tuple, i), "value"));
    }
    return has_match(attempt, literal, seen);
}

/* Whether the text, up to its first value's end, is that value. */
static bool spells(const Attempt *attempt, const char *text, Cell value) {
    json_t *parsed = json_with_decimals(attempt->checker->context.region, bytes_of(text),
                                        JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK);
    Cell seen = cell_from_json(attempt->checker->context.region, parsed);
    json_decref(parsed);
    return looks_like(&value, &seen, 1);
}

/* An argument that is computed from a later atom's variables is tested after its own atom has matched. */
static bool argument_fails(const Attempt *attempt, uint32_t position) {
    const json_t *premise = attempt->premises[position];
    return premise != NULL &&
           !fits(attempt, &attempt->rule->body[position], claim_of(attempt->checker, premise).row, true);
}

/* The row needs a value of an optional atom, which gives null if it has no match. */
static bool needs_value(const Attempt *attempt, const Literal *literal, const json_t *blocker) {
    for (uint32_t i = 0; text_is(blocker, "rhs_value", "null") && i < literal->atom.term_count; i++)
        if (literal_binds_column(literal, i) && attempt->known[literal->atom.terms[i].variable] &&
            spells(attempt, text_at(blocker, "lhs_value"), value_of(attempt, &literal->atom.terms[i])))
            return true;
    return false;
}

/* The blocker shows one column of the rows, and how that would have to compare. */
static bool column_fails(const Attempt *attempt, const Literal *literal, const json_t *blocker) {
    const char *left = text_at(blocker, "lhs_value"), *text = text_at(blocker, "comparison_text");
    const char *symbol = strncmp(text, left, strlen(left)) == 0 ? text + strlen(left) : "";
    for (uint32_t i = 0; i < literal->left->operand_count; i++) {
        const Term *a = &literal->left->operands[i], *b = &literal->right->operands[i];
        if (!term_has_value(a, attempt->known) || !term_has_value(b, attempt->known) ||
            !spells(attempt, left, value_of(attempt, a)) ||
            !spells(attempt, text_at(blocker, "rhs_value"), value_of(attempt, b)))
            continue;
        int order = compute_order(&attempt->checker->context, a, b,
                                  solution_variables((Solution){attempt->branch, attempt->slots}));
        if (memchr(symbol, order < 0 ? '<' : order > 0 ? '>' : '=', strnlen(symbol, strlen(" <="))) == NULL)
            return true;
    }
    return false;
}

/* A variable that the list would bind has no value, unless the missing row gives it one. */
static bool membership_fails(const Attempt *attempt, const Literal *literal, const json_t *blocker) {
    Context *context = &attempt->checker->context;
    if (!term_has_value(literal->right, attempt->known)) return false;
    if (!term_has_value(literal->left, attempt->known))
        return json_text_items(context, value_of(attempt, literal->right->operands))->count == 0;
    return spells(attempt, text_at(blocker, "lhs_value"), value_of(attempt, literal->left)) &&
           !solution_passes(context, (Solution){attempt->branch, attempt->slots}, literal);
}

static bool test_fails(const Attempt *attempt, uint32_t position, const json_t *blocker) {
    const Literal *literal = &attempt->rule->body[position];
    if (literal->kind == LITERAL_ATOM)
        return argument_fails(attempt, position) ||
               (literal->is_optional && needs_value(attempt, literal, blocker));
    if (compares_rows(literal)) return column_fails(attempt, literal, blocker);
    if (literal_is_membership(literal)) return membership_fails(attempt, literal, blocker);
    if (literal->kind == LITERAL_NEGATION || !term_has_value(literal->left, attempt->known)) return false;
    Cell left = value_of(attempt, literal->left);
    if (!spells(attempt, text_at(blocker, "lhs_value"), left)) return false;
    if (literal->kind != LITERAL_COMPARISON)
        return cell_identical(left, cell_bool(true)) != (literal->kind == LITERAL_FILTER);
    if (!term_has_value(literal->right, attempt->known)) return false;
    Cell right = value_of(attempt, literal->right);
    EqualityMode mode = mode_between(literal->left, literal->right, attempt->branch->typing.variables);
    /* An equation that computes a column gives it just that value, with no tolerance. */
    if (literal->binds != BINDS_NEITHER) mode = WITH_LITERAL;
    return spells(attempt, text_at(blocker, "rhs_value"), right) &&
           !cell_test(left, literal->comparison, right, mode);
}

/* The body up to the blocker has no solution that aims at the row. That says something only if the blocker
 * did not have to wait for a later part. An optional atom or a comparison of rows has a blocker for each way
 * in which it can hold, so then another match may get further. */
static bool is_furthest(const Attempt *attempt, uint32_t position) {
    Checker *checker = attempt->checker;
    if (attempt->reached > position + 1 || has_choices(attempt->rule)) return true;
    Statement *start = region_copy(checker->context.region, attempt->rule, sizeof *start, sizeof *start);
    start->body_count = position + 1;
    const Body *body = world_body(&checker->context, &checker->world, start);
    Solutions solutions = body->safe ? solutions_in(checker, body, checker->world.rows) : (Solutions){0};
    for (size_t i = 0; i < solutions.count; i++)
        if (aims_at_row(attempt, solutions.items[i].slots, body->in_solution)) return false;
    return true;
}

static const json_t *blocker_of(const json_t *node) {
    return json_object_get(json_object_get(node, "why_not"), "blocker");
}

/* The place in the branch of the literal that the blocker names; the branch's end if it has no such one. */
static uint32_t blocked_place(const Statement *rule, const json_t *blocker) {
    const json_t *index = json_object_get(blocker, "predicate_index");
    uint32_t position = 0;
    while (position < rule->body_count &&
           (index == NULL || rule->body[position].position != json_integer_value(index)))
        position++;
    return position;
}

static void check_body_blocker(const Attempt *attempt, const json_t *blocked) {
    Checker *checker = attempt->checker;
    const json_t *blocker = blocker_of(blocked);
    uint32_t position = blocked_place(attempt->rule, blocker);
    if (!require(checker, position < attempt->rule->body_count, blocked, "it names no part of the body"))
        return;
    const Literal *literal = &attempt->rule->body[position];
    bool holds = false;
    if (text_is(blocker, "type", "body_atom_failed"))
        holds = atom_fails(attempt, literal) && position == next_atom(attempt->rule, attempt->reached);
    if (text_is(blocker, "type", "negation_succeeded")) holds = negation_fails(attempt, literal, blocker);
    if (text_is(blocker, "type", "comparison_failed")) holds = test_fails(attempt, position, blocker);
    require(checker, holds, blocked, "the blocker is not true");
    require(checker, aims_at_row(attempt, attempt->slots, attempt->known), attempt->node,
            "its bindings are of another row");
    require(checker, is_furthest(attempt, position), blocked, "another match gets further");
}

static bool body_holds(const Attempt *attempt) {
    Solutions solutions = solutions_in(attempt->checker, attempt->clause->body, attempt->checker->world.rows);
    for (size_t i = 0; i < solutions.count; i++) {
        Solution solution = solutions.items[i];
        bool same = solution.branch == attempt->branch &&
                    aims_at_row(attempt, solution.slots, solution.branch->bound);
        for (uint32_t j = 0; same && j < attempt->rule->variable_count; j++)
            same = !attempt->known[j] || cell_identical(attempt->slots[j], solution.slots[j]);
        if (same) return true;
    }
    return false;
}

/* Whether the clause, with its peers, gives a row that is the missing one in all but its aggregates, and has
 * `text` in `column`. */
static bool folds_to(const Attempt *attempt, uint32_t column, const char *text) {
    Checker *checker = attempt->checker;
    RowSet *rows = rowset_new(checker->context.region, attempt->rule->arity);
    peers_derive(&checker->context, peers_of(checker, attempt->clause), checker->world.rows, rows);
    for (size_t i = 0; i < rows->count; i++) {
        const Cell *row = rowset_row(rows, i);
        bool same =
            spells(attempt, text, row[column]) && !is_asked(row[column], attempt->missing.row[column]);
        for (uint32_t j = 0; same && j < rows->arity; j++)
            same = attempt->rule->head.terms[j].kind == TERM_AGGREGATE ||
                   is_asked(row[j], attempt->missing.row[j]);
        if (same) return true;
    }
    return false;
}

static bool column_differs(const Attempt *attempt, uint32_t column, const char *text) {
    const Term *term = head_column(attempt->rule, column);
    const Cell *asked = attempt->missing.row;
    if (term->kind == TERM_AGGREGATE) return folds_to(attempt, column, text);
    for (uint32_t i = 0; term->kind == TERM_VARIABLE && i < column; i++) {
        const Term *earlier = head_column(attempt->rule, i);
        if (earlier->kind == TERM_VARIABLE && earlier->variable == term->variable)
            return spells(attempt, text, asked[i]) && !is_asked(asked[i], asked[column]);
    }
    if (term->kind == TERM_VARIABLE || !term_has_value(term, attempt->known)) return false;
    Cell value = value_of(attempt, term);
    return spells(attempt, text, value) && !is_asked(value, asked[column]) &&
           (term->kind == TERM_CONSTANT || body_holds(attempt));
}

static bool head_fails(const Attempt *attempt, const char *reason) {
    static const char COLUMN[] = "column ", IS[] = " is ";
    if (attempt->rule->arity != attempt->missing.arity) return strstr(reason, "arity") != NULL;
    if (strncmp(reason, COLUMN, strlen(COLUMN)) == 0) {
        char *rest = NULL;
        unsigned long column = strtoul(reason + strlen(COLUMN), &rest, 10);
        return column >= 1 && column <= attempt->rule->arity && strncmp(rest, IS, strlen(IS)) == 0 &&
               column_differs(attempt, (uint32_t)column - 1, rest + strlen(IS));
    }
    /* The row is missing though the body holds, so a ranking or a better row did keep it out. */
    const Term *aggregate = attempt->clause->aggregate;
    bool ranks = aggregate != NULL && aggregate_is_ranking(aggregate->aggregate.kind);
    return strstr(reason, ranks ? "does not keep" : "another is better") != NULL && body_holds(attempt);
}

static void check_attempt(Attempt attempt) {
    Checker *checker = attempt.checker;
    const json_t *blocker = blocker_of(attempt.node);
    attempt.premise_count = child_count(attempt.node) - (blocker == NULL);
    if (!take_bindings(&attempt)) return;
    checker->judgement.blockers++;
    check_premises(&attempt);
    if (blocker == NULL)
        check_body_blocker(&attempt, child_at(checker, attempt.node, attempt.premise_count));
    else
        require(checker,
                text_is(blocker, "type", "head_unification_failed") &&
                    head_fails(&attempt, text_at(blocker, "reason")),
                attempt.node, "the blocker is not true");
}

/* The node must be true of some branch. It flags those that its blocker may stand for. */
static void check_clause(Checker *checker, const json_t *node, const Clause *clause, Claim missing,
                         bool *is_blocked) {
    bool in_head = blocker_of(node) != NULL;
    if (!require(checker, text_is(node, "kind", "why_not") && (in_head || child_count(node) > 0), node,
                 "it has no blocker"))
        return;
    const json_t *last = in_head ? NULL : blocker_of(child_at(checker, node, child_count(node) - 1));
    const Judgement before = checker->judgement;
    bool is_true = false;
    EACH_BRANCH(branch, clause->body) {
        bool may_block = in_head || blocked_place(branch->statement, last) < branch->statement->body_count;
        *is_blocked++ |= may_block;
        if (is_true || (!may_block && checker->judgement.fault != NULL)) continue;
        size_t premises = child_count(node) < PREMISES_TRIED ? child_count(node) : PREMISES_TRIED;
        for (unsigned choice = 0; !is_true && choice < 1U << premises; choice++) {
            checker->judgement = before;
            check_attempt((Attempt){checker, node, clause, branch, branch->statement, .missing = missing,
                                    .optional_first = choice});
            is_true = checker->judgement.fault == NULL;
        }
    }
}

void check_absence(Checker *checker, const json_t *root) {
    Claim missing = claim_of(checker, root);
    const Relation *relation = &checker->world.relations[missing.relation];
    size_t next = 0;
    for (size_t i = 0; i < relation->clause_count; i++) {
        const Clause *clause = relation->clauses[i];
        size_t first = next, branches = clause->body->branches.count;
        bool *is_blocked = NEW(checker->context.region, bool, branches);
        for (; names_clause(child_at(checker, root, next), clause) &&
               (next == first || has_choices(clause->statement));
             next++)
            if (checker->judgement.fault == NULL)
                check_clause(checker, child_at(checker, root, next), clause, missing, is_blocked);
        require(checker, memchr(is_blocked, false, branches) == NULL, root,
                "a clause, or a branch of one, has no blocker");
    }
    require(checker, next == child_count(root), root, "it has a child of no clause");
}
