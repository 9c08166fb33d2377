/* The first evaluation of a linear recursion, in which no clause reads the stratum twice.
 *
 * Its joins start from the newest rows and probe only lower strata. So the rows need not be in trees until
 * the end: they row buffer up in the order found, a hash index drops repeats, and each round's frontier is a
 * stretch of the row buffer. The trees are then filled in order, which also leaves their nodes full.
 *
 * Often one column, the pivot, passes through every recursive clause unchanged, as X does in
 * reach(X, Z) <- reach(X, Y), edge(Y, Z). Rows with different pivots then never meet, so a few pivots at a
 * time are run to their end, with an index that fits the cache. */
#include "base/threshold.h"
#include "eval/expr.h"
#include "eval/methods.h"
#include "store/hash_index.h"

enum {
    SEEDS_PER_PART = THRESHOLD(16, 3),
    LARGE_PART_ROWS = 1024,
    DERIVED_PIECE_ROWS = THRESHOLD(1024, 4),
    LOOK_AHEAD_ROWS = 16,

};

/* Where the best is kept, a buffered row has its value last, and ends in its parent's number plus 1 and
 * these.
 */
#define BEATEN (UINT64_C(1) << 63)
#define NEEDED (UINT64_C(1) << 62)
#define PARENT_MASK (NEEDED - 1)

typedef struct {
    Table *table;
    Execution *exec;
    RowBuffer rows;
    HashIndex hash_index;
    Batch derived;
    size_t part_start, frontier_start, frontier_end;
} Stage;

typedef struct {
    Stratum *stratum;
    Execution *exec;
    Stage *stages;
    Rows part; /* Seeds, with the pivot swapped to the front. */
    RowBuffer seeds;
    uint32_t pivot;
    size_t seeds_per_part; /* At least; fewer after a part that grew large. */
} Staging;

static void swap_words(Word *row, size_t a, size_t b) {
    Word held = row[a];
    row[a] = row[b];
    row[b] = held;
}

/* Its own inverse. */
static void swap_best(const Table *table, Word *row) {
    swap_words(row, table->spec->best_column, table->arity - 1);
}

/* The join has added RANK_STEP to what was given it as a rank, which here is a row's number. */
static Status admit_best(Stage *stage, const Word *row, uint64_t *slot, uint64_t hash) {
    uint32_t arity = stage->table->arity;
    Word *place = NULL;
    if (*slot != 0) {
        Word *best = row_buffer_at(&stage->rows, slot_row(*slot));
        if (!value_beats(stage->table->spec->best_kind, row[arity - 1], best[arity - 1])) return ENTAIL_OK;
        best[arity] |= BEATEN;
        if (slot_row(*slot) >= stage->frontier_end) place = best; /* Nothing has followed from it yet. */
    }
    if (place == NULL) {
        TRY_ALLOC(place = row_buffer_add(&stage->rows));
        hash_index_set(&stage->hash_index, slot, hash);
    }
    words_copy(place, row, arity);
    place[arity] = row[arity] - RANK_STEP;
    return ENTAIL_OK;
}

static Status admit(void *context, Rows *derived) {
    Stage *stage = context;
    bool keeps_best = stage->table->spec->keeps_best;
    TRY(exec_spend(stage->exec, derived->count));
    TRY(hash_index_reserve(&stage->hash_index, derived->count));
    uint64_t hashes[LOOK_AHEAD_ROWS];
    for (size_t ahead = 0; ahead < derived->count + LOOK_AHEAD_ROWS; ahead++) {
        uint64_t *hash = &hashes[ahead % LOOK_AHEAD_ROWS];
        if (ahead >= LOOK_AHEAD_ROWS) {
            const Word *row = rows_at(derived, ahead - LOOK_AHEAD_ROWS);
            uint64_t *slot = hash_index_slot(&stage->hash_index, row, *hash);
            if (keeps_best) {
                TRY(admit_best(stage, row, slot, *hash));
            } else if (*slot == 0) {
                Word *added = row_buffer_add(&stage->rows);
                TRY_ALLOC(added);
                words_copy(added, row, stage->rows.width);
                hash_index_set(&stage->hash_index, slot, *hash);
            }
        }
        if (ahead >= derived->count) continue;
        if (keeps_best) swap_best(stage->table, rows_at(derived, ahead));
        *hash = hash_index_hash(&stage->hash_index, rows_at(derived, ahead));
        hash_index_prefetch(&stage->hash_index, *hash);
    }
    derived->count = 0;
    return ENTAIL_OK;
}

