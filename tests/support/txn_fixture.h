/* One graph's store, roots and catalog on a simulated machine, for cmocka tests of transactions. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "record/record.h"
#include "relation/vector_entries.h"
#include "store/cursor.h"
#include "support/parse_fixture.h"
#include "support/sim.h"
#include "txn/transaction.h"
#include "value/print.h"

#define START_MS INT64_C(1800000000000)

enum { STATEMENTS_MAX = 32 };

typedef struct {
    Sim *sim;
    Memory memory;
    Store store;
    WorkingRoots working;
    Catalog *catalog;
    Indexers indexers; /* With no pool, so they build no graphs. */
    uint64_t revision;

    /* Of the last transaction. */
    Arena arena;
    Names warnings;
    Findings findings;
    Transaction transaction;
    Effect effects[STATEMENTS_MAX];
    Buffer record; /* Its entries; empty unless it committed a change. */
    Error err;
} Rig;

static inline void rig_open(Rig *rig) {
    *rig = (Rig){.sim = sim_new(1)};
    sim_set_wall_clock(rig->sim, START_MS);
    memory_init(&rig->memory, sim_env(rig->sim), 0);
    assert_int_equal(store_open(&rig->store, &rig->memory, NULL), ENTAIL_OK);
    working_init(&rig->working, &rig->store);
    rig->indexers = (Indexers){.store = &rig->store, .memory = &rig->memory};
    indexers_init(&rig->indexers);
    rig->catalog = catalog_new(&rig->memory);
    ASSERT(rig->catalog != NULL);
    rig->arena = arena_make(&rig->memory);
    rig->record = buffer_make(&rig->memory);
}

/* Fails if anything has leaked. */
static inline void rig_close(Rig *rig) {
    buffer_free(&rig->record);
    arena_free(&rig->arena);
    catalog_release(rig->catalog);
    indexers_close(&rig->indexers);
    working_close(&rig->working);
    store_close(&rig->store);
    assert_int_equal(memory_used(&rig->memory), 0);
    sim_free(rig->sim);
}

static inline Transaction *rig_begin(Rig *rig) {
    arena_free(&rig->arena);
    buffer_free(&rig->record);
    rig->arena = arena_make(&rig->memory);
    rig->record = buffer_make(&rig->memory);
    rig->warnings = (Names){0};
    rig->findings = (Findings){.arena = &rig->arena, .warnings = &rig->warnings};
    rig->err = (Error){{0}};
    WriteCaller caller = {.findings = &rig->findings};
    exec_init(&caller.exec, &rig->memory, rig->store.interner);
    WriteTarget target = {&rig->working, rig->catalog, &rig->indexers, .name = "test"};
    transaction_begin(&rig->transaction, target, &caller);
    return &rig->transaction;
}

/* Commits if `status` is ENTAIL_OK and something has changed, and rolls back if not. */
static inline Status rig_end(Rig *rig, Status status) {
    Transaction *transaction = &rig->transaction;
    if (status == ENTAIL_OK) status = transaction_finish(transaction, &rig->err);
    bool changed = status == ENTAIL_OK && transaction_has_changes(transaction);
    if (changed) status = transaction_record(transaction, rig->revision + 1, &rig->record, &rig->err);
    Catalog *catalog = transaction_end(transaction, changed && status == ENTAIL_OK);
    if (catalog == NULL) {
        buffer_clear(&rig->record);
        return status;
    }
    catalog_release(rig->catalog);
    rig->catalog = catalog;
    rig->revision++;
    store_retire(&rig->store, &rig->working.edit);
    return status;
}

static inline Status rig_execute(Rig *rig, const Program *program) {
    ASSERT(program->count <= STATEMENTS_MAX);
    for (size_t i = 0; i < program->count; i++)
        TRY(transaction_execute(&rig->transaction, &program->statements[i], i, &rig->effects[i], &rig->err));
    return ENTAIL_OK;
}

static inline Status rig_try(Rig *rig, const char *text) {
    Program *program = parse_well(text, NULL);
    rig_begin(rig);
    Status status = rig_end(rig, rig_execute(rig, program));
    program_free(program);
    return status;
}

static inline void rig_commit(Rig *rig, const char *text) {
    if (rig_try(rig, text) != ENTAIL_OK) fail_msg("%s\n%s", text, rig->err.message);
}

static inline Status rig_expire(Rig *rig, int64_t now_ms, uint64_t most) {
    sim_set_wall_clock(rig->sim, now_ms);
    return rig_end(rig, transaction_expire(rig_begin(rig), most, &rig->err));
}

static inline int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* As "(1, 2) (1, 3)", sorted by that text, since a tree's order depends on where values were interned. */
static inline void print_rows(Buffer *out, const Tree *tree) {
    Buffer texts = buffer_make(&test_memory);
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, tree); row != NULL; row = cursor_next(&cursor)) {
        for (uint32_t i = 0; i < tree->layout.width; i++) {
            if (i > 0) buffer_text(&texts, ", ");
            print_literal(&texts, value_datum(row[i]));
        }
        buffer_byte(&texts, '\0');
    }
    Names sorted = {0};
    for (size_t at = 0; at < texts.length; at += strlen(texts.data + at) + 1)
        assert_true(LIST_PUSH(&test_memory, sorted, texts.data + at));
    if (sorted.count > 0) qsort((void *)sorted.items, sorted.count, sizeof *sorted.items, compare_texts);
    for (size_t i = 0; i < sorted.count; i++) buffer_printf(out, "%s(%s)", i > 0 ? " " : "", sorted.items[i]);
    LIST_FREE(&test_memory, sorted);
    buffer_free(&texts);
}

