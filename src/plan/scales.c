/* Makes decimals that differ only in scale count as one value in derived rows, though their words differ.
 *
 *   - An aggregate groups by the trimmed value, in a hidden column, and shows the greatest scale of the
 * group.
 *   - A recursion trims what it derives.
 *   - Any other table that could hold two such rows leaves out the one with the lesser scale:
 *
 *         t(X, D) <- all(X, D), !beaten(X, D)
 *         beaten(X, D) <- all(X, D), all(X, E), E = D, E has the greater scale
 *
 * So no table has two rows that are equal by value. Writes see to that for stored rows. */
#include "plan/passes.h"

enum { LABEL_BEATEN = 0x100, LABEL_INNER };

Status table_note_decimal(Arena *arena, TableSpec *table, uint32_t column) {
    EACH_ITEM(noted, table->decimals, const uint32_t)
        if (*noted == column) return ENTAIL_OK;
    TRY_ALLOC(ARENA_PUSH(arena, table->decimals, column));
    return ENTAIL_OK;
}

Status clause_convert_head(Arena *arena, Clause *clause, uint32_t position, ExprKind conversion) {
    Expr value = expr_variable(clause->head.items[position]);
    clause->head.items[position] = (Variable)clause->variable_count++;
    Goal goal = {
        GOAL_BIND, .left = expr_variable(clause->head.items[position]),
        .right = {conversion, .operand_count = 1, .operands = arena_copy(arena, &value, sizeof value)}};
    TRY_ALLOC(goal.right.operands && ARENA_PUSH(arena, clause->goals, goal));
    return ENTAIL_OK;
}

/* That of within_radius. The relation that reads it merges its rows. */
static bool only_filters(const TableSpec *table) { return table->aggregating && table->kind == TABLE_UNION; }

/* Such a table trims its own rows. */
static bool copies_aggregate_of(const LogicalPlan *logical, const TableSpec *table, const Clause *clause) {
    if (clause->goals.count != 1 || clause->goals.items->kind != GOAL_ATOM) return false;
    const TableSpec *part = logical_table(logical, clause->goals.items->table);
    return part != table && part->name == table->name && part->kind != TABLE_STORED;
}

static Status trim_in_place(LogicalPlan *logical, const TableSpec *table) {
    EACH_ITEM(column, table->decimals, const uint32_t) {
        const Output *output =
            table->outputs != NULL ? &table->outputs[*column] : &(Output){.input = *column};
        EACH_ITEM(clause, table->clauses, Clause)
            if ((!output->aggregated || table->kind == TABLE_RANKING) &&
                !copies_aggregate_of(logical, table, clause))
                TRY(clause_convert_head(&logical->arena, clause, output->input, EXPR_TRIMMED));
    }
    return ENTAIL_OK;
}

/* Moves the table's definition to a new one, and makes it read that. The new one may have more columns. */
static Status move_inward(LogicalPlan *logical, TableSpec *outer, uint32_t hidden, uint32_t *index) {
    Clause reader;
    TRY(table_add(logical, TABLE_UNION, outer->name, 0,
                  key_with(logical->store, outer->label, LABEL_INNER + hidden), index));
    TableSpec *inner = logical_table(logical, *index);
    Key label = inner->label;
    *inner = *outer;
    inner->label = label;
    inner->original = inner->owner = *index;
    for (size_t i = 0; i < *index; i++)
        if (logical_table(logical, i)->aggregating && logical_table(logical, i)->owner == outer->original)
            logical_table(logical, i)->owner = *index;
    inner->arity += inner->hidden_columns = hidden;
    TRY(clause_of_table(&logical->arena, *index, inner->arity, &reader));
    reader.head.count = outer->arity;
    *outer = (TableSpec){TABLE_UNION,
                         outer->name,
                         outer->arity,
                         outer->label,
                         .original = outer->original,
                         .source = outer->source,
                         .decimals = outer->decimals};
    TRY_ALLOC(ARENA_PUSH(&logical->arena, outer->clauses, reader));
    return ENTAIL_OK;
}

static uint32_t count_grouped(const TableSpec *table) {
    uint32_t count = 0;
    EACH_ITEM(column, table->decimals, const uint32_t)
        count += table->aggregating && !table->outputs[*column].aggregated;
    return count;
}

