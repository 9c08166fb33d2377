/* Calls to the leader. A call is sent again only when it is known not to have been taken, so it runs at most
 * once. Until there is a leader it is held. The leader keeps saying which calls still run; when it falls
 * silent on one, the outcome is unknown. */
#include "base/map.h"
#include "cluster/letters.h"

enum { HOLD_US = 10000000, SIGNS_PER_LEASE = 4, LARGE_SENDERS = 4, STUCK_AFTER_SILENCES = 4 };

struct ClusterVisit {
    Cluster *cluster;
    Letter answer;
    Buffer body;
    int64_t shown_us; /* When the caller last had a sign of life. */
    Task task;
    LIST_ENTRY(ClusterVisit) link;
};

typedef TAILQ_HEAD(Calls, ClusterCall) Calls;

typedef struct Post {
    Letters *letters;
    Pool *large; /* For what goes ahead in pieces. */
    atomic_int_fast64_t ticked_us;
    atomic_bool connected; /* At the last tick. Asking the library may wait for a write. */
    pthread_mutex_t note_lock;

    pthread_mutex_t lock; /* For the rest, and the calls' own fields. */
    Calls calls;          /* Those that are not over. */
    Map sent;             /* Of those, the ones in CALL_SENT, by id. */
    uint64_t last_id;
    LIST_HEAD(, ClusterVisit) visits;
    bool turns_away; /* Set under both locks. */
} Post;

static Bytes key_of(const uint64_t *id) { return (Bytes){(const char *)id, sizeof *id}; }

/* From here to `tick`, the lock is held. */

static void hold(Post *post, ClusterCall *call) {
    if (call->state == CALL_SENT) map_remove(&post->sent, key_of(&call->id));
    call->state = CALL_HELD;
}

static void end_call(Post *post, ClusterCall *call, Status status) {
    hold(post, call);
    TAILQ_REMOVE(&post->calls, call, link);
    call->state = CALL_OVER;
    call->status = status;
}

static Letter letter_of(const ClusterCall *call) {
    return (Letter){LETTER_CALL, call->leader, call->id, .body = call->body};
}

static void send_end(Post *post, ClusterCall *call, const Letter *letter) {
    call->state = CALL_SENT;
    call->heard_us = cluster_now_us(call->cluster);
    if (map_put(&post->sent, key_of(&call->id), call) != ENTAIL_OK || !letter_send(post->letters, letter))
        hold(post, call);
}

static void send_large_call(Task *task) {
    ClusterCall *call = CONTAINER_OF(task, ClusterCall, task);
    Post *post = call->cluster->post;
    Letter letter = letter_of(call);
    bool taken = letter_send_ahead(post->letters, &letter);
    pthread_mutex_lock(&post->lock);
    if (taken && !call->withdrawn)
        send_end(post, call, &letter);
    else
        hold(post, call);
    pthread_mutex_unlock(&post->lock);
}

static void try_to_send(Post *post, ClusterCall *call) {
    call->leader = call->cluster->leader;
    if (call->leader == 0) return;
    call->id = ++post->last_id; /* A new one, so that no word about an earlier try is taken for this one's. */
    if (letter_is_large(post->letters, call->body)) {
        call->state = CALL_SENDING;
        call->task.run = send_large_call;
        pool_submit(post->large, &call->task);
    } else {
        Letter letter = letter_of(call);
        send_end(post, call, &letter);
    }
}

/* ENTAIL_OK while it goes on. */
static Status verdict(const ClusterCall *call, int64_t now_us) {
    int64_t silence_us = call->cluster->options.lease_ms * 1500;
    if (call->state == CALL_SENT)
        return now_us - call->heard_us > silence_us ? ENTAIL_OUTCOME_UNKNOWN : ENTAIL_OK;
    if (call->state != CALL_HELD) return ENTAIL_OK;
    if (call->withdrawn) return ENTAIL_CANCELLED;
    if (call->deadline_us != 0 && now_us >= call->deadline_us) return ENTAIL_DEADLINE_EXCEEDED;
    return now_us - call->since_us > HOLD_US + silence_us ? ENTAIL_OVERLOADED : ENTAIL_OK;
}

static void show_life(Post *post, ClusterVisit *visit, int64_t now_us) {
    if (now_us - visit->shown_us < visit->cluster->options.lease_ms * 1000 / SIGNS_PER_LEASE) return;
    visit->shown_us = now_us;
    (void)letter_send(post->letters, &(Letter){LETTER_ALIVE, visit->answer.node, .call = visit->answer.call});
}

