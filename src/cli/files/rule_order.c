#include "cli/files/rule_order.h"

#include "base/map.h"
#include "lang/parse.h"

/* A rule is entered, then all that it reads is, and then it is left. */
typedef struct {
    const RelationInfo *rule;
    bool is_leaving;
} Visit;

typedef struct {
    Arena *arena;
    Map unvisited;       /* Rules by name. */
    LIST(Visit) pending; /* Not the call stack, since a chain of rules may be of any length. */
} Walk;

/* A clause that does not parse reads nothing; the dump warns of it. */
static Status queue_reads(Walk *walk, const char *clause) {
    Program *program = NULL;
    TRY(program_reparse(walk->arena->memory, bytes_of(clause), &program));
    size_t count = program->error_count == 0 && program->count == 1 ? program->statements->body_count : 0;
    bool has_room = true;
    for (size_t i = 0; has_room && i < count; i++) {
        const Literal *literal = &program->statements->body[i];
        if (literal->kind != LITERAL_ATOM && literal->kind != LITERAL_NEGATION) continue;
        const RelationInfo *read = map_get(&walk->unvisited, bytes_of(literal->atom.relation));
        has_room = read == NULL || ARENA_PUSH(walk->arena, walk->pending, (Visit){read, false});
    }
    program_free(program);
    return has_room ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

static Status walk_rules(Walk *walk, const Inventory *inventory, RuleOrder *out) {
    for (size_t i = inventory->relations.count; i-- > 0;) {
        RelationInfo *rule = &inventory->relations.items[i];
        if (rule->clauses.count == 0) continue;
        TRY(map_put(&walk->unvisited, bytes_of(rule->name), rule));
        TRY_ALLOC(ARENA_PUSH(walk->arena, walk->pending, (Visit){rule, false}));
    }
    while (walk->pending.count > 0) {
        Visit visit = walk->pending.items[--walk->pending.count];
        if (visit.is_leaving) {
            TRY_ALLOC(ARENA_PUSH(walk->arena, *out, visit.rule));
        } else if (map_remove(&walk->unvisited, bytes_of(visit.rule->name)) != NULL) {
            TRY_ALLOC(ARENA_PUSH(walk->arena, walk->pending, (Visit){visit.rule, true}));
            for (size_t i = 0; i < visit.rule->clauses.count; i++)
                TRY(queue_reads(walk, visit.rule->clauses.items[i]));
        }
    }
    return ENTAIL_OK;
}

Status order_rules(Arena *arena, const Inventory *inventory, RuleOrder *out) {
    Walk walk = {arena, .unvisited = map_make(arena->memory)};
    *out = (RuleOrder){0};
    Status status = walk_rules(&walk, inventory, out);
    map_free(&walk.unvisited);
    return status;
}
