#include "adapters/adapter.h"

#include <inttypes.h>
#include <time.h>

#include "adapters/database.h"
#include "adapters/subscriber.h"
#include "adapters/whatif.h"
#include "db/replica.h"
#include "plan/method.h"
#include "proofs/questions.h"

const Adapter ADAPTERS[ADAPTER_COUNT] = {
    {"warm", .subscribes = true},
    {"warm-fewer", .omits_methods = true, .subscribes = true},
    {"cold", .subscribes = false},
    {"cold-fewer", .omits_methods = true},
    {"lagging", .subscribes = true, .lags = true},
    {"lagging-fewer", .omits_methods = true, .subscribes = true, .lags = true},
    {"restart", .subscribes = true, .restarts = true},
    {"forgetful", .subscribes = true, .drops_retractions = true},
};

/* One commit in so many is followed by proofs, and one in so many ends in one. */
enum { COMMITS_PER_PROOF = 17, COMMITS_PER_CLOSING_PROOF = 37 };

static const uint64_t BUDGETS[] = {1, 4, 14, 34, 60, 110, 200, 400};

static Database databases[ADAPTER_COUNT][COUNT_OF(BUDGETS)];

typedef struct {
    const Adapter *adapter;
    const History *history;
    uint64_t seed;
    Verdict verdict;
    Database *database;
    const char *graph;
    Session *writer; /* Runs the history's programs, and so has its session data. */
    Session *reader; /* Has none. */
    Subscriber *subscribers;
    uint64_t revision, *revisions;
} Replay;

/* Differs from step to step and from seed to seed. */
static uint64_t dice_of(const Replay *replay) {
    return (replay->seed * 1000 + replay->verdict.step) * UINT64_C(0x9E3779B97F4A7C15);
}

static bool one_time_in(const Replay *replay, unsigned times) { return (dice_of(replay) >> 40) % times == 0; }

static Session *open_session(Replay *replay, const char *graph) {
    Session *session = NULL;
    Error err = {0};
    Status status = session_open(replay->database->db, graph, NULL, &session, &err);
    if (status != ENTAIL_OK)
        DIVERGE(&replay->verdict, "a session did not open: %s", error_message(&err, status));
    return session;
}

static void note_lag(void *context, const GraphStats *graph) { *(bool *)context |= graph->lagging_views > 0; }

static bool views_lag(const Replay *replay) {
    bool lagging = false;
    DbStats stats;
    db_stats(replay->database->db, &stats, note_lag, &lagging);
    return lagging;
}

/* Once a later write is done, the deltas of an earlier one are in the mailboxes. */
static void pass_writer(Replay *replay) { send_text(&replay->verdict, replay->reader, "+nothing_at_all[]"); }

static void take_deltas(Replay *replay) {
    for (size_t i = 0; i < replay->history->watches.count; i++)
        if (replay->subscribers[i].subscription != NULL)
            subscriber_take(&replay->subscribers[i], &replay->verdict, replay->revisions);
}

/* Waits for every delta that is due. A view that never catches up is the runner's to notice. */
static void settle(Replay *replay) {
    pass_writer(replay);
    if (replay->adapter->lags) {
        while (views_lag(replay) && replay->verdict.complaint == NULL) {
            take_deltas(replay);
            nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
        }
        pass_writer(replay);
    }
    take_deltas(replay);
    for (size_t i = 0; i < replay->history->watches.count; i++)
        if (replay->subscribers[i].subscription != NULL)
            subscriber_check(&replay->subscribers[i], &replay->verdict, replay->verdict.step);
}

/* By either of the two ways to ask. */
static void ask(Replay *replay, size_t index) {
    const Statement *query = replay->history->queries.items[index]->statement;
    const Expected *expected = &replay->history->steps.items[replay->verdict.step].expected[index];
    if (expected->is_stale) return;
    Statement copy = *query;
    Program alone = {.statements = &copy, .count = 1};
    Request *request = one_time_in(replay, 2) ? send_program(replay->reader, &alone)
                                              : send_queries(replay->reader, &query, 1, request_read);
    if (request->reply.status != ENTAIL_OK)
        DIVERGE(&replay->verdict, "the query %.*s failed: %s", BYTES_ARG(query->source),
                request->reply.message);
    else
        answer_check(&replay->verdict, query, expected->rows, &request->reply.answers[0]);
    request_free(request);
}

