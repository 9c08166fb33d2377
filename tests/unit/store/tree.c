#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "store/cursor.h"
#include "store/rows.h"
#include "store/store.h"
#include "support/sim.h"

enum { KEYS = 3000, HELD = 6, WIDEST = 40 };

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 33;
}

/* The sorted array: entry n is the payload of the nth key, or 0 if the tree lacks it. */
typedef struct {
    Word payloads[KEYS];
} Model;

static void make_row(const Tree *tree, size_t n, Word payload, Word *row) {
    for (size_t i = 0; i < tree->layout.key_width; i++) row[i] = i == 0 ? n / 50 : n % 50;
    row[tree->layout.key_width] = payload;
}

static bool is_before(const void *row, const Word *key) { return words_precede(key, row, 2); }

static void assert_holds(const Tree *tree, const Model *model) {
    Cursor cursor;
    const Word *previous = NULL;
    Word wanted[WIDEST + 1];
    const Word *row = cursor_first(&cursor, tree);
    uint64_t count = 0;
    for (size_t n = 0; n < KEYS; n++) {
        make_row(tree, n, model->payloads[n], wanted);
        assert_ptr_equal(tree_find(tree, wanted), model->payloads[n] != 0 ? row : NULL);
        if (model->payloads[n] == 0) continue;
        assert_non_null(row);
        assert_memory_equal(row, wanted, tree->layout.width * sizeof(Word));
        Cursor ranked;
        assert_ptr_equal(cursor_seek_rank(&ranked, tree, count), row);
        assert_ptr_equal(cursor_previous(&ranked), previous);
        assert_int_equal(tree_rank(tree, is_before, row), count);
        previous = row;
        row = cursor_next(&cursor);
        count++;
    }
    assert_null(row);
    assert_int_equal(tree->count, count);
    for (Word prefix = 0; prefix < KEYS / 50; prefix++) {
        const Word *first = NULL;
        const Word *last = NULL;
        for (size_t n = prefix * 50; n < prefix * 50 + 50; n++) {
            make_row(tree, n, 0, wanted);
            if (model->payloads[n] != 0) last = tree_find(tree, wanted);
            if (first == NULL) first = last;
        }
        assert_ptr_equal(tree_first_with(tree, &prefix, 1), first);
        assert_ptr_equal(tree_last_with(tree, &prefix, 1), last);
    }
}

typedef struct {
    Model model;
    size_t key_width;
} Patch;

static Status patch_model(void *context, const Word *before, const Word *after) {
    Patch *patch = context;
    const Word *row = after != NULL ? after : before;
    Word *payload = &patch->model.payloads[row[0] * 50 + row[1]];
    assert_int_equal(*payload, before != NULL ? before[patch->key_width] : 0);
    assert_int_not_equal(*payload, after != NULL ? after[patch->key_width] : 0);
    *payload = after != NULL ? after[patch->key_width] : 0;
    return ENTAIL_OK;
}

static Status merge_run(Edit *edit, Tree *tree, Model *model, size_t first, Word payload) {
    static Word rows[200 * (WIDEST + 1)];
    size_t count = 0;
    size_t fresh = 0;
    for (size_t n = first; n < KEYS && count < 200; n++) {
        make_row(tree, n, payload, rows + count++ * tree->layout.width);
        fresh += model->payloads[n] == 0;
        if (model->payloads[n] == 0) model->payloads[n] = payload;
    }
    TRY(tree_merge(edit, tree, rows, tree->layout.width, &count));
    assert_int_equal(count, fresh);
    return ENTAIL_OK;
}

static Status erase_run(Edit *edit, Tree *tree, Model *model, size_t first, size_t step) {
    static Word rows[200 * (WIDEST + 1)];
    size_t count = 0;
    for (size_t n = first; n < KEYS && count < 200; n += step) {
        make_row(tree, n, 0, rows + count++ * tree->layout.width);
        model->payloads[n] = 0;
    }
    return tree_erase_all(edit, tree, rows, tree->layout.width, count);
}

static Status flip_presence(void *context, const Word *before, const Word *after) {
    const Word *row = after != NULL ? after : before;
    Word *payload = &((Model *)context)->payloads[row[0] * 50 + row[1]];
    assert_int_equal(*payload != 0, before != NULL);
    *payload = after != NULL;
    return ENTAIL_OK;
}

