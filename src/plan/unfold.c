/* A query's first demands hold only its constants. Their clauses are put in the place of the atoms that read
 * them, which saves a short query a good part of its tables. */
#include "plan/passes.h"

enum { UNNAMED = UINT16_MAX, GOALS_UNFOLDED_MAX = 16 };

static bool is_in_head(const Clause *clause, Variable variable) {
    EACH_ITEM(column, clause->head, const Variable)
        if (*column == variable) return true;
    return false;
}

/* Each of its solutions must be a row of its own, or an aggregate would count the row twice. */
static const Clause *constant_clause(const TableSpec *table) {
    if (table->kind != TABLE_UNION || table->clauses.count != 1 ||
        table->clauses.items->goals.count > GOALS_UNFOLDED_MAX)
        return NULL;
    EACH_ITEM(goal, table->clauses.items->goals, const Goal)
        if (goal->kind != GOAL_BIND &&
            !(goal->kind == GOAL_EACH && is_in_head(table->clauses.items, goal->left.variable)))
            return NULL;
    return table->clauses.items;
}

typedef struct {
    Clause *reader;
    Variable *names; /* The reader's variable for each of the constant clause's. */
} Renaming;

static void rename_variable(void *context, Variable *variable) {
    Renaming *renaming = context;
    if (renaming->names[*variable] == UNNAMED)
        renaming->names[*variable] = (Variable)renaming->reader->variable_count++;
    *variable = renaming->names[*variable];
}

static Status unfold_atom(Arena *arena, Clause *reader, size_t at, const Clause *constants) {
    Goal atom = reader->goals.items[at];
    Renaming renaming = {reader, ARENA_ARRAY(arena, Variable, constants->variable_count)};
    TRY_ALLOC(renaming.names);
    memset(renaming.names, 0xFF, constants->variable_count * sizeof(Variable));
    reader->goals.items[at] = reader->goals.items[--reader->goals.count];
    for (uint32_t i = 0; i < atom.arity; i++) {
        Variable *name = &renaming.names[constants->head.items[i]];
        Goal same = {GOAL_BIND, .left = expr_variable(atom.arguments[i]), .right = expr_variable(*name)};
        if (*name != UNNAMED) TRY_ALLOC(ARENA_PUSH(arena, reader->goals, same));
        if (*name == UNNAMED) *name = atom.arguments[i];
    }
    EACH_ITEM(goal, constants->goals, const Goal) {
        Goal copy;
        TRY(goal_copy(arena, goal, &copy));
        goal_each_variable(&copy, rename_variable, &renaming);
        TRY_ALLOC(ARENA_PUSH(arena, reader->goals, copy));
    }
    return ENTAIL_OK;
}

Status unfold_constants(LogicalPlan *logical, size_t first_table) {
    for (size_t i = 0; i < logical->order.count; i++) {
        const TableSpec *table = logical_table(logical, logical->order.items[i]);
        for (size_t j = 0; logical->order.items[i] >= first_table && j < table->clauses.count; j++) {
            Clause *clause = &table->clauses.items[j];
            for (size_t at = clause->goals.count; at-- > 0;) {
                const Goal *goal = &clause->goals.items[at];
                const Clause *constants = goal->kind == GOAL_ATOM && goal->table >= first_table
                                              ? constant_clause(logical_table(logical, goal->table))
                                              : NULL;
                if (constants != NULL) TRY(unfold_atom(&logical->arena, clause, at, constants));
            }
        }
    }
    return find_strata(logical);
}