static void ask_watched(Replay *replay, const Watch *watch) {
    for (size_t i = 0; i < watch->count && replay->verdict.complaint == NULL; i++)
        ask(replay, watch->first + i);
}

static void run_program(Replay *replay, const Step *step) {
    if (step->program->error_count > 0 || step->program->count == 0) return;
    if (step->outcome.unmodelled != NULL) {
        if (replay->adapter->restarts && strcmp(step->text, ".compact") == 0)
            send_text(&replay->verdict, replay->writer, step->text);
        return;
    }
    bool ends_in_proof = step->outcome.writes && step->outcome.committed && step->outcome.query == NULL &&
                         replay->verdict.step > 0 && one_time_in(replay, COMMITS_PER_CLOSING_PROOF);
    Request *request = ends_in_proof
                           ? questions_close_program(&replay->verdict, replay->writer, dice_of(replay))
                           : send_program(replay->writer, step->program);
    const Reply *reply = &request->reply;
    reply_check(&replay->verdict, &step->outcome, reply);
    if (reply->status == ENTAIL_OK && reply->has_revision) {
        if (reply->revision < replay->revision)
            DIVERGE(&replay->verdict, "the revision fell from %" PRIu64 " to %" PRIu64, replay->revision,
                    reply->revision);
        replay->revision = reply->revision;
    }
    request_free(request);
}

/* A tick and what has expired go ahead of any write, and a write of nothing tells the revision that they
 * left. */
static void await_time(Replay *replay) {
    if (replay->history->reads_clock) db_tick(replay->database->db, replay->graph);
    Program *program = NULL;
    ASSERT(program_parse(db_memory(replay->database->db), bytes_of("+nothing_at_all[]"), NULL, &program) ==
           ENTAIL_OK);
    Request *request = send_program(replay->reader, program);
    replay->revision = request->reply.revision;
    request_free(request);
    program_free(program);
}

static void leave(Replay *replay) {
    for (size_t i = 0; i < replay->history->watches.count; i++) subscriber_end(&replay->subscribers[i]);
    session_close(replay->writer);
    session_close(replay->reader);
    replay->writer = replay->reader = NULL;
}

/* Where the database stays up, a restart is a new connection: the session's data goes. */
static void restart(Replay *replay) {
    if (replay->adapter->restarts) {
        leave(replay);
        if (!database_restart(replay->database, &replay->verdict, one_time_in(replay, 2))) return;
        replay->reader = open_session(replay, replay->graph);
    }
    session_close(replay->writer);
    replay->writer = open_session(replay, replay->graph);
}

static void try_ahead(Replay *replay) {
    Verdict *verdict = &replay->verdict;
    for (size_t i = 0; i < replay->history->watches.count; i++) {
        const Watch *watch = &replay->history->watches.items[i];
        if (watch->opened < verdict->step && watch_is_open(watch, verdict->step))
            whatif_check(verdict, replay->reader, watch->first);
    }
}

static void replay_step(Replay *replay) {
    const History *history = replay->history;
    const Adapter *adapter = replay->adapter;
    Verdict *verdict = &replay->verdict;
    const Step *step = &history->steps.items[verdict->step];
    for (size_t i = 0; i < history->watches.count; i++)
        if (history->watches.items[i].ended == verdict->step) subscriber_end(&replay->subscribers[i]);
    if (one_time_in(replay, 5)) try_ahead(replay);
    if (step->kind == STEP_PROGRAM) run_program(replay, step);
    int64_t time_ms = step_time_ms(step->text);
    bool reopens = step->kind == STEP_RESTART && adapter->restarts;
    if (time_ms != 0) databases_set_clock(time_ms);
    if (step->kind == STEP_RESTART) restart(replay);
    if (time_ms != 0 && !reopens) await_time(replay);
    replay->revisions[verdict->step] = replay->revision;

    bool may_differ = step->outcome.writes || step->outcome.committed || reopens || time_ms != 0;
    if (adapter->lags && may_differ) verdict->lags += views_lag(replay);
    for (size_t i = 0; i < history->watches.count && verdict->complaint == NULL; i++) {
        const Watch *watch = &history->watches.items[i];
        bool open = watch_is_open(watch, verdict->step), begins = watch->opened == verdict->step;
        if (adapter->subscribes && replay->subscribers[i].subscription == NULL &&
            (open || (begins && watch->refused)))
            subscriber_open(&replay->subscribers[i], verdict, replay->reader, replay->revision);
        if (open && (may_differ || begins)) ask_watched(replay, watch);
    }
    /* In the session that has data of its own, which a proof must not see. */
    if (may_differ && verdict->complaint == NULL && one_time_in(replay, COMMITS_PER_PROOF))
        questions_ask(verdict, replay->writer, dice_of(replay));
    if (!adapter->subscribes || verdict->complaint != NULL) return;

    /* A lagging view is often left behind, so that it has several commits to catch up on. */
    if (verdict->step + 1 == history->steps.count ||
        (may_differ && (!adapter->lags || one_time_in(replay, 3))))
        settle(replay);
    else
        take_deltas(replay);
}