static void tick(void *context) {
    Cluster *cluster = context;
    Post *post = cluster->post;
    Calls over = TAILQ_HEAD_INITIALIZER(over);
    int64_t now_us = cluster_now_us(cluster);
    /* After a pause of our own, the leader's words may be waiting unread. */
    bool was_paused = now_us - post->ticked_us > cluster->options.lease_ms * 1000 / 2;
    bool connected = broker_is_connected(&cluster->broker);
    post->ticked_us = now_us;
    pthread_mutex_lock(&post->lock);
    for (ClusterCall *call = TAILQ_FIRST(&post->calls), *next; call != NULL; call = next) {
        next = TAILQ_NEXT(call, link);
        if (was_paused) call->heard_us = now_us;
        Status status = verdict(call, now_us);
        if (status == ENTAIL_OK && call->state == CALL_HELD && connected) try_to_send(post, call);
        if (status == ENTAIL_OK) continue;
        end_call(post, call, status);
        TAILQ_INSERT_TAIL(&over, call, link);
    }
    for (ClusterVisit *visit = LIST_FIRST(&post->visits); visit != NULL; visit = LIST_NEXT(visit, link))
        show_life(post, visit, now_us);
    post->connected = connected;
    pthread_mutex_unlock(&post->lock);
    for (ClusterCall *call = TAILQ_FIRST(&over), *next; call != NULL; call = next) {
        next = TAILQ_NEXT(call, link);
        call->done(call);
    }
}

void cluster_call(Cluster *cluster, ClusterCall *call) {
    Post *post = cluster->post;
    call->cluster = cluster;
    call->answer = buffer_make(cluster->memory);
    call->since_us = cluster_now_us(cluster);
    cluster->calls++;
    pthread_mutex_lock(&post->lock);
    TAILQ_INSERT_TAIL(&post->calls, call, link);
    if (post->connected) try_to_send(post, call);
    pthread_mutex_unlock(&post->lock);
}

bool cluster_withdraw(ClusterCall *call) {
    Post *post = call->cluster->post;
    pthread_mutex_lock(&post->lock);
    call->withdrawn |= call->state == CALL_HELD || call->state == CALL_SENDING;
    bool withdrawn = call->withdrawn;
    pthread_mutex_unlock(&post->lock);
    return withdrawn;
}

void cluster_note(Cluster *cluster, Bytes body) {
    uint64_t leader = cluster->leader;
    if (cluster->started && leader != 0 && cluster->post->connected)
        (void)letter_send(cluster->post->letters, &(Letter){LETTER_NOTE, leader, .body = body});
}

static void caught_up(ClusterWait *wait, bool reached) {
    ClusterCall *call = CONTAINER_OF(wait, ClusterCall, wait);
    call->is_behind = !reached;
    call->done(call);
}

static void receive_word(Cluster *cluster, const Letter *letter) {
    Post *post = cluster->post;
    pthread_mutex_lock(&post->lock);
    ClusterCall *call = map_get(&post->sent, key_of(&letter->call));
    if (call != NULL) call->heard_us = cluster_now_us(cluster);
    if (call != NULL) buffer_clear(&call->answer);
    if (call != NULL && letter->kind == LETTER_REFUSAL) {
        buffer_append(&call->answer, letter->body.data, letter->body.length);
        hold(post, call);
    }
    if (call != NULL && letter->kind == LETTER_ANSWER) end_call(post, call, ENTAIL_OK);
    pthread_mutex_unlock(&post->lock);
    if (call == NULL || letter->kind != LETTER_ANSWER) return;
    buffer_append(&call->answer, letter->body.data, letter->body.length);
    if (call->answer.failed) call->status = ENTAIL_OUTCOME_UNKNOWN;
    call->wait.done = caught_up;
    watch_await(cluster, &call->wait, letter->position, cluster->options.max_silence_ms);
}

