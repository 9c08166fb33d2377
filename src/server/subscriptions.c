#include "server/subscriptions.h"

#include <ctype.h>
#include <inttypes.h>

#include "lang/index.h"
#include "server/connection.h"
#include "source/sources.h"

static void make_ready(ClientSubscription *subscription) {
    list_append(&subscription->connection->subscriptions.ready, &subscription->link);
    connection_wake(subscription->connection);
}

static void window_ended(Timeout *timeout) { make_ready(CONTAINER_OF(timeout, ClientSubscription, window)); }

static void woken(Event *event) {
    ClientSubscription *subscription = CONTAINER_OF(event, ClientSubscription, event);
    TimeoutQueue *coalescing = &subscription->connection->server->subscriptions.coalescing;
    if (coalescing->length_ms > 0)
        timeout_start(coalescing, &subscription->window);
    else
        make_ready(subscription);
}

void client_subscription_wake(void *context) {
    ClientSubscription *subscription = context;
    inbox_post(subscription->inbox, &subscription->event);
}

void client_subscription_announced(ClientSubscription *subscription) {
    if (subscription->reports_lag) mailbox_watch_lag(subscription_mailbox(subscription->engine));
    list_append(&subscription->connection->subscriptions.ready, &subscription->link);
}

void subscriptions_open(Server *server) {
    timeout_queue_init(&server->subscriptions.coalescing, &server->loop,
                       server->config->subscription_coalesce_ms, window_ended);
}

ClientSubscription *subscriptions_find(const SubscriptionSet *subscriptions, Bytes name) {
    return map_get(&subscriptions->by_name, name);
}

static bool is_valid_name(Bytes name) {
    for (size_t i = 0; i < name.length; i++) {
        char byte = name.data[i];
        if (!isalnum((unsigned char)byte) && byte != '_' && byte != '.' && byte != ':' && byte != '-')
            return false;
    }
    return name.length > 0 && name.length <= SUBSCRIPTION_NAME_BYTES_MAX;
}

Status client_subscription_new(Connection *connection, Bytes name, size_t member_count,
                               ClientSubscription **out, Error *err) {
    Server *server = connection->server;
    const SubscriptionSet *subscriptions = &connection->subscriptions;
    uint64_t limit = server->config->ws_max_subscriptions;
    if (!is_valid_name(name))
        return error_set(err, ENTAIL_VALIDATION,
                         "Invalid subscription name '%.*s': use 1 to 128 of A-Z a-z 0-9 _ . : -",
                         BYTES_ARG(client_excerpt(name)));
    if (subscriptions_find(subscriptions, name) != NULL)
        return error_set(err, ENTAIL_CONFLICT, "Subscription '%.*s' already exists on this connection.",
                         BYTES_ARG(name));
    if (exceeds(subscriptions->members + member_count, limit))
        return error_set(err, ENTAIL_RESOURCE_EXHAUSTED,
                         "Subscription limit reached: ws_max_subscriptions allows a connection %" PRIu64
                         " queries",
                         limit);
    limit = server->config->identity_max_subscriptions;
    if (connection->identity != NULL && exceeds(connection->identity->watched_queries + member_count, limit))
        return error_set(
            err, ENTAIL_RESOURCE_EXHAUSTED,
            "Subscription limit reached: identity_max_subscriptions allows a key or a user %" PRIu64
            " queries",
            limit);

    Arena arena = arena_make(&server->memory);
    ClientSubscription *subscription = ARENA_NEW(&arena, ClientSubscription);
    name.data = arena_text(&arena, name);
    Delta **deltas = ARENA_ARRAY(&arena, Delta *, member_count);
    if (subscription == NULL || name.data == NULL || deltas == NULL) {
        arena_free(&arena);
        return ENTAIL_NO_MEMORY;
    }
    *subscription = (ClientSubscription){
        .arena = arena,
        .connection = connection,
        .inbox = &server->inbox,
        .source = {.name = name, .generation = subscriptions->generations + 1, .graph = connection->graph},
        .progress = {.deltas = deltas},
        .event = {.run = woken}};
    *out = subscription;
    return ENTAIL_OK;
}

Status client_subscription_note_reads(ClientSubscription *subscription, const Statement *const *queries,
                                      size_t count) {
    Arena *arena = &subscription->arena;
    for (size_t i = 0; subscription->reports_lag && i < count; i++)
        EACH_LITERAL(literal, queries[i]) {
            if (!literal_reads_relation(literal)) continue;
            const char *name = arena_text(arena, bytes_of(literal->atom.relation));
            TRY_ALLOC(name && ARENA_PUSH(arena, subscription->reads, name));
        }
    return ENTAIL_OK;
}

