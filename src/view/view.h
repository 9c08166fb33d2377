/* The parts of a graph's views. For this folder only.
 *
 * A shape is a query without its constants. Its channels are spread over one or more views, its lanes, so
 * that expensive constants do not hold up cheap ones. A newcomer is a subscriber that still waits for its
 * first answer. */
#pragma once

#include "eval/query/laggard.h"
#include "eval/usage.h"
#include "lang/parse.h"
#include "view/delta_builder.h"
#include "view/mailbox_writer.h"
#include "view/prepared.h"
#include "view/views.h"

typedef struct Channel Channel;
typedef struct CatchUp CatchUp;
typedef struct Rerun Rerun;
typedef struct Shape Shape;

/* One query of a subscription. */
typedef struct {
    Subscription *subscription;
    Channel *channel; /* NULL while the subscription is a rerun. */
    ListLink link;    /* Among its channel's. */

    /* Its view's rows at the subscription's meeting, once `met_pin` keeps them. */
    Tree met;
    Snapshot *met_pin;

    /* The answer with which the subscription went live, for any thread to write: a view's rows and the
     * channel that picks among them, which is held; or a rerun's. */
    Tree first;
    Snapshot *first_pin, *first_meeting; /* They keep its nodes, and its values. */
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
    Snapshot *meeting;      /* Pinned, or NULL. See meeting.c. */
    int64_t meeting_us;
    uint64_t revision; /* The latest that its deltas cover. */
    Status refusal;
    bool has_news;
    ListLink among_touched, among_waiting;
    size_t count;
    Member members[];
};

/* One set of constants, and all who watch it. */
struct Channel {
    Shape *shape;
    View *view;    /* NULL while it is queued. */
    ListLink link; /* In a queue of its shape, or among its view's `unswept`. */
    uint64_t cost; /* Adding it to a lane is known to take more steps than this. */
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

struct Shape {
    Views *views;
    Key key;
    Program *query; /* One of this shape, to plan again when rules change. */
    uint32_t parameter_count;
    bool checks_arity;
    Order kept_order;
    List lanes; /* Never empty. */

    /* Newcomers' channels that are in no lane yet. Those that have overrun a first try are `costly`. */
    Map queued;
    List untried, costly;
    int64_t loaded_us; /* When some of those were last given a lane. */
    bool wants_whole;  /* Its first lane slices its rules only because it began with few channels. */
    bool lacks_refuge; /* A spare lane would have to compute the very tables that lag. */
    ListLink among_unsettled;
};

struct View {
    Views *views;
    Shape *shape;
    ListLink among_lanes, among_all;
    Key parameters_key;
    uint64_t salt;
    bool apart;        /* Its constants are suspected of a failure, so no other channel joins it. */
    bool is_spare;     /* It is kept for channels that are about to move in. */
    bool is_heir;      /* It is kept for newcomers, for whom it computes the rules whole. */
    char *explanation; /* Of its failure; NULL if the status says all. */
    uint32_t parameter_count;
    LogicalPlan *logical; /* The latest. */
    bool slices_all;      /* Magic sets apply to all its rules, and not only the recursive ones. */
    bool trusts_demand;   /* Its rival has won, or the plan without that demand has failed. */
    bool ticks;           /* It reads the clock that ticks, though it only compares the time. */
    bool runs_alone;      /* It shares no catch-up task, having held others up. */
    Map channels;
    size_t live_members, waiting_members;
    size_t keepers; /* Those who want it warm, and watch nothing. */
    int64_t credit; /* The steps that it has saved them, less those of its upkeep. */

    /* Constants that nobody watches any more, but that its table still has. The first `kept_departed` would
     * cost too much to remove. */
    Rows departed;
    size_t kept_departed;

    /* While it lags, and has been found slow: the channels that this pass has yet to try in another lane. */
    bool is_slow;
    List unswept;
    unsigned pass;
    int64_t costs_known_us; /* When the `cost` of its channels was last forgotten. */

    ViewState state;
    Table *table;
    CatchUp *catch_up;
    Status failure;    /* Set until the view is next exact. */
    Key failed_inputs; /* What it read when it failed. */
    /* After expensive failures: how many in a row, until when a write is no reason to try again, and the
     * room that views had. */
    unsigned costly_failures;
    int64_t retry_at_us;
    size_t failed_room;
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

