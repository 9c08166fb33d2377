#include "cli/apply/plan.h"

#include <inttypes.h>

#include "pack/record.h"

const char *plan_keep(Plan *plan, const char *text) {
    plan->failed |= text == NULL;
    return text != NULL ? text : "";
}

void plan_step(Plan *plan, Step step) { plan->failed |= !ARENA_PUSH(&plan->arena, plan->steps, step); }

void plan_remark(Plan *plan, Remarks *list, Origin origin, const char *text) {
    plan->failed |= !ARENA_PUSH(&plan->arena, *list, (Remark){origin, text});
}

void plan_risk(Plan *plan, const Defined *stored, bool loses, Origin origin, const char *text) {
    if (plan->options->allows_loss) return;
    if (loses)
        plan_remark(plan, &plan->losses, origin, text);
    else if (stored->arity > 0 && stored->clauses.count == 0) /* A rule takes no facts. */
        plan->failed |= !ARENA_PUSH(&plan->arena, plan->scope, stored->name);
}

void plan_reshape(Plan *plan, const char *relation) {
    plan->failed |= map_put(&plan->reshaped, bytes_of(relation), plan) != ENTAIL_OK;
}

const Statement *plan_schema(const Plan *plan, const char *relation) {
    const Defined *found = definitions_find(plan->files, relation);
    if (found == NULL || found->schema.statement == NULL) found = definitions_find(plan->graph, relation);
    return found != NULL ? found->schema.statement : NULL;
}

static void plan_graph_settings(Plan *plan) {
    EACH_ITEM(type, plan->files->types, const Declared) {
        const Declared *stored = definitions_type(plan->graph, type->statement->name);
        if (stored != NULL && strcmp(stored->text, type->text) == 0) continue;
        const char *shown = stored == NULL ? PLAN_TEXT(plan, "+ %s", type->text)
                                           : PLAN_TEXT(plan, "~ %s, was %s", type->text,
                                                       stored->statement->columns->full_text);
        plan_step(plan, (Step){PHASE_TYPES, type->statement->source, type->origin, shown, NULL});
    }
    const Declared *strict = &plan->files->strict;
    if (strict->statement != NULL && strict->statement->off != plan->graph->strict.statement->off)
        plan_step(plan, (Step){PHASE_TYPES, strict->statement->source, strict->origin,
                               strict->statement->off ? "- strict mode" : "+ strict mode", NULL});
}

/* The set of relations that a clause which stays will read. */
static Status find_reads(const Definitions *definitions, bool only_packs, Map *out) {
    for (size_t i = 0; i < definitions->relations.count; i++)
        EACH_ITEM(clause, definitions->relations.items[i]->clauses, const Declared)
            EACH_LITERAL(literal, clause->statement)
                if (literal_reads_relation(literal) && (clause->is_packs || !only_packs))
                    TRY(map_put(out, bytes_of(literal->atom.relation), out));
    return ENTAIL_OK;
}

static bool has_packs_clause(const Defined *rule) {
    EACH_ITEM(clause, rule->clauses, const Declared)
        if (clause->is_packs) return true;
    return false;
}

static void drop_relation(Plan *plan, const Defined *stored) {
    Bytes drop = bytes_of(PLAN_TEXT(plan, ".rel drop %s", stored->name));
    plan_step(plan, (Step){PHASE_DROP_RELATIONS, drop,
                           .shown = PLAN_TEXT(plan, "- relation %s, with %" PRIu64 " row(s)", stored->name,
                                              stored->rows)});
    plan_risk(plan, stored, stored->rows > 0 || stored->has_tombstones, (Origin){0},
              PLAN_TEXT(plan,
                        "the files do not declare '%s', so it would be dropped with its %" PRIu64
                        " row(s)%s. To keep it, "
                        "declare it or add --keep-others",
                        stored->name, stored->rows, stored->has_tombstones ? " and its tombstones" : ""));
}

/* For a relation that has a schema in the graph and none in the files. */
static void plan_undeclared(Plan *plan, const Defined *stored, const Map *reads) {
    if (plan->options->keeps_others || stored->pack != NULL || stored->has_source || has_packs_clause(stored))
        return;
    if (definitions_find(plan->files, stored->name) == NULL && map_get(reads, bytes_of(stored->name)) == NULL)
        drop_relation(plan, stored);
    else
        plan_remark(plan, &plan->notes, (Origin){0},
                    PLAN_TEXT(plan, "The files do not declare '%s'. It is in use, so it keeps its schema.",
                              stored->name));
}

typedef LIST(Versions *) VersionsList;

static Status add_match(Plan *plan, const char *name, VersionsList *out) {
    Versions *match = ARENA_NEW(&plan->arena, Versions);
    Defined *none = ARENA_NEW(&plan->arena, Defined);
    TRY_ALLOC(match && none && ARENA_PUSH(&plan->arena, *out, match));
    none->name = name;
    match->wanted = definitions_find(plan->files, name);
    match->stored = definitions_find(plan->graph, name);
    if (match->wanted == NULL) match->wanted = none;
    if (match->stored == NULL) match->stored = none;
    return ENTAIL_OK;
}

static Status match_relations(Plan *plan, VersionsList *out) {
    for (size_t i = 0; i < plan->files->relations.count; i++)
        TRY(add_match(plan, plan->files->relations.items[i]->name, out));
    for (size_t i = 0; i < plan->graph->relations.count; i++) {
        const char *name = plan->graph->relations.items[i]->name;
        if (record_reserves(name))
            TRY_ALLOC(ARENA_PUSH(&plan->arena, plan->scope, name));
        else if (definitions_find(plan->files, name) == NULL && !plan->options->keeps_others)
            TRY(add_match(plan, name, out));
    }
    return ENTAIL_OK;
}

Status plan_changes(Plan *plan, const Definitions *files, const Definitions *graph,
                    const ApplyOptions *options) {
    *plan = (Plan){files, graph, options, arena_make(cli_memory()), .reshaped = map_make(cli_memory())};
    Map reads FREED_BY(map_free) = map_make(cli_memory());
    VersionsList matches = {0};
    TRY(find_reads(files, false, &reads));
    TRY(find_reads(graph, true, &reads));
    TRY(match_relations(plan, &matches));
    plan_graph_settings(plan);
    for (size_t i = 0; i < matches.count; i++) {
        Versions *match = matches.items[i];
        plan_columns(plan, match);
        plan_settings(plan, match);
        if (match->wanted->schema.statement == NULL && match->stored->schema.statement != NULL)
            plan_undeclared(plan, match->stored, &reads);
    }
    EACH_ITEM(fact, files->facts, const Declared)
        plan_step(plan,
                  (Step){PHASE_FACTS, fact->statement->source, fact->origin, NULL, fact->statement->name});
    for (size_t i = 0; i < matches.count; i++) plan_clauses(plan, matches.items[i]);
    plan_indexes(plan);
    return plan->failed ? ENTAIL_NO_MEMORY : ENTAIL_OK;
}

void plan_discard(Plan *plan) {
    map_free(&plan->reshaped);
    arena_free(&plan->arena);
}

bool plan_has_phase(const Plan *plan, Phase phase) {
    EACH_ITEM(step, plan->steps, const Step)
        if (step->phase == phase) return true;
    return false;
}

void plan_program(const Plan *plan, Phase last, StatementList *out, Step **order) {
    for (Phase phase = 0; phase <= last; phase++)
        EACH_ITEM(step, plan->steps, Step) {
            if (step->phase != phase || step->text.length == 0) continue;
            if (order != NULL) *order++ = step;
            statement_list_add(out, step->text, step->origin);
        }
}