static Status group_by_value(LogicalPlan *logical, TableSpec *outer) {
    Arena *arena = &logical->arena;
    uint32_t index = 0;
    uint32_t hidden = outer->arity;
    TRY(move_inward(logical, outer, count_grouped(outer), &index));
    TableSpec *inner = logical_table(logical, index);
    Output *outputs = ARENA_ARRAY(arena, Output, inner->arity);
    TRY_ALLOC(outputs);
    inner->outputs = memcpy(outputs, inner->outputs, outer->arity * sizeof *outputs);
    EACH_ITEM(column, inner->decimals, const uint32_t) {
        uint32_t input = outputs[*column].input;
        if (outputs[*column].aggregated) continue;
        outputs[hidden++] = outputs[*column];
        outputs[*column] = (Output){true, inner->kind == TABLE_RANKING ? inner->ranking.kind : AGGREGATE_MAX,
                                    .input = (uint32_t)inner->clauses.items->head.count};
        EACH_ITEM(clause, inner->clauses, Clause) {
            Variable value = clause->head.items[input];
            TRY_ALLOC(ARENA_PUSH(arena, clause->head, value));
            TRY(clause_convert_head(arena, clause, (uint32_t)clause->head.count - 1, EXPR_AS_DECIMAL));
            TRY(clause_convert_head(arena, clause, input, EXPR_TRIMMED));
        }
    }
    return ENTAIL_OK;
}

/* What two solutions have in common if their heads are equal by value. */
typedef enum { MAY_DIFFER, EQUAL, IDENTICAL } Likeness;

static bool expr_is_identical(const Expr *expr, const Likeness *variables) {
    for (uint32_t i = 0; i < expr->operand_count; i++)
        if (!expr_is_identical(&expr->operands[i], variables)) return false;
    return expr->kind != EXPR_VARIABLE || variables[expr->variable] == IDENTICAL;
}

static bool picks_one_value(const Goal *atom, uint32_t column, const Likeness *variables) {
    return variables[atom->arguments[column]] >=
           ((atom->mixed_columns >> column % 64 & 1) != 0 ? IDENTICAL : EQUAL);
}

static bool has_one_row(const TableSpec *table, const Goal *atom, const Likeness *variables) {
    if (only_filters(table)) return false;
    bool by_key = table->key_count > 0;
    bool by_row = true;
    for (uint32_t i = 0; i < table->key_count; i++)
        by_key &= picks_one_value(atom, table->key_columns[i], variables);
    for (uint32_t i = 0; i < atom->arity; i++) by_row &= picks_one_value(atom, i, variables);
    return by_key || by_row;
}

static bool liken(Likeness *variable, Likeness least) {
    bool rises = *variable < least;
    if (rises) *variable = least;
    return rises;
}

static bool follow_goal(const LogicalPlan *logical, const Goal *goal, Likeness *variables) {
    bool changed = false;
    if (goal->kind == GOAL_ATOM && has_one_row(logical_table(logical, goal->table), goal, variables))
        for (uint32_t i = 0; i < goal->arity; i++)
            changed |= liken(&variables[goal->arguments[i]], IDENTICAL);
    bool equates =
        goal->kind == GOAL_BIND || (goal->kind == GOAL_TEST && goal->comparison == COMPARE_EQUAL &&
                                    goal->match != MATCH_CLOSE && goal->left.kind == EXPR_VARIABLE);
    if (equates && expr_is_identical(&goal->right, variables))
        changed |= liken(&variables[goal->left.variable], goal->kind == GOAL_BIND ? IDENTICAL : EQUAL);
    /* What is sent is the decimal itself. */
    if (goal->kind == GOAL_BIND && goal->right.kind == EXPR_AS_SENT &&
        goal->right.operands->kind == EXPR_VARIABLE)
        changed |= liken(&variables[goal->right.operands->variable], variables[goal->left.variable]);
    return changed;
}

static Status may_repeat_values(LogicalPlan *logical, const TableSpec *table, bool *out) {
    *out = table->clauses.count > 1;
    if (table->clauses.count != 1) return ENTAIL_OK;
    const Clause *clause = table->clauses.items;
    Likeness *variables = ARENA_ARRAY(&logical->arena, Likeness, clause->variable_count);
    TRY_ALLOC(variables);
    EACH_ITEM(variable, clause->head, const Variable) variables[*variable] = IDENTICAL;
    EACH_ITEM(column, table->decimals, const uint32_t) variables[clause->head.items[*column]] = EQUAL;
    for (bool changed = true; changed;) {
        changed = false;
        EACH_ITEM(goal, clause->goals, const Goal) changed |= follow_goal(logical, goal, variables);
    }
    EACH_ITEM(variable, clause->head, const Variable) *out |= variables[*variable] != IDENTICAL;
    return ENTAIL_OK;
}

