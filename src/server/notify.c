#include "server/notify.h"

#include "server/connection.h"

enum {
    /* A round costs a socket write for each recipient, so rounds are rarer among many. */
    ROUND_MS = 10,
    SLOW_ROUND_MS = 20,
    MANY_RECIPIENTS = 64,
    /* The write may have caused the notification, as `.kg create` does before it ends. */
    ROUNDS_AFTER_A_WRITE = 5,
    VISITS_PER_TURN = 16, /* Between which the loop serves replies and deltas. */
    TOPIC_BYTES = GRAPH_NAME_BYTES_MAX + RELATION_NAME_BYTES_MAX + 2,
};

/* In `incoming`, each is followed by its graph, subject and operation, each ended by a zero. */
typedef struct {
    ChangeKind kind;
    uint64_t count, origin;
    int64_t wall_ms;
} ChangeHeader;

typedef struct Notification {
    ChangeKind kind;
    Buffer text; /* The graph and the subject, each ended by a zero, and then the frame. */
    size_t subject_at, frame_at;
} Notification;

/* All of a graph, as "graph/", or one name in it, as "graph/name". */
typedef struct {
    List members;
    size_t key_length;
    char key[];
} Topic;

typedef struct Membership {
    ListLink link;
    Topic *topic;
    Connection *connection;
} Membership;

static Notification *ring_at(const Notifier *notifier, uint64_t seq) {
    ASSERT(seq <= notifier->newest + 1 &&
           seq + notifier->ring_size > notifier->newest); /* Not overwritten. */
    return &notifier->ring[seq % notifier->ring_size];
}

static void append_text(Buffer *out, const char *text) { buffer_append(out, text, strlen(text) + 1); }

void notifier_changed(void *context, const Change *change) {
    Server *server = context;
    Notifier *notifier = &server->notifier;
    ChangeHeader header = {change->kind, change->count, (uintptr_t)change->origin,
                           server->env->wall_ms(server->env)};
    pthread_mutex_lock(&notifier->lock);
    Buffer *incoming = &notifier->incoming;
    size_t before = incoming->length;
    buffer_append(incoming, &header, sizeof header);
    append_text(incoming, change->graph);
    append_text(incoming, change->subject != NULL ? change->subject : "");
    append_text(incoming, change->operation);
    bool lost = incoming->failed;
    if (lost) incoming->length = before;
    incoming->failed = false;
    notifier->last_assigned += !lost;
    bool drops = change->kind == CHANGE_GRAPH && strcmp(change->operation, "dropped") == 0;
    if (drops) append_text(&notifier->dropped, change->graph);
    bool post = (before == 0 || drops) && !notifier->posted;
    notifier->posted |= post;
    pthread_mutex_unlock(&notifier->lock);
    if (post) inbox_post(&server->inbox, &notifier->event);
    if (lost) LOG_ERROR("There was no memory for a notification of graph '%s'", change->graph);
}

static bool is_visible(Connection *connection, const Notification *notification, uint64_t seq) {
    const Recipient *recipient = &connection->recipient;
    const char *graph = notification->text.data;
    if (notification->text.failed) return false;
    if (notification->kind == CHANGE_GRAPH && principal_is_admin(&connection->principal)) return true;
    if (seq <= recipient->graph_since || strcmp(graph, connection->graph) != 0) return false;
    bool wanted = recipient->names.count == 0 || notification->kind == CHANGE_GRAPH;
    for (size_t i = 0; !wanted && i < recipient->names.count; i++)
        wanted = strcmp(recipient->names.items[i], graph + notification->subject_at) == 0;
    return wanted && connection_may_read(connection);
}

/* The notifications between its cursor and `seq` were not for this recipient. */
static void mark_pending(Notifier *notifier, Recipient *recipient, uint64_t seq) {
    if (list_is_linked(&recipient->pending) || recipient->cursor >= seq) return;
    recipient->cursor = seq - 1;
    list_append(&notifier->pending, &recipient->pending);
    if (recipient->cursor < notifier->floor) notifier->floor = recipient->cursor;
}

static void clear_pending(Recipient *recipient) {
    list_remove(&recipient->pending);
    list_remove(&recipient->queued);
    recipient->due = false;
    recipient->rounds_waited = 0;
}

void recipient_write_notices(Connection *connection, Buffer *out) {
    Recipient *recipient = &connection->recipient;
    if (recipient->owes_gap) connection_write_notice(connection, out, NOTICE_REPLAY_GAP);
    if (recipient->owes_missed) connection_write_notice(connection, out, NOTICE_NOTIFICATIONS_MISSED);
    recipient->owes_gap = recipient->owes_missed = false;
}

