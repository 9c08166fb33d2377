/* Rank-checked deletion: like delete-and-rederive (DRed), but it checks a row before it deletes it.
 *
 * A row is a suspect if, in the old state, it had a derivation through something that is now gone. Suspects
 * are checked in rising rank, so all rows of smaller rank are final by then. A suspect stays if it still has
 * a derivation from those rows. Otherwise it is deleted, and the rows of greater rank that it helped to
 * derive become suspects. recursion.c then rederives the deleted rows that it can.
 *
 * Ranks are assigned with gaps. A suspect that follows from a surviving row of its own rank is lifted into
 * the gap, and so stays below nearly all rows that depend on it.
 *
 * If the first column is a pivot (see linear_recursion.c), a few pivot values at a time are processed to
 * completion, while their rows are in the CPU cache. */
#include "base/threshold.h"
#include "eval/maintain/fixpoint.h"

/* For its way through the heap, and out of the trees or back into them. */
enum { STEPS_PER_SUSPECT = 4 };
enum { LOSSES_PER_PART = THRESHOLD(16, 1) };

typedef struct {
    uint64_t rank;
    Member *member;
    size_t row;
} Suspect;

typedef struct {
    Fixpoint *fixpoint;
    LIST(Suspect) heap;

} Deletion;

static Status push_suspect(Deletion *deletion, Suspect suspect) {
    TRY_ALLOC(LIST_RESERVE(deletion->fixpoint->exec->scratch, deletion->heap, deletion->heap.count + 1));
    Suspect *heap = deletion->heap.items;
    size_t at = deletion->heap.count++;
    for (; at > 0 && heap[(at - 1) / 2].rank > suspect.rank; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = suspect;
    return ENTAIL_OK;
}

static Suspect pop_suspect(Deletion *deletion) {
    Suspect *heap = deletion->heap.items;
    Suspect least = heap[0];
    size_t count = --deletion->heap.count;
    size_t at = 0;
    for (size_t child = 1; child < count; child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1].rank < heap[child].rank;
        if (heap[child].rank >= heap[count].rank) break;
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = heap[count];
    return least;
}

/* Takes as suspects the members' derived rows whose ranks are above `low` and at most `high`. */
static Status suspect_derived(Deletion *deletion, uint64_t low, uint64_t high) {
    Fixpoint *fixpoint = deletion->fixpoint;
    EACH(member, fixpoint->members, fixpoint->member_count, Member) {
        uint32_t arity = member->table->arity;
        const Tree *tree = &member->table->primary.now;
        Cursor cursor;
        cursor.nodes[0] = NULL;
        TRY(batch_consolidate(&member->derived));
        TRY(exec_spend(fixpoint->exec, member->derived.rows.count));
        for (size_t i = 0; i < member->derived.rows.count; i++) {
            tree_look_ahead(tree, member->derived.rows.words, arity + 1U, i, member->derived.rows.count);
            const Word *derived = rows_at(&member->derived.rows, i);
            if (tree->root == NULL || !cursor_locate(&cursor, tree, derived, true)) continue;
            const Word *row = node_entry(cursor.nodes[0], cursor.positions[0]);
            if (row[arity] <= low || row[arity] > high) continue;
            /* Only a derivation from smaller ranks can have been the row's support. */
            if (row[arity] <= derived[arity] - RANK_STEP) continue;
            TRY(push_suspect(deletion, (Suspect){row[arity], member, member->suspects.count}));
            TRY(rows_append(&member->suspects, row));
        }
        member->derived.rows.count = 0;
    }
    return ENTAIL_OK;
}

Status find_derivation(Fixpoint *fixpoint, Table *table, const Word *row, uint64_t rank_limit,
                       Derivation *out) {
    const Stratum *stratum = fixpoint->stratum;
    *out = (Derivation){.least_passed_over = UINT64_MAX};
    for (Rule *rule = stratum->rules; rule < stratum->rules + stratum->rule_count && out->rank == 0; rule++) {
        if (rule->head != table) continue;
        Join join;
        TRY(join_begin(&join, rule, PLAN_CHECK, fixpoint->exec, NULL));
        join.rank_limit = rank_limit;
        TRY(join_from(&join, row, 1, 0));
        if (join.found) out->rank = join.found_rank;
        if (join.least_passed_over < out->least_passed_over) out->least_passed_over = join.least_passed_over;
    }
    return ENTAIL_OK;
}

Status derive_from(Fixpoint *fixpoint, const Table *table, const Word *rows, size_t count,
                   bool in_old_state) {
    const Stratum *stratum = fixpoint->stratum;
    for (Rule *rule = stratum->rules; rule < stratum->rules + stratum->rule_count && count > 0; rule++) {
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
            if (rule->inputs[goal] != table) continue;
            Join join;
            TRY(join_begin(&join, rule, (int)goal, fixpoint->exec,
                           &member_of(fixpoint, rule->head)->derived));
            if (in_old_state) join.first_old_goal = 0;
            for (const Word *row = rows; row < rows + count * (table->arity + 1U); row += table->arity + 1U)
                TRY(join_from(&join, row, -1, row[table->arity]));
        }
    }
    return ENTAIL_OK;
}

