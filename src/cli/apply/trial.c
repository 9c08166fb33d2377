#include "cli/apply/trial.h"

#include <inttypes.h>

#include "catalog/catalog.h"
#include "cli/inventory.h"
#include "cli/shell/shell.h"
#include "cli/terminal.h"

/* With no plan, it only asks. Warnings are shown once: by the commit, or by a dry run's first trial. */
static Status ask(const Plan *plan, CliLink *link, const char *query, Step **order, LinkReply *reply) {
    StatementList program FREED_BY(statement_list_free) = statement_list_make();
    Buffer last FREED_BY(buffer_free) = buffer_make(cli_memory());
    Error err = {0};
    TRY_ALLOC(query);
    if (plan != NULL) plan_program(plan, PHASE_CLAUSES, &program, order);
    buffer_printf(&last, "%s%s", plan != NULL ? ".whatif " : "", query);
    statement_list_add(&program, buffer_bytes(&last), (Origin){0});
    TRY_ALLOC(!last.failed && !program.text.failed);
    Status status = link_execute(link, buffer_bytes(&program.text), (Bytes){0}, reply, &err);
    if (status == ENTAIL_OUTCOME_UNKNOWN) status = ENTAIL_UNREACHABLE; /* A trial writes nothing. */
    bool reports = status != ENTAIL_OK || (order != NULL && plan->options->is_dry);
    return reports ? report_reply(&program, reply, status, &err) : status;
}

static void judge_insert(Plan *plan, Step *insert, uint64_t inserted, uint64_t replaced) {
    if (inserted + replaced == 0) {
        *insert = (Step){.phase = PHASE_FACTS};
        return;
    }
    insert->shown = PLAN_TEXT(plan, "+ %" PRIu64 " row(s) of %s%s", inserted, insert->relation,
                              replaced > 0 ? PLAN_TEXT(plan, ", in place of %" PRIu64, replaced) : "");
    const Defined *wanted = definitions_find(plan->files, insert->relation);
    const Defined *stored = definitions_find(plan->graph, insert->relation);
    if (stored == NULL) stored = wanted;
    if (wanted->key.statement != NULL || stored->key.statement != NULL)
        plan_risk(plan, stored, replaced > 0, insert->origin,
                  PLAN_TEXT(plan,
                            "this would replace %" PRIu64
                            " row(s) of '%s' that have the same key and other values",
                            replaced, insert->relation));
}

Status trial_check(Plan *plan, CliLink *link) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Step **order = ARENA_ARRAY(&plan->arena, Step *, plan->steps.count);
    TRY_ALLOC(order);
    TRY(ask(plan, link, "?(X) <- X = 1", order, &reply));
    JSON_EACH(counts, json_get(reply.head, "statements")) {
        uint64_t index = json_unsigned(json_get(counts, "index"));
        Step *step = index < plan->steps.count ? order[index] : NULL;
        if (step != NULL && step->phase == PHASE_FACTS)
            judge_insert(plan, step, json_unsigned(json_get(counts, "inserted")),
                         json_unsigned(json_get(counts, "deleted")));
    }
    return plan->failed ? ENTAIL_NO_MEMORY : ENTAIL_OK;
}

/* The changes to one rule's rows. Each pair has those that leave, and then those that enter. */
typedef struct {
    uint64_t limit, counts[2], uncounted;
    Buffer lines[2];
    bool has_signs; /* The rows are those of a what-if. Otherwise they all leave. */
} Tally;

static Status tally_rows(LinkReply *reply, size_t result, const Json *rows, Error *err) {
    (void)result, (void)err;
    Tally *tally = reply->context;
    JSON_EACH(row, rows) {
        bool enters = tally->has_signs && json_is(json_at(row, 0), "+");
        if (++tally->counts[enters] > tally->limit && tally->limit != 0) continue;
        Buffer *out = &tally->lines[enters];
        const char *before = enters ? "  + (" : "  - (";
        JSON_EACH(value, row) {
            if (tally->has_signs && value == row + 1) continue;
            buffer_text(out, before);
            terminal_escape(out, value->text);
            before = ", ";
        }
        buffer_text(out, ")\n");
    }
    return ENTAIL_OK;
}

static Status tally_answer(const Plan *plan, CliLink *link, const char *rule, uint32_t arity, Tally *tally) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    LinkReply reply FREED_BY(link_reply_free) = {.sink = tally_rows, .context = tally};
    uint64_t before = tally->counts[0] + tally->counts[1];
    tally->has_signs = plan != NULL;
    TRY(ask(plan, link, query_of_all(&arena, &(RelationInfo){.name = rule, .arity = arity}, ":asc"), NULL,
            &reply));
    uint64_t seen = tally->counts[0] + tally->counts[1] - before,
             total = json_unsigned(json_get(reply.head, "total_count"));
    tally->uncounted += total > seen ? total - seen : 0;
    return ENTAIL_OK;
}