bool recipient_write(Connection *connection, Buffer *out, bool now) {
    Recipient *recipient = &connection->recipient;
    const Notifier *notifier = &connection->server->notifier;
    recipient_write_notices(connection, out);
    if (!list_is_linked(&recipient->pending) || !(now || recipient->due)) return false;
    for (recipient->due = true; recipient->cursor < notifier->newest;) {
        if (out->length >= WEBSOCKET_BATCH_BYTES) return true;
        const Notification *next = ring_at(notifier, ++recipient->cursor);
        if (is_visible(connection, next, recipient->cursor))
            buffer_append(out, next->text.data + next->frame_at, next->text.length - next->frame_at);
    }
    clear_pending(recipient);
    return false;
}

static void evict_for(Connection *connection, uint64_t seq) {
    Recipient *recipient = &connection->recipient;
    const Notifier *notifier = &connection->server->notifier;
    /* A client that keeps reading must not lose anything to our own batching. */
    recipient->due = true;
    websocket_flush(&connection->socket);
    if (!recipient->following || recipient->cursor >= seq) return;
    recipient->cursor = seq;
    if (!is_visible(connection, ring_at(notifier, seq), seq)) return;
    recipient->owes_missed = true;
    if (++recipient->missed > notifier->ring_size) connection_close(connection, NOTICE_SLOW_CONSUMER);
}

static void evict(Notifier *notifier, uint64_t seq) {
    if (seq <= notifier->floor) return;
    notifier->floor = UINT64_MAX;
    LIST_EACH(connection, &notifier->pending, Connection, recipient.pending) {
        if (connection->recipient.cursor < seq) evict_for(connection, seq);
        if (connection->recipient.cursor < notifier->floor) notifier->floor = connection->recipient.cursor;
    }
}

static Bytes topic_key(char key[TOPIC_BYTES], const char *graph, const char *name) {
    char *end = mempcpy(key, graph, strnlen(graph, GRAPH_NAME_BYTES_MAX));
    *end++ = '/';
    end = mempcpy(end, name, strnlen(name, RELATION_NAME_BYTES_MAX));
    return (Bytes){key, (size_t)(end - key)};
}

static void notify_topic(Notifier *notifier, const char *graph, const char *name) {
    char key[TOPIC_BYTES];
    Topic *topic = map_get(&notifier->topics, topic_key(key, graph, name));
    if (topic == NULL) return;
    LIST_EACH(member, &topic->members, Membership, link)
        mark_pending(notifier, &member->connection->recipient, notifier->newest);
}

static void notify_graph_change(Server *server) {
    Notifier *notifier = &server->notifier;
    EACH_CONNECTION(connection, server) {
        if (connection->recipient.following &&
            is_visible(connection, ring_at(notifier, notifier->newest), notifier->newest))
            mark_pending(notifier, &connection->recipient, notifier->newest);
    }
}

static void publish(Server *server, const ChangeHeader *change, const char *graph, const char *subject,
                    const char *operation) {
    static const struct {
        const char *type, *subject_key;
    } forms[] = {[CHANGE_FACTS] = {"persistent_update", "relation"},
                 [CHANGE_RULE] = {"rule_change", "rule_name"},
                 [CHANGE_SCHEMA] = {"schema_change", "entity"},
                 [CHANGE_GRAPH] = {"kg_change", NULL}};
    Notifier *notifier = &server->notifier;
    uint64_t seq = notifier->newest + 1;
    if (seq > notifier->ring_size) evict(notifier, seq - notifier->ring_size);

    Notification *notification = ring_at(notifier, seq);
    Buffer *out = &notification->text;
    notification->kind = change->kind;
    out->memory = &server->memory;
    buffer_clear(out);
    append_text(out, graph);
    notification->subject_at = out->length;
    append_text(out, subject);
    notification->frame_at = encode_open(out, forms[change->kind].type, "", (Bytes){0});
    encode_text(out, "knowledge_graph", graph);
    if (change->kind != CHANGE_GRAPH) encode_text(out, forms[change->kind].subject_key, subject);
    encode_text(out, "operation", operation);
    if (change->kind == CHANGE_FACTS) encode_number(out, "count", change->count);
    if (change->kind == CHANGE_FACTS && change->origin != 0) encode_session_id(out, server, change->origin);
    encode_number(out, "timestamp_ms", (uint64_t)change->wall_ms);
    encode_number(out, "seq", seq);
    encode_close(out, notification->frame_at);
    notifier->newest = seq;

    if (change->kind == CHANGE_GRAPH) {
        notify_graph_change(server);
    } else if (notifier->recipients > 0) {
        notify_topic(notifier, graph, "");
        notify_topic(notifier, graph, subject);
    }
}