static void set_members(Connection *connection, size_t members) {
    if (connection->identity != NULL)
        connection->identity->watched_queries += members - connection->subscriptions.members;
    connection->subscriptions.members = members;
}

Status client_subscription_register(ClientSubscription *subscription) {
    SubscriptionSet *subscriptions = &subscription->connection->subscriptions;
    TRY(map_put(&subscriptions->by_name, subscription->source.name, subscription));
    set_members(subscription->connection, subscriptions->members + subscription->source.member_count);
    subscriptions->generations++;
    subscription->registered = true;
    return ENTAIL_OK;
}

static void drop_deltas(ClientSubscription *subscription) {
    for (size_t i = 0; subscription->sending && i < subscription->source.member_count; i++)
        delta_release(subscription->progress.deltas[i]);
    subscription->sending = false;
}

static void client_subscription_free(ClientSubscription *subscription) {
    if (subscription->engine != NULL) subscription_end(subscription->engine);
    inbox_withdraw(subscription->inbox, &subscription->event);
    list_remove(&subscription->link);
    list_remove(&subscription->among_timed);
    timeout_stop(&subscription->window);
    drop_deltas(subscription);
    memory_refund(&subscription->connection->server->subscribers, subscription->charged_bytes);
    arena_free(&subscription->arena);
}

void client_subscription_end(ClientSubscription *subscription) {
    if (subscription->registered) {
        SubscriptionSet *subscriptions = &subscription->connection->subscriptions;
        map_remove(&subscriptions->by_name, subscription->source.name);
        set_members(subscription->connection, subscriptions->members - subscription->source.member_count);
    }
    client_subscription_free(subscription);
}

void subscriptions_end(Connection *connection) {
    SubscriptionSet *subscriptions = &connection->subscriptions;
    Memory *memory = subscriptions->by_name.memory;
    MAP_EACH(subscription, &subscriptions->by_name, ClientSubscription)
        client_subscription_free(subscription);
    map_free(&subscriptions->by_name);
    subscriptions->by_name = map_make(memory);
    set_members(connection, 0);
}

void subscriptions_write_resets(Connection *connection, Buffer *out) {
    Error err;
    error_set(&err, ENTAIL_NOT_FOUND, "Knowledge graph '%s' was dropped.", connection->graph);
    MAP_EACH(subscription, &connection->subscriptions.by_name, ClientSubscription)
        push_write_reset(out, &subscription->source, err.message);
    subscriptions_end(connection);
}

static void reset(ClientSubscription *subscription, Buffer *out, const char *message) {
    push_write_reset(out, &subscription->source, message);
    client_subscription_end(subscription);
}

/* An error says that the rows are stale, so only its end is left to report. */
static void push_error(ClientSubscription *subscription, Buffer *out, ErrorCode code, const char *message) {
    push_write_error(out, &subscription->source, code, message);
    subscription->staleness = (Staleness){.is_stale = true};
}

static void deny(ClientSubscription *subscription, Buffer *out) {
    Connection *connection = subscription->connection;
    Error err = {0};
    Status status = principal_use_graph(&connection->principal, connection->graph, &err);
    if (status == ENTAIL_OK) return;
    /* Grants are dropped with their graph, possibly before this connection learns of the drop. */
    if (!db_has_graph(connection->server->db, connection->graph))
        error_set(&err, status, "Knowledge graph '%s' was dropped.", connection->graph);
    else if (!subscription->sending) {
        push_error(subscription, out, CODE_ACCESS_DENIED, error_message(&err, status));
        list_append(&connection->server->subscriptions.denied, &subscription->link);
        return;
    }
    reset(subscription, out, error_message(&err, status)); /* Only a reset cancels a partly sent delta. */
}

void subscriptions_retry_denied(Server *server) {
    LIST_EACH(subscription, &server->subscriptions.denied, ClientSubscription, link)
        if (connection_may_read(subscription->connection)) make_ready(subscription);
}

static bool is_restricted(const ClientSubscription *subscription) {
    return credential_is_restricted(subscription->connection->principal.credential);
}

static const char *failure_message(const ClientSubscription *subscription, Push *push) {
    const PushSource *source = &subscription->source;
    if (is_restricted(subscription))
        error_set(&push->error, push->status, "%s", message_without_cause(push->status));
    if (source->is_group && push->member < source->member_count) {
        Bytes quoted = source->members[push->member].name;
        error_wrap(&push->error, push->status, "Query '%.*s'", (int)quoted.length - 2, quoted.data + 1);
    }
    return error_message(&push->error, push->status);
}

