/* What a new relation or clause does to the rules that are there. */
#include "catalog/lint.h"
#include "lang/subsume.h"
#include "lang/suggest.h"
#include "lang/unparse.h"

typedef bool AtomTest(const Atom *atom, const void *context);

typedef struct {
    const Statement *clause;
    const Atom *atom;
} Reading;

static bool find_in_clauses(const Declarations *clauses, AtomTest *test, const void *context, Reading *out) {
    for (size_t i = 0; i < clauses->count; i++) {
        const Statement *clause = clauses->items[i]->statement;
        EACH_LITERAL(literal, clause) {
            *out = (Reading){clause, &literal->atom};
            if (literal_reads_relation(literal) && test(&literal->atom, context)) return true;
        }
    }
    return false;
}

/* The first atom of any clause in scope that passes the test. */
static bool find_reading(const Scope *scope, AtomTest *test, const void *context, Reading *out) {
    for (size_t i = 0; i < scope->catalog->relations.count; i++)
        if (find_in_clauses(&scope->catalog->relations.items[i]->clauses, test, context, out)) return true;
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        if (find_in_clauses(&overlay->rules, test, context, out)) return true;
    return false;
}

static bool has_name(const Atom *atom, const void *name) { return strcmp(atom->relation, name) == 0; }
static bool has_near_name(const Atom *atom, const void *name) { return names_are_near(atom->relation, name); }

static bool has_other_arity(const Atom *atom, const void *wanted) {
    return atom->term_count != ((const Atom *)wanted)->term_count &&
           has_name(atom, ((const Atom *)wanted)->relation);
}

Status lint_new_arity(const Lint *lint, const char *name, uint32_t arity) {
    Atom wanted = {.relation = name, .term_count = arity};
    Reading reading;
    if (!find_reading(&(Scope){.catalog = lint->scope->catalog}, has_other_arity, &wanted, &reading))
        return ENTAIL_OK;
    return lint_fault(lint, lint->statement->place,
                      "Arity mismatch for relation '%s': the rule '%s' reads it with %u column(s), not %u, "
                      "and would never see its rows. "
                      "Change that rule in the same program, or drop it first",
                      name, reading.clause->name, reading.atom->term_count, wanted.term_count);
}

Status lint_first_fact(const Lint *lint, const char *name) {
    Reading reading;
    if (find_reading(lint->scope, has_name, name, &reading) ||
        !find_reading(lint->scope, has_near_name, name, &reading))
        return ENTAIL_OK;
    return lint_fault(lint, lint->statement->place,
                      "No rule reads '%s', which would be a new relation, but '%s' reads '%s'. Did you "
                      "mean that? If not, declare '%s' with a schema",
                      name, reading.clause->name, reading.atom->relation, name);
}

Status lint_subsumed(const Lint *lint, const Statement *older) {
    const Statement *rule = lint->statement;
    const Term *aggregate = rule_aggregate(rule);
    if (aggregate != NULL && (aggregate->aggregate.kind == AGGREGATE_TOP_K ||
                              aggregate->aggregate.kind == AGGREGATE_TOP_K_THRESHOLD))
        return ENTAIL_OK; /* A subset of the solutions has a different top k. */
    bool overlaps =
        clause_subsumes(older, rule) || (head_counts_repeats(rule) && clause_subsumes(rule, older));
    if (!overlaps ||
        (clause_fingerprint(older) == clause_fingerprint(rule) && clauses_are_equivalent(older, rule)))
        return ENTAIL_OK;
    Buffer text FREED_BY(buffer_free) = buffer_make(lint->findings->arena->memory);
    if (head_counts_repeats(rule))
        buffer_printf(&text, "Solutions would count twice in '%s', since an earlier clause gives them too: ",
                      rule->name);
    else
        buffer_printf(
            &text, "This clause adds nothing to '%s', since an earlier one gives all its rows: ", rule->name);
    enum { SHOWN_BYTES_MAX = 300 };
    size_t start = text.length;
    unparse_rule(&text, older);
    if (text.length > start + SHOWN_BYTES_MAX) text.length = start;
    TRY(buffer_status(&text));
    return lint_fault(
        lint, rule->head.place,
        "%.*s. Clauses add up, so to replace the rule, put -%s before its clauses, in one program",
        BYTES_ARG(buffer_bytes(&text)), rule->name);
}
