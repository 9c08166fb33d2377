/* Finds the solutions of a guard or a conditional write: on the writer, or from those that the caller found
 * elsewhere. */
#include "catalog/dependencies.h"
#include "search/search.h"
#include "txn/writes.h"

typedef struct {
    const Catalog *catalog;
    const Tree *roots;
} State;

/* An edit copies a relation, and the root of a tree, if an earlier state has it. */
static bool is_shared(const Store *store, const Relation *relation, State state, State other) {
    return catalog_find(other.catalog, relation->name) == relation &&
           stored_rows(store, state.roots, relation).root == stored_rows(store, other.roots, relation).root;
}

/* Clears the flag unless the other state has all that the body reads in this one. What a search reads is not
 * followed, and counts as changed. */
static Status reads_the_same(Transaction *transaction, const Statement *statement, State state, State other,
                             bool *out) {
    Descent descent;
    bool searches = false;
    TRY(descent_begin(&descent, state.catalog, transaction->arena));
    EACH_LITERAL(literal, statement) {
        searches |= atom_is_search(&literal->atom);
        if (literal_reads_relation(literal)) TRY(descent_add(&descent, literal->atom.relation));
    }
    EACH(target, statement->targets, statement->target_count, const Target)
        if (target->atom.named != NULL) TRY(descent_add(&descent, target->atom.relation));
    while (*out && descent.pending.count > 0) {
        const Relation *relation = descent.pending.items[--descent.pending.count];
        *out = is_shared(transaction->working->store, relation, state, other);
        TRY(descent_add_reads(&descent, relation, false, SEARCH_PREDICATE, &searches));
    }
    *out &= !searches;
    return ENTAIL_OK;
}

static Status is_unchanged_since(Transaction *transaction, const Statement *statement, State then,
                                 bool *out) {
    State now = {transaction->catalog, &transaction->working->roots};
    *out = true;
    TRY(reads_the_same(transaction, statement, now, then, out));
    return reads_the_same(transaction, statement, then, now, out);
}

static Status take_solutions(Transaction *transaction, const Rows *solved, Rows *out) {
    *out = rows_make(transaction_scratch(transaction), solved->width);
    TRY_ALLOC(rows_reserve(out, solved->count));
    words_copy(out->words, solved->words, solved->count * solved->width);
    out->count = solved->count;
    /* A collection that began since then marks a state without them, and waits only for their pin. */
    interner_mark(transaction->working->store->interner, out->words, out->count * out->width);
    return ENTAIL_OK;
}

/* `steps` is 0 for no limit. */
static Status solve_here(Transaction *transaction, const Statement *statement, uint64_t steps, Rows *out,
                         Error *err) {
    const WriteTarget *target = &transaction->target;
    Source source = transaction_source(transaction);
    edit_free_retired(&transaction->working->edit, transaction->savepoint.retired,
                      transaction->savepoint.stamp);
    Execution exec FREED_BY(exec_free) = transaction->caller.exec;
    exec_allow(&exec, steps);
    TRY(solve_with_indexes(target->indexers, &(Scope){.catalog = transaction->catalog}, &source, &exec,
                           statement, NULL, out, err));
    if (target->solved != NULL && exec.read_rules) target->solved(target->context, statement, exec.spent);
    return ENTAIL_OK;
}

Status solve_body(Transaction *transaction, const Statement *statement, Rows *out, Error *err) {
    const WriteCaller *caller = &transaction->caller;
    bool is_unchanged = false;
    EACH(solved, caller->solved, caller->solved_count, const SolvedBody) {
        if (solved->index != transaction->index) continue;
        State then = {solved->snapshot->catalog, &solved->snapshot->source.facts};
        TRY(is_unchanged_since(transaction, statement, then, &is_unchanged));
        if (!is_unchanged) return solve_here(transaction, statement, 0, out, err);
        return take_solutions(transaction, &solved->rows, out);
    }
    Status status = solve_here(transaction, statement, caller->body_steps, out, err);
    if (status != STATUS_OVER_BUDGET) return status;
    State before = {transaction->target.catalog, &transaction->savepoint.roots};
    TRY(is_unchanged_since(transaction, statement, before, &is_unchanged));
    rows_free(out);
    return is_unchanged ? STATUS_OVER_BUDGET : solve_here(transaction, statement, 0, out, err);
}