static Status extend_frontier(Staging *staging, Rule *rule, size_t goal) {
    const Table *input = rule->inputs[goal];
    const Stage *from = &staging->stages[input->member];
    if (from->frontier_start == from->frontier_end) return ENTAIL_OK;
    Join join;
    TRY(join_begin(&join, rule, (int)goal, staging->exec, &staging->stages[rule->head->member].derived));
    bool foresees = (size_t)1 << from->rows.shift >= FORESEEN_ROWS &&
                    (!input->spec->keeps_best || best_is_last(input->spec));
    for (size_t i = from->frontier_start; i < from->frontier_end; i++) {
        const Word *row = row_buffer_at(&from->rows, i);
        if (foresees && i % FORESEEN_ROWS == 0 && from->frontier_end - i >= FORESEEN_ROWS)
            join_foresee(&join, row, from->rows.width, FORESEEN_ROWS);
        if (!input->spec->keeps_best) {
            TRY(join_from(&join, row, 1, input->circuit->ranked ? row[input->arity] : 0));
        } else if ((row[input->arity] & BEATEN) ==
                   0) { /* All that follows from a beaten row is beaten too. */
            Word start[ARITY_MAX];
            words_copy(start, row, input->arity);
            swap_best(input, start);
            TRY(join_from(&join, start, 1, i + 1));
        }
    }
    return ENTAIL_OK;
}

static Status run_rounds(Staging *staging) {
    const Stratum *stratum = staging->stratum;
    Execution *exec = staging->exec;
    for (uint64_t round = 0;; round++) {
        bool grew = false;
        for (Stage *stage = staging->stages; stage < staging->stages + stratum->spec.count; stage++) {
            TRY(admit(stage, &stage->derived.rows));
            stage->frontier_start = stage->frontier_end;
            stage->frontier_end = stage->rows.count;
            grew |= stage->frontier_start < stage->frontier_end;
        }
        if (!grew) return ENTAIL_OK;
        if (exec->max_rounds != 0 && round >= exec->max_rounds) return ENTAIL_VALIDATION;
        TRY(exec_spend(exec, stratum->rule_count));
        for (Rule *rule = stratum->rules; rule < stratum->rules + stratum->rule_count; rule++)
            for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
                if (rule_recurses_at(rule, goal)) TRY(extend_frontier(staging, rule, goal));
    }
}

/* Keeps the best rows and, if ranks count, the beaten ones that they follow from. A parent lies before its
 * children. Each that stays then ends in its rank. */
static void drop_beaten(Stage *stage) {
    RowBuffer *rows = &stage->rows;
    uint32_t arity = stage->table->arity;
    for (size_t i = rows->count; i-- > stage->part_start;) {
        Word *mark = &row_buffer_at(rows, i)[arity];
        if ((*mark & BEATEN) == 0) *mark |= NEEDED;
        if (stage->table->circuit->ranked && (*mark & NEEDED) != 0 && (*mark & PARENT_MASK) != 0)
            row_buffer_at(rows, (*mark & PARENT_MASK) - 1)[arity] |= NEEDED;
    }
    for (size_t i = stage->part_start; i < rows->count; i++) {
        Word *mark = &row_buffer_at(rows, i)[arity];
        Word parent = *mark & PARENT_MASK;
        *mark = (*mark & NEEDED) == 0
                    ? 0
                    : RANK_STEP + (parent == 0 ? 0 : row_buffer_at(rows, parent - 1)[arity]);
    }
    size_t kept = stage->part_start;
    for (size_t i = stage->part_start; i < rows->count; i++) {
        if (row_buffer_at(rows, i)[arity] == 0) continue;
        words_copy(row_buffer_at(rows, kept), row_buffer_at(rows, i), rows->width);
        swap_best(stage->table, row_buffer_at(rows, kept++));
    }
    rows->count = kept;
}

static Status run_part(Staging *staging) {
    TRY(run_rounds(staging));
    Stage *stage = staging->stages;
    if (stage->table->spec->keeps_best) drop_beaten(stage);
    stage->part_start = stage->frontier_start = stage->frontier_end = stage->rows.count;
    return ENTAIL_OK;
}

static Status run_seeded_part(Staging *staging) {
    Stage *stage = staging->stages;
    for (size_t i = 0; i < staging->part.count; i++)
        swap_words(rows_at(&staging->part, i), 0, staging->pivot);
    TRY(admit(stage, &staging->part));
    TRY(run_part(staging));
    staging->seeds_per_part = stage->hash_index.count < LARGE_PART_ROWS ? SEEDS_PER_PART : 1;
    hash_index_clear(&stage->hash_index);
    return ENTAIL_OK;
}

static Status buffer_seeds(void *context, Rows *derived) {
    Staging *staging = context;
    for (size_t i = 0; i < derived->count; i++) swap_words(rows_at(derived, i), 0, staging->pivot);
    TRY(row_buffer_add_all(&staging->seeds, derived));
    derived->count = 0;
    return ENTAIL_OK;
}

