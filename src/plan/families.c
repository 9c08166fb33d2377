/* A family is many clauses of one relation that differ only in constants. It is lowered to one clause that
 * joins a table of those constants, so that a changed row finds its clauses by an index. */
#include "base/threshold.h"
#include "plan/lower.h"
#include "store/rows.h"

enum { FAMILY_MIN = THRESHOLD(8, 2), FORMS_AHEAD = 8 };
/* A member's row: the key of its form, its place among the clauses, and where its constants are listed. */
enum { PLACE = 2, FIRST_VALUE, MEMBER_WIDTH };

typedef struct {
    LogicalPlan *logical;
    const Rulebook *rulebook;
    const Definition *definition;
    uint32_t relation;
    Error *err;
    Rows members, values;
} Families;

static const Value *values_of(const Families *families, size_t member) {
    return rows_at(&families->values, rows_at(&families->members, member)[FIRST_VALUE]);
}

static Status list_members(Families *families) {
    Rows *values = &families->values;
    for (size_t i = 0; i < families->definition->forms.count; i++) {
        const ClauseForm *form = families->definition->forms.items[i];
        if (i + FORMS_AHEAD < families->definition->forms.count)
            __builtin_prefetch(families->definition->forms.items[i + FORMS_AHEAD]);
        if (form == NULL) continue;
        TRY(rows_append(&families->members, (Word[]){form->key.high, form->key.low, i, values->count}));
        TRY_ALLOC(rows_reserve(values, values->count + form->count));
        for (uint32_t j = 0; j < form->count; j++)
            TRY(intern(families->logical->store->interner, form->constants[j], rows_add(values), NULL));
    }
    return rows_sort(&families->members, PLACE + 1);
}

/* Adds the table of the constants that have stand-ins, and the atom that reads it. */
static Status join_constants(const Families *families, Lowering *lowering, size_t first, size_t end) {
    LogicalPlan *logical = families->logical;
    const Form *form = lowering->form;
    Goal goal = {GOAL_ATOM, .arguments = ARENA_ARRAY(&logical->arena, Variable, form->count)};
    TRY_ALLOC(goal.arguments);
    for (uint32_t i = 0; i < form->count; i++)
        if (lowering->stand_ins[i] != NO_VARIABLE) goal.arguments[goal.arity++] = lowering->stand_ins[i];
    if (goal.arity == 0) return ENTAIL_OK;
    TRY(table_add(logical, TABLE_UNION, "$constants", goal.arity, form->key, &goal.table));
    TableSpec *table = logical_table(logical, goal.table);
    TRY_ALLOC(table->rows.items = ARENA_ARRAY(&logical->arena, Value, (end - first) * goal.arity));
    for (size_t member = first; member < end; member++)
        for (uint32_t i = 0; i < form->count; i++)
            if (lowering->stand_ins[i] != NO_VARIABLE)
                table->rows.items[table->rows.count++] = values_of(families, member)[i];
    return lower_goal(lowering, goal);
}

static Status lower_family(const Families *families, size_t first, size_t end) {
    LogicalPlan *logical = families->logical;
    const Statement *rule = families->definition->clauses.items[rows_at(&families->members, first)[PLACE]];
    Form form;
    Lowering lowering;
    form_of(0, rule, &form);
    TRY(lower_begin(&lowering, logical, families->rulebook, rule, families->err));
    lowering.form = &form;
    for (uint32_t i = 0; i < form.count; i++) {
        size_t other = first + 1;
        while (other < end && values_of(families, other)[i] == values_of(families, first)[i]) other++;
        lowering.stand_ins[i] = NO_VARIABLE;
        if (other < end) TRY(lower_new_variable(&lowering, &lowering.stand_ins[i]));
    }
    HeadColumns columns;
    TRY(head_columns(families->rulebook, families->definition, &columns));
    TRY(lower_plain_rule(&lowering, columns));
    TRY(join_constants(families, &lowering, first, end));
    return lower_finish(&lowering, logical_table(logical, families->relation));
}

static Status lower_each_family(Families *families, bool *lowered) {
    const Rows *members = &families->members;
    TRY(list_members(families));
    for (size_t first = 0, end = 0; first < members->count; first = end) {
        while (end < members->count && words_equal(rows_at(members, end), rows_at(members, first), PLACE))
            end++;
        if (end - first < FAMILY_MIN) continue;
        for (size_t i = first; i < end; i++) lowered[rows_at(members, i)[PLACE]] = true;
        TRY(lower_family(families, first, end));
    }
    return ENTAIL_OK;
}

Status lower_families(LogicalPlan *logical, const Rulebook *rulebook, const Definition *definition,
                      uint32_t relation, bool *lowered, Error *err) {
    /* A proof names the clause as it was written. */
    if (definition->clauses.count < FAMILY_MIN || logical->proves ||
        !method_is_on(logical->store, METHOD_CLAUSE_INDEX))
        return ENTAIL_OK;
    Memory *memory = logical->arena.memory;
    Families families = {
        logical, rulebook, definition, relation, err, rows_make(memory, MEMBER_WIDTH), rows_make(memory, 1)};
    Status status = lower_each_family(&families, lowered);
    rows_free(&families.members);
    rows_free(&families.values);
    return status;
}
