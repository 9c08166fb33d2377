#include "adapters/subscriber.h"

#include <inttypes.h>

static const Statement *query_of(const Subscriber *subscriber, const Verdict *verdict, size_t member) {
    return verdict->history->queries.items[subscriber->watch->first + member]->statement;
}

static const RowSet *rows_from_texts(Verdict *verdict, const EncodedRows *texts, uint32_t arity,
                                     bool in_byte_order) {
    RowSet *rows = rowset_new(verdict->history->region, arity);
    for (size_t i = 0; i < texts->count; i++) {
        uint32_t found;
        const Cell *row = row_from_json(rows->region, texts->rows[i], &found);
        if (row == NULL || found != arity)
            DIVERGE(verdict, "a delta holds %.*s, which is no row of %u values", BYTES_ARG(texts->rows[i]),
                    arity);
        else if (rowset_add(rows, row) != i ||
                 (in_byte_order && i > 0 && bytes_compare(texts->rows[i - 1], texts->rows[i]) >= 0))
            DIVERGE(verdict, "a delta holds %.*s twice, or out of byte order", BYTES_ARG(texts->rows[i]));
    }
    return rows;
}

static void apply(Subscriber *subscriber, Verdict *verdict, size_t member, const Delta *delta,
                  bool is_first) {
    const RowSet *held = subscriber->rows[member];
    /* A page first comes in its own order. */
    const RowSet *inserted = rows_from_texts(verdict, &delta->inserted, held->arity,
                                             !(is_first && query_of(subscriber, verdict, member)->paged));
    const RowSet *retracted = rows_from_texts(verdict, &delta->retracted, held->arity, true);
    Region *region = held->region;
    RowSet *rows = rowset_without(region, held, retracted);
    const char *fault = NULL;
    if (inserted->count + retracted->count == 0) fault = "is empty";
    if (rows->count + retracted->count != held->count) fault = "retracts a row that is not held";
    for (size_t i = 0; i < inserted->count; i++)
        if (rowset_find(held, rowset_row(inserted, i)) != NO_ROW) fault = "inserts a row that is held";
    if (fault != NULL) {
        Text text = text_make(region);
        text_add(&text, "a delta of %.*s %s\n  held:      ",
                 BYTES_ARG(query_of(subscriber, verdict, member)->source), fault);
        rowset_print(&text, held);
        text_add(&text, "\n  inserted:  ");
        rowset_print(&text, inserted);
        text_add(&text, "\n  retracted: ");
        rowset_print(&text, retracted);
        verdict_complain(verdict, text.data);
    }
    if (subscriber->drops_retractions) rowset_add_all(rows, held);
    rowset_add_all(rows, inserted);
    subscriber->rows[member] = rows;
}

void subscriber_check(const Subscriber *subscriber, Verdict *verdict, size_t step) {
    const Expected *expected = verdict->history->steps.items[step].expected + subscriber->watch->first;
    for (size_t i = 0; i < subscriber->watch->count; i++)
        verdict_compare(verdict, "the subscription to", query_of(subscriber, verdict, i), expected[i].seen,
                        subscriber->rows[i]);
}

static void take_snapshot(Subscriber *subscriber, Verdict *verdict, const Reply *reply) {
    Region *region = verdict->history->region;
    const Expected *expected =
        verdict->history->steps.items[verdict->step].expected + subscriber->watch->first;
    subscriber->revision = reply->revision;
    subscriber->rows = NEW(region, const RowSet *, subscriber->watch->count);
    for (size_t i = 0; i < subscriber->watch->count; i++) {
        subscriber->rows[i] = rowset_new(region, expected[i].seen->arity);
        if (reply->answers[i].first != NULL) apply(subscriber, verdict, i, reply->answers[i].first, true);
    }
    subscriber_check(subscriber, verdict, verdict->step);
}