/* Inserts or erases sorted rows, each of which is a real change. */
static Status set_present(Table *table, Rows *rows, bool present, Execution *exec) {
    if (rows->count == 0) return ENTAIL_OK;
    TRY(present ? table_merge(table, rows, exec) : table_erase_all(table, rows, exec));
    for (size_t i = 0; i < rows->count; i++) {
        TRY(table_note_change(table, rows_at(rows, i), present ? 1 : -1));
        if (table->spec->keeps_best) TRY(best_track(table, rows_at(rows, i), present));
    }
    return ENTAIL_OK;
}

/* The member's frontier holds its suspects of one rank, some of them more than once. Those that fail stay in
 * it, each ending in the least rank that its check passed over. */
static Status check_suspects(Fixpoint *fixpoint, Member *member, uint64_t rank) {
    Table *table = member->table;
    Rows *suspects = &member->frontier;
    size_t failed = 0;
    TRY(rows_sort(suspects, table->arity));
    for (size_t i = 0; i < suspects->count; i++) {
        Word *row = rows_at(suspects, i);
        if (i + 1 < suspects->count && words_equal(row, rows_at(suspects, i + 1), table->arity)) continue;
        Derivation derivation;
        TRY(find_derivation(fixpoint, table, row, rank, &derivation));
        if (derivation.rank != 0) continue;

        row[table->arity] = derivation.least_passed_over;
        words_copy(rows_at(suspects, failed++), row, suspects->width);
    }
    suspects->count = failed;
    return ENTAIL_OK;
}

/* All suspects of this rank have been checked. One that failed may follow from those that passed. It is then
 * inserted again at the next rank, and listed in `added`. The others stay in the frontier. */
static Status lift_failed(Fixpoint *fixpoint, Member *member, uint64_t rank) {
    Table *table = member->table;
    size_t gone = 0;
    for (size_t i = 0; i < member->frontier.count; i++) {
        Word *row = rows_at(&member->frontier, i);
        uint64_t passed_over = row[table->arity];
        Derivation derivation = {0};
        if (passed_over == rank) TRY(find_derivation(fixpoint, table, row, rank + 1, &derivation));
        if (derivation.rank != 0) {
            row[table->arity] = rank + 1;
            TRY(rows_append(&member->added, row));
            continue;
        }
        row[table->arity] = rank;
        /* A row with no derivation at all can return only through another row, which insertion will find. */
        if (passed_over != UINT64_MAX || table->spec->keeps_best) TRY(rows_append(&member->removed, row));
        words_copy(rows_at(&member->frontier, gone++), row, member->frontier.width);
    }
    member->frontier.count = gone;
    TRY(set_present(table, &member->added, true, fixpoint->exec));
    for (size_t i = 0; i < member->added.count; i++) rows_at(&member->added, i)[table->arity] = rank;
    return ENTAIL_OK;
}

