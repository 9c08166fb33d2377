/* Applying the records of random transactions to a second graph gives it the state of the first. */
#include "record/apply.h"
#include "support/txn_fixture.h"

enum { SEEDS = 60, TRANSACTIONS = 120 };

/* In these, # is a small int, and @ a time close to now. */
static const char *const WRITES[] = {
    "+e[(#, #), (#, #), (#, \"text #\")]",
    "-e(#, #)",
    "-e(A, B), +e(B, A) <- e(A, B), A = #",
    "insert e(A, B) <- job(A, _, _), job(_, B, _)",
    "+job(#, #, @)",
    "+job[(#, #, @), (#, #, null), (#, #, @)]",
    "-job(A, B, T) <- job(A, B, T), A = #",
    "insert job(A, #, @) <- doc(A, _, _)",
    "+doc(#, [#.5, 1.0], [1.0, #.5])",
    "+doc[(#, [#.5, 2.0], null), (#, null, [#.5, 1.0]), (#, [#.5, 1.0], [#.5, 1.0])]",
    "-doc(I, [#.5, 1.0], W) <- doc(I, _, W)",
    "-doc(I, V, W) <- doc(I, V, W), I = #",
    "-doc(I, V, W), +doc(#, V, W) <- doc(I, V, W), I = #",
};

static const char *const DECLARATIONS[] = {
    "+job(a: Id, b: any, until: any)",
    "+doc(id: int, v: vector?, w: vector?)",
    "type Id: float",
    "type Id: any",
    ".key job(1)",
    ".key job(2) version 1",
    ".key job(1) version 2 keep #ms",
    ".key job(1) version 2",
    ".key job off",
    ".key doc(1)",
    ".key doc off",
    ".expire job 3",
    ".expire job off",
    ".index create near on doc(v) metric l2",
    ".index create far on doc(w)",
    ".index drop near",
    "+p(A) <- e(A, #)",
    ".rule remove p 1",
    ".rule clear p",
    ".rule drop p",
    ".rel drop e",
    ".rel drop job\n+job(a: Id, b: any, until: any)",
    ".rel drop doc\n+doc(id: int, v: vector?, w: vector?)\n.index create near on doc(v)",
    ".clear prefix job",
    ".clear prefix doc",
    ".strict on\n.strict off",
};

static const char *random_program(uint64_t *dice, int64_t now_ms) {
    for (size_t count = 1 + random_below(dice, 4); count > 0; count--) {
        const char *form = random_below(dice, 6) == 0
                               ? DECLARATIONS[random_below(dice, COUNT_OF(DECLARATIONS))]
                               : WRITES[random_below(dice, COUNT_OF(WRITES))];
        for (; *form != '\0'; form++) {
            long long number = (long long)random_below(dice, 5);
            if (*form == '#' || *form == '@')
                buffer_printf(&test_text, "%lld", *form == '#' ? number : now_ms + number);
            else
                buffer_byte(&test_text, *form);
        }
        buffer_byte(&test_text, '\n');
    }
    return take_text();
}

static void follow(Rig *follower, Rig *leader, const char *cause) {
    Applier applier = applier_make(&follower->memory);
    applier.working = &follower->working;
    applier.catalog = &follower->catalog;
    applier.revision = leader->revision;
    RecordReader reader = {.rest = buffer_bytes(&leader->record)};
    Error err = {{0}};
    Status status = applier_apply(&applier, &reader, &err);
    if (status == ENTAIL_OK) status = applier_flush(&applier, &err);
    if (status == ENTAIL_OK) status = record_check_end(&reader, &err);
    if (status != ENTAIL_OK) fail_msg("%s\n%s", cause, err.message);
    applier_free(&applier);
    Buffer state = rig_state(leader);
    expect_state(follower, &state, cause);
    buffer_free(&state);
}

static void test_a_record_gives_the_state_of_its_transaction(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        Rig leader, follower;
        rig_open(&leader);
        rig_open(&follower);
        rig_commit(&leader,
                   "type Id: any\n+job(a: Id, b: any, until: any)\n.key job(2) version 1\n.expire job 3\n"
                   "+doc(id: int, v: vector?, w: vector?)\n.index create near on doc(v)\n"
                   ".index create far on doc(w)");
        follow(&follower, &leader, "the set-up");
        uint64_t dice = seed;
        int64_t now_ms = START_MS;
        for (int i = 0; i < TRANSACTIONS; i++) {
            const char *program = random_program(&dice, now_ms);
            /* A refused one has no record, and so must leave the two alike. */
            (void)rig_try(&leader, program);
            follow(&follower, &leader, program);
            if (random_below(&dice, 5) > 0) continue;
            assert_int_equal(rig_expire(&leader, ++now_ms, 1 + random_below(&dice, 4)), ENTAIL_OK);
            follow(&follower, &leader, "expiry");
        }
        assert_true(leader.revision > TRANSACTIONS / 3);
        rig_close(&leader);
        rig_close(&follower);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEXT_TEST(test_a_record_gives_the_state_of_its_transaction)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
