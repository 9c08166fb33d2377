#include "socket/scaling.h"

#include <stdio.h>

#include "harness/server_process.h"

typedef struct {
    Scaled scaled;
    Series latency;
    double cpu_us[MAX_ROUNDS]; /* The server's, for each write of a round. */
} Arm;

static void run_round(Arm *arm, WriteFn *write, uint32_t writes, bool counts) {
    int64_t cpu_us = server_cpu_us();
    for (uint32_t i = 0; i < writes; i++) series_add(&arm->latency, write(arm->scaled.graph));
    arm->cpu_us[arm->latency.rounds] = (double)(server_cpu_us() - cpu_us) / writes;
    series_end_round(&arm->latency, counts);
}

static void finish(Arm *arm) {
    char label[64];
    snprintf(label, sizeof label, "write to delta, %u rows", arm->scaled.rows);
    series_finish(&arm->latency, label);
    double cpu_us = 0;
    for (uint32_t i = 0; i < arm->latency.rounds; i++) cpu_us += arm->cpu_us[i];
    printf("  %-36s %.1f us a write\n", "server CPU", cpu_us / arm->latency.rounds);
}

bool scaling_compare(const Sizes *sizes, WriteFn *write, Scaled small, Scaled large, double most) {
    Arm arms[] = {{.scaled = small}, {.scaled = large}};
    for (uint32_t round = 0; round <= sizes->rounds; round++)
        for (uint32_t turn = 0; turn < 2; turn++)
            run_round(&arms[(round + turn) % 2], write, sizes->requests, round > 0);
    finish(&arms[0]);
    finish(&arms[1]);
    bool holds = judge_rounds("large / small, write to delta", arms[1].latency.medians_ns,
                              arms[0].latency.medians_ns, sizes->rounds, most);
    return judge_rounds("large / small, server CPU", arms[1].cpu_us, arms[0].cpu_us, sizes->rounds, most) &&
           holds;
}

bool scaling_measure(const Sizes *sizes, const char *title, bool (*measure)(const Sizes *sizes)) {
    bool holds = true;
    for (int durable = 1; durable >= 0; durable--) {
        printf("%s, %s\n", title, durable ? "durable" : "not waiting for the sync");
        server_start(
            (const char *const[]){durable ? NULL : "ENTAIL_STORAGE__PERSIST__DURABILITY_MODE=async", NULL});
        server_print_settings("none");
        holds &= measure(sizes);
        server_stop();
    }
    return holds;
}