static Status take_seeds(void *context, Rows *piece) {
    Staging *staging = context;
    Rows *part = &staging->part;
    for (size_t i = 0; i < piece->count; i++) {
        if (part->count >= staging->seeds_per_part &&
            rows_at(piece, i)[0] != rows_at(part, part->count - 1)[0])
            TRY(run_seeded_part(staging));
        TRY(rows_append(part, rows_at(piece, i)));
    }
    return ENTAIL_OK;
}

static Status pace_seeds(void *context, size_t rows) {
    return exec_spend_on_moves(((Staging *)context)->exec, rows);
}

static Status derive_seeds(Staging *staging, Batch *all) {
    for (Rule *rule = staging->stratum->rules; rule < staging->stratum->rules + staging->stratum->rule_count;
         rule++)
        if (!rule_recurses(rule))
            TRY(derive_all(rule, staging->exec,
                           all != NULL ? all : &staging->stages[rule->head->member].derived));
    return ENTAIL_OK;
}

static Status run_by_pivot(Staging *staging) {
    Batch seeds = batch_make(staging->exec->scratch, staging->stages->table->arity, true);
    batch_sift_by(&seeds, buffer_seeds, staging, DERIVED_PIECE_ROWS);
    Status status = derive_seeds(staging, &seeds);
    if (status == ENTAIL_OK) status = buffer_seeds(staging, &seeds.rows);
    batch_free(&seeds);
    TRY(status);
    TRY(row_buffer_drain_sorted(&staging->seeds, &(Drain){1, take_seeds, pace_seeds, staging}));
    return run_seeded_part(staging);
}

static bool passes_column(const Rule *rule, uint32_t column) {
    for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
        if (rule_recurses_at(rule, goal))
            return rule->clause->goals.items[goal].arguments[column] == rule->clause->head.items[column];
    return true;
}

uint32_t find_pivot(const Stratum *stratum) {
    const Table *table = stratum->tables[0];
    for (uint32_t column = 0; stratum->spec.count == 1 && column < table->arity; column++) {
        bool passes = !table->spec->keeps_best || column != table->spec->best_column;
        for (size_t i = 0; passes && i < stratum->rule_count; i++)
            passes = passes_column(&stratum->rules[i], column);
        if (passes) return column;
    }
    return NO_PIVOT;
}

static Status evaluate(Staging *staging) {
    if (staging->pivot != NO_PIVOT) {
        TRY(run_by_pivot(staging));
    } else {
        TRY(derive_seeds(staging, NULL));
        TRY(run_part(staging));
    }
    for (Stage *stage = staging->stages; stage < staging->stages + staging->stratum->spec.count; stage++) {
        hash_index_free(&stage->hash_index);
        for (size_t i = 0; stage->table->spec->keeps_best && i < stage->rows.count; i++) {
            TRY(exec_spend(staging->exec, 1));
            TRY(best_track(stage->table, row_buffer_at(&stage->rows, i), true));
        }
        TRY(table_fill(stage->table, &stage->rows, staging->exec));
    }
    return ENTAIL_OK;
}

bool can_be_staged(const Stratum *stratum) {
    for (const Rule *rule = stratum->rules; rule < stratum->rules + stratum->rule_count; rule++) {
        size_t reads = 0;
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) reads += rule_recurses_at(rule, goal);
        if (reads > 1 || (rule->head->spec->keeps_best && stratum->spec.count > 1)) return false;
    }
    return true;
}

Status evaluate_staged(Stratum *stratum, Execution *exec) {
    Memory *memory = exec->scratch;
    size_t size = stratum->spec.count * sizeof(Stage);
    size_t seed_width = stratum->tables[0]->arity + 1U;
    Staging staging = {stratum,
                       exec,
                       memory_alloc(memory, size),
                       rows_make(memory, seed_width),
                       row_buffer_make(memory, seed_width),
                       find_pivot(stratum),
                       1};
    TRY_ALLOC(staging.stages);
    for (size_t i = 0; i < stratum->spec.count; i++) {
        Table *table = stratum->tables[i];
        Stage *stage = &staging.stages[i];
        bool keeps_best = table->spec->keeps_best;
        *stage = (Stage){
            table, exec, row_buffer_make(memory, table->arity + (keeps_best || table->circuit->ranked)),
            hash_index_make(&stage->rows, table->arity - keeps_best, table->circuit->store->key_seed),
            .derived = batch_make(memory, table->arity, true)};
        batch_sift_by(&stage->derived, admit, stage, DERIVED_PIECE_ROWS);
    }
    Status status = evaluate(&staging);
    for (Stage *stage = staging.stages; stage < staging.stages + stratum->spec.count; stage++) {
        hash_index_free(&stage->hash_index);
        row_buffer_free(&stage->rows);
        batch_free(&stage->derived);
    }
    rows_free(&staging.part);
    row_buffer_free(&staging.seeds);
    memory_free(memory, staging.stages, size);
    return status;
}
