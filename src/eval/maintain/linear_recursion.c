/* The first semi-naive evaluation of a linear recursion, in which no clause reads the stratum twice.
 *
 * Its joins start from the newest rows and probe only lower strata, so the rows need no tree until the end.
 * They are appended to a row buffer, a hash index drops duplicates, and each round's frontier is a range of
 * the buffer. The trees are then bulk-loaded in order, which also leaves their nodes full.
 *
 * Often one column, the pivot, passes through every recursive clause unchanged, as X does in reach(X, Z) <-
 * reach(X, Y), edge(Y, Z). Rows with different pivot values then never interact. So a part of a few pivot
 * values is run to its fixpoint at a time, with a hash index that fits the CPU cache. */
#include "base/threshold.h"
#include "eval/maintain/methods.h"
#include "eval/sort.h"
#include "store/hash_index.h"

enum {
    SEEDS_PER_PART = THRESHOLD(16, 3),
    LARGE_PART_ROWS = 1024,
    DERIVED_PIECE_ROWS = THRESHOLD(1024, 4),
    LOOK_AHEAD_ROWS = 16,
};

/* With min or max, a buffered row has its value last, and then its parent's number plus 1 and these flags. */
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
} BufferedTable;

typedef struct {
    Stratum *stratum;
    Execution *exec;
    BufferedTable *tables;
    Rows part; /* Seeds, with the pivot swapped to the front. */
    RowBuffer seeds;
    uint32_t pivot;
    size_t seeds_per_part; /* A minimum, which drops to 1 after a large part. */
} Recursion;

static void swap_words(Word *row, size_t a, size_t b) {
    Word held = row[a];
    row[a] = row[b];
    row[b] = held;
}

/* Its own inverse. */
static void swap_best(const Table *table, Word *row) {
    swap_words(row, table->spec->best_column, table->arity - 1);
}

/* Here the join is given the parent's row number as its rank, and has added RANK_STEP to it. */
static Status admit_best(BufferedTable *buffered, const Word *row, uint64_t *slot, uint64_t hash) {
    uint32_t arity = buffered->table->arity;
    Word *place = NULL;
    if (*slot != 0) {
        Word *best = row_buffer_at(&buffered->rows, slot_row(*slot));
        if (!value_beats(buffered->table->spec->best_kind, row[arity - 1], best[arity - 1])) return ENTAIL_OK;
        best[arity] |= BEATEN;
        if (slot_row(*slot) >= buffered->frontier_end) place = best; /* Nothing has followed from it yet. */
    }
    if (place == NULL) {
        TRY_ALLOC(place = row_buffer_add(&buffered->rows));
        hash_index_set(&buffered->hash_index, slot, hash);
    }
    words_copy(place, row, arity);
    place[arity] = row[arity] - RANK_STEP;
    return ENTAIL_OK;
}

static Status admit(void *context, Rows *derived) {
    BufferedTable *buffered = context;
    bool keeps_best = buffered->table->spec->keeps_best;
    TRY(exec_spend(buffered->exec, derived->count));
    TRY(hash_index_reserve(&buffered->hash_index, derived->count));
    uint64_t hashes[LOOK_AHEAD_ROWS];
    for (size_t ahead = 0; ahead < derived->count + LOOK_AHEAD_ROWS; ahead++) {
        uint64_t *hash = &hashes[ahead % LOOK_AHEAD_ROWS];
        if (ahead >= LOOK_AHEAD_ROWS) {
            const Word *row = rows_at(derived, ahead - LOOK_AHEAD_ROWS);
            uint64_t *slot = hash_index_slot(&buffered->hash_index, row, *hash);
            if (keeps_best) {
                TRY(admit_best(buffered, row, slot, *hash));
            } else if (*slot == 0) {
                Word *added = row_buffer_add(&buffered->rows);
                TRY_ALLOC(added);
                words_copy(added, row, buffered->rows.width);
                hash_index_set(&buffered->hash_index, slot, *hash);
            }
        }
        if (ahead >= derived->count) continue;
        if (keeps_best) swap_best(buffered->table, rows_at(derived, ahead));
        *hash = hash_index_hash(&buffered->hash_index, rows_at(derived, ahead));
        hash_index_prefetch(&buffered->hash_index, *hash);
    }
    derived->count = 0;
    return ENTAIL_OK;
}

