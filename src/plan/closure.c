#include "plan/closure.h"

typedef struct {
    Variable variable;
    size_t uses;
} UseCount;

static void count_use(void *context, Variable *variable) {
    UseCount *counted = context;
    counted->uses += *variable == counted->variable;
}

static size_t uses_of(const Clause *clause, Variable variable) {
    UseCount counted = {variable, 0};
    for (size_t i = 0; i < clause->goals.count; i++)
        goal_each_variable(&clause->goals.items[i], count_use, &counted);
    for (size_t i = 0; i < clause->head.count; i++) count_use(&counted, &clause->head.items[i]);
    return counted.uses;
}

static bool is_bound_without(const Clause *clause, const Goal *call, Columns bound, Variable variable) {
    UseCount counted = {variable, 0};
    EACH_ITEM(goal, clause->goals, const Goal)
        if (goal != call && goal->kind == GOAL_ATOM) goal_each_variable(goal, count_use, &counted);
    for (uint32_t i = 0; i < clause->head.count; i++)
        if (columns_have(bound, i)) count_use(&counted, &clause->head.items[i]);
    return counted.uses > 0;
}

static bool is_chain(const Variable *head, const Variable *first, const Variable *second) {
    return first[0] == head[0] && first[1] == second[0] && second[1] == head[1] && head[0] != head[1] &&
           first[0] != first[1] && second[0] != second[1];
}

ClosureRole closure_role(const Clause *clause, uint32_t table, Columns bound, size_t *goal,
                         Columns *changed) {
    const Goal *goals = clause->goals.items;
    const Variable *head = clause->head.items;
    size_t calls = 0;
    for (size_t i = 0; i < clause->goals.count; i++) {
        if (goals[i].kind != GOAL_ATOM || goals[i].table != table) continue;
        *goal = i;
        calls++;
    }
    if (calls == 0) return CLOSURE_BASE;
    if (calls == 2 && clause->goals.count == 2 && clause->head.count == 2 &&
        (is_chain(head, goals[0].arguments, goals[1].arguments) ||
         is_chain(head, goals[1].arguments, goals[0].arguments)))
        return CLOSURE_TRANSITIVE;
    if (calls > 1) return CLOSURE_OTHER;
    const Goal *call = &goals[*goal];
    *changed = 0;
    if (call->arity > 64) return CLOSURE_OTHER;
    for (uint32_t i = 0; i < call->arity; i++)
        *changed |= (Columns)(call->arguments[i] != head[i] || uses_of(clause, head[i]) != 2) << i;
    if ((*changed & bound) == 0) return CLOSURE_FREE_STEP;
    for (uint32_t i = 0; i < call->arity; i++)
        if (columns_have(*changed, i) &&
            !(columns_have(bound, i) && is_bound_without(clause, call, bound, call->arguments[i])))
            return CLOSURE_OTHER;
    return CLOSURE_STEP;
}

static void add_group(Walks *walks, Columns group) {
    for (uint32_t i = walks->count; i-- > 0;) {
        if ((walks->groups[i] & group) == 0 && walks->count < WALKS_MAX) continue;
        group |= walks->groups[i];
        walks->groups[i] = walks->groups[--walks->count];
    }
    walks->groups[walks->count++] = group;
}

bool find_walks(const LogicalPlan *logical, uint32_t table, const Clauses *clauses, Columns bound,
                Walks *out) {
    const TableSpec *spec = logical_table(logical, table);
    if (!spec->recursive || spec->keeps_best || logical->strata.items[spec->stratum].count != 1) return false;
    bool is_transitive = false;
    Columns unchanged = bound;
    out->count = 0;
    EACH(clause, clauses->items, clauses->count, const Clause) {
        size_t goal = 0;
        Columns changed = bound;
        ClosureRole role = closure_role(clause, table, bound, &goal, &changed);
        if (role == CLOSURE_OTHER) return false;
        is_transitive |= role == CLOSURE_TRANSITIVE;
        if (role != CLOSURE_STEP && role != CLOSURE_TRANSITIVE) continue;
        add_group(out, changed);
        unchanged &= ~changed;
    }
    if (out->count == 0) return false;
    out->groups[0] |= unchanged;
    /* With one walk and no free column, magic sets share work between the demanded values, and a walk would
     * not. */
    return (uint32_t)__builtin_popcountll(bound) < spec->arity || (out->count > 1 && !is_transitive);
}