static void collect(Server *server) {
    Notifier *notifier = &server->notifier;
    pthread_mutex_lock(&notifier->lock);
    Buffer changes = notifier->incoming;
    notifier->incoming = notifier->spare;
    pthread_mutex_unlock(&notifier->lock);
    inbox_run(&server->inbox);

    for (size_t at = 0; at < changes.length;) {
        ChangeHeader change;
        memcpy(&change, changes.data + at, sizeof change);
        const char *graph = changes.data + at + sizeof change;
        const char *subject = graph + strlen(graph) + 1;
        const char *operation = subject + strlen(subject) + 1;
        at = (size_t)(operation + strlen(operation) + 1 - changes.data);
        publish(server, &change, graph, subject, operation);
    }
    buffer_clear(&changes);
    notifier->spare = changes;
}

static void begin_round(uv_timer_t *timer) {
    Server *server = CONTAINER_OF(timer, Server, notifier.timer);
    Notifier *notifier = &server->notifier;
    collect(server);
    LIST_EACH(recipient, &notifier->pending, Recipient, pending)
        if (!list_is_linked(&recipient->queued)) list_append(&notifier->queued, &recipient->queued);
    if (!list_is_empty(&notifier->queued)) reactor_defer(server->reactor, &notifier->visit);
}

static void schedule_round(Notifier *notifier) {
    if (!uv_is_active((uv_handle_t *)&notifier->timer))
        uv_timer_start(&notifier->timer, begin_round,
                       notifier->recipients > MANY_RECIPIENTS ? SLOW_ROUND_MS : ROUND_MS, 0);
}

/* The sessions on a dropped graph do not wait for the round: by then, a new graph may have its name. */
static void changes_arrived(Event *event) {
    Server *server = CONTAINER_OF(event, Server, notifier.event);
    Notifier *notifier = &server->notifier;
    pthread_mutex_lock(&notifier->lock);
    Buffer dropped = notifier->dropped;
    notifier->dropped = buffer_make(dropped.memory);
    notifier->posted = false;
    pthread_mutex_unlock(&notifier->lock);
    for (size_t at = 0; at < dropped.length; at += strlen(dropped.data + at) + 1)
        connections_leave_graph(server, dropped.data + at);
    buffer_free(&dropped);
    schedule_round(notifier);
}

/* Some clients lose a reply that reaches them in the same read as an earlier notification. So a connection
 * with requests in progress waits for a round, during which its notifications can follow its next reply. */
static void visit_recipients(DeferredCall *call) {
    Server *server = CONTAINER_OF(call, Server, notifier.visit);
    Notifier *notifier = &server->notifier;
    for (size_t visits = 0; visits < VISITS_PER_TURN && !list_is_empty(&notifier->queued); visits++) {
        Connection *connection = LIST_POP(&notifier->queued, Connection, recipient.queued);
        const Pipeline *pipeline = &connection->pipeline;
        bool busy = pipeline->count > 0 || uv_now(&server->loop) < pipeline->replied_ms + ROUND_MS / 2;
        unsigned rounds_to_wait = pipeline_is_running_barrier(pipeline) ? ROUNDS_AFTER_A_WRITE : busy;
        if (connection->recipient.rounds_waited < rounds_to_wait) {
            connection->recipient.rounds_waited++;
            schedule_round(notifier);
        } else {
            connection->recipient.due = true;
            websocket_flush(&connection->socket);
        }
    }
    if (!list_is_empty(&notifier->queued)) reactor_defer(server->reactor, call);
}

void notifier_flush(Server *server) {
    Notifier *notifier = &server->notifier;
    collect(server);
    LIST_EACH(connection, &notifier->pending, Connection, recipient.pending) {
        connection->recipient.due = true;
        websocket_flush(&connection->socket);
    }
}

static size_t membership_count(const Recipient *recipient) {
    return recipient->names.count > 0 ? recipient->names.count : 1;
}

static void leave_topics(Notifier *notifier, Recipient *recipient) {
    for (size_t i = 0; i < membership_count(recipient); i++) {
        Topic *topic = recipient->memberships[i].topic;
        recipient->memberships[i].topic = NULL;
        list_remove(&recipient->memberships[i].link);
        if (topic == NULL || !list_is_empty(&topic->members)) continue;
        map_remove(&notifier->topics, (Bytes){topic->key, topic->key_length});
        memory_free(notifier->topics.memory, topic, sizeof *topic + topic->key_length);
    }
}