static Status extend_frontier(Recursion *recursion, Rule *rule, size_t goal) {
    const Table *input = rule->inputs[goal];
    const BufferedTable *from = &recursion->tables[input->member];
    if (from->frontier_start == from->frontier_end) return ENTAIL_OK;
    Join join;
    TRY(join_begin(&join, rule, (int)goal, recursion->exec, &recursion->tables[rule->head->member].derived));
    bool prefetches = (size_t)1 << from->rows.shift >= JOIN_PREFETCH_ROWS &&
                      (!input->spec->keeps_best || best_is_last(input->spec));
    for (size_t i = from->frontier_start; i < from->frontier_end; i++) {
        const Word *row = row_buffer_at(&from->rows, i);
        if (prefetches && i % JOIN_PREFETCH_ROWS == 0 && from->frontier_end - i >= JOIN_PREFETCH_ROWS)
            join_prefetch(&join, row, from->rows.width, JOIN_PREFETCH_ROWS);
        if (!input->spec->keeps_best) {
            TRY(join_from(&join, row, 1, input->circuit->ranked ? row[input->arity] : 0));
        } else if ((row[input->arity] & BEATEN) == 0) {
            /* Beaten rows are skipped, since all that follows from them is beaten too. */
            Word start[ARITY_MAX];
            words_copy(start, row, input->arity);
            swap_best(input, start);
            TRY(join_from(&join, start, 1, i + 1));
        }
    }
    return ENTAIL_OK;
}

static Status run_rounds(Recursion *recursion) {
    const Stratum *stratum = recursion->stratum;
    Execution *exec = recursion->exec;
    for (uint64_t round = 0;; round++) {
        bool grew = false;
        EACH(buffered, recursion->tables, stratum->spec.count, BufferedTable) {
            TRY(admit(buffered, &buffered->derived.rows));
            buffered->frontier_start = buffered->frontier_end;
            buffered->frontier_end = buffered->rows.count;
            grew |= buffered->frontier_start < buffered->frontier_end;
        }
        if (!grew) return ENTAIL_OK;
        if (exec->max_rounds != 0 && round >= exec->max_rounds) return ENTAIL_VALIDATION;
        TRY(exec_spend(exec, stratum->rule_count));
        EACH(rule, stratum->rules, stratum->rule_count, Rule)
            for (size_t goal = 0; goal < rule->clause->goals.count; goal++)
                if (rule_recurses_at(rule, goal)) TRY(extend_frontier(recursion, rule, goal));
    }
}

/* Keeps the best rows and, in a ranked circuit, the beaten rows that they follow from. A parent lies before
 * its children. Each remaining row then ends in its rank. */
static void drop_beaten(BufferedTable *buffered) {
    RowBuffer *rows = &buffered->rows;
    uint32_t arity = buffered->table->arity;
    for (size_t i = rows->count; i-- > buffered->part_start;) {
        Word *mark = &row_buffer_at(rows, i)[arity];
        if ((*mark & BEATEN) == 0) *mark |= NEEDED;
        if (buffered->table->circuit->ranked && (*mark & NEEDED) != 0 && (*mark & PARENT_MASK) != 0)
            row_buffer_at(rows, (*mark & PARENT_MASK) - 1)[arity] |= NEEDED;
    }
    for (size_t i = buffered->part_start; i < rows->count; i++) {
        Word *mark = &row_buffer_at(rows, i)[arity];
        Word parent = *mark & PARENT_MASK;
        *mark = (*mark & NEEDED) == 0
                    ? 0
                    : RANK_STEP + (parent == 0 ? 0 : row_buffer_at(rows, parent - 1)[arity]);
    }
    size_t kept = buffered->part_start;
    for (size_t i = buffered->part_start; i < rows->count; i++) {
        if (row_buffer_at(rows, i)[arity] == 0) continue;
        words_copy(row_buffer_at(rows, kept), row_buffer_at(rows, i), rows->width);
        swap_best(buffered->table, row_buffer_at(rows, kept++));
    }
    rows->count = kept;
}

static Status run_part(Recursion *recursion) {
    TRY(run_rounds(recursion));
    BufferedTable *buffered = recursion->tables;
    if (buffered->table->spec->keeps_best) drop_beaten(buffered);
    buffered->part_start = buffered->frontier_start = buffered->frontier_end = buffered->rows.count;
    return ENTAIL_OK;
}

static Status run_seeded_part(Recursion *recursion) {
    BufferedTable *buffered = recursion->tables;
    for (size_t i = 0; i < recursion->part.count; i++)
        swap_words(rows_at(&recursion->part, i), 0, recursion->pivot);
    TRY(admit(buffered, &recursion->part));
    TRY(run_part(recursion));
    recursion->seeds_per_part = buffered->hash_index.count < LARGE_PART_ROWS ? SEEDS_PER_PART : 1;
    hash_index_clear(&buffered->hash_index);
    return ENTAIL_OK;
}

