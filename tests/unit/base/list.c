#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/list.h"

typedef struct {
    char name;
    ListLink link;
} Item;

static void assert_holds(const List *list, const char *names) {
    assert_int_equal(list_is_empty(list), names[0] == '\0');
    LIST_EACH(item, list, Item, link) assert_int_equal(item->name, *names++);
    assert_string_equal(names, "");
}

static void test_members_keep_their_order_as_they_move(void **state) {
    (void)state;
    Item items[] = {{.name = 'a'}, {.name = 'b'}, {.name = 'c'}, {.name = 'd'}};
    List left = {0}, right = {0};
    assert_null(LIST_POP(&left, Item, link));
    for (size_t i = 0; i < COUNT_OF(items); i++) list_append(&left, &items[i].link);
    list_append(&left, &items[0].link);
    assert_holds(&left, "bcda");

    LIST_EACH(item, &left, Item, link)
        if (item->name != 'c') list_append(&right, &item->link);
    assert_holds(&left, "c");
    assert_holds(&right, "bda");

    list_move(&left, &right);
    list_move(&left, &right);
    assert_holds(&left, "cbda");
    assert_holds(&right, "");

    assert_ptr_equal(LIST_POP(&left, Item, link), &items[2]);
    assert_false(list_is_linked(&items[2].link));
    list_remove(&items[2].link);
    list_remove(&items[0].link);
    assert_holds(&left, "bd");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_members_keep_their_order_as_they_move)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
