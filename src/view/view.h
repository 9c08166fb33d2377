/* The parts of a graph's views. For this folder only.
 *
 * A newcomer is a subscriber that still waits for its first answer. */
#pragma once

#include "eval/circuit.h"
#include "lang/parse.h"
#include "view/delta_builder.h"
#include "view/mailbox_writer.h"
#include "view/prepared.h"
#include "view/views.h"

typedef struct Channel Channel;
typedef struct CatchUp CatchUp;
typedef struct Rerun Rerun;

/* One query of a subscription. */
typedef struct {
    Subscription *subscription;
    Channel *channel; /* NULL while the subscription is a rerun. */
    ListLink link;    /* Among its channel's. */

    /* The answer with which the subscription went live, for any thread to write: a view's rows and the
     * channel that picks among them, which is held; or a rerun's. */
    Tree first;
    Channel *first_channel;
    Delta *first_answer;
} Member;

struct Subscription {
    Mailbox mailbox;
    SubscriptionLink owner_link;
    Memory *memory;
    RowEncoding encoding;
    Subscriber *subscriber; /* NULL once it is live. */
    Rerun *rerun;           /* If it has no views. */
    Stamp arrival;
    uint64_t revision; /* The latest that its deltas cover. */
    Status refusal;
    bool has_news;
    ListLink among_touched, among_waiting;
    size_t count;
    Member members[];
};

/* One set of constants, and all who watch it. */
struct Channel {
    View *view;
    List members;
    size_t live_members;
    uint64_t rows; /* Kept only while a member is live, and there is a cap. */
    bool over_cap;
    Delta *last_good; /* While `over_cap`: the last answer that was sent, as retracted rows. */
    size_t holders;   /* Its view, and each member that went live on it. */
    Bytes query;      /* Its text, stored after `parameters`. It is needed if a rule gains a vector search. */
    uint32_t parameter_count;
    Value parameters[];
};

typedef enum {
    VIEW_ATTACHED, /* Its table is in the writer's circuit. */
    VIEW_LAGGING,  /* A catch-up task has it. */
    VIEW_FAILED,   /* It has no table until something that it reads changes, or a newcomer asks. */
} ViewState;

struct View {
    Views *views;
    Key shape; /* Its place in `by_shape`. One that has been set apart has a key of its own, which no newcomer
                  finds. */
    Key parameters_key;
    uint64_t salt;
    bool apart;
    bool checks_arity;
    char *explanation; /* Of its failure; NULL if the status says all. */
    uint32_t parameter_count;
    Program *query;       /* One of this shape, to plan again when rules change. */
    LogicalPlan *logical; /* The latest. */
    bool slices_all;      /* Magic sets apply to all its rules, and not only the recursive ones. */
    bool trusts_demand;   /* Its rival has won, or the plan without that demand has failed. */
    bool ticks;           /* It reads the clock that ticks, though it only compares the time. */
    Order kept_order;
    bool runs_alone; /* It shares no catch-up task, having held others up. */
    Map channels;
    size_t live_members, waiting_members;
    size_t keepers; /* Those who want it warm, and watch nothing. */

    ViewState state;
    Table *table;
    CatchUp *catch_up;
    Status failure;    /* Set until the view is next exact. */
    Key failed_inputs; /* What it read when it failed. */
    bool wants_retry;
    bool needs_plan;     /* Planning it failed, so nothing tells which writes concern it, and any turn tries
                            again. */
    bool retry_is_quiet; /* Only a newcomer has asked, so a failure is no news to the others. */
    bool failure_is_news;

    /* What subscribers have been told: a frozen state of the table, which the published snapshot keeps alive
     * or, while the view lags, `pin` does. A view that has failed may stay so for long, and owns a copy
     * instead. */
    Tree published;
    Snapshot *pin;
    bool owns_published;
    int64_t behind_since_us; /* While it has that pin. */
    /* A state that a catch-up task reached, to be published in this turn. */
    Tree reached;
    Snapshot *reached_at;           /* The catch-up task's; NULL if there is no such state. */
    const PreparedDeltas *prepared; /* With that state; the catch-up task's too. */

    bool state_changed;
    ListLink among_changed;
};

struct Views {
    ViewOptions options;
    Store *store;
    Circuit circuit;
    Memory scratch;
    Execution exec;
    DeltaBuilder builder;
    Map by_shape;
    uint64_t published_step;
    List changed;          /* Views. */
    List waiting, touched; /* Subscriptions. */
    List to_start;         /* Catch-up tasks. */
    List reruns, due;
    Map triggers;
    size_t catch_ups, failed_views, views_apart;
    uint64_t last_salt;
    _Atomic Stamp marking_since; /* A catch-up task of an earlier snapshot has yet to mark its values. */
    bool relink_wanted, shut;
    ViewStats counts;