static void assert_differs_within(const Tree *before, const Tree *after, const Model *then, const Model *now,
                                  Word prefix) {
    Model patched = *then;
    assert_int_equal(tree_diff_within(before, after, &prefix, 1, flip_presence, &patched), ENTAIL_OK);
    for (size_t n = 0; n < KEYS; n++)
        assert_int_equal(patched.payloads[n] != 0, (n / 50 == prefix ? now : then)->payloads[n] != 0);
}

static Status change_at_random(Edit *edit, Tree *tree, Model *model, bool shrinking, uint64_t *seed) {
    size_t n = next_random(seed) % KEYS;
    uint64_t choice = next_random(seed) % 100;
    Word row[WIDEST + 1];
    Word payload = next_random(seed) + 1;
    bool changed = false;
    make_row(tree, n, payload, row);
    if (choice < (shrinking ? 97U : 25U)) {
        TRY(tree_erase(edit, tree, row, &changed));
        assert_int_equal(changed, model->payloads[n] != 0);
        model->payloads[n] = 0;
    } else if (choice < 60) {
        TRY(tree_insert(edit, tree, row, &changed));
        assert_int_equal(changed, model->payloads[n] == 0);
        if (changed) model->payloads[n] = payload;
    } else if (choice == 61 && payload % 3 == 0) {
        return erase_run(edit, tree, model, n, 1 + payload % 4);
    } else if (choice == 60) {
        return merge_run(edit, tree, model, n, payload);
    } else {
        Word *stored = NULL;
        TRY(tree_open(edit, tree, row, &stored));
        assert_int_equal(*stored, model->payloads[n]);
        *stored = model->payloads[n] = payload;
    }
    return ENTAIL_OK;
}

static Snapshot *publish(Store *store, Edit *edit, const Tree *tree) {
    Snapshot *snapshot = snapshot_new(store);
    snapshot->source.facts = *tree;
    store_retire(store, edit);
    snapshot_take(snapshot);
    store_publish(snapshot_pin(snapshot));
    edit->stamp = store_stamp(store);
    return snapshot;
}

static void run_history(uint64_t seed, size_t key_width) {
    static Model model;
    static Model held_models[HELD];
    Snapshot *held[HELD] = {NULL};
    Sim *sim = sim_new(seed);
    Memory memory;
    Store store;
    memory_init(&memory, sim_env(sim), 0);
    assert_int_equal(store_open(&store, &memory, NULL), ENTAIL_OK);
    Edit edit = {.memory = &store.nodes, .stamp = store_stamp(&store)};
    Tree tree = tree_make(key_width, 1);
    model = (Model){0};

    for (size_t round = 0; round < 120; round++) {
        Tree tree_before = tree;
        Patch patch = {model, key_width};
        bool shrinking = round / 30 % 2 == 1;
        if (next_random(&seed) % 5 == 0) sim_fail(sim, FAULT_ALLOCATION, 1 + next_random(&seed) % 30);
        Status status = ENTAIL_OK;
        for (uint64_t left = 1 + next_random(&seed) % (shrinking ? 1500 : 300);
             left > 0 && status == ENTAIL_OK; left--)
            status = change_at_random(&edit, &tree, &model, shrinking, &seed);
        sim_heal(sim);
        if (status != ENTAIL_OK) {
            tree_discard(&edit, &tree, edit.stamp - 1);
            edit_roll_back(&edit, NULL, edit.stamp - 1);
            tree = tree_before;
            model = patch.model;
        }
        for (Word prefix = round % 10; prefix < KEYS / 50; prefix += 10)
            assert_differs_within(&tree_before, &tree, &patch.model, &model, prefix);
        assert_int_equal(tree_diff(&tree_before, &tree, true, patch_model, &patch), ENTAIL_OK);
        assert_memory_equal(&patch.model, &model, sizeof model);

        size_t slot = next_random(&seed) % HELD;
        if (held[slot] != NULL) assert_holds(&held[slot]->source.facts, &held_models[slot]);
        snapshot_release(held[slot]);
        held[slot] = publish(&store, &edit, &tree);
        held_models[slot] = model;
    }
    for (size_t slot = 0; slot < HELD; slot++) snapshot_release(held[slot]);
    assert_int_equal(memory_used(&store.nodes), edit.bytes);
    tree_clear(&edit, &tree);
    store_retire(&store, &edit);
    store_close(&store);
    sim_free(sim);
}

