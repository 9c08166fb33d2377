/* Many voice-agent sessions against a fresh, durable server: how soon a change reaches the session that it
 * concerns, and what a write costs the server. bench/README.md has the method. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "harness/server_process.h"
#include "sessions/fleet.h"
#include "sessions/syncer.h"

enum {
    /* Waking for each of 10,000 writes a second would take CPU from the server. The wait counts as latency.
     */
    TICK_US = 500,
    WINDOW_US = 10 * US_PER_SEC,
    MAX_SESSIONS = 1000000,
    MAX_SIZES = 32,
};

typedef struct {
    const char *sizes, *notify, *pack_path;
    double load_secs, rate, settle_secs;
    double max_delta_p99_ms, max_over_sync_ms, max_cores; /* 0 is no limit. */
} Options;

/* Writes arrive as a Poisson stream, and the sessions take turns in a shuffled order. The schedule never
 * waits for the server, so a stall counts against every write that it delays. */
typedef struct {
    Fleet *fleet;
    uint32_t *order;
    uint32_t turn, random;
    double mean_gap_us;
    int64_t due_us;
} Schedule;

typedef struct {
    int64_t at_us, server_cpu_us;
    uint64_t writes;
} Reading;

typedef struct {
    double delta_p99_ms, sync_p99_ms, server_cores;
} Load;

static Schedule schedule_make(Fleet *fleet, double rate, int64_t start_us) {
    Schedule schedule = {.fleet = fleet,
                         .order = bench_array(fleet->count, sizeof(uint32_t)),
                         .random = 1,
                         .mean_gap_us = US_PER_SEC / (rate * fleet->count),
                         .due_us = start_us};
    for (uint32_t i = 0; i < fleet->count; i++) {
        uint32_t place = random_next(&schedule.random) % (i + 1);
        schedule.order[i] = schedule.order[place];
        schedule.order[place] = i;
    }
    return schedule;
}

/* Sends all that is due by `by_us`, and returns when to look again. */
static int64_t send_due(Schedule *schedule, int64_t by_us) {
    Fleet *fleet = schedule->fleet;
    while (schedule->due_us <= by_us) {
        fleet_write(fleet, schedule->order[schedule->turn], schedule->due_us);
        schedule->turn = (schedule->turn + 1) % fleet->count;
        double gap_us = -log(random_next(&schedule->random) / (double)INT32_MAX) * schedule->mean_gap_us;
        schedule->due_us += gap_us < 1 ? 1 : llround(gap_us);
    }
    return (schedule->due_us + TICK_US - 1) / TICK_US * TICK_US;
}

static Reading load_until(Schedule *schedule, int64_t end_us) {
    for (int64_t now = now_us(); now < end_us; now = now_us()) {
        int64_t wake_us = send_due(schedule, now);
        loop_poll(wake_us < end_us ? wake_us : end_us);
    }
    return (Reading){now_us(), server_cpu_us(), schedule->fleet->reply_latencies.count};
}

static double cpu_per_write_us(Reading from, Reading to) {
    return (double)(to.server_cpu_us - from.server_cpu_us) / (double)(to.writes - from.writes);
}

static void print_latencies(const char *label, Samples *samples) {
    printf("  %-18s p50 %.2f ms, p99 %.2f ms, worst %.2f ms, of %zu\n", label,
           samples_percentile_ms(samples, 50), samples_percentile_ms(samples, 99),
           samples_percentile_ms(samples, 100), samples->count);
}

static void print_notifications(const Fleet *fleet) {
    double received = 0, overruns = 0;
    for (uint32_t i = 0; i < fleet->count; i++) {
        received += (double)fleet->callers[i].connection.notifications;
        overruns += (double)fleet->callers[i].connection.notices;
    }
    printf("  %-18s %.0f received; sessions were told %.0f times that they missed some\n", "notifications",
           received, overruns);
}

static bool is_within(const char *what, double figure, double limit, const char *unit) {
    if (limit == 0) return true;
    bool holds = figure <= limit;
    printf("%s%s, %.3f %s, is %s %g %s\n", holds ? "  " : "FAILED: ", what, figure, unit,
           holds ? "within" : "over", limit, unit);
    return holds;
}

static Load run_load(Fleet *fleet, const Options *options) {
    Syncer syncer = {0};
    syncer_start(&syncer);
    int64_t length_us = llround(options->load_secs * US_PER_SEC);
    int64_t window_us = length_us / 2 < WINDOW_US ? length_us / 2 : WINDOW_US;
    Schedule schedule = schedule_make(fleet, options->rate, now_us());
    clock_t own_cpu = clock();
    Reading start = load_until(&schedule, 0);
    Reading early = load_until(&schedule, start.at_us + window_us);
    Reading late = load_until(&schedule, start.at_us + length_us - window_us);
    Reading end = load_until(&schedule, start.at_us + length_us);
    own_cpu = clock() - own_cpu;
    free(schedule.order);
    syncer_stop(&syncer);

    /* These come first, since they tell why a server fell behind. */
    double secs = (double)(end.at_us - start.at_us) / US_PER_SEC;
    double cores = (double)(end.server_cpu_us - start.server_cpu_us) / US_PER_SEC / secs;
    printf("  %-18s %.0f a second\n", "writes answered", (double)end.writes / secs);
    printf("  %-18s %.3f (the generator took %.3f)\n", "server cores", cores,
           (double)own_cpu / CLOCKS_PER_SEC / secs);
    printf("  %-18s %.1f us; %.1f us in the first %g s and %.1f us in the last\n", "CPU per write",
           cpu_per_write_us(start, end), cpu_per_write_us(start, early), (double)window_us / US_PER_SEC,
           cpu_per_write_us(late, end));

    fleet_settle(fleet, llround(options->settle_secs * US_PER_SEC));
    /* A server that fell behind is charged for the writes that it had yet to answer. */
    Load load = {.delta_p99_ms = samples_percentile_ms(&fleet->delta_latencies, 99),
                 .sync_p99_ms = samples_percentile_ms(&syncer.latencies, 99),
                 .server_cores = cores * (double)fleet->reply_latencies.count / (double)end.writes};
    print_latencies("write to delta", &fleet->delta_latencies);
    print_latencies("write to reply", &fleet->reply_latencies);
    print_latencies("bare sync", &syncer.latencies);
    samples_free(&syncer.latencies);
    print_notifications(fleet);
    return load;
}

