/* Computes the keys of tables. A key is a 128-bit hash whose seed is random for each graph and never leaves
 * the process, so equal keys are assumed to name the same table. */
#include <xxhash.h>

#include "base/buffer.h"
#include "plan/passes.h"

Key key_of_bytes(uint64_t seed, const void *data, size_t size) {
    XXH128_hash_t hash = XXH3_128bits_withSeed(data, size, seed);
    return (Key){hash.high64, hash.low64};
}

Key key_with(const Store *store, Key key, uint64_t detail) {
    uint64_t words[] = {key.high, key.low, detail};
    return key_of_bytes(store->key_seed, words, sizeof words);
}

Key stored_key(const Store *store, const char *name, uint32_t arity) {
    return key_with(store, key_of_bytes(store->key_seed, name, strlen(name)), arity);
}

Key slice_listing(const Store *store, Key whole, uint64_t bound) {
    uint64_t words[] = {whole.high, whole.low, bound, 0};
    return key_of_bytes(store->key_seed, words, sizeof words);
}

/* Combines keys whose order does not matter. */
static Key key_sum(Key a, Key b) { return (Key){a.high + b.high, a.low + b.low}; }

static void put(Buffer *text, uint64_t number) { buffer_append(text, &number, sizeof number); }

/* Hashes an interned value by content, since its address may be reused for another value. */
static void put_value(Buffer *text, Value value) {
    if (!value_is_interned(value)) {
        put(text, value);
        return;
    }
    Datum datum = value_datum(value);
    Bytes content = datum.type == TYPE_DECIMAL
                        ? (Bytes){(const char *)datum.coefficient, sizeof datum.coefficient}
                        : datum_content(datum);
    put(text, datum.type == TYPE_DECIMAL ? VALUE_TAG_DECIMAL | datum.scale : value & ~VALUE_ADDRESS_MASK);
    put(text, datum.type == TYPE_INT ? (uint64_t)datum.integer : content.length);
    buffer_append(text, content.data, content.length);
}

static void put_expr(Buffer *text, const Expr *expr) {
    put(text, (uint64_t)expr->kind << 32 | expr->operand_count);
    if (expr->kind == EXPR_CONSTANT) put_value(text, expr->constant);
    if (expr->kind == EXPR_VARIABLE) put(text, expr->variable);
    if (expr->kind == EXPR_PARAMETER) put(text, expr->parameter);
    if (expr->kind == EXPR_ARITHMETIC) put(text, expr->arithmetic);
    if (expr->kind == EXPR_CALL) put(text, expr->function);
    if (expr->kind == EXPR_TEST || expr->kind == EXPR_IN)
        put(text, expr->test.comparison << 8 | expr->test.match);
    for (uint32_t i = 0; i < expr->operand_count; i++) put_expr(text, &expr->operands[i]);
}

static void put_goal(Buffer *text, const LogicalPlan *logical, const Goal *goal) {
    put(text, (uint64_t)goal->kind << 48 | (uint64_t)goal->comparison << 40 | (uint64_t)goal->match << 32 |
                  goal->arity);
    if (!goal_reads_table(goal)) {
        put_expr(text, &goal->left);
        put_expr(text, &goal->right);
        return;
    }
    const TableSpec *table = logical_table(logical, goal->table);
    buffer_append(text, table->keyed ? &table->key : &table->label, sizeof(Key));
    if (goal->kind == GOAL_ATOM) buffer_append(text, goal->arguments, goal->arity * sizeof(Variable));
    for (uint32_t i = 0; goal->kind == GOAL_NEGATION && i < goal->arity; i++) {
        put(text, goal->patterns[i].match);
        put_expr(text, &goal->patterns[i].expr);
    }
}

static Key finish(const LogicalPlan *logical, Buffer *text) {
    Key key = key_of_bytes(logical->store->key_seed, text->data, text->length);
    text->length = 0;
    return key;
}

/* Tables that have no key yet, which are those of the same stratum, are known by their labels. */
static Key hash_table(const LogicalPlan *logical, const TableSpec *table, Buffer *text) {
    Key clauses = {0, 0};
    for (size_t i = 0; i < table->clauses.count; i++) {
        const Clause *clause = &table->clauses.items[i];
        put(text, clause->head.count);
        buffer_append(text, clause->head.items, clause->head.count * sizeof(Variable));
        for (size_t j = 0; j < clause->goals.count; j++) put_goal(text, logical, &clause->goals.items[j]);
        clauses = key_sum(clauses, finish(logical, text));
    }
    Key parts[] = {table->label, table->source, clauses};
    buffer_append(text, parts, sizeof parts);
    uint64_t traits[] = {table->kind,       table->arity,       table->group_width, table->ranking.k,
                         table->keeps_best, table->best_column, table->best_kind,   table->descending};
    buffer_append(text, traits, sizeof traits);
    for (uint32_t i = 0; table->outputs != NULL && i < table->arity; i++) {
        const Output *output = &table->outputs[i];
        put(text, (uint64_t)output->trims << 52 | (uint64_t)output->as_decimal << 51 |
                      (uint64_t)output->as_float << 50 | (uint64_t)output->skips_null << 49 |
                      (uint64_t)output->aggregated << 48 | (uint64_t)output->aggregate << 32 | output->input);
        put(text, output->millionths);
    }
    for (size_t i = 0; i < table->given.count; i++) put_value(text, table->given.items[i]);
    for (size_t i = 0; i < table->rows.count; i++) put_value(text, table->rows.items[i]);
    return finish(logical, text);
}

static void set_key(const LogicalPlan *logical, TableSpec *table, Key stratum) {
    Key parts[] = {stratum, table->label};
    table->key = key_of_bytes(logical->store->key_seed, parts, sizeof parts);
    table->keyed = true;
}

Status assign_key(const LogicalPlan *logical, TableSpec *table) {
    Buffer text FREED_BY(buffer_free) = buffer_make(logical->arena.memory);
    EACH_ITEM(clause, table->clauses, const Clause)
        EACH_ITEM(goal, clause->goals, const Goal)
            ASSERT(!goal_reads_table(goal) || logical_table(logical, goal->table)->keyed);
    set_key(logical, table, hash_table(logical, table, &text));
    return buffer_status(&text);
}

Status assign_keys(LogicalPlan *logical) {
    Buffer text FREED_BY(buffer_free) = buffer_make(logical->arena.memory);
    EACH_ITEM(stratum, logical->strata, const StratumSpec) {
        const uint32_t *members = logical->order.items + stratum->first;
        TableSpec *first = logical_table(logical, members[0]);
        if (first->kind == TABLE_STORED && first->given.count == 0) {
            first->key = first->source;
            first->keyed = true;
        }
        if (first->keyed) continue;
        Key whole = {0, 0};
        for (uint32_t i = 0; i < stratum->count; i++)
            whole = key_sum(whole, hash_table(logical, logical_table(logical, members[i]), &text));
        for (uint32_t i = 0; i < stratum->count; i++)
            set_key(logical, logical_table(logical, members[i]), whole);
    }
    return buffer_status(&text);
}

Status shape_key(LogicalPlan *logical, Key *out) {
    Buffer text FREED_BY(buffer_free) = buffer_make(logical->arena.memory);
    *out = (Key){0, 0};
    for (size_t i = 0; i < logical->tables.count; i++) {
        const TableSpec *table = logical_table(logical, i);
        if (table->clauses.count > 0) *out = key_sum(*out, hash_table(logical, table, &text));
    }
    return buffer_status(&text);
}