static void replay_on_new_graph(Replay *replay) {
    Verdict *verdict = &replay->verdict;
    Region *region = replay->history->region;
    replay->graph = region_printf(region, "history%" PRIu64, ++replay->database->graphs_made);
    replay->writer = open_session(replay, NULL);
    if (verdict->complaint != NULL) return;
    send_text(verdict, replay->writer, region_printf(region, ".kg create %s", replay->graph));
    replay->reader = open_session(replay, replay->graph);
    for (; verdict->step < replay->history->steps.count && verdict->complaint == NULL; verdict->step++)
        replay_step(replay);
    leave(replay);
    if (verdict->complaint != NULL) return;
    Session *outside = open_session(replay, NULL);
    if (outside != NULL) send_text(verdict, outside, region_printf(region, ".kg drop %s", replay->graph));
    session_close(outside);
}

unsigned adapter_methods_off(const Adapter *adapter, uint64_t seed) {
    if (!adapter->omits_methods) return 0;
    uint64_t dice = (seed * ADAPTER_COUNT + (uint64_t)(adapter - ADAPTERS)) * UINT64_C(0x9E3779B97F4A7C15);
    dice = (dice ^ dice >> 32) * UINT64_C(0xBF58476D1CE4E5B9) >> 24;
    unsigned one = 1U << (dice >> 3) % (unsigned)__builtin_popcount(METHODS_ALL);
    switch (dice % 8) {
    case 0: return METHODS_ALL;
    case 1: return METHOD_DEMAND;
    case 2: return METHODS_ALL & ~one;
    case 3:
    case 4: return one;
    default: return one | ((unsigned)(dice >> 16) & METHODS_ALL);
    }
}

Verdict adapter_replay(const Adapter *adapter, const History *history, uint64_t seed) {
    size_t budget = adapter->lags ? (seed * UINT64_C(0x9E3779B97F4A7C15) >> 40) % COUNT_OF(BUDGETS) : 0;
    Replay replay = {
        .adapter = adapter,
        .history = history,
        .seed = seed,
        .verdict = {.history = history},
        .database = &databases[adapter - ADAPTERS][budget],
        .subscribers = NEW(history->region, Subscriber, history->watches.count),
        .revisions = NEW(history->region, uint64_t, history->steps.count),
    };
    for (size_t i = 0; i < history->watches.count; i++)
        replay.subscribers[i] = (Subscriber){.watch = &history->watches.items[i],
                                             .drops_retractions = adapter->drops_retractions};
    databases_set_clock(CLOCK_START_MS);
    DatabaseKind kind = {adapter_methods_off(adapter, seed), adapter->lags ? BUDGETS[budget] : 0,
                         adapter->restarts};
    if (replay.database->db != NULL || database_open(replay.database, kind, seed, &replay.verdict))
        replay_on_new_graph(&replay);
    /* A restart would read the logs of all earlier histories again, and the next seed omits other methods. */
    if (adapter->restarts || adapter->omits_methods) database_close(replay.database);
    return replay.verdict;
}

void adapters_close(void) {
    for (size_t i = 0; i < ADAPTER_COUNT; i++)
        for (size_t j = 0; j < COUNT_OF(BUDGETS); j++) database_close(&databases[i][j]);
}