/* Checks the key's and the expiry's index against the rows, and gives the number of entries in all three. */
static inline uint64_t check_indexes(Rig *rig, const Relation *relation) {
    Savepoint savepoint = working_save(&rig->working);
    StoredRelation stored;
    assert_int_equal(stored_open(&stored, &rig->working, relation, &(Error){{0}}), ENTAIL_OK);
    uint64_t timed = 0;
    int64_t soonest = EXPIRES_NEVER;
    Word key[ARITY_MAX], found[ARITY_MAX];
    Cursor cursor;
    for (const Word *row = cursor_first(&cursor, &stored.rows.tree); row != NULL;
         row = cursor_next(&cursor)) {
        int64_t time = stored.expiry != NULL ? expiry_time(row[stored.expiry->columns[0]]) : EXPIRES_NEVER;
        timed += time != EXPIRES_NEVER;
        if (time < soonest) soonest = time;
        if (stored.key == NULL) continue;
        stored_key_of(&stored, row, key);
        assert_true(stored_find(&stored, key, found));
        assert_memory_equal(found, row, relation->arity * sizeof *row);
    }
    const Tree *by_time = &stored.by_time.tree;
    for (const Word *entry = cursor_first(&cursor, by_time); entry != NULL; entry = cursor_next(&cursor))
        assert_non_null(tree_find(&stored.rows.tree, entry + 1));
    assert_int_equal(by_time->count, timed);
    assert_int_equal(stored.by_key.tree.count, stored.key_leads ? 0 : stored.rows.tree.count);
    stored_close(&stored);
    working_roll_back(&rig->working, savepoint);
    assert_int_equal(relation_next_expiry(&rig->working, relation), soonest);
    return stored.rows.tree.count + stored.by_key.tree.count + timed;
}

static inline void count_entries(void *total, const Root *root) { *(uint64_t *)total += root->tree.count; }

static inline void print_settings(Buffer *out, const Settings *settings) {
    for (size_t i = 0; i < settings->count; i++) {
        const Setting *setting = settings->items[i];
        buffer_printf(out, " setting %d %s", (int)setting->kind, setting->name != NULL ? setting->name : "");
        for (size_t j = 0; j < setting->column_count; j++) buffer_printf(out, " %u", setting->columns[j]);
        for (size_t j = 0; j < setting->number_count; j++)
            buffer_printf(out, " =%llu", (unsigned long long)setting->numbers[j]);
    }
}

static inline void print_declarations(Buffer *out, const Declarations *declarations) {
    for (size_t i = 0; i < declarations->count; i++)
        buffer_printf(out, " %.*s;", BYTES_ARG(declarations->items[i]->text));
}

/* All that the graph holds, as text for the caller to free. It checks that the indexes are in step with the
 * rows, and that no table is left over. */
static inline Buffer rig_state(Rig *rig) {
    Buffer out = buffer_make(&test_memory);
    uint64_t expected = 0, held = 0;
    print_settings(&out, &rig->catalog->settings);
    print_declarations(&out, &rig->catalog->types);
    for (size_t i = 0; i < rig->catalog->relations.count; i++) {
        const Relation *relation = rig->catalog->relations.items[i];
        buffer_printf(&out, "\n%s/%u %d %d", relation->name, relation->arity, relation->has_facts,
                      relation->is_rule);
        for (uint32_t j = 0; relation->schema != NULL && j < relation->arity; j++) {
            const Column *column = &relation->schema->statement->columns[j];
            buffer_printf(&out, " %s: %s as %d", column->name, column->full_text, (int)column->type);
        }
        print_declarations(&out, &relation->clauses);
        print_settings(&out, &relation->settings);
        if (!relation_has_arity(relation)) continue;
        expected += check_indexes(rig, relation);
        Tree rows = stored_rows(&rig->store, &rig->working.roots, relation);
        buffer_text(&out, " rows ");
        print_rows(&out, &rows);
        for (size_t j = 0; j < relation->settings.count; j++) {
            if (relation->settings.items[j]->kind != SETTING_INDEX) continue;
            Tree entries = index_entries(&rig->store, &rig->working.roots, relation->settings.items[j]);
            buffer_text(&out, " entries ");
            print_rows(&out, &entries);
            expected += entries.count;
        }
    }
    roots_each(&rig->working.roots, count_entries, &held);
    assert_int_equal(held, expected);
    buffer_byte(&out, '\0');
    assert_false(out.failed);
    return out;
}

/* `cause` is what to blame for a difference. */
static inline void expect_state(Rig *rig, const Buffer *expected, const char *cause) {
    Buffer state = rig_state(rig);
    if (strcmp(state.data, expected->data) != 0) {
        /* cmocka would cut so long a message. */
        (void)fprintf(stderr, "wanted:%s\ngot:%s\n", expected->data, state.data);
        fail_msg("after %s", cause);
    }
    buffer_free(&state);
}