    pthread_mutex_t lock;    /* For these three. */
    List returned, finished; /* Catch-up tasks, and evaluations of reruns. */
    ViewStats stats;
};

static inline Status views_begin_plan(Views *views, const Statement *query, LogicalPlan **out, Error *err) {
    PlanUse use = views->options.encoding.is_json ? USED_BY_JSON_VIEW : USED_BY_VIEW;
    return logical_plan_begin(views->options.memory, views->store, query, use, out, err);
}

/* views.c */

/* On any thread: puts finished background work in `list`, which is one of those under the lock, and asks for
 * a turn. */
void views_hand_in(Views *views, List *list, ListLink *link);
/* Call before a view or a rerun begins to read one of the clocks. */
MUST_USE Status views_start_clock(Views *views, bool ticks);
/* Moves all of such a list to `out`. */
void views_collect(Views *views, List *list, List *out);

/* view.c */

/* Copies a query, with its parameters filled in. Free `*out` even after a failure. */
MUST_USE Status view_copy_query(Memory *memory, const Statement *query, Program **out, Error *err);

/* The view of the logical plan's shape, which is made if need be. The plan is not finished yet. */
MUST_USE Status view_find_or_make(Views *views, LogicalPlan *logical, const Statement *query,
                                  Rulebook rulebook, View **out, Error *err);
/* A view like this one, with no channels and no table yet, that has published the same. */
MUST_USE Status view_clone(const View *view, View **out);
/* Frees it if nobody watches it or keeps it warm. */
void view_free_if_unused(View *view);
/* Plans it again, and adds it to the writer's circuit if it is not there or its rules have changed. */
void view_refresh(View *view, Rulebook rulebook, bool force);
/* Gives up its table or its catch-up task. */
void view_enter(View *view, ViewState state);
void view_attach(View *view, Table *table);
/* It is evaluated afresh later in this turn, and no subscriber is told. */
void view_start_over(View *view);
/* Whether the failure only calls for another plan, in which case the view starts over. */
bool view_turns_to_rival(View *view, Status failure);
/* A recipe lets a what-if find this view's tables. It is dropped before the view gives up its shape. */
void view_drop_recipe(const View *view);
bool view_suspects_newcomer(const View *view);
void view_fail(View *view, Status failure);
void view_note_change(View *view);
bool view_inputs_changed(const View *view);
MUST_USE Status view_copy_rows(Views *views, const Tree *from, Tree *to);

/* split.c */

/* For a view that failed through its constants. If it has several channels, they are partitioned to new
 * views, which are tried apart, and this returns true. Either way newcomers get a fresh view. */
bool view_split(View *view);

/* catch_up.c */

/* Hands an attached view whose strata overran or failed to a catch-up task of `before`, which starts once the
 * turn is published. */
void catch_up_take(View *view, Snapshot *before);
void catch_up_leave(CatchUp *catch_up, const View *view);
/* As of the state that it has reached. Only while it is with the writer. */
const Tree *catch_up_facts(const CatchUp *catch_up);
/* Attaches the views of each catch-up task that has returned, or queues the task again. */
void catch_ups_receive(Views *views, Source source);
void catch_ups_start(Views *views);

/* publish.c: while a turn is published. */

/* The snapshot that a catch-up task has just reached, or NULL unless all answers are known there. */
Snapshot *reached_by_all(const Subscription *subscription);
/* For mailbox_set_behind, once the subscription has been given the newest state that all its views know. */
int64_t views_behind_since(const Subscription *subscription);
/* The rows of the member's view at `snapshot`. False if they are not known there. */
bool member_rows_at(const Member *member, const Snapshot *snapshot, Tree *rows);
/* Holds back each attached query's delta from `snapshot` to now or, with `backward`, its reverse. */
void hold_change_since(Subscription *subscription, const Snapshot *snapshot, bool backward);

/* subscription.c */

/* Where the channel is in its view's map, and in the table of parameters. */
MUST_USE Status channel_join(Channel *channel, View *view);
void channel_leave(const Channel *channel, View *view);
/* Both are of live subscriptions, and `to` has no channel. */
void member_move(Member *from, Member *to);
/* This may free views. */
void subscription_leave_views(Subscription *subscription);

/* Answers the subscriptions that wait, where it can, and moves those that must be refused to `refused`. */
void answer_waiting(Views *views, Snapshot *snapshot, List *refused);
/* This may free views. */
void refuse_all(Views *views, List *refused);
