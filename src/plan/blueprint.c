/* Runs the passes in order. */
#include "plan/passes.h"

static Blueprint *blueprint_new(Memory *memory, Store *store) {
    Arena arena = arena_make(memory);
    Blueprint *blueprint = ARENA_NEW(&arena, Blueprint);
    if (blueprint != NULL)
        *blueprint = (Blueprint){.arena = arena, .holders = 1, .store = store, .by_name = map_make(memory)};
    return blueprint;
}

Blueprint *blueprint_hold(Blueprint *blueprint) {
    atomic_fetch_add(&blueprint->holders, 1);
    return blueprint;
}

void blueprint_release(Blueprint *blueprint) {
    if (blueprint == NULL || atomic_fetch_sub(&blueprint->holders, 1) != 1) return;
    map_free(&blueprint->by_name);
    arena_free(&blueprint->arena);
}

Status blueprint_begin(Memory *memory, Store *store, const Statement *statement, bool watched,
                       Blueprint **out, Error *err) {
    Blueprint *blueprint = blueprint_new(memory, store);
    TRY_ALLOC(blueprint);
    blueprint->watched = blueprint->checks_arity = watched;
    blueprint->statement = statement;
    Status status = lower_root(blueprint, statement, err);
    if (status == ENTAIL_OK)
        *out = blueprint;
    else
        blueprint_release(blueprint);
    return status;
}

void blueprint_allow_any_arity(Blueprint *blueprint) {
    blueprint->checks_arity = false;
    blueprint->shape = key_with(blueprint->store, blueprint->shape, 0);
}

void blueprint_salt(Blueprint *blueprint, uint64_t salt) {
    TableSpec *parameters = blueprint_table(blueprint, blueprint->parameters_table);
    parameters->label = parameters->source = blueprint->parameters_key =
        key_with(blueprint->store, blueprint->shape, salt);
}

static Status stratify(Blueprint *blueprint, const BlueprintOptions *options, Error *err) {
    bool changed = false;
    TRY(expand_relations(blueprint, options, err));
    TRY(find_strata(blueprint));
    TRY(keep_best_in_cycles(blueprint, &changed, err));
    if (changed) TRY(find_strata(blueprint));
    TRY(check_searches(blueprint, err));
    return check_strata(blueprint, err);
}

/* A relation whose one clause aggregates need not be a second copy of that clause's table. */
static bool fold_lone_aggregates(Blueprint *blueprint) {
    bool changed = false;
    for (size_t i = 0; i < blueprint->order.count; i++) {
        const TableSpec *table = blueprint_table(blueprint, blueprint->order.items[i]);
        TableSpec *owner = blueprint_table(blueprint, table->owner);
        if (!table->aggregating || owner->aggregating || owner->clauses.count != 1) continue;
        *owner = *table;
        changed = true;
    }
    return changed;
}

static bool mark_warm(Blueprint *blueprint, const BlueprintOptions *options) {
    bool any = false;
    for (size_t i = 0; options->is_warm != NULL && i < blueprint->order.count; i++) {
        TableSpec *table = blueprint_table(blueprint, blueprint->order.items[i]);
        if (table->kind == TABLE_STORED || table->warm) continue;
        *(blueprint->forks ? &table->whole : &table->warm) =
            options->is_warm(options->warm_context, table->key);
        any |= table->warm;
    }
    return any;
}

Status blueprint_finish(Blueprint *blueprint, const BlueprintOptions *options, Error *err) {
    /* The rows to be proved are the relation's own, so they match as they are and never by value. */
    if (!blueprint->proves) TRY(lower_root_with_types(blueprint, &options->rulebook, err));
    blueprint->statement = NULL;
    TRY(stratify(blueprint, options, err));
    map_free(&blueprint->by_name);
    if (fold_lone_aggregates(blueprint)) TRY(find_strata(blueprint));
    TRY(assign_keys(blueprint));
    if (mark_warm(blueprint, options)) TRY(find_strata(blueprint));
    if (!options->demand) return ENTAIL_OK;
    if (blueprint->proves) TRY(make_closures_linear(blueprint));
    TRY(push_demand(blueprint));
    return assign_keys(blueprint);
}

Status blueprint_check(Memory *memory, Store *store, Rulebook rulebook, const char *name, uint32_t arity,
                       Error *err) {
    Blueprint *blueprint = blueprint_new(memory, store);
    TRY_ALLOC(blueprint);
    uint32_t root = 0;
    Status status = table_of_relation(blueprint, name, arity, &root);
    if (status == ENTAIL_OK) status = stratify(blueprint, &(BlueprintOptions){.rulebook = rulebook}, err);
    blueprint_release(blueprint);
    return status;
}
