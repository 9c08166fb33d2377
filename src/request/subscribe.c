/* The request that opens a subscription. */
#include "plan/columns.h"
#include "plan/ordering.h"
#include "request/run.h"

/* More are written off the writer. */
enum { FIRST_ROWS_IN_PLACE_MAX = 500 };

void subscription_end(Subscription *subscription) {
    mailbox_close(subscription_mailbox(subscription));
    writer_end_subscription(subscription_link(subscription)->owner, subscription);
}

static void refuse(Run *run, Status status, const char *message) {
    run->request.reply.failed_query = run->subscriber.failed_query;
    run_fail(run, status, message);
}

static void write_first_answers(Task *task) {
    Run *run = CONTAINER_OF(task, Run, task);
    Reply *reply = &run->request.reply;
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < reply->answer_count; i++) {
        Answer *answer = &reply->answers[i];
        const Statement *query = run->request.queries[i];
        status = subscription_first_answer(run->subscriber.subscription, i, query->paged ? query : NULL,
                                           &answer->first);
        answer->total_count = answer->row_count = delta_rows(answer->first);
    }
    if (status == ENTAIL_OK && !run_commit(run)) status = ENTAIL_CANCELLED;
    if (status != ENTAIL_OK) {
        subscription_end(run->subscriber.subscription);
        refuse(run, status, error_message(NULL, status));
        return;
    }
    reply->subscription = run->subscriber.subscription;
    reply->has_revision = true;
    reply->revision = run->subscriber.revision;
    run_finish(run);
}

static void answered(Subscriber *subscriber, Status status) {
    Run *run = CONTAINER_OF(subscriber, Run, subscriber);
    if (status != ENTAIL_OK) {
        refuse(run, status, run_message(run, status, subscriber->refusal));
        return;
    }
    subscription_link(subscriber->subscription)->owner = graph_hold(run->graph);
    run->task.run = write_first_answers;
    if (subscriber->first_rows > FIRST_ROWS_IN_PLACE_MAX)
        pool_submit_for(run->db->readers, &run->task, run_payer(run));
    else
        write_first_answers(&run->task);
}

static Status describe_queries(Run *run, Scope *scope, Error *err) {
    Request *request = &run->request;
    TRY_ALLOC(request->reply.answers = ARENA_ARRAY(&run->arena, Answer, request->query_count));
    request->reply.answer_count = request->query_count;
    const Statement **queries =
        arena_copy(&run->arena, request->queries, request->query_count * sizeof(Statement *));
    TRY_ALLOC(request->queries = run->subscriber.queries = queries);
    for (size_t i = 0; i < request->query_count; i++) {
        run->subscriber.failed_query = i;
        if (request->queries[i]->paged && !query_is_marked(request->queries[i]))
            return error_set(err, ENTAIL_VALIDATION,
                             "A subscription cannot have limit/offset without a sort mark, such as At:desc, "
                             "to say which rows come first.");
        TRY(query_resolve(run, scope, true, &queries[i], err));
        Answer *answer = &request->reply.answers[i];
        TRY(query_describe(run, scope, request->queries[i], answer, err));
        TRY(decimal_columns(&run->arena, scope_rulebook(scope), request->queries[i], &answer->decimals));
    }
    run->subscriber.failed_query = SIZE_MAX;
    return ENTAIL_OK;
}

static Status apply_subscribe(WriteOp *op, Group *group, Error *err) {
    Run *run = CONTAINER_OF(op, Run, op);
    Scope scope = {.catalog = group->catalog};
    TRY(run_check_wait(run, err));
    TRY(describe_queries(run, &scope, err));
    TRY(capacity_check_views(run->graph, err));
    return views_subscribe(run->graph->views, &run->subscriber, scope_rulebook(&scope), err);
}

static void fail_subscribe(WriteOp *op, Snapshot *snapshot) {
    (void)snapshot;
    refuse(CONTAINER_OF(op, Run, op), op->status, op->failure);
}

void request_subscribe(Request *request) {
    Run *run = run_of(request);
    request->program = NULL;
    if (!run_begin(run, request_subscribe)) return;
    run->subscriber = (Subscriber){request->queries,
                                   request->query_count,
                                   &run->cancelled,
                                   request->deadline_us,
                                   request->wake,
                                   request->wake_context,
                                   answered,
                                   .failed_query = SIZE_MAX,
                                   .restricted = request->restricted};
    atomic_store(&run->subscribing_to, run->graph);
    run_on_writer(run, apply_subscribe, fail_subscribe);
}
