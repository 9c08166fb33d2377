#include "sessions/syncer.h"

#include <unistd.h>

enum { RECORD_EVERY_US = 5 * US_PER_MS };

static void *sync_until_stopped(void *context) {
    Syncer *syncer = context;
    int64_t due_us = now_us();
    while (!atomic_load(&syncer->stopping)) {
        int64_t idle_us = due_us - now_us();
        if (idle_us > 0) {
            usleep((useconds_t)idle_us);
            due_us = now_us();
        }
        int64_t began_us = now_us();
        bare_log_append(&syncer->log);
        for (int64_t ended_us = now_us(); due_us <= began_us; due_us += RECORD_EVERY_US)
            samples_add(&syncer->latencies, ended_us - due_us);
    }
    return NULL;
}

void syncer_start(Syncer *syncer) {
    syncer->log = bare_log_open();
    int error = pthread_create(&syncer->thread, NULL, sync_until_stopped, syncer);
    if (error != 0) bench_fail("starting a thread: %s", strerror(error));
}

void syncer_stop(Syncer *syncer) {
    atomic_store(&syncer->stopping, true);
    pthread_join(syncer->thread, NULL);
    bare_log_close(&syncer->log);
}
