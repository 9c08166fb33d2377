/* Builds a logical plan by running the passes of plan/passes.h in order. */
#include "plan/passes.h"

static LogicalPlan *logical_plan_new(Memory *memory, Store *store) {
    Arena arena = arena_make(memory);
    LogicalPlan *logical = ARENA_NEW(&arena, LogicalPlan);
    if (logical != NULL)
        *logical = (LogicalPlan){.arena = arena, .holders = 1, .store = store, .by_name = map_make(memory)};
    return logical;
}

LogicalPlan *logical_plan_hold(LogicalPlan *logical) {
    atomic_fetch_add(&logical->holders, 1);
    return logical;
}

void logical_plan_attach(LogicalPlan *logical, PlanAttachment *attachment) {
    attachment->next = logical->attachments;
    while (!atomic_compare_exchange_weak(&logical->attachments, &attachment->next, attachment)) continue;
}

static void free_attachments(const LogicalPlan *logical) {
    for (PlanAttachment *attachment = logical->attachments, *next; attachment != NULL; attachment = next) {
        next = attachment->next;
        arena_free(&attachment->arena);
    }
}

void logical_plan_release(LogicalPlan *logical) {
    if (logical == NULL || atomic_fetch_sub(&logical->holders, 1) != 1) return;
    free_attachments(logical);
    if (logical->rival != NULL) free_attachments(logical->rival);
    map_free(&logical->by_name);
    arena_free(&logical->arena);
}

static Status begin(Memory *memory, Store *store, const Statement *statement, PlanUse use, const Form *form,
                    LogicalPlan **out, Error *err) {
    LogicalPlan *logical = logical_plan_new(memory, store);
    TRY_ALLOC(logical);
    logical->watched = logical->checks_arity = use != USED_ONCE;
    logical->as_json = use == USED_BY_JSON_VIEW;
    logical->statement = statement;
    logical->form = form;
    Status status = lower_root(logical, statement, err);
    if (status == ENTAIL_OK)
        *out = logical;
    else
        logical_plan_release(logical);
    return status;
}

Status logical_plan_begin(Memory *memory, Store *store, const Statement *statement, PlanUse use,
                          LogicalPlan **out, Error *err) {
    return begin(memory, store, statement, use, NULL, out, err);
}

Status logical_plan_begin_form(Memory *memory, Store *store, const Statement *statement, const Form *form,
                               LogicalPlan **out, Error *err) {
    return begin(memory, store, statement, USED_ONCE, form, out, err);
}

void logical_plan_keep_index(LogicalPlan *logical, Order order) {
    logical->kept_order = order;
    logical->shape = key_with(logical->store, logical->shape, order);
}

void logical_plan_allow_any_arity(LogicalPlan *logical) {
    logical->checks_arity = false;
    logical->shape = key_with(logical->store, logical->shape, 0);
}

Key parameters_key_of(const Store *store, Key shape, uint64_t salt) { return key_with(store, shape, salt); }

void logical_plan_salt(LogicalPlan *logical, uint64_t salt) {
    ASSERT(logical->watched && logical->statement != NULL);
    TableSpec *parameters = logical_table(logical, logical->parameters_table);
    parameters->label = parameters->source = logical->parameters_key =
        parameters_key_of(logical->store, logical->shape, salt);
}

static Status stratify(LogicalPlan *logical, const LogicalOptions *options, Error *err) {
    bool changed = false;
    TRY(expand_relations(logical, options, err));
    TRY(find_strata(logical));
    TRY(unify_scales(logical, &changed));
    if (changed) TRY(find_strata(logical));
    changed = false;
    TRY(keep_best_in_cycles(logical, &changed, err));
    if (changed) TRY(find_strata(logical));
    TRY(check_searches(logical, err));
    TRY(check_strata(logical, err));
    return changed ? guard_factors(logical) : ENTAIL_OK;
}

/* A relation whose one clause aggregates need not be a second copy of that clause's table. */
static bool fold_lone_aggregates(LogicalPlan *logical) {
    bool changed = false;
    for (size_t i = 0; i < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        TableSpec *owner = logical_table(logical, table->owner);
        if (!table->aggregating || owner->aggregating || owner->clauses.count != 1) continue;
        *owner = *table;
        changed = true;
    }
    return changed;
}

void find_warmth(const LogicalPlan *logical, const LogicalOptions *options, TableSpec *table) {
    if (options->is_warm != NULL)
        *(logical->forks ? &table->whole : &table->warm) =
            options->is_warm(options->warm_context, table->key);
}

static Status mark_warm(LogicalPlan *logical, const LogicalOptions *options) {
    bool any = false;
    for (size_t i = 0; i < logical->order.count; i++) {
        TableSpec *table = logical_table(logical, logical->order.items[i]);
        if (table->kind != TABLE_STORED) find_warmth(logical, options, table);
        any |= table->warm;
    }
    if (any) TRY(find_strata(logical));
    for (size_t i = 0; !logical->watched && i + 1 < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        if (table->kind != TABLE_STORED)
            TRY_ALLOC(ARENA_PUSH(&logical->arena, logical->warmth, (Warmth){table->key, table->warm}));
    }
    return ENTAIL_OK;
}

Status logical_plan_finish(LogicalPlan *logical, const LogicalOptions *options, Error *err) {
    ASSERT(logical->statement != NULL);
    /* The rows to prove come from the relation itself, so they must match exactly, not as numbers. */
    if (!logical->proves) TRY(lower_root_again(logical, &options->rulebook, err));
    const Statement *statement = logical->statement;
    logical->statement = NULL;
    logical->form = NULL;
    TRY(stratify(logical, options, err));
    if (logical->pages && method_is_on(logical->store, METHOD_ORDER)) TRY(find_page_top(logical, statement));
    map_free(&logical->by_name);
    if (fold_lone_aggregates(logical)) TRY(find_strata(logical));
    if (logical->watched && logical->reads_clock) TRY(choose_clock(logical));
    TRY(assign_keys(logical));
    TRY(mark_warm(logical, options));
    size_t tables = logical->tables.count;
    if (!logical->proves) TRY(simplify_clauses(logical, options));
    if (logical->tables.count > tables) TRY(find_strata(logical));
    TRY(find_tops(logical));
    for (size_t i = ROOT_TABLE + 1; i < logical->tables.count; i++)
        logical->reads_rules |= logical_table(logical, i)->kind != TABLE_STORED;
    if (logical->rows_table != ROOT_TABLE) TRY(find_strata(logical));
    TRY(assign_keys(logical));
    if (!method_is_on(logical->store, METHOD_DEMAND)) return ENTAIL_OK;
    if (logical->proves) TRY(make_closures_linear(logical));
    if (options->wants_slices != NULL)
        logical->slices_all = options->wants_slices(options->slices_context, logical);
    return push_demand(logical, options);
}

Status logical_plan_check(Memory *memory, Store *store, Rulebook rulebook, const char *name, uint32_t arity,
                          Error *err) {
    LogicalPlan *logical = logical_plan_new(memory, store);
    TRY_ALLOC(logical);
    uint32_t root = 0;
    Status status = table_of_relation(logical, name, arity, &root);
    if (status == ENTAIL_OK) status = stratify(logical, &(LogicalOptions){.rulebook = rulebook}, err);
    logical_plan_release(logical);
    return status;
}
