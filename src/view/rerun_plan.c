/* Which commits concern which reruns. A commit looks up only the tables that it changed. */
#include "plan/index_key.h"
#include "view/rerun.h"

/* The reruns that read one stored table. */
struct Trigger {
    Key source;
    LIST(Rerun *) readers;
};

static void free_if_unread(Views *views, Trigger *trigger) {
    if (trigger->readers.count > 0) return;
    map_remove(&views->triggers, key_bytes(&trigger->source));
    LIST_FREE(views->options.memory, trigger->readers);
    MEMORY_DELETE(views->options.memory, trigger);
}

static Status add_trigger(Rerun *rerun, Key source) {
    Views *views = rerun->views;
    Memory *memory = views->options.memory;
    Trigger *trigger = map_get(&views->triggers, key_bytes(&source));
    if (trigger != NULL && trigger->readers.items[trigger->readers.count - 1] == rerun) return ENTAIL_OK;
    TRY_ALLOC(LIST_RESERVE(memory, rerun->triggers, rerun->triggers.count + 1));
    if (trigger == NULL) {
        TRY_ALLOC(trigger = MEMORY_NEW(memory, Trigger));
        trigger->source = source;
    }
    if (map_put(&views->triggers, key_bytes(&trigger->source), trigger) != ENTAIL_OK ||
        !LIST_PUSH(memory, trigger->readers, rerun)) {
        free_if_unread(views, trigger);
        return ENTAIL_NO_MEMORY;
    }
    rerun->triggers.items[rerun->triggers.count++] = trigger;
    return ENTAIL_OK;
}

void rerun_forget_plan(Rerun *rerun) {
    for (size_t i = 0; i < rerun->triggers.count; i++) {
        Trigger *trigger = rerun->triggers.items[i];
        size_t at = 0;
        while (trigger->readers.items[at] != rerun) at++;
        trigger->readers.items[at] = trigger->readers.items[--trigger->readers.count];
        free_if_unread(rerun->views, trigger);
    }
    LIST_FREE(rerun->views->options.memory, rerun->triggers);
    rerun->views->counts.ticking -= rerun->reads_clock;
    rerun->searches = rerun->reads_clock = false;
}

static Status take_in(Rerun *rerun, RerunMember *member, const LogicalPlan *logical) {
    Views *views = rerun->views;
    for (size_t i = 0; i < logical->sources.count; i++) TRY(add_trigger(rerun, logical->sources.items[i]));
    for (size_t i = 0; i < logical->searches.count; i++)
        TRY(add_trigger(rerun, index_key(views->store, value_datum(logical->searches.items[i]).text)));
    rerun->searches |= logical->searches.count > 0;
    if (logical->reads_clock && !rerun->reads_clock) {
        TRY(views_start_clock(views, true));
        views->counts.ticking++;
        rerun->reads_clock = true;
    }
    Key plan = logical_table(logical, ROOT_TABLE)->key;
    if (!key_equal(plan, member->plan)) rerun_note_change(rerun);
    member->plan = plan;
    return ENTAIL_OK;
}

Status rerun_plan(Rerun *rerun, Rulebook rulebook, Error *err) {
    Views *views = rerun->views;
    rerun_forget_plan(rerun);
    for (size_t i = 0; i < rerun->count; i++) {
        LogicalPlan *logical = NULL;
        TRY(views_begin_plan(views, rerun->queries[i], &logical, err));
        logical->ticks = true;
        Status status = logical_plan_finish(logical, &(LogicalOptions){.rulebook = rulebook}, err);
        if (status == ENTAIL_OK) status = take_in(rerun, &rerun->members[i], logical);
        logical_plan_release(logical);
        TRY(status);
    }
    rerun->may_return = !rerun->searches;
    return ENTAIL_OK;
}

static Status note_readers(void *context, const Root *before, const Root *after) {
    const Views *views = context;
    (void)before;
    const Trigger *trigger = map_get(&views->triggers, key_bytes(&after->key));
    for (size_t i = 0; trigger != NULL && i < trigger->readers.count; i++)
        rerun_note_change(trigger->readers.items[i]);
    return ENTAIL_OK;
}

void reruns_trigger(Views *views, const Tree *before, const Tree *after) {
    Status status = roots_diff(before, after, note_readers, views);
    ASSERT(status == ENTAIL_OK);
}
