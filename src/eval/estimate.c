/* Estimates the rows per probe from a sample. It samples rows and not keys, so a key that most rows share is
 * weighted by what it will cost. */
#include "eval/expr.h"
#include "eval/table.h"
#include "store/cursor.h"

enum { SMALL_SAMPLE_ROWS = 48, SAMPLE_ROWS = 512, RUNS_MEASURED = 8, LONGEST_RUN_MEASURED = 32 };

/* A golden-ratio sequence, which covers the tree evenly and cannot line up with its node size. */
static const Word *seek_sample(Cursor *cursor, const Tree *tree, size_t nth) {
    uint32_t fraction = (uint32_t)(nth + 1) * 2654435769U;
    return cursor_seek_rank(cursor, tree, (uint64_t)((double)tree->count * fraction * 0x1p-32));
}

static bool is_about(uint64_t count, uint64_t former) {
    return count <= former + former / 4 && count >= former - former / 4;
}

static Status take_sample(Table *table, size_t wanted) {
    const Tree *tree = &table->primary.now;
    bool all = tree->count <= wanted;
    bool enough = table->sample.count >= (all ? table->sampled_count : wanted);
    if (table->sample.count > 0 && enough && is_about(tree->count, table->sampled_count)) return ENTAIL_OK;
    table->sample.count = 0;
    TRY_ALLOC(rows_reserve(&table->sample, all ? tree->count : wanted));
    Cursor cursor;
    for (size_t i = 0; i < (all ? tree->count : wanted); i++) {
        const Word *row = NULL;
        if (all)
            row = i == 0 ? cursor_first(&cursor, tree) : cursor_next(&cursor);
        else
            row = seek_sample(&cursor, tree, i);
        words_copy(rows_add(&table->sample), row, table->arity);
    }
    table->sampled_count = tree->count;
    return ENTAIL_OK;
}

/* Estimates from how often two sampled rows share a key. Sampled words are only compared and never
 * dereferenced, so the sample may be stale. */
static Status estimate_from_sample(Table *table, const bool *known, size_t wanted, Execution *exec,
                                   double *rows) {
    TRY(take_sample(table, wanted));
    Rows hashes FREED_BY(rows_free) = rows_make(exec->scratch, 2);
    TRY_ALLOC(rows_reserve(&hashes, table->sample.count));
    for (size_t i = 0; i < table->sample.count; i++) {
        Word *hash = rows_add(&hashes);
        hash[0] = hash[1] = 0;
        for (uint32_t column = 0; column < table->arity; column++) {
            Word *part = &hash[!known[column]];
            *part = ((*part << 29 | *part >> 35) ^ rows_at(&table->sample, i)[column]) * 0x9E3779B97F4A7C15U;
        }
    }
    TRY(rows_sort(&hashes, 2));
    double pairs = 0;
    for (size_t i = 1, run = 0; i < hashes.count; i++) {
        const Word *hash = rows_at(&hashes, i);
        if (hash[0] != hash[-2])
            run = 0;
        else if (hash[1] != hash[-1]) /* Not the same row, drawn twice. */
            pairs += (double)++run;
    }
    double sampled = (double)hashes.count;
    *rows =
        1 +
        (sampled < 2 ? 0 : 2 * pairs / (sampled * (sampled - 1)) * (double)(table->primary.now.count - 1));
    return ENTAIL_OK;
}

/* Measures a few runs of equal keys, since a sample misses short runs. Returns 0 if they are long. */
static double measure_runs(const Tree *tree, size_t length) {
    size_t followers = 0;
    for (size_t i = 0; i < RUNS_MEASURED; i++) {
        Cursor cursor;
        const Word *first = seek_sample(&cursor, tree, i);
        size_t run = 0;
        for (const Word *row = cursor_next(&cursor); row != NULL && words_equal(row, first, length);
             row = cursor_next(&cursor))
            if (++run == LONGEST_RUN_MEASURED) return 0;
        followers += run;
    }
    return 1 + 2.0 * (double)followers / RUNS_MEASURED;
}

static Status estimate(Table *table, const bool *known, Execution *exec, double *rows) {
    const Tree *tree = &table->primary.now;
    size_t prefix = 0;
    size_t count = 0;
    while (prefix < table->arity && known[prefix]) prefix++;
    for (uint32_t i = 0; i < table->arity; i++) count += known[i];
    TRY(exec_spend(exec, RUNS_MEASURED + table->sample.count / 4));
    double run = prefix > 0 ? measure_runs(tree, prefix) : 0;
    if (run > 0 && (prefix == count || run < 2)) {
        *rows = run;
        return ENTAIL_OK;
    }
    bool one_shot = table->circuit->kind == CIRCUIT_ONCE;
    TRY(estimate_from_sample(table, known, one_shot ? SMALL_SAMPLE_ROWS : SAMPLE_ROWS, exec, rows));
    /* A small sample makes a key look unique unless a large share of the rows have it. */
    if (one_shot && *rows == 1 && run == 0 && tree->count > (uint64_t)SAMPLE_ROWS * 2) {
        TRY(exec_spend(exec, SAMPLE_ROWS));
        TRY(estimate_from_sample(table, known, SAMPLE_ROWS, exec, rows));
    }
    if (run > 0 && *rows > run) *rows = run;
    if (run == 0 && prefix == count && *rows < LONGEST_RUN_MEASURED) *rows = LONGEST_RUN_MEASURED;
    return ENTAIL_OK;
}

Status table_rows_per_key(Table *table, const bool *known, Execution *exec, double *rows) {
    uint64_t count = table->primary.now.count;
    uint64_t columns = 0; /* Columns past the 64th share bits, which can only spoil an estimate. */
    for (uint32_t i = 0; i < table->arity; i++) columns |= (uint64_t)known[i] << i % 64;
    *rows = (double)count;
    TRY(exec_spend(exec, 1));
    if (columns == 0 || count < 2) return ENTAIL_OK;
    EACH(kept, table->estimates, TABLE_ESTIMATES, const Estimate) {
        if (kept->columns != columns || !is_about(count, kept->count)) continue;
        *rows = kept->rows;
        return ENTAIL_OK;
    }
    TRY(estimate(table, known, exec, rows));
    memmove(table->estimates + 1, table->estimates, (TABLE_ESTIMATES - 1) * sizeof(Estimate));
    table->estimates[0] = (Estimate){columns, count, *rows};
    return ENTAIL_OK;
}

Status table_share_within(const Table *table, uint32_t column, const Bounds *bounds, Execution *exec,
                          double *share) {
    const Tree *tree = &table->primary.now;
    size_t within = 0;
    for (size_t i = 0; tree->count > 0 && i < SMALL_SAMPLE_ROWS; i++) {
        Cursor cursor;
        Value value = seek_sample(&cursor, tree, i)[column];
        bool passes = true;
        EACH(bound, bounds->items, bounds->count, const Bound)
            passes &= comparison_holds(bound->comparison, bound->match, value, bound->other->constant);
        within += passes;
    }
    *share = ((double)within + 1) / (SMALL_SAMPLE_ROWS + 1);
    return exec_spend(exec, SMALL_SAMPLE_ROWS);
}
