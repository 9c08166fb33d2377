/* Lowers a query, or the body of a conditional write, to the clause of the root table. */
#include "plan/columns.h"
#include "plan/lower.h"

static Status add_column(Lowering *lowering, Variable variable) {
    if (lowering->logical->as_json && lowering->lifting && lowering->logical->body_table == ROOT_TABLE) {
        Expr sent = expr_variable(variable);
        TRY(lower_wrap(lowering, EXPR_AS_SENT, &sent));
        TRY(lower_variable_for(lowering, sent, &variable));
    }
    return lower_add_to_head(lowering, variable);
}

static Status add_parameters(Lowering *lowering) {
    LogicalPlan *logical = lowering->logical;
    Goal goal = {GOAL_ATOM, .arity = (uint32_t)lowering->parameters.count,
                 .arguments = lowering->parameters.items};
    if (logical->parameters_table == ROOT_TABLE)
        TRY(table_add(logical, TABLE_STORED, "$watched", goal.arity, (Key){0, 0},
                      &logical->parameters_table));
    goal.table = logical->parameters_table;
    for (uint32_t i = 0; i < goal.arity; i++) TRY(lower_add_to_head(lowering, goal.arguments[i]));
    return lower_goal(lowering, goal);
}

static Status add_targets(Lowering *lowering) {
    const Statement *statement = lowering->statement;
    Variable variable = 0;
    EACH(target, statement->targets, statement->target_count, const Target) {
        for (uint32_t i = 0; i < target->atom.term_count; i++) {
            Expr value = {0};
            TRY(lower_term(lowering, &target->atom.terms[i], &value));
            TRY(lower_variable_for(lowering, value, &variable));
            TRY(lower_add_to_head(lowering, variable));
        }
    }
    if (!is_guard(statement)) return ENTAIL_OK;
    TRY(lower_variable_for(lowering, expr_constant(VALUE_NULL), &variable)); /* A table needs a column. */
    return lower_add_to_head(lowering, variable);
}

static Status lower_root_clause(Lowering *lowering) {
    LogicalPlan *logical = lowering->logical;
    const Statement *statement = lowering->statement;
    Variable *first_arguments = NULL;
    lowering->lifting = logical->watched;
    lowering->form = logical->form;
    for (uint32_t i = 0; logical->form != NULL && i < logical->form->count; i++)
        TRY(lower_variable_for(lowering, (Expr){.kind = EXPR_PARAMETER, .parameter = i},
                               &lowering->stand_ins[i]));
    TRY(lower_body(lowering, false, &first_arguments));
    if (logical->watched) TRY(add_parameters(lowering));
    TRY(add_targets(lowering));
    if (statement->kind != STATEMENT_UPDATE) {
        ASSERT(first_arguments != NULL);
        for (uint32_t i = 0; i < statement->body[0].atom.term_count; i++)
            TRY(add_column(lowering, first_arguments[i]));
    }
    if (statement->kind == STATEMENT_QUERY) {
        VariableList later;
        TRY(later_columns(&logical->arena, statement, &later));
        for (size_t i = 0; i < later.count; i++) TRY(add_column(lowering, (Variable)later.items[i]));
    }
    TableSpec *table = logical_table(logical, logical->body_table);
    table->arity = (uint32_t)lowering->clause.head.count;
    table->is_body = true;
    return lower_finish(lowering, table);
}

/* All subscribers of a view run the clause of the first one. Whether a constant is an int or a float can
 * change that clause, so those types are part of the shape. */
static Status find_shape(LogicalPlan *logical) {
    uint64_t ints = 0;
    uint64_t floats = 0;
    for (size_t i = 0; i < logical->parameters.count; i++) {
        ints |= (uint64_t)value_is_int(logical->parameters.items[i]) << i;
        floats |= (uint64_t)value_is_float(logical->parameters.items[i]) << i;
    }
    TRY(shape_key(logical, &logical->shape));
    logical->shape = key_with(logical->store, key_with(logical->store, logical->shape, ints), floats);
    return ENTAIL_OK;
}

Status lower_root(LogicalPlan *logical, const Statement *statement, Error *err) {
    Lowering lowering;
    bool is_page = logical->watched && statement->paged;
    TRY(table_add(logical, TABLE_UNION, "$answer", 0, (Key){0, 0}, &logical->body_table));
    if (is_page) TRY(table_add(logical, TABLE_UNION, "$rows", 0, (Key){0, 1}, &logical->body_table));
    TRY(lower_begin(&lowering, logical, NULL, statement, err));
    TRY(lower_root_clause(&lowering));
    if (is_page) TRY(lower_page(logical, statement, err));
    return logical->watched ? find_shape(logical) : ENTAIL_OK;
}

static bool meets_known_floats(const Lowering *lowering) {
    const Statement *statement = lowering->statement;
    TypeSet met = 0;
    for (uint32_t i = 0; i < statement->variable_count; i++) met |= lowering->variable_types[i];
    for (uint32_t i = 0; i < statement->body_count; i++)
        for (uint32_t j = 0; j < statement->body[i].atom.term_count; j++)
            met |= atom_column_types(lowering->atom_types, i, j);
    return (met & TYPES_KNOWN_FLOAT) != 0;
}

Status lower_root_with_types(LogicalPlan *logical, const Rulebook *rulebook, Error *err) {
    Lowering lowering;
    TRY(lower_begin(&lowering, logical, rulebook, logical->statement, err));
    if (!meets_known_floats(&lowering)) return ENTAIL_OK;
    logical_table(logical, logical->body_table)->clauses.count = 0;
    logical->parameters.count = logical->searches.count = 0;
    return lower_root_clause(&lowering);
}
