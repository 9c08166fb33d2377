/* The writer's side of a mailbox. For this folder only. */
#pragma once

#include <pthread.h>

#include "view/mailbox.h"

/* A net delta in two parts, so that adding a few rows to very many does not copy them all each time. */
typedef struct {
    Delta *earlier, *later;
} NetDelta;

/* What waits for one query. The reader gets `ready`, then the error if there is one, then `after_error`. */
typedef struct {
    NetDelta ready, after_error;
    /* The writer's alone: changes that the other queries of the group have not caught up with. */
    NetDelta held;
} MemberQueue;

typedef struct {
    uint64_t revision;
    int64_t since_us; /* 0 while nothing waits. */
} DeltaTime;

struct Mailbox {
    pthread_mutex_t lock;
    MemberQueue *queues;
    size_t count;
    DeltaTime ready, after_error;
    Status error, reset;
    size_t failed_member;
    Memory *memory;
    char *explanation;       /* Of the error; NULL if its status says all. */
    int64_t behind_since_us; /* Only the writer changes it, so the writer reads it without the lock. */
    bool armed, closed, watches_lag;
    void (*wake)(void *context);
    void *wake_context;
};

void mailbox_init(Mailbox *mailbox, Memory *memory, MemberQueue *queues, size_t count);
void mailbox_free(Mailbox *mailbox);

/* Adds to what is held for one query. */
void mailbox_hold(Mailbox *mailbox, size_t member, Delta *delta);
/* Lets the reader have all that is held, which makes every query exact at this revision. */
void mailbox_release(Mailbox *mailbox, DeltaTime time);
/* Says since when, on the monotonic clock, what has been released is behind the newest commit, or with 0 that
 * it is current. Call it after the release that makes it so. It takes no lock if nothing changes. */
void mailbox_set_behind(Mailbox *mailbox, int64_t since_us);
/* For when nothing was released: a mailbox that is behind already keeps its time. */
static inline void mailbox_fall_behind(Mailbox *mailbox, int64_t since_us) {
    if (mailbox->behind_since_us == 0) mailbox_set_behind(mailbox, since_us);
}
/* It is behind from now, until mailbox_set_behind says otherwise. */
void mailbox_fail(Mailbox *mailbox, size_t member, Status error, const char *explanation);
void mailbox_reset(Mailbox *mailbox, Status cause);

/* Replaces the explanation with a copy of `text`, or with NULL if that is empty or memory runs out. */
void explanation_set(Memory *memory, char **explanation, const char *text);
