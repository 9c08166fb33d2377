/* On the wire, to the subject entail.<name>.node.<id>.in:
 *
 *   version:1 kind:1 sender:8 call:8 position:8 offset:8, then the body from that offset on */
#include "cluster/letters.h"

#include <inttypes.h>
#include <semaphore.h>

enum { LETTER_VERSION = 1, HEADER_BYTES = 34, TICK_MS = 50, PARCEL_PATIENCE_US = 30000000 };

typedef struct Outgoing {
    STAILQ_ENTRY(Outgoing) link;
    uint64_t node;
    uint64_t bounces_as; /* The call, if it is one. */
    Buffer bytes;
} Outgoing;

/* The pieces that have come of one letter. */
typedef struct Parcel {
    LIST_ENTRY(Parcel) link;
    uint64_t call;
    int64_t touched_us;
    Buffer body;
} Parcel;

struct Letters {
    Cluster *cluster;
    LetterHandler handler;
    natsSubscription *subscription;
    sem_t delivery_ended;
    Thread sender;

    pthread_mutex_t lock;
    pthread_cond_t wanted;
    STAILQ_HEAD(, Outgoing) queue;
    LIST_HEAD(, Parcel) parcels;
    bool closing;
};

static BrokerName subject_of(const Cluster *cluster, uint64_t node, const char *last) {
    return broker_name("entail.%s.node.%016" PRIx64 ".%s", cluster->options.name, node, last);
}

static void encode(const Letters *letters, const Letter *letter, LetterKind kind, size_t length,
                   Buffer *out) {
    uint64_t numbers[] = {letters->cluster->node, letter->call, letter->position, letter->sent_ahead};
    buffer_byte(out, LETTER_VERSION);
    buffer_byte(out, (char)kind);
    buffer_append(out, numbers, sizeof numbers);
    if (length > 0) buffer_append(out, letter->body.data + letter->sent_ahead, length);
}

static bool decode(natsMsg *message, Letter *out) {
    const char *bytes = natsMsg_GetData(message);
    size_t length = (size_t)natsMsg_GetDataLength(message);
    uint64_t numbers[4];
    if (length < HEADER_BYTES || bytes[0] != LETTER_VERSION) return false;
    memcpy(numbers, bytes + 2, sizeof numbers);
    *out = (Letter){(LetterKind)bytes[1], numbers[0], numbers[1],
                    numbers[2],           numbers[3], {bytes + HEADER_BYTES, length - HEADER_BYTES}};
    return true;
}

bool letter_is_large(const Letters *letters, Bytes body) {
    return body.length > letters->cluster->broker.piece_bytes;
}

bool letter_send_ahead(Letters *letters, Letter *letter) {
    Cluster *cluster = letters->cluster;
    size_t piece_bytes = cluster->broker.piece_bytes;
    Buffer piece = buffer_make(cluster->memory);
    bool taken = true;
    for (; taken && letter->body.length - letter->sent_ahead > piece_bytes;
         letter->sent_ahead += piece_bytes) {
        natsMsg *receipt = NULL;
        buffer_clear(&piece);
        encode(letters, letter, LETTER_PIECE, piece_bytes, &piece);
        taken = !piece.failed && natsConnection_Request(&receipt, cluster->broker.connection,
                                                        subject_of(cluster, letter->node, "in").text,
                                                        piece.data, (int)piece.length, PATIENT_MS) == NATS_OK;
        natsMsg_Destroy(receipt);
    }
    buffer_free(&piece);
    return taken;
}

static void outgoing_free(Outgoing *outgoing) {
    Memory *memory = outgoing->bytes.memory;
    buffer_free(&outgoing->bytes);
    MEMORY_DELETE(memory, outgoing);
}

bool letter_send(Letters *letters, const Letter *letter) {
    Memory *memory = letters->cluster->memory;
    Outgoing *outgoing = MEMORY_NEW(memory, Outgoing);
    if (outgoing == NULL) return false;
    outgoing->node = letter->node;
    outgoing->bounces_as = letter->kind == LETTER_CALL ? letter->call : 0;
    outgoing->bytes = buffer_make(memory);
    encode(letters, letter, letter->kind, letter->body.length - letter->sent_ahead, &outgoing->bytes);
    if (outgoing->bytes.failed) {
        outgoing_free(outgoing);
        return false;
    }
    pthread_mutex_lock(&letters->lock);
    STAILQ_INSERT_TAIL(&letters->queue, outgoing, link);
    pthread_cond_signal(&letters->wanted);
    pthread_mutex_unlock(&letters->lock);
    return true;
}