static Topic *find_topic(Notifier *notifier, Bytes key) {
    Topic *topic = map_get(&notifier->topics, key);
    if (topic != NULL) return topic;
    topic = memory_zalloc(notifier->topics.memory, sizeof *topic + key.length);
    if (topic == NULL) return NULL;
    topic->key_length = key.length;
    memcpy(topic->key, key.data, key.length);
    if (map_put(&notifier->topics, (Bytes){topic->key, key.length}, topic) == ENTAIL_OK) return topic;
    memory_free(notifier->topics.memory, topic, sizeof *topic + key.length);
    return NULL;
}

Status recipient_change_graph(Connection *connection) {
    Recipient *recipient = &connection->recipient;
    Notifier *notifier = &connection->server->notifier;
    if (!recipient->following) return ENTAIL_OK;
    pthread_mutex_lock(&notifier->lock);
    recipient->graph_since = notifier->last_assigned;
    pthread_mutex_unlock(&notifier->lock);
    leave_topics(notifier, recipient);
    for (size_t i = 0; i < membership_count(recipient); i++) {
        char key[TOPIC_BYTES];
        Membership *membership = &recipient->memberships[i];
        const char *name = recipient->names.count > 0 ? recipient->names.items[i] : "";
        TRY_ALLOC(membership->topic = find_topic(notifier, topic_key(key, connection->graph, name)));
        membership->connection = connection;
        list_append(&membership->topic->members, &membership->link);
    }
    return ENTAIL_OK;
}

Status recipient_start(Connection *connection) {
    Recipient *recipient = &connection->recipient;
    Notifier *notifier = &connection->server->notifier;
    ASSERT(!recipient->following);
    if (credential_is_restricted(connection->principal.credential)) {
        recipient->muted = true;
        recipient->resumes = false; /* A replay_gap would tell where the stream stands. */
    }
    if (!recipient->muted) {
        TRY_ALLOC(recipient->memberships =
                      ARENA_ARRAY(&recipient->arena, Membership, membership_count(recipient)));
        recipient->following = true;
        notifier->recipients++;
        TRY(recipient_change_graph(connection));
    }
    pthread_mutex_lock(&notifier->lock);
    uint64_t head = recipient->muted ? notifier->last_assigned : recipient->graph_since;
    pthread_mutex_unlock(&notifier->lock);

    bool replays = recipient->resumes && recipient->same_epoch && recipient->cursor <= head &&
                   head - recipient->cursor <= notifier->ring_size;
    recipient->owes_gap = recipient->resumes && !replays;
    if (!replays) recipient->cursor = head;
    recipient->graph_since = recipient->cursor;
    if (recipient->following && recipient->cursor < notifier->newest) {
        mark_pending(notifier, recipient, recipient->cursor + 1);
        recipient->due = true;
    }
    return ENTAIL_OK;
}

void recipient_stop(Connection *connection) {
    Recipient *recipient = &connection->recipient;
    if (!recipient->following) return;
    recipient->following = false;
    connection->server->notifier.recipients--;
    leave_topics(&connection->server->notifier, recipient);
    clear_pending(recipient);
}

Status notifier_open(Server *server) {
    Notifier *notifier = &server->notifier;
    pthread_mutex_init(&notifier->lock, NULL);
    notifier->incoming = notifier->dropped = notifier->spare = buffer_make(&server->memory);
    notifier->topics = map_make(&server->memory);
    notifier->event.run = changes_arrived;
    notifier->visit.run = visit_recipients;
    uv_timer_init(&server->loop, &notifier->timer);
    size_t size = server->config->notification_buffer_size;
    TRY_ALLOC(notifier->ring = memory_zalloc(&server->memory, size * sizeof(Notification)));
    notifier->ring_size = size;
    return ENTAIL_OK;
}

void notifier_close(Server *server) {
    Notifier *notifier = &server->notifier;
    uv_close((uv_handle_t *)&notifier->timer, NULL);
    deferred_cancel(&notifier->visit);
    for (size_t i = 0; i < notifier->ring_size; i++) buffer_free(&notifier->ring[i].text);
    memory_free(&server->memory, notifier->ring, notifier->ring_size * sizeof(Notification));
    buffer_free(&notifier->incoming);
    buffer_free(&notifier->dropped);
    buffer_free(&notifier->spare);
    map_free(&notifier->topics);
    pthread_mutex_destroy(&notifier->lock);
}