/* For the rows that another beats in the nth decimal column, and matches exactly in those before. */
static Status add_beating_clause(Arena *arena, const TableSpec *all, size_t nth, TableSpec *beaten) {
    Clause clause;
    TRY(clause_of_table(arena, all->original, all->arity, &clause));
    Goal rival = clause.goals.items[0];
    TRY_ALLOC(rival.arguments = arena_copy(arena, rival.arguments, all->arity * sizeof(Variable)));
    for (size_t i = nth; i < all->decimals.count; i++) {
        uint32_t column = all->decimals.items[i];
        rival.arguments[column] = (Variable)clause.variable_count++;
        Goal test = {GOAL_TEST, .left = expr_variable(rival.arguments[column]), .comparison = COMPARE_EQUAL,
                     .match = MATCH_EXACT, .right = expr_variable((Variable)column)};
        TRY_ALLOC(ARENA_PUSH(arena, clause.goals, test));
        if (i > nth) continue;
        Expr beats = {EXPR_TEST, 2, .test = {COMPARE_GREATER, MATCH_WORDS}};
        TRY_ALLOC(beats.operands = arena_copy(arena, (Expr[]){test.left, test.right}, 2 * sizeof(Expr)));
        test = (Goal){GOAL_TEST, .left = beats, .comparison = COMPARE_EQUAL, .match = MATCH_IDENTICAL,
                      .right = expr_constant(VALUE_TRUE)};
        TRY_ALLOC(ARENA_PUSH(arena, clause.goals, test));
    }
    TRY_ALLOC(ARENA_PUSH(arena, clause.goals, rival) && ARENA_PUSH(arena, beaten->clauses, clause));
    return ENTAIL_OK;
}

static Status merge_equal_rows(LogicalPlan *logical, TableSpec *table) {
    uint32_t all = 0;
    uint32_t beaten = 0;
    TRY(move_inward(logical, table, 0, &all));
    TRY(table_add(logical, TABLE_UNION, "$scales", table->arity,
                  key_with(logical->store, table->label, LABEL_BEATEN), &beaten));
    for (size_t i = 0; i < table->decimals.count; i++)
        TRY(add_beating_clause(&logical->arena, logical_table(logical, all), i,
                               logical_table(logical, beaten)));
    return clause_leave_out(&logical->arena, beaten, table->clauses.items);
}

/* An aggregate that gives rows to a recursion, and is no part of it. */
static Status trim_for_recursion(LogicalPlan *logical, TableSpec *table) {
    for (uint32_t i = 0; table->kind == TABLE_AGGREGATE && i < table->arity; i++)
        table->outputs[i].trims = table->outputs[i].aggregated;
    return trim_in_place(logical, table);
}

Status unify_scales(LogicalPlan *logical, bool *changed) {
    for (size_t i = 0; i < logical->order.count; i++) {
        TableSpec *table = logical_table(logical, logical->order.items[i]);
        bool may_repeat = true;
        const TableSpec *owner = table->aggregating ? logical_table(logical, table->owner) : table;
        if (owner->recursive && !table->recursive && owner->decimals.count > 0) {
            TRY(trim_for_recursion(logical, table));
            continue;
        }
        if (table->decimals.count == 0 || only_filters(table)) continue;
        if (table->recursive || (table->aggregating && table->arity + table->decimals.count > ARITY_MAX)) {
            TRY(trim_in_place(logical, table));
            continue;
        }
        uint32_t grouped = count_grouped(table);
        if (table->aggregating) may_repeat = grouped < table->decimals.count;
        if (!table->aggregating) TRY(may_repeat_values(logical, table, &may_repeat));
        if (grouped > 0) TRY(group_by_value(logical, table));
        if (may_repeat) TRY(merge_equal_rows(logical, table));
        *changed |= may_repeat || grouped > 0;
    }
    return ENTAIL_OK;
}