static void receive_call(Cluster *cluster, const Letter *letter) {
    Post *post = cluster->post;
    ClusterVisit *visit = MEMORY_NEW(cluster->memory, ClusterVisit);
    if (visit != NULL)
        *visit = (ClusterVisit){cluster,
                                {LETTER_ANSWER, letter->node, .call = letter->call},
                                .shown_us = cluster_now_us(cluster)};
    pthread_mutex_lock(&post->lock);
    bool taken = visit != NULL && cluster->leading && !post->turns_away && cluster_is_in_touch(cluster);
    if (taken) LIST_INSERT_HEAD(&post->visits, visit, link);
    pthread_mutex_unlock(&post->lock);
    if (taken) {
        cluster->options.listener.called(cluster->options.listener.context, visit, letter->body);
    } else {
        MEMORY_DELETE(cluster->memory, visit);
        Error cause = {{0}};
        (void)cluster_get_problem(cluster, PROBLEM_APPEND, &cause);
        (void)letter_send(post->letters, &(Letter){LETTER_REFUSAL, letter->node, .call = letter->call,
                                                   .body = bytes_of(cause.message)});
    }
}

/* The lock keeps it from outlasting cluster_end_visits. */
static void receive_note(Cluster *cluster, const Letter *letter) {
    Post *post = cluster->post;
    pthread_mutex_lock(&post->note_lock);
    if (cluster->leading && !post->turns_away)
        cluster->options.listener.noted(cluster->options.listener.context, letter->body);
    pthread_mutex_unlock(&post->note_lock);
}

static void receive(void *cluster, const Letter *letter) {
    if (letter->kind == LETTER_CALL)
        receive_call(cluster, letter);
    else if (letter->kind == LETTER_NOTE)
        receive_note(cluster, letter);
    else
        receive_word(cluster, letter);
}

static void finish_visit(Task *task) {
    ClusterVisit *visit = CONTAINER_OF(task, ClusterVisit, task);
    Memory *memory = visit->cluster->memory;
    Post *post = visit->cluster->post;
    if (!visit->body.failed && letter_send_ahead(post->letters, &visit->answer))
        (void)letter_send(post->letters, &visit->answer);
    buffer_free(&visit->body);
    pthread_mutex_lock(&post->lock);
    LIST_REMOVE(visit, link);
    pthread_mutex_unlock(&post->lock);
    MEMORY_DELETE(memory, visit);
}

void cluster_answer(ClusterVisit *visit, Buffer *answer) {
    Post *post = visit->cluster->post;
    visit->body = *answer;
    *answer = buffer_make(answer->memory);
    visit->answer.body = buffer_bytes(&visit->body);
    visit->answer.position = visit->cluster->line;
    visit->task.run = finish_visit;
    if (letter_is_large(post->letters, visit->answer.body))
        pool_submit(post->large, &visit->task);
    else
        finish_visit(&visit->task);
}

bool cluster_end_visits(Cluster *cluster) {
    Post *post = cluster->post;
    cluster->broker.watchdog.is_exiting = true;
    if (post == NULL) return true;
    pthread_mutex_lock(&post->note_lock);
    pthread_mutex_lock(&post->lock);
    post->turns_away = true;
    bool none = LIST_EMPTY(&post->visits);
    pthread_mutex_unlock(&post->lock);
    pthread_mutex_unlock(&post->note_lock);
    return none;
}

Status post_open(Cluster *cluster, Error *err) {
    Post *post = cluster->post = MEMORY_NEW(cluster->memory, Post);
    TRY_ALLOC(post);
    pthread_mutex_init(&post->lock, NULL);
    pthread_mutex_init(&post->note_lock, NULL);
    TAILQ_INIT(&post->calls);
    post->ticked_us = cluster_now_us(cluster);
    post->sent = map_make(cluster->memory);
    post->last_id = cluster_random(cluster) >> 1; /* So that the ids of different nodes do not meet. */
    TRY(pool_open(cluster->memory, "entail-parcel", LARGE_SENDERS, &post->large));
    return letters_open(cluster, (LetterHandler){receive, tick, cluster}, &post->letters, err);
}

void post_close(Cluster *cluster) {
    Post *post = cluster->post;
    if (post == NULL) return;
    pool_close(post->large);
    letters_close(post->letters);
    map_free(&post->sent);
    pthread_mutex_destroy(&post->note_lock);
    pthread_mutex_destroy(&post->lock);
    MEMORY_DELETE(cluster->memory, post);
}

bool post_is_connected(const Cluster *cluster) { return cluster->post != NULL && cluster->post->connected; }

/* Each tick calls the library, and so waits for whoever holds its lock. */
bool cluster_is_stuck(const Cluster *cluster) {
    return (cluster_now_us(cluster) - cluster->post->ticked_us) / 1000 >
           STUCK_AFTER_SILENCES * cluster->options.max_silence_ms;
}