static void test_agrees_with_a_sorted_array_while_old_snapshots_are_held(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 3; seed++) {
        print_message("seed %d\n", (int)seed);
        run_history(seed, 2);
        run_history(seed, seed == 1 ? WIDEST : 3); /* Wide rows make a deep tree. */
    }
}

static void test_a_stalled_reader_keeps_only_what_it_can_see(void **state) {
    (void)state;
    Memory memory;
    Store store;
    uint64_t seed = 7;
    memory_init(&memory, env_posix(), 0);
    assert_int_equal(store_open(&store, &memory, NULL), ENTAIL_OK);
    Edit edit = {.memory = &store.nodes, .stamp = store_stamp(&store)};
    Tree tree = tree_make(1, 1);
    Snapshot *stalled = NULL;
    size_t one_version = 0;
    for (Word commit = 0; commit < 20000; commit++) {
        Word key = commit < 1000 ? commit : next_random(&seed) % 1000;
        Word *payload = NULL;
        assert_int_equal(tree_open(&edit, &tree, &key, &payload), ENTAIL_OK);
        *payload = commit;
        Snapshot *snapshot = publish(&store, &edit, &tree);
        if (commit == 999) {
            stalled = snapshot_pin(snapshot);
            one_version = memory_used(&store.nodes);
        }
        snapshot_release(snapshot);
    }
    assert_int_equal(memory_used(&store.nodes), 2 * one_version);
    assert_int_equal(tree_find(&stalled->source.facts, (Word[]){500})[1], 500);
    snapshot_release(stalled);
    assert_int_equal(memory_used(&store.nodes), one_version);
    tree_clear(&edit, &tree);
    store_retire(&store, &edit);
    store_close(&store);
    assert_int_equal(memory_used(&memory), 0);
}

static void test_a_fact_of_two_ints_takes_under_32_bytes(void **state) {
    (void)state;
    Memory memory;
    uint64_t seed = 3;
    memory_init(&memory, env_posix(), 0);
    Edit edit = {.memory = &memory, .stamp = 1};
    Tree tree = tree_make(2, 0);
    bool inserted = false;
    while (tree.count < 100000)
        assert_int_equal(
            tree_insert(&edit, &tree, (Word[]){next_random(&seed), next_random(&seed)}, &inserted),
            ENTAIL_OK);
    assert_in_range(memory_used(&memory) / tree.count, 16, 31);
    tree_clear(&edit, &tree);
}

static int by_words(const void *context, const Word *a, const Word *b) {
    (void)context;
    return key_compare((Layout){.key_width = 3}, a, b, 3);
}

static void test_radix_sort_agrees_with_merge_sort(void **state) {
    (void)state;
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        Rows radix = rows_make(&memory, 3);
        Rows merged = rows_make(&memory, 3);
        for (uint64_t count = 1 + next_random(&seed) % (round < 30 ? 60 : 5000); count > 0; count--) {
            Word *row = rows_add(&radix);
            for (size_t i = 0; i < 3; i++)
                row[i] = next_random(&seed) % (2 + round * round) << next_random(&seed) % (1 + round);
            words_copy(rows_add(&merged), row, 3);
        }
        assert_int_equal(rows_sort(&radix, 3), ENTAIL_OK);
        assert_int_equal(rows_sort_by(&merged, by_words, NULL), ENTAIL_OK);
        assert_memory_equal(radix.words, merged.words, radix.count * 3 * sizeof(Word));
        rows_free(&radix);
        rows_free(&merged);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_agrees_with_a_sorted_array_while_old_snapshots_are_held),
        cmocka_unit_test(test_a_stalled_reader_keeps_only_what_it_can_see),
        cmocka_unit_test(test_a_fact_of_two_ints_takes_under_32_bytes),
        cmocka_unit_test(test_radix_sort_agrees_with_merge_sort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