static void publish(const Cluster *cluster, const Outgoing *outgoing) {
    natsConnection *connection = cluster->broker.connection;
    BrokerName to = subject_of(cluster, outgoing->node, "in");
    const Buffer *bytes = &outgoing->bytes;
    if (outgoing->bounces_as == 0) {
        (void)natsConnection_Publish(connection, to.text, bytes->data, (int)bytes->length);
        return;
    }
    BrokerName back = subject_of(cluster, cluster->node, broker_name("%" PRIx64, outgoing->bounces_as).text);
    (void)natsConnection_PublishRequest(connection, to.text, back.text, bytes->data, (int)bytes->length);
}

static void parcel_free(Parcel *parcel) {
    if (parcel == NULL) return;
    Memory *memory = parcel->body.memory;
    buffer_free(&parcel->body);
    MEMORY_DELETE(memory, parcel);
}

/* The lock is held, or no other thread is left. */
static void drop_parcels(Letters *letters, int64_t before_us) {
    for (Parcel *parcel = LIST_FIRST(&letters->parcels), *next; parcel != NULL; parcel = next) {
        next = LIST_NEXT(parcel, link);
        if (parcel->touched_us >= before_us) continue;
        LIST_REMOVE(parcel, link);
        parcel_free(parcel);
    }
}

static void *keep_sending(void *context) {
    Letters *letters = context;
    Cluster *cluster = letters->cluster;
    (void)pthread_setname_np(pthread_self(), "entail-post");
    int64_t ticked_us = 0;
    pthread_mutex_lock(&letters->lock);
    while (!letters->closing || !STAILQ_EMPTY(&letters->queue)) {
        if (STAILQ_EMPTY(&letters->queue)) condition_wait(&letters->wanted, &letters->lock, TICK_MS);
        Outgoing *outgoing = STAILQ_FIRST(&letters->queue);
        STAILQ_INIT(&letters->queue);
        int64_t now_us = cluster_now_us(cluster);
        drop_parcels(letters, now_us - PARCEL_PATIENCE_US);
        pthread_mutex_unlock(&letters->lock);
        for (Outgoing *next; outgoing != NULL; outgoing = next) {
            next = STAILQ_NEXT(outgoing, link);
            publish(cluster, outgoing);
            outgoing_free(outgoing);
        }
        if (now_us - ticked_us >= (int64_t)TICK_MS * 1000) {
            ticked_us = now_us;
            letters->handler.tick(letters->handler.context);
        }
        pthread_mutex_lock(&letters->lock);
    }
    pthread_mutex_unlock(&letters->lock);
    nats_ReleaseThreadMemory();
    return NULL;
}

/* Gives all of the body so far, which is the caller's; or NULL if a piece is missing. */
static Parcel *add_to_parcel(Letters *letters, const Letter *letter) {
    Parcel *parcel = NULL;
    pthread_mutex_lock(&letters->lock);
    LIST_FOREACH(parcel, &letters->parcels, link) {
        if (parcel->call == letter->call) break;
    }
    if (parcel != NULL) LIST_REMOVE(parcel, link);
    pthread_mutex_unlock(&letters->lock);
    if (parcel == NULL) {
        parcel = MEMORY_NEW(letters->cluster->memory, Parcel);
        if (parcel == NULL) return NULL;
        *parcel = (Parcel){.call = letter->call, .body = buffer_make(letters->cluster->memory)};
    }
    bool follows = parcel->body.length == letter->sent_ahead;
    buffer_append(&parcel->body, letter->body.data, letter->body.length);
    parcel->touched_us = cluster_now_us(letters->cluster);
    if (follows && !parcel->body.failed) return parcel;
    parcel_free(parcel);
    return NULL;
}

static void receive_piece(Letters *letters, const Letter *letter, const char *receipt_subject) {
    Parcel *parcel = add_to_parcel(letters, letter);
    if (parcel == NULL) return;
    pthread_mutex_lock(&letters->lock);
    LIST_INSERT_HEAD(&letters->parcels, parcel, link);
    pthread_mutex_unlock(&letters->lock);
    (void)natsConnection_Publish(letters->cluster->broker.connection, receipt_subject, NULL, 0);
}

