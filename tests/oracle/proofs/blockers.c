/* For each clause of a missing row: the premises hold, the blocker is true under the bindings, and no other
 * match gets past it. */
#include <stdlib.h>

#include "adapters/verdict.h"
#include "model/compute.h"
#include "proofs/checker.h"

typedef struct {
    Checker *checker;
    const json_t *node;
    const Clause *clause;
    const Statement *rule;
    Claim missing;
    Cell *slots;
    bool *known;
    size_t premise_count;
} Attempt;

static bool is_known(const Term *term, const bool *known) {
    if (is_variable(term)) return known[term->variable];
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (!is_known(&term->operands[i], known)) return false;
    return true;
}

static bool is_asked(Cell value, Cell asked) { return cell_test(value, COMPARE_EQUAL, asked, WITH_LITERAL); }

static Cell value_of(const Attempt *attempt, const Term *term) {
    return compute(&attempt->checker->context, term, attempt->slots);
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
        if (is_known(term, trial.known) && (computed || term->operand_count == 0) &&
            !cell_test(row[i], COMPARE_EQUAL, value_of(&trial, term),
                       body_argument_mode(attempt->clause->body, literal, i)))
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

/* The place of the body's nth positive atom, or the body's end. */
static uint32_t nth_atom(const Statement *rule, size_t nth) {
    uint32_t position = 0;
    while (position < rule->body_count && (rule->body[position].kind != LITERAL_ATOM || nth-- > 0))
        position++;
    return position;
}

/* Those that are shown as null may be an infinity, so nothing can be computed from them. */
static bool take_bindings(Attempt *attempt) {
    Region *region = attempt->checker->context.region;
    const Statement *rule = attempt->rule;
    attempt->slots = NEW(region, Cell, rule->variable_count);
    attempt->known = NEW(region, bool, rule->variable_count);
    bool exact = true;
    for (uint32_t i = 0; i < rule->variable_count; i++) {
        const json_t *value =
            rule->variables[i] != NULL
                ? json_object_get(json_object_get(attempt->node, "bindings"), rule->variables[i])
                : NULL;
        attempt->known[i] = value != NULL;
        if (value != NULL) attempt->slots[i] = cell_from_json(region, value);
        exact &= !json_is_null(value);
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

static void check_premises(const Attempt *attempt) {
    Checker *checker = attempt->checker;
    for (size_t i = 0; i < attempt->premise_count; i++) {
        const json_t *premise = child_at(checker, attempt->node, i);
        Claim claim = claim_of(checker, premise);
        uint32_t position = nth_atom(attempt->rule, i);
        if (!require(checker, position < attempt->rule->body_count && text_is(premise, "kind", "fact"),
                     premise, "it is no premise"))
            return;
        const Atom *atom = &attempt->rule->body[position].atom;
        bool stored = set_shows(checker->world.relations[claim.relation].facts, claim);
        require(checker,
                strcmp(atom->relation, checker->context.names[claim.relation]) == 0 &&
                    set_shows(rows_for(attempt, atom), claim) &&
                    fits(attempt, &attempt->rule->body[position], claim.row, false),
                premise, "the premise does not hold");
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
    if (literal->kind != LITERAL_NEGATION || !text_is(blocker, "relation", atom->relation) ||
        json_array_size(tuple) != atom->term_count)
        return false;
    Cell *seen = NEW(attempt->checker->context.region, Cell, atom->term_count);
    for (uint32_t i = 0; i < atom->term_count; i++) {
        if (atom->terms[i].kind != TERM_WILDCARD && !is_known(&atom->terms[i], attempt->known)) return false;
        seen[i] = cell_from_json(attempt->checker->context.region,
                                 json_object_get(json_array_get(tuple, i), "value"));
    }
    const RowSet *rows = rows_for(attempt, atom);
    for (size_t i = 0; i < rows->count; i++)
        if (looks_like(rowset_row(rows, i), seen, rows->arity) &&
            fits(attempt, literal, rowset_row(rows, i), true))
            return true;
    return false;
}

/* Whether the text, up to its first value's end, is that value. */
static bool spells(const Attempt *attempt, const char *text, Cell value) {
    json_t *parsed = json_loads(text, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL, NULL);
    Cell seen = cell_from_json(attempt->checker->context.region, parsed);
    json_decref(parsed);
    return looks_like(&value, &seen, 1);
}

/* An argument that is computed from a later atom's variables is tested after its own atom has matched. */
static bool argument_fails(const Attempt *attempt, uint32_t position) {
    for (size_t i = 0; i < attempt->premise_count; i++)
        if (nth_atom(attempt->rule, i) == position)
            return !fits(attempt, &attempt->rule->body[position],
                         claim_of(attempt->checker, child_at(attempt->checker, attempt->node, i)).row, true);
    return false;
}

static bool test_fails(const Attempt *attempt, uint32_t position, const json_t *blocker) {
    const Literal *literal = &attempt->rule->body[position];
    if (literal->kind == LITERAL_ATOM) return argument_fails(attempt, position);
    if (literal->kind == LITERAL_NEGATION || !is_known(literal->left, attempt->known)) return false;
    Cell left = value_of(attempt, literal->left);
    if (!spells(attempt, text_at(blocker, "lhs_value"), left)) return false;
    if (literal->kind != LITERAL_COMPARISON)
        return cell_identical(left, cell_bool(true)) != (literal->kind == LITERAL_FILTER);
    if (!is_known(literal->right, attempt->known)) return false;
    Cell right = value_of(attempt, literal->right);
    EqualityMode mode = body_test_mode(attempt->clause->body, literal);
    /* An equation that computes a column gives it just that value, with no tolerance. */
    if (literal->binds != BINDS_NEITHER) mode = WITH_LITERAL;
    return spells(attempt, text_at(blocker, "rhs_value"), right) &&
           !cell_test(left, literal->comparison, right, mode);
}

/* The body up to the blocker has no solution that aims at the row. That says something only if the blocker
 * did not have to wait for a later part. */
static bool is_furthest(const Attempt *attempt, uint32_t position) {
    Checker *checker = attempt->checker;
    if (attempt->premise_count > 0 && nth_atom(attempt->rule, attempt->premise_count - 1) > position)
        return true;
    Statement *start = region_copy(checker->context.region, attempt->rule, sizeof *start, sizeof *start);
    start->body_count = position + 1;
    const Body *body = world_body(&checker->context, &checker->world, start);
    Solutions solutions = body->safe ? solutions_in(checker, body, checker->world.rows) : (Solutions){0};
    for (size_t i = 0; i < solutions.count; i++)
        if (aims_at_row(attempt, solutions.items[i], body->bound)) return false;
    return true;
}

static void check_body_blocker(const Attempt *attempt, const json_t *blocked) {
    Checker *checker = attempt->checker;
    const json_t *blocker = json_object_get(json_object_get(blocked, "why_not"), "blocker");
    const json_t *index = json_object_get(blocker, "predicate_index");
    size_t position = (size_t)json_integer_value(index);
    if (!require(checker, index != NULL && position < attempt->rule->body_count, blocked,
                 "it names no part of the body"))
        return;
    const Literal *literal = &attempt->rule->body[position];
    bool holds = false;
    if (text_is(blocker, "type", "body_atom_failed"))
        holds = atom_fails(attempt, literal) && position == nth_atom(attempt->rule, attempt->premise_count);
    if (text_is(blocker, "type", "negation_succeeded")) holds = negation_fails(attempt, literal, blocker);
    if (text_is(blocker, "type", "comparison_failed"))
        holds = test_fails(attempt, (uint32_t)position, blocker);
    require(checker, holds, blocked, "the blocker is not true");
    require(checker, aims_at_row(attempt, attempt->slots, attempt->known), attempt->node,
            "its bindings are of another row");
    require(checker, is_furthest(attempt, (uint32_t)position), blocked, "another match gets further");
}

static bool body_holds(const Attempt *attempt) {
    Solutions solutions = solutions_in(attempt->checker, attempt->clause->body, attempt->checker->world.rows);
    for (size_t i = 0; i < solutions.count; i++) {
        bool same = aims_at_row(attempt, solutions.items[i], attempt->clause->body->bound);
        for (uint32_t j = 0; same && j < attempt->rule->variable_count; j++)
            same = !attempt->known[j] || cell_identical(attempt->slots[j], solutions.items[i][j]);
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
    if (term->kind == TERM_VARIABLE || !is_known(term, attempt->known)) return false;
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

static void check_clause(Checker *checker, const json_t *node, const Clause *clause, Claim missing) {
    const json_t *blocker = json_object_get(json_object_get(node, "why_not"), "blocker");
    if (!require(checker,
                 text_is(node, "kind", "why_not") && names_clause(node, clause) &&
                     (blocker != NULL || child_count(node) > 0),
                 node, "it is not this clause's"))
        return;
    Attempt attempt = {checker,           node,    clause,
                       clause->statement, missing, .premise_count = child_count(node) - (blocker == NULL)};
    if (!take_bindings(&attempt)) return;
    checker->judgement.blockers++;
    check_premises(&attempt);
    if (blocker == NULL)
        check_body_blocker(&attempt, child_at(checker, node, attempt.premise_count));
    else
        require(checker,
                text_is(blocker, "type", "head_unification_failed") &&
                    head_fails(&attempt, text_at(blocker, "reason")),
                node, "the blocker is not true");
}

void check_absence(Checker *checker, const json_t *root) {
    Claim missing = claim_of(checker, root);
    const Relation *relation = &checker->world.relations[missing.relation];
    if (!require(checker, child_count(root) == relation->clause_count, root,
                 "it has not one child for each clause"))
        return;
    for (size_t i = 0; i < relation->clause_count; i++)
        check_clause(checker, child_at(checker, root, i), relation->clauses[i], missing);
}
