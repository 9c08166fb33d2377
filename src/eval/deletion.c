/* Rank-checked deletion.
 *
 * A row is a suspect if, in the old state, it had a derivation through something that is gone. Suspects are
 * taken by rising rank, so all rows of smaller rank are settled by then. One stays if it still has a
 * derivation from those. Otherwise it goes, and the rows of greater rank that it helped to derive become
 * suspects. */
#include "eval/fixpoint.h"

/* A suspect costs about as much as deriving this many rows afresh. */
enum { ROWS_PER_SUSPECT = 4, SUSPECTS_ALWAYS_CHECKED = 64 };

typedef struct {
    uint64_t rank;
    Member *member;
    size_t row;
} Suspect;

typedef struct {
    Fixpoint *fixpoint;
    LIST(Suspect) heap;
    uint64_t checks_left;
} Deletion;

static Status push_suspect(Deletion *deletion, Suspect suspect) {
    TRY_ALLOC(LIST_RESERVE(deletion->fixpoint->work->scratch, deletion->heap, deletion->heap.count + 1));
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

/* Takes the members' derived rows, of ranks above `rank`, as suspects. */
static Status suspect_derived(Deletion *deletion, uint64_t rank) {
    Fixpoint *fixpoint = deletion->fixpoint;
    for (Member *member = fixpoint->members; member < fixpoint->members + fixpoint->member_count; member++) {
        TRY(batch_settle(&member->derived));
        TRY(work_spend(fixpoint->work, member->derived.rows.count));
        for (size_t i = 0; i < member->derived.rows.count; i++) {
            const Word *row = tree_find(&member->table->primary.now, rows_at(&member->derived.rows, i));
            /* A derivation that does not come from smaller ranks is not what holds the row up. */
            if (row == NULL || row[member->table->arity] <= rank ||
                row[member->table->arity] < rows_at(&member->derived.rows, i)[member->table->arity])
                continue;
            TRY(push_suspect(deletion, (Suspect){row[member->table->arity], member, member->suspects.count}));
            TRY(rows_append(&member->suspects, row));
        }
        member->derived.rows.count = 0;
    }
    return ENTAIL_OK;
}

Status find_derivation(Fixpoint *fixpoint, Table *table, const Word *row, uint64_t rank_limit,
                       uint64_t *rank) {
    const Stratum *stratum = fixpoint->stratum;
    Join join = {.found = false};
    for (Rule *rule = stratum->rules; rule < stratum->rules + stratum->rule_count && !join.found; rule++) {
        if (rule->head != table) continue;
        TRY(join_begin(&join, rule, PLAN_CHECK, fixpoint->work, NULL));
        join.rank_limit = rank_limit;
        TRY(join_from(&join, row, 1, 0));
    }
    *rank = join.found ? join.found_rank : 0;
    return ENTAIL_OK;
}

Status derive_from(Fixpoint *fixpoint, const Table *table, const Word *rows, size_t count,
                   bool in_old_state) {
    const Stratum *stratum = fixpoint->stratum;
    for (Rule *rule = stratum->rules; rule < stratum->rules + stratum->rule_count && count > 0; rule++) {
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
            if (rule->inputs[goal] != table) continue;
            Join join;
            TRY(join_begin(&join, rule, (int)goal, fixpoint->work,
                           &member_of(fixpoint, rule->head)->derived));
            if (in_old_state) join.first_old_goal = 0;
            for (const Word *row = rows; row < rows + count * (table->arity + 1U); row += table->arity + 1U)
                TRY(join_from(&join, row, -1, row[table->arity]));
        }
    }
    return ENTAIL_OK;
}

static Status derive_from_losses(Fixpoint *fixpoint, Rule *rule) {
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
        if (rule->inputs[goal] == NULL || rule->inputs[goal]->delta.count == 0) continue;
        const Rows *changes = &rule->inputs[goal]->delta;
        Join join;
        TRY(join_begin(&join, rule, (int)goal, fixpoint->work, &member_of(fixpoint, rule->head)->derived));
        join.first_old_goal = 0;
        for (size_t i = 0; i < changes->count; i++)
            if (goal_sign(rule, goal, rows_at(changes, i)) < 0)
                TRY(join_from(&join, rows_at(changes, i), -1, 0));
    }
    return ENTAIL_OK;
}

/* The member's frontier holds its suspects of one rank, some of them more than once. */
static Status check_suspects(Fixpoint *fixpoint, Member *member, uint64_t rank) {
    Table *table = member->table;
    size_t first_removed = member->removed.count;
    TRY(rows_sort(&member->frontier, table->arity));
    for (size_t i = 0; i < member->frontier.count; i++) {
        const Word *row = rows_at(&member->frontier, i);
        if (i > 0 && words_equal(row, rows_at(&member->frontier, i - 1), table->arity)) continue;
        uint64_t found = 0;
        TRY(find_derivation(fixpoint, table, row, rank, &found));
        if (found != 0) continue;
        TRY(table_erase(table, row));
        if (table->spec->keeps_best) TRY(best_track(table, row, false));
        TRY(rows_append(&member->removed, row));
    }
    member->frontier.count = 0;
    size_t count = member->removed.count - first_removed;
    return count == 0 ? ENTAIL_OK
                      : derive_from(fixpoint, table, rows_at(&member->removed, first_removed), count, true);
}

static Status run_deletion(Deletion *deletion, bool *too_dear) {
    Fixpoint *fixpoint = deletion->fixpoint;
    for (size_t i = 0; i < fixpoint->stratum->rule_count; i++)
        TRY(derive_from_losses(fixpoint, &fixpoint->stratum->rules[i]));
    TRY(suspect_derived(deletion, 0));
    while (deletion->heap.count > 0) {
        uint64_t rank = deletion->heap.items[0].rank;
        while (deletion->heap.count > 0 && deletion->heap.items[0].rank == rank) {
            *too_dear = deletion->checks_left-- == 0;
            if (*too_dear) return ENTAIL_OK;
            Suspect suspect = pop_suspect(deletion);
            TRY(rows_append(&suspect.member->frontier, rows_at(&suspect.member->suspects, suspect.row)));
        }
        for (size_t i = 0; i < fixpoint->member_count; i++)
            TRY(check_suspects(fixpoint, &fixpoint->members[i], rank));
        TRY(suspect_derived(deletion, rank));
    }
    return ENTAIL_OK;
}

Status remove_unsupported(Fixpoint *fixpoint, bool *too_dear) {
    /* Evaluating again reads the inputs too, however few rows come of them. */
    uint64_t rows = 0;
    for (size_t i = 0; i < fixpoint->member_count; i++) rows += fixpoint->members[i].table->primary.now.count;
    for (const Rule *rule = fixpoint->stratum->rules;
         rule < fixpoint->stratum->rules + fixpoint->stratum->rule_count; rule++)
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
            if (rule->inputs[goal] != NULL && !rule_recurses_at(rule, goal))
                rows += rule->inputs[goal]->primary.now.count;
    Deletion deletion = {.fixpoint = fixpoint,
                         .checks_left = rows / ROWS_PER_SUSPECT + SUSPECTS_ALWAYS_CHECKED};
    Status status = run_deletion(&deletion, too_dear);
    LIST_FREE(fixpoint->work->scratch, deletion.heap);
    return status;
}