    bool is_retyped; /* Its subscribers would misread which numbers are decimals, and so must start again. */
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
    List all;       /* Views. */
    List unsettled; /* Shapes that placement has yet to see to. */
    uint64_t published_step;
    List changed;             /* Views. */
    List waiting, touched;    /* Subscriptions. */
    List to_start, brisk;     /* Catch-up tasks. The second has those that have not been found slow. */
    LIST(Laggard *) outdated; /* To withdraw once this turn is published. */
    size_t listed_failures;   /* How many of the circuit's failed strata those include. */
    size_t keepers;
    uint64_t reviewed_steps;
    List reruns, due;
    Map triggers;
    size_t catch_ups, failed_views, views_apart;
    uint64_t last_salt;
    _Atomic Stamp marking_since; /* A catch-up task of an earlier snapshot has yet to mark its values. */
    bool relink_wanted, turn_wanted, shut;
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
static inline int64_t views_now_us(const Views *views) {
    return views->options.memory->env->monotonic_us(views->options.memory->env);
}
/* Advances the writer's circuit to the working roots. */
Status views_advance(Views *views, Advance advance);
/* Accepts NULL. Queries can still find it until this turn is published. */
void views_withdraw_later(Views *views, Laggard *laggard);
/* Call before a view or a rerun begins to read one of the clocks. */
MUST_USE Status views_start_clock(Views *views, bool ticks);
/* Moves all of such a list to `out`. */
void views_collect(Views *views, List *list, List *out);

/* view.c */

/* Copies a query, with its parameters filled in. Free `*out` even after a failure. */
MUST_USE Status view_copy_query(Memory *memory, const Statement *query, Program **out, Error *err);

/* The logical plan's shape, which is made with a first lane if need be. The plan is not finished yet.
 * `is_kept` is for a keeper, who has no constants to slice the rules by. */
MUST_USE Status shape_find_or_make(Views *views, LogicalPlan *logical, const Statement *query,
                                   Rulebook rulebook, bool is_kept, Shape **out, Error *err);
/* Its first lane that is not apart, or NULL. */
View *shape_home(const Shape *shape);
/* Frees the lanes that nobody needs, and the shape with the last. */
void shape_free_unused(Shape *shape);
/* Lets a what-if find the tables of its home. Call it when that may have changed. */
void shape_note_recipe(const Shape *shape);
/* Another lane like this one, with no channels. It starts over. */
MUST_USE Status view_add_lane(const View *view, View **out);
/* Frees it if nobody watches it or keeps it warm, and its shape with the last lane. */
void view_free_if_unused(View *view);
/* Whether its rules would cost less as slices for its constants. */
/* The rows of the stored relations under it. */
uint64_t view_count_facts(const View *view);
bool view_could_slice_more(const View *view);
/* Plans it again, and adds it to the writer's circuit if it is not there or its rules have changed. */
void view_refresh(View *view, Rulebook rulebook, bool force);
/* Gives up its table or its catch-up task. */
void view_enter(View *view, ViewState state);
void view_attach(View *view, Table *table);
/* It is evaluated afresh later in this turn, and no subscriber is told. */
void view_start_over(View *view);
/* Whether the failure only calls for another plan, in which case the view starts over. */
bool view_turns_to_rival(View *view, Status failure);
bool view_suspects_newcomer(const View *view);
void view_fail(View *view, Status failure);
void view_note_change(View *view);
bool view_inputs_changed(const View *view);
/* After view_fail, for an evaluation that was expensive. */
void view_delay_retry(View *view, int64_t took_us);
/* For a view whose inputs have changed since it failed. */
bool view_retry_is_due(const View *view);
MUST_USE Status view_copy_rows(Views *views, const Tree *from, Tree *to);

/* split.c */

/* For a view that failed through its constants. If it has several channels, they are partitioned to new
 * lanes, which are tried apart, and this returns true. Either way newcomers get another lane. */
bool view_split(View *view);

/* catch_up.c */

/* Hands an attached view whose strata overran or failed to a catch-up task of `before`, which starts once the
 * turn is published. */
void catch_up_take(View *view, Snapshot *before);
void catch_up_leave(CatchUp *catch_up, const View *view);
/* As of the state that it has reached. Only while it is with the writer. */
const Tree *catch_up_facts(const CatchUp *catch_up);
/* As of now or, if a round is under way, as that began. Empty if memory runs out. */
const TreeUsages *catch_up_usage(CatchUp *catch_up);
/* Attaches the views of each catch-up task that has returned, or queues the task again. */
void catch_ups_receive(Views *views, Source source);
/* `snapshot` has just been published. */
void catch_ups_start(Views *views, Snapshot *snapshot);
/* Tells placement of the views whose tasks have turned out to be slow. */
void catch_ups_find_slow(Views *views);
/* Whether it may yet stop at this snapshot. */
bool catch_up_is_before(const CatchUp *catch_up, const Snapshot *snapshot);

/* meeting.c */

/* For a catch-up task that starts, and has reached `reached`. Lowers `*stop`, which may be NULL, to the
 * earliest meeting at which one of the view's members is expected, and sets `*has_more` if there is a later
 * one. */
void meetings_find_stop(const View *view, const Snapshot *reached, Snapshot **stop, bool *has_more);
/* Calls a meeting at the published snapshot for each of the view's subscriptions that needs one. */
void meetings_call(const View *view, Snapshot *snapshot);
/* The view has these rows at `reached`. `*keeper`, which starts as NULL, is for the caller to release. */
void meetings_attend(const View *view, const Snapshot *reached, const Tree *rows, Snapshot **keeper);
/* Whether all have come. A meeting that one of them can no longer reach is ended. */
bool meeting_is_complete(Subscription *subscription);
void meeting_end(Subscription *subscription);

/* placement.c */

void shape_unsettle(Shape *shape);
/* Begins to move its cheap channels to another lane. */
void view_found_slow(View *view);
/* After an advance that left no failure. It spends from `*budget`, and returns whether the views must be
 * refreshed and advanced before anything else. */
bool place_channels(Views *views, uint64_t *budget);
/* For a spare lane that has overrun: frees it, and returns true, if it is not worth building. */
bool spare_is_given_up(View *view);
/* For an heir that has failed. This frees it. */
void heir_give_up(View *view);

/* keepers.c */

/* Charges the views that only keepers want for what they have cost, now and then. */
void keepers_review(Views *views);
static inline bool view_is_optional(const View *view) {
    return view->keepers > 0 && view->channels.count == 0;
}

/* publish.c */

/* Holds, for one member, what leads from one state of its channel's rows to another. */
void member_hold_change(Member *member, const Tree *from, const Tree *to);
/* The same for all of a channel's live members, before it moves to another view. */
void channel_hold_change(Channel *channel, const Tree *from, const Tree *to);
/* For mailbox_set_behind, when the subscription has just been given what its views have reached. */
int64_t views_behind_since(const Subscription *subscription);

/* channel.c */

/* Finds it in any lane, or makes it. A new one may be queued. */
MUST_USE Status channel_find_or_make(Shape *shape, const Statement *query, const Value *parameters,
                                     Channel **out);
/* Moves it from its queue or its view, and adds its constants to the other's. The caller sees to what its
 * members have been told, and to a view that is left unused. */
MUST_USE Status channel_move(Channel *channel, View *to);
/* It has no members left. This may free views, and its shape. */
void channel_close(Channel *channel);
/* Accepts NULL. */
void channel_release(Memory *memory, Channel *channel);
/* It may stop counting past `enough`. */
uint64_t channel_count_rows(const Channel *channel, const Tree *tree, uint64_t enough);
bool view_watches(const View *view, const Value *parameters);
MUST_USE Status view_change_parameters(const View *view, const Value *parameters, bool insert);
/* Removes them whatever it costs. */
void view_drop_departed(View *view);

/* subscription.c */

/* Both are of live subscriptions, and `to` has no channel. */
void member_move(Member *from, Member *to);
/* This may free views. */
void subscription_leave_views(Subscription *subscription);

/* Answers the subscriptions that wait, where it can, and moves those that must be refused to `refused`. */
void answer_waiting(Views *views, Snapshot *snapshot, List *refused);
/* This may free views. */
void refuse_all(Views *views, List *refused);
