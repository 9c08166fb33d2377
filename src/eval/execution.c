#include "eval/execution.h"

/* A node is copied, compared with its original and freed, all of it out of the cache. */
enum { STEPS_BETWEEN_POLLS = 1024, STEPS_PER_NODE = 8 };

void exec_init(Execution *exec, Memory *scratch, Interner *interner) {
    *exec = (Execution){.scratch = scratch, .interner = interner, .text = buffer_make(scratch)};
    exec_allow(exec, 0);
}

void exec_free(Execution *exec) { buffer_free(&exec->text); }

static void schedule_poll(Execution *exec) {
    exec->next_poll = exec->spent + STEPS_BETWEEN_POLLS;
    if (exec->next_poll > exec->spend_until) exec->next_poll = exec->spend_until;
    if (exec->interruption.at != 0 && exec->next_poll > exec->interruption.at)
        exec->next_poll = exec->interruption.at;
}

static void charge_nodes(Execution *exec) {
    if (exec->edit == NULL) return;
    exec->spent += (exec->edit->nodes_made - exec->nodes_charged) * STEPS_PER_NODE;
    exec->nodes_charged = exec->edit->nodes_made;
}

/* Rows on their way into the trees count as they will there. */
static int64_t bytes_held(const Execution *exec) {
    return exec->edit->bytes +
           (exec->edit->memory != exec->scratch ? (int64_t)memory_used(exec->scratch) : 0);
}

void exec_count_nodes(Execution *exec, const Edit *edit) {
    charge_nodes(exec);
    exec->edit = edit;
    if (edit == NULL) return;
    exec->bytes_before = bytes_held(exec);
    exec->nodes_charged = edit->nodes_made;
}

void exec_allow(Execution *exec, uint64_t steps) {
    charge_nodes(exec);
    exec->spend_until = steps == 0 || steps > UINT64_MAX - exec->spent ? UINT64_MAX : exec->spent + steps;
    schedule_poll(exec);
}

void exec_interrupt_in(Execution *exec, uint64_t steps, Status (*run)(void *context), void *context) {
    charge_nodes(exec);
    exec->interruption.at = steps == 0 ? 0 : exec->spent + steps;
    exec->interruption.run = run;
    exec->interruption.context = context;
    schedule_poll(exec);
}

uint64_t exec_left(const Execution *exec) {
    if (exec->spend_until == UINT64_MAX) return 0;
    return exec->spend_until > exec->spent ? exec->spend_until - exec->spent : 1;
}

Status exec_check_stop(const Execution *exec) {
    Env *env = exec->scratch->env;
    if (exec->deadline_us != 0 && env->monotonic_us(env) >= exec->deadline_us)
        return ENTAIL_DEADLINE_EXCEEDED;
    if (exec->cancelled != NULL && atomic_load_explicit(exec->cancelled, memory_order_relaxed))
        return ENTAIL_CANCELLED;
    return ENTAIL_OK;
}

Status exec_poll(Execution *exec) {
    pool_yield();
    TRY(exec_check_stop(exec));
    charge_nodes(exec);
    if (exec->spent >= exec->spend_until) return STATUS_OVER_BUDGET;
    int64_t grown = exec->edit != NULL ? bytes_held(exec) - exec->bytes_before : 0;
    if (exec->max_bytes != 0 && grown + (int64_t)exec->interned_bytes > (int64_t)exec->max_bytes)
        return ENTAIL_NO_MEMORY;
    if (exec->on_poll != NULL) TRY(exec->on_poll(exec->poll_context, exec));
    if (exec->interruption.at != 0 && exec->spent >= exec->interruption.at) {
        exec->interruption.at = 0;
        TRY(exec->interruption.run(exec->interruption.context));
    }
    schedule_poll(exec);
    return ENTAIL_OK;
}

Status exec_explain(Status status, Error *err) {
    if (status == STATUS_NEGATIVE_FACTOR)
        return error_set(err, ENTAIL_VALIDATION,
                         "A min or max recursion multiplies or divides by a negative number, so a better row "
                         "could give a worse "
                         "result. Leave such rows out with a test, such as F >= 0.");
    if (status == STATUS_DECIMAL_OVERFLOW)
        return error_set(err, ENTAIL_VALIDATION, "A decimal would have more than %d digits before its point. Use to_float for such sizes.", DECIMAL_DIGITS_MAX);
    if (status != ENTAIL_VALIDATION || err->message[0] != '\0') return status;
    return error_set(
        err, status,
        "The recursion did not end within max_recursion_iterations rounds. A rule that computes new "
        "values needs a bound, such as N < 100.");
}