/* How many columns the relation will have, or 0 if it will have no rows. */
static uint32_t arity_after(const Plan *plan, const char *name) {
    const Defined *wanted = definitions_find(plan->files, name),
                  *stored = definitions_find(plan->graph, name);
    if (wanted != NULL && wanted->clauses.count > 0) return wanted->clauses.items->statement->arity;
    if (wanted != NULL && wanted->schema.statement != NULL) return wanted->schema.statement->arity;
    bool stays = plan->options->keeps_others || wanted != NULL ||
                 (stored->rows > 0 && stored->schema.statement == NULL);
    EACH_ITEM(clause, stored->clauses, const Declared) stays |= clause->is_packs;
    return stays ? stored->arity : 0;
}

static Status tally_rule(const Plan *plan, CliLink *link, const char *rule, Tally *tally) {
    const Defined *stored = definitions_find(plan->graph, rule);
    uint32_t before = stored != NULL ? stored->arity : 0, after = arity_after(plan, rule);
    if (before != 0 && before != after) TRY(tally_answer(NULL, link, rule, before, tally));
    if (after != 0) TRY(tally_answer(plan, link, rule, after, tally));
    TRY_ALLOC(!tally->lines[0].failed && !tally->lines[1].failed);
    return ENTAIL_OK;
}

static void print_tally(const char *rule, const Tally *tally) {
    cli_say("%s: %" PRIu64 " row(s) would leave, and %" PRIu64 " enter", rule, tally->counts[0],
            tally->counts[1]);
    for (size_t i = 0; i < COUNT_OF(tally->lines); i++) {
        terminal_print(stdout, buffer_bytes(&tally->lines[i]));
        if (tally->limit != 0 && tally->counts[i] > tally->limit)
            cli_say("  %c and %" PRIu64 " more", "-+"[i], tally -> counts[i] - tally -> limit);
    }
    if (tally->uncounted > 0)
        cli_say("  and %" PRIu64 " more would change, past the server's max_result_rows", tally->uncounted);
}

/* Adds the rules that read a relation of the set to it. */
static Status spread(const Definitions *definitions, Map *affected) {
    for (size_t i = 0; i < definitions->relations.count; i++) {
        const Defined *rule = definitions->relations.items[i];
        EACH_ITEM(clause, rule->clauses, const Declared)
            EACH_LITERAL(literal, clause->statement)
                if (literal->atom.relation != NULL &&
                    map_get(affected, bytes_of(literal->atom.relation)) != NULL)
                    TRY(map_put(affected, bytes_of(rule->name), affected));
    }
    return ENTAIL_OK;
}

static Status add_dependents(const Plan *plan, Map *set) {
    for (size_t known = 0; known < set->count;) {
        known = set->count;
        TRY(spread(plan->files, set));
        TRY(spread(plan->graph, set));
    }
    return ENTAIL_OK;
}

static Status find_affected(const Plan *plan, Map *affected) {
    EACH_ITEM(step, plan->steps, const Step) {
        if (step->relation != NULL) TRY(map_put(affected, bytes_of(step->relation), affected));
        /* A type may make floats of the ints in any relation. */
        for (size_t i = 0; step->phase == PHASE_TYPES && i < plan->graph->relations.count; i++) {
            const Defined *stored = plan->graph->relations.items[i];
            if (stored->schema.statement != NULL && schema_names_types(stored->schema.statement))
                TRY(map_put(affected, bytes_of(stored->name), affected));
        }
    }
    return add_dependents(plan, affected);
}

/* A what-if cannot make an index, so it cannot answer for the rules that may search a new one. */
static Status find_untried(const Plan *plan, Map *untried) {
    if (plan_has_phase(plan, PHASE_INDEXES)) TRY(map_put(untried, bytes_of(SEARCH_PREDICATE), untried));
    return add_dependents(plan, untried);
}

Status trial_show_rows(const Plan *plan, CliLink *link) {
    Map affected FREED_BY(map_free) = map_make(cli_memory());
    Map untried FREED_BY(map_free) = map_make(cli_memory());
    TRY(find_affected(plan, &affected));
    TRY(find_untried(plan, &untried));
    const Definitions *sides[] = {plan->files, plan->graph};
    bool any = false;
    for (size_t side = 0; side < COUNT_OF(sides); side++)
        for (size_t i = 0; i < sides[side]->relations.count; i++) {
            const Defined *rule = sides[side]->relations.items[i];
            if (rule->clauses.count > 0 && map_remove(&untried, bytes_of(rule->name)) != NULL) {
                cli_say("%s: not tried, since it searches, and an index is yet to be made", rule->name);
                (void)map_remove(&affected, bytes_of(rule->name));
                any = true;
            }
            if (rule->clauses.count == 0 || map_remove(&affected, bytes_of(rule->name)) == NULL) continue;
            Tally tally = {plan->options->rows_shown,
                           .lines = {buffer_make(cli_memory()), buffer_make(cli_memory())}};
            Status status = tally_rule(plan, link, rule->name, &tally);
            bool changes = status == ENTAIL_OK && tally.counts[0] + tally.counts[1] > 0;
            if (changes) print_tally(rule->name, &tally);
            any |= changes;
            buffer_free(&tally.lines[0]);
            buffer_free(&tally.lines[1]);
            TRY(status);
        }
    if (!any) cli_say("No row would enter or leave a rule.");
    return ENTAIL_OK;
}
