#include "eval/work.h"

/* A node is copied, compared with its original and freed, all of it out of the cache. */
enum { STEPS_BETWEEN_POLLS = 1024, STEPS_PER_NODE = 8 };

void work_init(Work *work, Memory *scratch, Interner *interner) {
    *work = (Work){.scratch = scratch, .interner = interner, .text = buffer_make(scratch)};
    work_allow(work, 0);
}

void work_free(Work *work) { buffer_free(&work->text); }

static void schedule_poll(Work *work) {
    work->next_poll = work->spent + STEPS_BETWEEN_POLLS;
    if (work->next_poll > work->spend_until) work->next_poll = work->spend_until;
}

static void charge_nodes(Work *work) {
    if (work->edit == NULL) return;
    work->spent += (work->edit->nodes_made - work->nodes_charged) * STEPS_PER_NODE;
    work->nodes_charged = work->edit->nodes_made;
}

/* Rows on their way into the trees count as they will there. */
static int64_t bytes_held(const Work *work) {
    return work->edit->bytes +
           (work->edit->memory != work->scratch ? (int64_t)memory_used(work->scratch) : 0);
}

void work_watch(Work *work, const Edit *edit) {
    charge_nodes(work);
    work->edit = edit;
    if (edit == NULL) return;
    work->bytes_before = bytes_held(work);
    work->nodes_charged = edit->nodes_made;
}

void work_allow(Work *work, uint64_t steps) {
    charge_nodes(work);
    work->spend_until = steps == 0 || steps > UINT64_MAX - work->spent ? UINT64_MAX : work->spent + steps;
    schedule_poll(work);
}

uint64_t work_left(const Work *work) {
    if (work->spend_until == UINT64_MAX) return 0;
    return work->spend_until > work->spent ? work->spend_until - work->spent : 1;
}

Status work_poll(Work *work) {
    Env *env = work->scratch->env;
    if (work->deadline_us != 0 && env->monotonic_us(env) >= work->deadline_us)
        return ENTAIL_DEADLINE_EXCEEDED;
    if (work->cancelled != NULL && atomic_load_explicit(work->cancelled, memory_order_relaxed))
        return ENTAIL_CANCELLED;
    charge_nodes(work);
    if (work->spent >= work->spend_until) return ENTAIL_OVERLOADED;
    int64_t grown = work->edit != NULL ? bytes_held(work) - work->bytes_before : 0;
    if (work->max_bytes != 0 && grown + (int64_t)work->interned_bytes > (int64_t)work->max_bytes)
        return ENTAIL_NO_MEMORY;
    schedule_poll(work);
    return ENTAIL_OK;
}

Status work_explain(Status status, Error *err) {
    if (status != ENTAIL_VALIDATION || err->message[0] != '\0') return status;
    return error_set(
        err, status,
        "The recursion did not end within max_recursion_iterations rounds. A rule that computes new "
        "values needs a bound, such as N < 100.");
}
