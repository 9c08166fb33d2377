/* Subscriptions that cannot be maintained, since one of their queries asks an approximate index. For this
 * folder only.
 *
 * After each commit that touches what it reads, all of such a subscription's queries are answered again on
 * one snapshot, and compared with what its mailbox has been told. A change of rules can move a subscription
 * from its views to a rerun, and back; its reader sees only deltas.
 *
 * Threads     The graph's writer, but for the tasks. */
#pragma once

#include "view/view.h"

enum { RERUN_TASKS_MAX = 3 };

typedef struct RerunTask RerunTask;
typedef struct Trigger Trigger;

typedef struct {
    Program *query;
    Key plan;        /* Tells whether a change of rules concerns it. */
    Delta *answer;   /* As inserted rows. */
    Delta *in_order; /* For a page, and only until the subscription is live: the same in the query's order. */
} RerunMember;

/* It is freed once it has ended, is not due, and has no task. */
struct Rerun {
    Views *views;
    Subscription *subscription; /* NULL once it has ended. */
    ListLink link;              /* Among all that have not. */

    LIST(Trigger *) triggers;
    bool searches, reads_clock;

    /* Changes that no task has seen, or will. */
    bool pending;
    int64_t pending_since_us;
    ListLink among_due;
    RerunTask *tasks[RERUN_TASKS_MAX]; /* In the order of their launch. */
    size_t task_count;

    uint64_t revision; /* Of the last outcome that was published; 0 before the first. */
    Status failure;    /* That outcome's, as are the next two. */
    size_t failed_query;
    char *explanation; /* Or NULL. */

    /* When it no longer searches, a replacement subscribes to views and hands its members over. */
    bool may_return;
    Subscriber replacement;
    atomic_bool never;

    size_t count;
    const Statement **queries;
    RerunMember members[];
};

/* rerun.c */

/* For a subscription that has no channels, and whose first answer is to come. */
MUST_USE Status rerun_subscribe(Views *views, Subscription *subscription, Rulebook rulebook, Error *err);
void rerun_end(Rerun *rerun);
void rerun_free_if_done(Rerun *rerun);
void rerun_note_change(Rerun *rerun);
/* It cannot go on: a live subscription is reset, and a waiting one refused. */
void rerun_give_up(Subscription *subscription, Status cause);
/* Holds in the mailbox what leads from the member's answer to this one. */
void rerun_hold_answer(Rerun *rerun, size_t member, Delta *answer);

/* Before the views are refreshed: finds those that the turn concerns. */
void reruns_update(Views *views, const Snapshot *before, Rulebook rulebook, bool rules_changed);
/* After they have been: takes over the subscriptions of the views that now search. */
void reruns_adopt(Views *views, Rulebook rulebook);

/* rerun_plan.c */

/* Finds what it reads, and notes a change if that is not as it was. */
MUST_USE Status rerun_plan(Rerun *rerun, Rulebook rulebook, Error *err);
void rerun_forget_plan(Rerun *rerun);
/* Notes a change in each rerun that reads a table which differs. */
void reruns_trigger(Views *views, const Tree *before, const Tree *after);

/* rerun_task.c */

/* Publishes the outcomes that have come back, and launches what is due. The turn's snapshot is published. */
void reruns_publish(Views *views, int64_t since_us);
void rerun_cancel_tasks(Rerun *rerun);
