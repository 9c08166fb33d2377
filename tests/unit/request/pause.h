/* Stops a writer in the middle of its turn, at its next allocation. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "fixture.h"

static struct {
    void *(*allocate)(Env *env, size_t size);
    atomic_bool is_armed;
    sem_t reached, resumed;
} writer_pause;

static inline void *allocate_or_pause(Env *env, size_t size) {
    char name[16];
    if (writer_pause.is_armed && pthread_getname_np(pthread_self(), name, sizeof name) == 0 &&
        strcmp(name, "entail-write") == 0 && atomic_exchange(&writer_pause.is_armed, false)) {
        sem_post(&writer_pause.reached);
        while (sem_wait(&writer_pause.resumed) != 0) continue;
    }
    return writer_pause.allocate(env, size);
}

/* In place of fixture_open. */
static inline void fixture_open_pausable(Fixture *fixture, DbOptions options) {
    Sim *sim = sim_new(1);
    writer_pause.allocate = sim_env(sim)->allocate;
    sim_env(sim)->allocate = allocate_or_pause;
    sem_init(&writer_pause.reached, 0, 0);
    sem_init(&writer_pause.resumed, 0, 0);
    fixture_open_on(fixture, sim, options);
}

static inline void await_paused_writer(void) { assert_int_equal(sem_wait(&writer_pause.reached), 0); }
static inline void resume_writer(void) { sem_post(&writer_pause.resumed); }
