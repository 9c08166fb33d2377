/* Many voice-agent sessions against a fresh, durable server: how soon a change reaches the session that it
 * concerns, and what a write costs the server. bench/README.md has the method. */
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "harness/server_process.h"
#include "sessions/fleet.h"

enum {
    PROBE_EVERY_US = 50 * US_PER_MS,
    /* Waking for each of 10,000 receipts a second would take CPU from the server. The wait counts as latency.
     */
    RECEIPT_TICK_US = 500,
    WINDOW_US = 10 * US_PER_SEC,
    MAX_SESSIONS = 1000000,
    MAX_SIZES = 32,
};

typedef struct {
    const char *sizes, *notify, *pack_path;
    double load_secs, rate, max_delta_p99_ms, settle_secs;
} Options;

/* Receipts arrive as a Poisson stream, and the sessions take turns in a shuffled order. The schedule never
 * waits for the server, so a stall counts against every write that it delays. */
typedef struct {
    Fleet *fleet;
    uint32_t *order;
    uint32_t turn, random;
    double mean_gap_us;
    int64_t receipt_due_us, probe_due_us;
} Schedule;

typedef struct {
    int64_t at_us, server_cpu_us;
    uint64_t writes;
} Reading;

static Schedule schedule_make(Fleet *fleet, double rate, int64_t start_us) {
    Schedule schedule = {.fleet = fleet,
                         .order = bench_array(fleet->count, sizeof(uint32_t)),
                         .random = 1,
                         .mean_gap_us = US_PER_SEC / (rate * fleet->count),
                         .receipt_due_us = start_us,
                         .probe_due_us = start_us};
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
    while (schedule->receipt_due_us <= by_us) {
        fleet_send_receipt(fleet, schedule->order[schedule->turn], schedule->receipt_due_us);
        schedule->turn = (schedule->turn + 1) % fleet->count;
        double gap_us = -log(random_next(&schedule->random) / (double)INT32_MAX) * schedule->mean_gap_us;
        schedule->receipt_due_us += gap_us < 1 ? 1 : llround(gap_us);
    }
    while (schedule->probe_due_us <= by_us &&
           fleet_send_probe(fleet, random_next(&schedule->random) % fleet->count, schedule->probe_due_us))
        schedule->probe_due_us += PROBE_EVERY_US;

    int64_t receipt_us = (schedule->receipt_due_us + RECEIPT_TICK_US - 1) / RECEIPT_TICK_US * RECEIPT_TICK_US;
    /* A probe that found no session free is tried again after the next delta, which wakes the loop. */
    return schedule->probe_due_us > by_us && schedule->probe_due_us < receipt_us ? schedule->probe_due_us
                                                                                 : receipt_us;
}

static Reading load_until(Schedule *schedule, int64_t end_us) {
    for (int64_t now = now_us(); now < end_us; now = now_us()) {
        int64_t wake_us = send_due(schedule, now);
        loop_poll(wake_us < end_us ? wake_us : end_us);
    }
    return (Reading){now_us(), server_cpu_us(), schedule->fleet->writes_answered};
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

static void run_load(Fleet *fleet, const Options *options) {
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
    fleet_settle(fleet, llround(options->settle_secs * US_PER_SEC));

    double secs = (double)(end.at_us - start.at_us) / US_PER_SEC;
    print_latencies("write to delta", &fleet->delta_latencies);
    print_latencies("write to reply", &fleet->reply_latencies);
    printf("  %-18s %.0f a second\n", "writes answered", (double)end.writes / secs);
    printf("  %-18s %.3f (the generator took %.3f)\n", "server cores",
           (double)(end.server_cpu_us - start.server_cpu_us) / US_PER_SEC / secs,
           (double)own_cpu / CLOCKS_PER_SEC / secs);
    printf("  %-18s %.1f us; %.1f us in the first %g s and %.1f us in the last\n", "CPU per write",
           cpu_per_write_us(start, end), cpu_per_write_us(start, early), (double)window_us / US_PER_SEC,
           cpu_per_write_us(late, end));
    print_notifications(fleet);
}

/* Whether the latency was within the limit. */
static bool run_size(uint32_t sessions, const char *pack, const Options *options) {
    printf("%u sessions, each writing %g a second for %g s, notify=%s\n", sessions, options->rate,
           options->load_secs, options->notify);
    server_start((const char *const[]){NULL});
    Fleet fleet = {0};
    fleet_open(&fleet, pack, options->notify);
    double empty_mb = server_memory_mb();
    int64_t began_us = now_us();
    fleet_enlist(&fleet, sessions, options->notify);
    printf("  %-18s %.2f s\n", "all subscribed in", (double)(now_us() - began_us) / US_PER_SEC);
    double idle_mb = server_memory_mb();

    run_load(&fleet, options);
    printf("  %-18s %.1f MB after the load; %.1f MB before it, %.1f KB for each session\n", "server memory",
           server_memory_mb(), idle_mb, (idle_mb - empty_mb) * 1024 / sessions);
    double p99_ms = samples_percentile_ms(&fleet.delta_latencies, 99);
    fleet_close(&fleet);
    server_stop();

    bool in_time = options->max_delta_p99_ms == 0 || p99_ms <= options->max_delta_p99_ms;
    if (!in_time) printf("FAILED: the p99 of %.2f ms is over %g ms\n", p99_ms, options->max_delta_p99_ms);
    return in_time;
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
        {"rate", "receipts a second, for each session", .number = &options.rate, 0.001, 100000},
        {"notify", "all, none, or relations with commas between", .text = &options.notify},
        {"max-delta-p99-ms", "fail above this; 0 is no limit", .number = &options.max_delta_p99_ms, 0, 1e6},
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