static void receive_end(Letters *letters, Letter *letter) {
    Parcel *parcel = letter->sent_ahead > 0 ? add_to_parcel(letters, letter) : NULL;
    if (parcel != NULL) letter->body = buffer_bytes(&parcel->body);
    if (parcel != NULL || letter->sent_ahead == 0)
        letters->handler.receive(letters->handler.context, letter);
    else if (letter->kind == LETTER_CALL)
        (void)letter_send(letters, &(Letter){LETTER_REFUSAL, letter->node, .call = letter->call});
    parcel_free(parcel);
}

static void deliver(natsConnection *connection, natsSubscription *subscription, natsMsg *message,
                    void *context) {
    (void)connection;
    (void)subscription;
    Letters *letters = context;
    Letter letter;
    if (natsMsg_IsNoResponders(message)) {
        letter = (Letter){LETTER_REFUSAL,
                          .call = strtoull(strrchr(natsMsg_GetSubject(message), '.') + 1, NULL, 16)};
        letters->handler.receive(letters->handler.context, &letter);
    } else if (decode(message, &letter)) {
        if (letter.kind == LETTER_PIECE)
            receive_piece(letters, &letter, natsMsg_GetReply(message));
        else
            receive_end(letters, &letter);
    }
    natsMsg_Destroy(message);
}

static void end_delivery(void *context) { sem_post(&((Letters *)context)->delivery_ended); }

/* With a callback, since a subscription that is polled hides the messages that say "no responders". */
static Status subscribe(Letters *letters, Error *err) {
    Cluster *cluster = letters->cluster;
    natsSubscription *subscription = NULL;
    natsStatus status =
        natsConnection_Subscribe(&subscription, cluster->broker.connection,
                                 subject_of(cluster, cluster->node, "*").text, deliver, letters);
    if (status == NATS_OK) status = natsSubscription_SetPendingLimits(subscription, -1, -1);
    if (status == NATS_OK) status = natsSubscription_SetOnCompleteCB(subscription, end_delivery, letters);
    if (status == NATS_OK) {
        letters->subscription = subscription;
        /* NATS drops what it forbids. An empty message, which nobody reads, shows that now, not in a call. */
        (void)natsConnection_Publish(cluster->broker.connection,
                                     subject_of(cluster, cluster->node, "in").text, NULL, 0);
        (void)natsConnection_FlushTimeout(cluster->broker.connection, QUICK_MS);
        return broker_check_permissions(&cluster->broker, err);
    }
    broker_unsubscribe(&cluster->broker, subscription);
    return broker_failure(&cluster->broker, status, 0, "listening for other nodes", err);
}

Status letters_open(Cluster *cluster, LetterHandler handler, Letters **out, Error *err) {
    Letters *letters = *out = MEMORY_NEW(cluster->memory, Letters);
    TRY_ALLOC(letters);
    letters->cluster = cluster;
    letters->handler = handler;
    sem_init(&letters->delivery_ended, 0, 0);
    pthread_mutex_init(&letters->lock, NULL);
    condition_init(&letters->wanted);
    STAILQ_INIT(&letters->queue);
    TRY_ALLOC(letters->sender.runs = thread_start(&letters->sender.id, keep_sending, letters));
    return subscribe(letters, err);
}

void letters_close(Letters *letters) {
    if (letters == NULL) return;
    Broker *broker = &letters->cluster->broker;
    if (letters->subscription != NULL) {
        /* Calls that are on their way are still refused, so that their callers need not be in doubt. */
        if (!broker_is_connected(broker) ||
            natsSubscription_DrainTimeout(letters->subscription, QUICK_MS) != NATS_OK)
            (void)natsSubscription_Unsubscribe(letters->subscription);
        while (sem_wait(&letters->delivery_ended) != 0) continue;
        broker_unsubscribe(broker, letters->subscription);
    }
    pthread_mutex_lock(&letters->lock);
    letters->closing = true;
    pthread_cond_signal(&letters->wanted);
    pthread_mutex_unlock(&letters->lock);
    if (letters->sender.runs) pthread_join(letters->sender.id, NULL);
    drop_parcels(letters, INT64_MAX);
    pthread_cond_destroy(&letters->wanted);
    pthread_mutex_destroy(&letters->lock);
    sem_destroy(&letters->delivery_ended);
    MEMORY_DELETE(letters->cluster->memory, letters);
}
