/* Sorting a row buffer, and finding its rows by hash. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "store/hash_index.h"

enum { ROWS = 60000, WIDTH = 3, KEY_WIDTH = 2 };

static Word next_random(Word *state) {
    *state = *state * UINT64_C(6364136223846793005) + 1442695040888963407U;
    return *state ^ *state >> 32;
}

/* The third word numbers the rows. */
static RowBuffer make_rows(Memory *memory, Word first_mask, Word second_mask) {
    RowBuffer buffer = row_buffer_make(memory, WIDTH);
    Word state = 7;
    for (Word i = 0; i < ROWS; i++) {
        Word *row = row_buffer_add(&buffer);
        assert_non_null(row);
        row[0] = next_random(&state) & first_mask;
        row[1] = next_random(&state) & second_mask;
        row[2] = i;
    }
    return buffer;
}

typedef struct {
    const RowBuffer *original;
    Word last[KEY_WIDTH];
    bool seen[ROWS];
    size_t count, calls_left;
} Check;

static Status take(void *context, Rows *piece) {
    Check *check = context;
    for (size_t i = 0; i < piece->count; i++, check->count++) {
        const Word *row = rows_at(piece, i);
        assert_true(row[0] > check->last[0] || (row[0] == check->last[0] && row[1] >= check->last[1]));
        assert_memory_equal(row, row_buffer_at(check->original, row[2]), WIDTH * sizeof(Word));
        assert_false(check->seen[row[2]]);
        check->seen[row[2]] = true;
        words_copy(check->last, row, KEY_WIDTH);
    }
    return ENTAIL_OK;
}

static Status progress(void *context, size_t rows) {
    (void)rows;
    return ((Check *)context)->calls_left-- > 0 ? ENTAIL_OK : ENTAIL_CANCELLED;
}

static void test_every_row_comes_once_and_in_order(void **state) {
    (void)state;
    static const Word masks[][2] = {
        {UINT64_MAX, UINT64_MAX}, {0, 0}, {0, 1023}, {UINT64_C(0x8000000000000003), 7}};
    static Check check;
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    for (size_t i = 0; i < COUNT_OF(masks); i++) {
        RowBuffer original = make_rows(&memory, masks[i][0], masks[i][1]);
        RowBuffer buffer = make_rows(&memory, masks[i][0], masks[i][1]);
        check = (Check){&original, .calls_left = SIZE_MAX};
        assert_int_equal(
            row_buffer_drain_sorted(&buffer, &(SortedSink){KEY_WIDTH, take, &check, progress, &check}),
            ENTAIL_OK);
        assert_int_equal(check.count, ROWS);
        row_buffer_free(&original);
        assert_int_equal(memory_used(&memory), 0);
    }
}

static void test_a_sort_that_is_stopped_frees_all(void **state) {
    (void)state;
    static Check check;
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    RowBuffer buffer = make_rows(&memory, UINT64_MAX, 0);
    check = (Check){.calls_left = buffer.chunks.count * 3 / 2};
    assert_int_equal(
        row_buffer_drain_sorted(&buffer, &(SortedSink){KEY_WIDTH, take, &check, progress, &check}),
        ENTAIL_CANCELLED);
    assert_int_equal(memory_used(&memory), 0);
}

static void test_a_hash_index_finds_each_key_as_it_grows(void **state) {
    (void)state;
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    RowBuffer buffer = row_buffer_make(&memory, 1);
    HashIndex hash_index = hash_index_make(&buffer, 1, 12345);
    for (Word i = 0; i < ROWS; i++) {
        Word key = i % (ROWS / 2) << 20;
        uint64_t hash = hash_index_hash(&hash_index, &key);
        assert_int_equal(hash_index_reserve(&hash_index, 1), ENTAIL_OK);
        uint64_t *slot = hash_index_slot(&hash_index, &key, hash);
        assert_int_equal(*slot == 0, i < ROWS / 2);
        if (*slot == 0) {
            *row_buffer_add(&buffer) = key;
            hash_index_set(&hash_index, slot, hash);
        }
        assert_int_equal(slot_row(*slot), i % (ROWS / 2));
    }
    hash_index_free(&hash_index);
    row_buffer_free(&buffer);
    assert_int_equal(memory_used(&memory), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_row_comes_once_and_in_order),
        cmocka_unit_test(test_a_sort_that_is_stopped_frees_all),
        cmocka_unit_test(test_a_hash_index_finds_each_key_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
