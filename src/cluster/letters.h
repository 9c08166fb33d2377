/* Messages between nodes, over plain NATS, where any may be lost. A body too large for one goes ahead in
 * pieces, each of which is acknowledged, so that it floods nobody. For post.c only.
 *
 * Threads     Any. */
#pragma once

#include "cluster/node.h"

/* These numbers are sent, and so never change. */
typedef enum {
    LETTER_CALL = 1,
    LETTER_ANSWER = 2,
    LETTER_REFUSAL = 3, /* The call was not taken, and may be sent again. Its body may say why. */
    LETTER_ALIVE = 4,   /* The call still runs. */
    LETTER_NOTE = 5,
    LETTER_PIECE = 6,
} LetterKind;

typedef struct {
    LetterKind kind;
    uint64_t node; /* The other one. */
    uint64_t call;
    uint64_t position; /* Of an answer: the leader's place in the log. */
    size_t sent_ahead; /* So many bytes of the body have gone in pieces. */
    Bytes body;
} Letter;

typedef struct Letters Letters;

typedef struct {
    /* One at a time, each with its whole body. A call that finds nobody comes back as a refusal. */
    void (*receive)(void *context, const Letter *letter);
    /* Every few dozen milliseconds, on the thread that sends. */
    void (*tick)(void *context);
    void *context;
} LetterHandler;

MUST_USE Status letters_open(Cluster *cluster, LetterHandler handler, Letters **out, Error *err);
/* Sends what is queued. The handler is not called afterwards. Accepts NULL. */
void letters_close(Letters *letters);

bool letter_is_large(const Letters *letters, Bytes body);
/* For a large one: sends all but its last piece, and waits. After a failure, its receiver will never see it.
 */
MUST_USE bool letter_send_ahead(Letters *letters, Letter *letter);
/* Queues a copy of what has not been sent ahead. False if there is no memory for that. */
bool letter_send(Letters *letters, const Letter *letter);