static Status buffer_seeds(void *context, Rows *derived) {
    Recursion *recursion = context;
    for (size_t i = 0; i < derived->count; i++) swap_words(rows_at(derived, i), 0, recursion->pivot);
    TRY(row_buffer_add_all(&recursion->seeds, derived));
    derived->count = 0;
    return ENTAIL_OK;
}

static Status take_seeds(void *context, Rows *piece) {
    Recursion *recursion = context;
    Rows *part = &recursion->part;
    for (size_t i = 0; i < piece->count; i++) {
        if (part->count >= recursion->seeds_per_part &&
            rows_at(piece, i)[0] != rows_at(part, part->count - 1)[0])
            TRY(run_seeded_part(recursion));
        TRY(rows_append(part, rows_at(piece, i)));
    }
    return ENTAIL_OK;
}

static Status derive_seeds(Recursion *recursion, Batch *all) {
    EACH(rule, recursion->stratum->rules, recursion->stratum->rule_count, Rule)
        if (!rule_recurses(rule))
            TRY(derive_all(rule, recursion->exec,
                           all != NULL ? all : &recursion->tables[rule->head->member].derived));
    return ENTAIL_OK;
}

static Status run_by_pivot(Recursion *recursion) {
    Batch seeds = batch_make(recursion->exec->scratch, recursion->tables->table->arity, true);
    batch_intercept(&seeds, buffer_seeds, recursion, DERIVED_PIECE_ROWS);
    Status status = derive_seeds(recursion, &seeds);
    if (status == ENTAIL_OK) status = buffer_seeds(recursion, &seeds.rows);
    batch_free(&seeds);
    TRY(status);
    TRY(drain_sorted(&recursion->seeds, 1, take_seeds, recursion, recursion->exec));
    return run_seeded_part(recursion);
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

static Status evaluate(Recursion *recursion) {
    if (recursion->pivot != NO_PIVOT) {
        TRY(run_by_pivot(recursion));
    } else {
        TRY(derive_seeds(recursion, NULL));
        TRY(run_part(recursion));
    }
    EACH(buffered, recursion->tables, recursion->stratum->spec.count, BufferedTable) {
        hash_index_free(&buffered->hash_index);
        for (size_t i = 0; buffered->table->spec->keeps_best && i < buffered->rows.count; i++) {
            TRY(exec_spend(recursion->exec, 1));
            TRY(best_track(buffered->table, row_buffer_at(&buffered->rows, i), true));
        }
        TRY(table_fill(buffered->table, &buffered->rows, recursion->exec));
    }
    return ENTAIL_OK;
}

bool is_linear_recursion(const Stratum *stratum) {
    EACH(rule, stratum->rules, stratum->rule_count, const Rule) {
        size_t reads = 0;
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) reads += rule_recurses_at(rule, goal);
        if (reads > 1 || (rule->head->spec->keeps_best && stratum->spec.count > 1)) return false;
    }
    return true;
}

Status evaluate_linear_recursion(Stratum *stratum, Execution *exec) {
    Memory *memory = exec->scratch;
    size_t size = stratum->spec.count * sizeof(BufferedTable);
    size_t seed_width = stratum->tables[0]->arity + 1U;
    Recursion recursion = {stratum,
                           exec,
                           memory_alloc(memory, size),
                           rows_make(memory, seed_width),
                           row_buffer_make(memory, seed_width),
                           find_pivot(stratum),
                           1};
    TRY_ALLOC(recursion.tables);
    for (size_t i = 0; i < stratum->spec.count; i++) {
        Table *table = stratum->tables[i];
        BufferedTable *buffered = &recursion.tables[i];
        bool keeps_best = table->spec->keeps_best;
        *buffered = (BufferedTable){
            table, exec, row_buffer_make(memory, table->arity + (keeps_best || table->circuit->ranked)),
            hash_index_make(&buffered->rows, table->arity - keeps_best, table->circuit->store->key_seed),
            .derived = batch_make(memory, table->arity, true)};
        batch_intercept(&buffered->derived, admit, buffered, DERIVED_PIECE_ROWS);
    }
    Status status = evaluate(&recursion);
    EACH(buffered, recursion.tables, stratum->spec.count, BufferedTable) {
        hash_index_free(&buffered->hash_index);
        row_buffer_free(&buffered->rows);
        batch_free(&buffered->derived);
    }
    rows_free(&recursion.part);
    row_buffer_free(&recursion.seeds);
    memory_free(memory, recursion.tables, size);
    return status;
}