/* Whether it kept within the limits. */
static bool run_size(uint32_t sessions, const char *pack, const Options *options) {
    printf("%u sessions, each writing %g a second for %g s, notify=%s\n", sessions, options->rate,
           options->load_secs, options->notify);
    server_start((const char *const[]){NULL});
    server_print_settings(options->notify);
    Fleet fleet = {0};
    fleet_open(&fleet, pack, options->notify);
    double empty_mb = server_memory_mb();
    int64_t began_us = now_us();
    fleet_enlist(&fleet, sessions, options->notify);
    printf("  %-18s %.2f s\n", "all subscribed in", (double)(now_us() - began_us) / US_PER_SEC);
    double idle_mb = server_memory_mb();

    fleet_stagger(&fleet, llround(options->settle_secs * US_PER_SEC));
    Load load = run_load(&fleet, options);
    printf("  %-18s %.1f MB after the load; %.1f MB before it, %.1f KB for each session\n", "server memory",
           server_memory_mb(), idle_mb, (idle_mb - empty_mb) * 1024 / sessions);
    fleet_close(&fleet);
    server_stop();

    bool holds = is_within("the deltas' p99", load.delta_p99_ms, options->max_delta_p99_ms, "ms");
    holds &= is_within("the deltas' p99 less the bare sync's", load.delta_p99_ms - load.sync_p99_ms,
                       options->max_over_sync_ms, "ms");
    return is_within("the server's CPU at the full rate", load.server_cores, options->max_cores, "cores") &&
           holds;
}

static size_t parse_sizes(const char *list, uint32_t sizes[MAX_SIZES]) {
    size_t count = 0;
    do {
        list += strspn(list, ", ");
        char word[32];
        size_t length = strcspn(list, ", ");
        snprintf(word, sizeof word, "%.*s", (int)length, list);
        if (count == MAX_SIZES) bench_fail("--sessions takes at most %d sizes", MAX_SIZES);
        sizes[count++] = (uint32_t)flag_number("sessions", word, 1, MAX_SESSIONS);
        list += length;
    } while (*list != '\0');
    return count;
}

static void read_pack(const char *path, Buffer *text) {
    FILE *file = fopen(path, "re");
    if (file == NULL) bench_fail("reading %s: %s", path, strerror(errno));
    for (int byte; (byte = getc(file)) != EOF;) buffer_byte(text, (char)byte);
    if (ferror(file)) bench_fail("reading %s: %s", path, strerror(errno));
    fclose(file);
}

int main(int argc, char **argv) {
    Options options = {.sizes = "100",
                       .notify = "all",
                       .pack_path = PACK_PATH,
                       .load_secs = 30,
                       .rate = 1,
                       .settle_secs = 10};
    const Flag flags[] = {
        {"sessions", "numbers of sessions, with commas between; each gets a run", .text = &options.sizes},
        {"load-secs", "how long the load lasts", .number = &options.load_secs, 0.5, 36000},
        {"rate", "writes a second, for each session", .number = &options.rate, 0.001, 100000},
        {"notify", "all, none, or relations with commas between", .text = &options.notify},
        {"max-delta-p99-ms", "fail above this; 0 is no limit", .number = &options.max_delta_p99_ms, 0, 1e6},
        {"max-over-sync-ms", "fail if that p99 is more than this above the bare sync's; 0 is no limit",
         .number = &options.max_over_sync_ms, 0, 1e6},
        {"max-cores", "fail if the server takes more; 0 is no limit", .number = &options.max_cores, 0, 1e6},
        {"settle-secs", "after the load, how long a delta may take before it is missing",
         .number = &options.settle_secs, 0.1, 3600},
        {"pack", "the rules, which must behave as the voice agent's do", .text = &options.pack_path},
    };
    flags_parse(argc, argv, flags, COUNT_OF(flags));
    uint32_t sizes[MAX_SIZES];
    size_t size_count = parse_sizes(options.sizes, sizes);
    Buffer pack = buffer_make(bench_memory());
    read_pack(options.pack_path, &pack);

    bool passed = true;
    for (size_t i = 0; i < size_count; i++) passed &= run_size(sizes[i], bench_text(&pack), &options);
    buffer_free(&pack);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