static Status suspect_dependents(Deletion *deletion, uint64_t rank, bool of_lifted) {
    Fixpoint *fixpoint = deletion->fixpoint;
    EACH(member, fixpoint->members, fixpoint->member_count, Member) {
        Rows *rows = of_lifted ? &member->added : &member->frontier;
        TRY(derive_from(fixpoint, member->table, rows->words, rows->count, true));
        rows->count = 0;
    }
    return suspect_derived(deletion, rank, of_lifted ? rank + 1 : UINT64_MAX);
}

/* Starts from the members' derived rows. */
static Status settle_suspects(Deletion *deletion) {
    Fixpoint *fixpoint = deletion->fixpoint;
    TRY(suspect_derived(deletion, 0, UINT64_MAX));
    while (deletion->heap.count > 0) {
        uint64_t rank = deletion->heap.items[0].rank;
        while (deletion->heap.count > 0 && deletion->heap.items[0].rank == rank) {
            TRY(exec_spend(fixpoint->exec, STEPS_PER_SUSPECT));
            Suspect suspect = pop_suspect(deletion);
            TRY(rows_append(&suspect.member->frontier, rows_at(&suspect.member->suspects, suspect.row)));
        }
        for (size_t i = 0; i < fixpoint->member_count; i++)
            TRY(check_suspects(fixpoint, &fixpoint->members[i], rank));
        /* Delete only after all checks, since a check must see every premise that may still be lifted. */
        EACH(member, fixpoint->members, fixpoint->member_count, Member)
            TRY(set_present(member->table, &member->frontier, false, fixpoint->exec));
        for (size_t i = 0; i < fixpoint->member_count; i++)
            TRY(lift_failed(fixpoint, &fixpoint->members[i], rank));
        TRY(suspect_dependents(deletion, rank, true));
        TRY(suspect_dependents(deletion, rank, false));
    }
    return ENTAIL_OK;
}

static Status delete_by_pivot(Deletion *deletion, const Rows *losses) {
    Member *member = deletion->fixpoint->members;
    for (size_t i = 0; i < losses->count;) {
        for (size_t end = i + LOSSES_PER_PART;
             i < losses->count && (i < end || rows_at(losses, i)[0] == rows_at(losses, i - 1)[0]); i++)
            TRY(rows_append(&member->derived.rows, rows_at(losses, i)));
        TRY(settle_suspects(deletion));
        TRY(restore_removed(deletion->fixpoint));
        member->suspects.count = 0;
    }
    return ENTAIL_OK;
}

static Status run_deletion(Deletion *deletion) {
    Fixpoint *fixpoint = deletion->fixpoint;
    const Stratum *stratum = fixpoint->stratum;
    Batch *derived = &fixpoint->members->derived;
    EACH(rule, stratum->rules, stratum->rule_count, Rule)
        TRY(derive_from_deltas(rule, DELTA_LOSSES, fixpoint->exec,
                               &member_of(fixpoint, rule->head)->derived));
    if (derived->rows.count <= LOSSES_PER_PART || fixpoint->members->table->spec->keeps_best ||
        !is_linear_recursion(stratum) || find_pivot(stratum) != 0)
        return settle_suspects(deletion);
    TRY(batch_consolidate(derived));
    Rows losses FREED_BY(rows_free) = derived->rows;
    derived->rows = rows_make(losses.memory, losses.width);
    return delete_by_pivot(deletion, &losses);
}

Status remove_unsupported(Fixpoint *fixpoint) {
    ASSERT(fixpoint->members->table->circuit->ranked);
    Deletion deletion = {.fixpoint = fixpoint};
    Status status = run_deletion(&deletion);
    LIST_FREE(fixpoint->exec->scratch, deletion.heap);
    return status;
}
