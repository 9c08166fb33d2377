/* What a live top_k over a distance costs, under recursive permissions. */
#include "builtin/kernels.h"
#include "fixture.h"
#include "request/run.h"
#include "view/view.h"

#define KERNEL_SET plain
#define KERNEL_BYTES 16
#define KERNEL_TARGET
#include "builtin/kernel_set.h"

static atomic_size_t distances;

/* The linker takes this in place of the library's. Each Euclidean distance asks for the kernels once. */
const Kernels *kernels_widest(void) {
    distances++;
    return &plain;
}

enum { PEOPLE = 40, WATCHERS = 10, FOLDERS = 20, K = 5, NEW_DOCUMENTS = 50 };

static void add_documents(Fixture *fixture, int first, int end) {
    Buffer text = buffer_make(db_memory(fixture->db));
    buffer_text(&text, "+document[");
    for (int id = first; id < end; id++)
        buffer_printf(&text, "(%d, %d, [%d.0, %d.0]),", id, id % FOLDERS, id * 37 % 1009, id * 101 % 997);
    buffer_byte(&text, ']');
    run_text(fixture, &text, ENTAIL_OK, NULL);
}

static uint64_t steps_so_far(Fixture *fixture) {
    assert_int_equal(graph_stats(fixture).lagging_views, 0);
    return fixture->session->graph->views->exec.spent;
}

/* Everybody asks and may read everything, through a chain of folders. Only some watch. */
static uint64_t steps_for_new_documents(int documents) {
    Fixture fixture;
    Subscription *subscriptions[WATCHERS];
    DbOptions options = db_default_options();
    options.commit_budget = 0;
    fixture_open(&fixture, options);
    RUN(&fixture,
        "+opens(P, F) <- grant(P, F)\n"
        "+opens(P, F) <- opens(P, Parent), inside(F, Parent)\n"
        "+found(P, top_k<%d, Id, D:asc>) <- asks(P, Q), opens(P, F), document(Id, F, V), D = euclidean(Q, V)",
        K);
    for (int folder = 1; folder < FOLDERS; folder++) RUN(&fixture, "+inside(%d, %d)", folder, folder - 1);
    for (int person = 0; person < PEOPLE; person++)
        RUN(&fixture, "+grant(%d, 0)\n+asks(%d, [%d.5, 500.0])", person, person, person * 25);
    add_documents(&fixture, 0, documents);
    for (int i = 0; i < WATCHERS; i++)
        assert_int_equal(SUBSCRIBE(&fixture, &subscriptions[i], "?found(%d, Id, D)", i), K);

    uint64_t steps = steps_so_far(&fixture);
    distances = 0;
    for (int id = documents; id < documents + NEW_DOCUMENTS; id++) add_documents(&fixture, id, id + 1);
    steps = steps_so_far(&fixture) - steps;
    assert_int_equal(distances, NEW_DOCUMENTS * WATCHERS);

    /* Losing the best row brings in the next from the group's order, with no search for it. */
    RUN(&fixture, "+document(-1, 3, [0.5, 500.0])");
    steps_so_far(&fixture);
    distances = 0;
    RUN(&fixture, "-document(-1, 3, [0.5, 500.0])");
    steps_so_far(&fixture);
    assert_int_equal(distances, WATCHERS);

    for (int i = 0; i < WATCHERS; i++) subscription_end(subscriptions[i]);
    fixture_close(&fixture);
    return steps;
}

static void test_a_new_document_costs_one_distance_for_each_watched_query(void **state) {
    (void)state;
    uint64_t among_few = steps_for_new_documents(200);
    uint64_t among_many = steps_for_new_documents(3200);
    assert_in_range(among_many, NEW_DOCUMENTS * WATCHERS, 2 * among_few);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_new_document_costs_one_distance_for_each_watched_query)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