/* Anybody's commit makes a failed view try again, so a repeated error would tell a restricted key of it. */
static void write_error(ClientSubscription *subscription, Push *push, Buffer *out) {
    if (push->status == subscription->last_error && is_restricted(subscription)) return;
    subscription->last_error = push->status;
    push_error(subscription, out, code_of_status(push->status), failure_message(subscription, push));
}

static void begin_delta(ClientSubscription *subscription, const Push *push, Buffer *out) {
    Server *server = subscription->connection->server;
    PushProgress *progress = &subscription->progress;
    *progress =
        (PushProgress){.deltas = progress->deltas, .seq = progress->seq + 1, .revision = push->revision};
    subscription->sending = true;
    subscription->last_error = ENTAIL_OK;
    server->metrics.deltas++;
    if (push->since_us > 0)
        histogram_add(&server->metrics.write_to_delta, server_now_us(server) - push->since_us);
    if (!push_can_be_framed(&subscription->source, progress))
        reset(subscription, out, "A row of the delta is too large to send: a message holds at most 16 MiB");
}

static bool has_stale_source(ClientSubscription *subscription) {
    Sources *sources = subscription->connection->server->sources;
    uint64_t version = sources_staleness_version(sources);
    if (version != subscription->sources_version)
        subscription->has_stale_source =
            sources_are_stale(sources, subscription->source.graph, &subscription->reads);
    subscription->sources_version = version;
    return subscription->has_stale_source;
}

/* A reader who never finds the mailbox empty still learns that the rows are stale. But it hears that they
 * have caught up only behind the last delta. */
static void report_lag(ClientSubscription *subscription, const Push *push, Buffer *out) {
    Server *server = subscription->connection->server;
    Staleness *staleness = &subscription->staleness;
    if (push->kind != PUSH_NONE && (push->kind != PUSH_DELTA || staleness->is_stale)) return;
    int64_t now_us = server_now_us(server);
    bool input_is_stale = server->subscriptions.node_is_stale || has_stale_source(subscription);
    int64_t since_us = input_is_stale ? now_us - STALE_AFTER_US : push->behind_since_us;
    if (staleness_update(staleness, since_us, now_us))
        push_write_staleness(out, &subscription->source, staleness->is_stale);
    if (staleness_due_us(staleness) != INT64_MAX)
        list_append(&server->subscriptions.timed, &subscription->among_timed);
}

void subscriptions_tick(Server *server) {
    int64_t now_us = server_now_us(server);
    LIST_EACH(subscription, &server->subscriptions.timed, ClientSubscription, among_timed) {
        int64_t due_us = staleness_due_us(&subscription->staleness);
        if (due_us <= now_us) mailbox_wake(subscription_mailbox(subscription->engine));
        if (due_us <= now_us || due_us == INT64_MAX) list_remove(&subscription->among_timed);
    }
    bool is_stale = server->cluster != NULL && cluster_doubt_us(server->cluster) >= STALE_AFTER_US;
    uint64_t sources_version = sources_staleness_version(server->sources);
    if (is_stale == server->subscriptions.node_is_stale &&
        sources_version == server->subscriptions.sources_version)
        return;
    server->subscriptions.sources_version = sources_version;
    server->subscriptions.node_is_stale = is_stale;
    EACH_CONNECTION(connection, server) {
        MAP_EACH(subscription, &connection->subscriptions.by_name, ClientSubscription)
            if (subscription->reports_lag) mailbox_wake(subscription_mailbox(subscription->engine));
    }
}

static void take_push(ClientSubscription *subscription, Buffer *out) {
    Push push;
    push.error.message[0] = '\0';
    mailbox_take(subscription_mailbox(subscription->engine), &push, subscription->progress.deltas);
    if (subscription->reports_lag) report_lag(subscription, &push, out);
    switch (push.kind) {
    case PUSH_NONE: list_remove(&subscription->link); break;
    case PUSH_DELTA: begin_delta(subscription, &push, out); break;
    case PUSH_ERROR: write_error(subscription, &push, out); break;
    case PUSH_RESET: reset(subscription, out, failure_message(subscription, &push)); break;
    }
}

bool subscriptions_write(Connection *connection, Buffer *out) {
    List *ready = &connection->subscriptions.ready;
    for (ClientSubscription *subscription;
         (subscription = LIST_FRONT(ready, ClientSubscription, link)) != NULL;) {
        if (out->length >= WEBSOCKET_BATCH_BYTES || out->failed) return true;
        if (!connection_may_read(connection)) {
            deny(subscription, out);
        } else if (!subscription->sending) {
            take_push(subscription, out);
        } else {
            if (push_write_next(out, &subscription->source, &subscription->progress))
                drop_deltas(subscription);
            list_append(ready, &subscription->link); /* So that a large delta does not delay small ones. */
        }
    }
    return false;
}