void subscriber_open(Subscriber *subscriber, Verdict *verdict, Session *session, uint64_t revision) {
    const Watch *watch = subscriber->watch;
    const Statement **queries = NEW(verdict->history->region, const Statement *, watch->count);
    for (size_t i = 0; i < watch->count; i++) queries[i] = query_of(subscriber, verdict, i);
    Request *request = send_queries(session, queries, watch->count, request_subscribe);
    const Reply *reply = &request->reply;
    if (reply->status == ENTAIL_OK) subscriber->subscription = reply->subscription;
    if (reply->status != (watch->refused ? ENTAIL_VALIDATION : ENTAIL_OK))
        DIVERGE(verdict, "subscription %s should be %s: %s", watch->name,
                watch->refused ? "refused as invalid" : "accepted",
                reply->status == ENTAIL_OK ? "it was accepted" : reply->message);
    else if (!watch->refused && reply->revision < revision)
        DIVERGE(verdict, "subscription %s starts at revision %" PRIu64 ", before %" PRIu64, watch->name,
                reply->revision, revision);
    else if (!watch->refused)
        take_snapshot(subscriber, verdict, reply);
    request_free(request);
}

static bool holds_rows_of(const Subscriber *subscriber, const Step *step) {
    for (size_t i = 0; i < subscriber->watch->count; i++)
        if (!rowset_equal(step->expected[subscriber->watch->first + i].seen, subscriber->rows[i]))
            return false;
    return true;
}

/* The step whose answers a delta of this revision must give, or SIZE_MAX. The engine may commit ticks of its
 * own. One of those, or an expiry before a tick, shows the step before it or the change of time after it. */
static size_t step_of(const Subscriber *subscriber, const Verdict *verdict, const uint64_t *revisions,
                      uint64_t revision) {
    const History *history = verdict->history;
    size_t step = verdict->step;
    while (step > subscriber->watch->opened && revisions[step] > revision) step--;
    if (revisions[step] == revision) return step;
    if (!history->reads_clock || revisions[step] > revision) return SIZE_MAX;
    const Step *before = &history->steps.items[step];
    bool time_moves = step < verdict->step && step_time_ms(before[1].text) != 0;
    return time_moves && !holds_rows_of(subscriber, before) ? step + 1 : step;
}

static void take_delta(Subscriber *subscriber, Verdict *verdict, const uint64_t *revisions, uint64_t revision,
                       Delta **deltas) {
    const Watch *watch = subscriber->watch;
    bool any = false;
    for (size_t i = 0; i < watch->count; i++) {
        if (deltas[i] == NULL) continue;
        any = true;
        apply(subscriber, verdict, i, deltas[i], false);
        delta_release(deltas[i]);
    }
    verdict->deltas++;
    size_t step = step_of(subscriber, verdict, revisions, revision);
    if (!any)
        DIVERGE(verdict, "subscription %s got a push in which nothing changed", watch->name);
    else if (revision <= subscriber->revision || step == SIZE_MAX)
        DIVERGE(verdict, "subscription %s got revision %" PRIu64 ", which is no commit after %" PRIu64,
                watch->name, revision, subscriber->revision);
    else
        subscriber_check(subscriber, verdict, step);
    subscriber->revision = revision;
}

void subscriber_take(Subscriber *subscriber, Verdict *verdict, const uint64_t *revisions) {
    Delta **deltas = NEW(verdict->history->region, Delta *, subscriber->watch->count);
    while (verdict->complaint == NULL) {
        Push push;
        mailbox_take(subscription_mailbox(subscriber->subscription), &push, deltas);
        if (push.kind == PUSH_NONE) return;
        if (push.kind == PUSH_DELTA)
            take_delta(subscriber, verdict, revisions, push.revision, deltas);
        else
            DIVERGE(verdict, "subscription %s failed: %s", subscriber->watch->name,
                    error_message(&push.error, push.status));
    }
}

void subscriber_end(Subscriber *subscriber) {
    if (subscriber->subscription != NULL) subscription_end(subscriber->subscription);
    subscriber->subscription = NULL;
}
