#include "cli/files/rule_order.h"

#include "base/map.h"
#include "lang/parse.h"

/* A rule is entered, then all that it reads is, and then it is left. */
typedef struct {
    const RelationInfo *rule;
    bool is_leaving;
} Visit;

typedef LIST(Visit) Visits;

/* A clause that does not parse reads nothing; the dump warns of it. */
static Status queue_reads(Arena *arena, const char *clause, const Map *unvisited, Visits *pending) {
    Program *program FREED_BY(program_release) = NULL;
    TRY(program_reparse(arena->memory, bytes_of(clause), &program));
    size_t count = program->error_count == 0 && program->count == 1 ? program->statements->body_count : 0;
    for (size_t i = 0; i < count; i++) {
        const Literal *literal = &program->statements->body[i];
        if (literal->kind != LITERAL_ATOM && literal->kind != LITERAL_NEGATION) continue;
        const RelationInfo *read = map_get(unvisited, bytes_of(literal->atom.relation));
        if (read != NULL) TRY_ALLOC(ARENA_PUSH(arena, *pending, (Visit){read, false}));
    }
    return ENTAIL_OK;
}

Status order_rules(Arena *arena, const Inventory *inventory, RuleOrder *out) {
    Map unvisited FREED_BY(map_free) = map_make(arena->memory); /* Rules by name. */
    Visits pending = {0}; /* Not the call stack, since a chain of rules may be of any length. */
    *out = (RuleOrder){0};
    for (size_t i = inventory->relations.count; i-- > 0;) {
        RelationInfo *rule = &inventory->relations.items[i];
        if (rule->clauses.count == 0) continue;
        TRY(map_put(&unvisited, bytes_of(rule->name), rule));
        TRY_ALLOC(ARENA_PUSH(arena, pending, (Visit){rule, false}));
    }
    while (pending.count > 0) {
        Visit visit = pending.items[--pending.count];
        if (visit.is_leaving) {
            TRY_ALLOC(ARENA_PUSH(arena, *out, visit.rule));
        } else if (map_remove(&unvisited, bytes_of(visit.rule->name)) != NULL) {
            TRY_ALLOC(ARENA_PUSH(arena, pending, (Visit){visit.rule, true}));
            for (size_t i = 0; i < visit.rule->clauses.count; i++)
                TRY(queue_reads(arena, visit.rule->clauses.items[i], &unvisited, &pending));
        }
    }
    return ENTAIL_OK;
}
