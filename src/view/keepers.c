/* Views that no subscriber needs, and that are kept warm because queries read them. Each must pay its way. */
#include "view/view.h"

enum {
    /* How many uses a view may save up for, and how many it starts with. */
    USES_SAVED_MAX = 16,
    FIRST_USES = 2,
    /* A review visits every stratum. */
    STEPS_BETWEEN_REVIEWS = 4000,
    REVIEW_STEPS_PER_STRATUM = 16,
};

View *views_keep_warm(Views *views, const Statement *query, Order index, Rulebook rulebook) {
    LogicalPlan *logical = NULL;
    Shape *shape = NULL;
    Error err = {{0}};
    Status status = views_begin_plan(views, query, &logical, &err);
    if (status == ENTAIL_OK && index != 0) logical_plan_keep_index(logical, index);
    if (status == ENTAIL_OK) status = shape_find_or_make(views, logical, query, rulebook, true, &shape, &err);
    logical_plan_release(logical);
    if (status != ENTAIL_OK) return NULL;
    View *view = LIST_FRONT(&shape->lanes, View, among_lanes);
    if (view->logical->reads_clock) { /* A query reads its own time, so nothing of this would serve it. */
        view_free_if_unused(view);
        return NULL;
    }
    view->keepers++;
    views->keepers++;
    views->options.budget->optional++;
    return view;
}

void views_let_cool(View *view) {
    TableBudget *budget = view->views->options.budget;
    view->keepers--;
    view->views->keepers--;
    view_free_if_unused(view);
    budget->optional--; /* Last, since whoever waits for this expects the room to be there. */
}

void view_note_savings(View *view, uint64_t uses, uint64_t steps) {
    int64_t most = (int64_t)steps * USES_SAVED_MAX;
    int64_t credit = view->credit + (int64_t)(steps * (view->credit == 0 ? uses + FIRST_USES : uses));
    if (view->credit < most) view->credit = credit < most ? credit : most;
}

bool view_is_worth_keeping(const View *view) { return view->state != VIEW_FAILED && view->credit >= 0; }

/* What subscribers need anyway costs a keeper nothing. What only keepers share is charged to each. */
void keepers_review(Views *views) {
    uint64_t period = STEPS_BETWEEN_REVIEWS + views->circuit.stratum_count * REVIEW_STEPS_PER_STRATUM;
    if (views->exec.spent - views->reviewed_steps < period) return;
    views->reviewed_steps = views->exec.spent;
    LIST_EACH(view, &views->all, View, among_all)
        if (view->table != NULL && !view_is_optional(view)) circuit_upkeep_steps(view->table, true);
    LIST_EACH(view, &views->all, View, among_all)
        if (view->table != NULL && view_is_optional(view))
            view->credit -= (int64_t)circuit_upkeep_steps(view->table, false);
    LIST_EACH(view, &views->all, View, among_all)
        if (view->table != NULL && view_is_optional(view)) circuit_upkeep_steps(view->table, true);
}
