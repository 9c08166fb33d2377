/* Finds the strata that a change to a table concerns, without visiting the others. */
#include <stdlib.h>

#include "base/threshold.h"
#include "eval/expr.h"
#include "eval/table.h"
#include "store/cursor.h"

enum { NO_CONSTANT = UINT32_MAX, READERS_WORTH_SORTING = THRESHOLD(8, 1) };

static bool find_constant(const Clause *clause, Variable variable, Value *out) {
    EACH_ITEM(goal, clause->goals, const Goal) {
        bool equates =
            goal->kind == GOAL_BIND ||
            (goal->kind == GOAL_TEST && goal->comparison == COMPARE_EQUAL && goal->match != MATCH_CLOSE);
        if (!equates || goal->left.kind != EXPR_VARIABLE || goal->left.variable != variable ||
            goal->right.kind != EXPR_CONSTANT)
            continue;
        *out = goal->right.constant;
        return true;
    }
    return false;
}

Status table_add_reader(Table *table, Stratum *stratum, const Clause *clause, size_t goal) {
    const Goal *read = &clause->goals.items[goal];
    Reader reader = {stratum, NO_CONSTANT, 0};
    bool is_indexed =
        table->circuit->kind != CIRCUIT_ONCE && method_is_on(table->circuit->store, METHOD_CLAUSE_INDEX);
    for (uint32_t i = 0; is_indexed && i < read->arity && reader.column == NO_CONSTANT; i++) {
        const Pattern *pattern = read->kind == GOAL_NEGATION ? &read->patterns[i] : NULL;
        if (pattern != NULL) reader.constant = pattern->expr.constant;
        if (pattern != NULL ? pattern->match != MATCH_ANY && pattern->match != MATCH_CLOSE &&
                                  pattern->expr.kind == EXPR_CONSTANT
                            : find_constant(clause, read->arguments[i], &reader.constant))
            reader.column = i;
    }
    reader.constant = reader.column != NO_CONSTANT ? value_as_float(reader.constant) : 0;
    TRY_ALLOC(LIST_PUSH(table->circuit->memory, table->readers, reader));
    table->readers_are_sorted = false;
    return ENTAIL_OK;
}

static int compare_readers(const void *left, const void *right) {
    const Reader *a = left;
    const Reader *b = right;
    if (a->column != b->column) return a->column < b->column ? -1 : 1;
    return (a->constant > b->constant) - (a->constant < b->constant);
}

/* The first reader from `first` on that does not sort before this one. */
static size_t find_reader(const Table *table, size_t first, Reader wanted) {
    for (size_t end = table->readers.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare_readers(&table->readers.items[middle], &wanted) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* The readers from `first` up to `end` have their constants in one column. */
static void enqueue_matching(const Table *table, size_t first, size_t end) {
    const Reader *readers = table->readers.items;
    for (size_t i = 0; i < table->delta.count; i++) {
        Value value = value_as_float(rows_at(&table->delta, i)[readers[first].column]);
        for (size_t at = find_reader(table, first, (Reader){NULL, readers[first].column, value});
             at < end && readers[at].constant == value; at++)
            stratum_enqueue(table->circuit, readers[at].stratum);
    }
}

static int64_t time_in(const Tree *clock) {
    return clock->count > 0 ? value_datum(tree_first_with(clock, NULL, 0)[0]).integer : INT64_MAX;
}

/* The other readers would derive the same rows at the new time, so they need not know of it. */
static void enqueue_due(const Table *clock) {
    Circuit *circuit = clock->circuit;
    int64_t now_ms = time_in(&clock->primary.now);
    bool is_set_back = now_ms < time_in(&clock->primary.old);
    if (!is_set_back && now_ms < circuit->due_ms) return;
    circuit->due_ms = INT64_MAX;
    EACH_ITEM(reader, clock->readers, const Reader) {
        if (is_set_back || reader->stratum->due_ms <= now_ms)
            stratum_enqueue(circuit, reader->stratum);
        else if (reader->stratum->due_ms < circuit->due_ms)
            circuit->due_ms = reader->stratum->due_ms;
    }
}

void table_enqueue_readers(Table *table) {
    size_t count = table->readers.count;
    size_t first = 0;
    if (table->delta.count == 0) return;
    if (table->is_clock) {
        enqueue_due(table);
        return;
    }
    /* A large change is likely to concern most readers, and they would match it no slower. */
    if (count >= READERS_WORTH_SORTING && table->delta.count <= count) {
        if (!table->readers_are_sorted) qsort(table->readers.items, count, sizeof(Reader), compare_readers);
        table->readers_are_sorted = true;
        for (size_t end = 0; first < count && table->readers.items[first].column != NO_CONSTANT;
             first = end) {
            end = find_reader(table, first, (Reader){NULL, table->readers.items[first].column + 1, 0});
            enqueue_matching(table, first, end);
        }
    }
    for (; first < count; first++) stratum_enqueue(table->circuit, table->readers.items[first].stratum);
}
