/* Work that grows at once keeps to one limit, and takes turns where it could not all fit. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "eval/table_budget.h"

enum { LIMIT = 1 << 20 };

static void test_claims_share_half_the_room_and_one_may_have_the_rest(void **state) {
    (void)state;
    TableBudget budget = {.limit = LIMIT};
    BudgetClaim first = {.budget = &budget}, second = first, small = first;
    BudgetClaim optional = {.budget = &budget, .is_optional = true};
    Memory memory;
    Execution exec;
    atomic_bool gives_up = true; /* So that a claim which would wait says so. */
    memory_init(&memory, env_posix(), 0);
    exec_init(&exec, &memory, NULL);
    exec.cancelled = &gives_up;

    assert_int_equal(claim_resize(&first, LIMIT / 4, &exec), ENTAIL_OK);
    assert_int_equal(claim_resize(&second, LIMIT / 4, &exec), ENTAIL_OK);
    assert_int_equal(claim_resize(&first, LIMIT / 2, &exec), ENTAIL_OK);
    assert_int_equal(claim_resize(&second, LIMIT / 4 + 1, &exec), ENTAIL_CANCELLED);
    assert_int_equal(claim_resize(&small, LIMIT / 200, &exec), ENTAIL_OK);
    assert_int_equal(claim_resize(&optional, LIMIT / 8, &exec), ENTAIL_NO_MEMORY);
    assert_int_equal(claim_resize(&first, LIMIT * 3 / 4, &exec), ENTAIL_NO_MEMORY);

    claim_end(&first);
    claim_end(&optional);
    assert_int_equal(claim_resize(&second, LIMIT * 7 / 8, &exec), ENTAIL_OK);
    claim_end(&second);
    claim_end(&small);
    assert_int_equal(budget.claimed, 0);
    exec_free(&exec);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_claims_share_half_the_room_and_one_may_have_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
