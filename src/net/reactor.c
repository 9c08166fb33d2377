#include "net/reactor.h"

#include "net/stream.h"

enum { DEADLINE_MS = 10000, LINGER_MS = 1000, OWN_HANDLES = 4 };

enum {
    REST_PER_WORK_MS = 10,
    QUIET_REST_MS = 6 * REST_PER_WORK_MS, /* Enough for a write, its reply and its deltas, twice over. */
    LONGEST_REST_MS = 200,
    BUSY_SLICE_MS = 1,
    NS_PER_MS = 1000000,
};

static void do_nothing(uv_idle_t *idle) { (void)idle; }

static bool is_busy(const Reactor *reactor, const DeferredCall *call) {
    return call->rested_at_ms > uv_now(reactor->loop) + QUIET_REST_MS;
}

static void count_work(const Reactor *reactor, DeferredCall *call) {
    uint64_t now_ms = uv_now(reactor->loop);
    if (call->rested_at_ms < now_ms) call->rested_at_ms = now_ms;
    if (call->rested_at_ms < now_ms + LONGEST_REST_MS) call->rested_at_ms += REST_PER_WORK_MS;
}

static bool run_first(Reactor *reactor, List *calls) {
    DeferredCall *call = LIST_POP(calls, DeferredCall, link);
    if (call == NULL) return false;
    count_work(reactor, call);
    call->run(call);
    return !list_is_empty(calls);
}

static void run_deferred(uv_prepare_t *prepare) {
    Reactor *reactor = prepare->data;
    List quiet = {0}, busy = {0};
    list_move(&quiet, &reactor->quiet_calls);
    list_move(&busy, &reactor->busy_calls);
    while (run_first(reactor, &quiet)) continue;
    if (run_first(reactor, &busy)) {
        uint64_t until_ns = uv_hrtime() + (uint64_t)BUSY_SLICE_MS * NS_PER_MS;
        while (run_first(reactor, &busy) && uv_hrtime() < until_ns) continue;
        list_move(&busy, &reactor->busy_calls);
        list_move(&reactor->busy_calls, &busy);
    }
    if (list_is_empty(&reactor->quiet_calls) && list_is_empty(&reactor->busy_calls))
        uv_idle_stop(&reactor->idle);
}

void reactor_defer(Reactor *reactor, DeferredCall *call) {
    if (list_is_linked(&call->link)) return;
    list_append(is_busy(reactor, call) ? &reactor->busy_calls : &reactor->quiet_calls, &call->link);
    if (!uv_is_closing((uv_handle_t *)&reactor->idle)) uv_idle_start(&reactor->idle, do_nothing);
}

/* The loop's time is that at which it last woke, rounded down. */
bool reactor_admits(Reactor *reactor, DeferredCall *call) {
    count_work(reactor, call);
    return !is_busy(reactor, call) || uv_hrtime() / NS_PER_MS <= uv_now(reactor->loop) + BUSY_SLICE_MS;
}

/* Even a quick reader leaves part of a large reply waiting for a moment. */
enum { ASSURED_BACKLOG_BYTES = 4 << 20 };

Status reactor_open(uv_loop_t *loop, Memory *memory, Reactor **out) {
    Reactor *reactor = MEMORY_NEW(memory, Reactor);
    TRY_ALLOC(reactor);
    reactor->loop = loop;
    reactor->memory = memory;
    memory_init_child(&reactor->backlog, memory, 0);
    reactor->backlog.claim = CLAIM_DATA;
    reactor->backlog.assured = ASSURED_BACKLOG_BYTES;
    reactor->output = buffer_make(memory);
    reactor->holders = OWN_HANDLES;
    uv_prepare_init(loop, &reactor->before_sleep);
    uv_idle_init(loop, &reactor->idle);
    timeout_queue_init(&reactor->deadlines, loop, DEADLINE_MS, stream_timed_out);
    timeout_queue_init(&reactor->lingering, loop, LINGER_MS, stream_timed_out);
    reactor->before_sleep.data = reactor->idle.data = reactor;
    reactor->deadlines.timer.data = reactor->lingering.timer.data = reactor;
    uv_prepare_start(&reactor->before_sleep, run_deferred);
    uv_unref((uv_handle_t *)&reactor->before_sleep);
    *out = reactor;
    return ENTAIL_OK;
}

void reactor_release(Reactor *reactor) {
    ASSERT(reactor->holders > 0);
    if (--reactor->holders > 0) return;
    buffer_free(&reactor->output);
    MEMORY_DELETE(reactor->memory, reactor);
}

static void handle_closed(uv_handle_t *handle) { reactor_release(handle->data); }

void reactor_close(Reactor *reactor) {
    if (reactor == NULL) return;
    streams_abort(reactor);
    uv_close((uv_handle_t *)&reactor->before_sleep, handle_closed);
    uv_close((uv_handle_t *)&reactor->idle, handle_closed);
    uv_close((uv_handle_t *)&reactor->deadlines.timer, handle_closed);
    uv_close((uv_handle_t *)&reactor->lingering.timer, handle_closed);
}

/* The timer is never moved when a timeout stops or restarts. It may then fire early, and is set again. */
static void expire_due(uv_timer_t *timer) {
    TimeoutQueue *queue = CONTAINER_OF(timer, TimeoutQueue, timer);
    uint64_t now_ms = uv_now(timer->loop);
    for (Timeout *timeout; (timeout = LIST_FRONT(&queue->running, Timeout, link)) != NULL;) {
        if (timeout->due_ms > now_ms) {
            uv_timer_start(timer, expire_due, timeout->due_ms - now_ms, 0);
            return;
        }
        timeout_stop(timeout);
        queue->expired(timeout);
    }
}

void timeout_queue_init(TimeoutQueue *queue, uv_loop_t *loop, uint64_t length_ms,
                        void (*expired)(Timeout *)) {
    uv_timer_init(loop, &queue->timer);
    uv_unref((uv_handle_t *)&queue->timer);
    queue->length_ms = length_ms;
    queue->expired = expired;
}

void timeout_queue_close(TimeoutQueue *queue) { uv_close((uv_handle_t *)&queue->timer, NULL); }

void timeout_start(TimeoutQueue *queue, Timeout *timeout) {
    if (queue->length_ms == 0) return;
    timeout->due_ms = uv_now(queue->timer.loop) + queue->length_ms;
    list_append(&queue->running, &timeout->link);
    if (!uv_is_active((uv_handle_t *)&queue->timer))
        uv_timer_start(&queue->timer, expire_due, queue->length_ms, 0);
}
