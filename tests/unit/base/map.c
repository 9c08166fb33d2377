#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/map.h"

static void test_agrees_with_an_array(void **state) {
    (void)state;
    enum { KEYS = 500 };
    uint32_t keys[KEYS];
    bool present[KEYS] = {false};
    size_t count = 0;
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Map map = map_make(&memory);
    for (uint32_t i = 0; i < KEYS; i++) keys[i] = i;
    for (uint32_t step = 0, seed = 1; step < 50000; step++) {
        seed = seed * 1664525 + 1013904223;
        uint32_t *key = &keys[(seed >> 8) % KEYS];
        Bytes bytes = {(const char *)key, sizeof *key};
        bool adds = seed >> 31 != 0;
        assert_ptr_equal(map_get(&map, bytes), present[*key] ? key : NULL);
        if (adds)
            assert_int_equal(map_put(&map, bytes, key), ENTAIL_OK);
        else
            assert_ptr_equal(map_remove(&map, bytes), present[*key] ? key : NULL);
        count += (size_t)adds - present[*key];
        present[*key] = adds;
        assert_int_equal(map.count, count);
    }
    size_t position = 0;
    for (const uint32_t *key; (key = map_next(&map, &position)) != NULL; count--) assert_true(present[*key]);
    assert_int_equal(count, 0);
    map_free(&map);
    assert_int_equal(memory_used(&memory), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_agrees_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
