/* Lowers a query, or the body of a conditional write, to the root table and those just under it:
 *
 *   $answer     what is sent
 *   $page       for a watched query with a limit
 *   $rows       all the rows, if there is a page or the head aggregates
 *   $solutions  those of the body, if the head needs that (lower.h)
 *
 * In a watched plan, each starts with the parameters. */
#include "lang/columns.h"
#include "lang/resolve.h"
#include "plan/columns.h"
#include "plan/lower.h"

enum { LABEL_ROWS = 1, LABEL_SOLUTIONS = 4 };

typedef struct {
    LogicalPlan *logical;
    const Statement *statement;
    const Rulebook *rulebook; /* NULL while the shape is being found. */
    const MovedColumns *moved;
    Error *err;
    Lifted lifted;
    /* Of a query that meets decimals, for each column of its rows: TYPES_DECIMAL or 0. Otherwise NULL. */
    TypeSet *columns;
    TypeSet *solution_types; /* See lower_solution. */
} RootLowering;

typedef struct {
    Lowering lowering;
    Variable *first_arguments;
} Alternative;

static Status add_column(const RootLowering *root, Lowering *lowering, Variable variable, TypeSet types) {
    if (root->columns != NULL && root->columns[lowering->clause.head.count] != 0 &&
        (types & TYPES_NUMBER) != 0) {
        Expr exact = expr_variable(variable);
        TRY(lower_wrap(lowering, EXPR_AS_DECIMAL, &exact));
        TRY(lower_variable_for(lowering, exact, &variable));
    }
    if (lowering->logical->as_json && lowering->logical->rows_table == ROOT_TABLE) {
        Expr sent = expr_variable(variable);
        TRY(lower_wrap(lowering, EXPR_AS_SENT, &sent));
        TRY(lower_variable_for(lowering, sent, &variable));
    }
    return lower_add_to_head(lowering, variable);
}

/* `columns` are the types that the terms are written to, or NULL. */
static Status add_columns(const RootLowering *root, Lowering *lowering, const Atom *atom,
                          const TypeSet *columns) {
    EACH(term, atom->terms, atom->term_count, const Term) {
        Expr value = {0};
        Variable variable = 0;
        TRY(lower_term_beside(lowering, term, columns != NULL ? columns[term - atom->terms] : 0, &value));
        TRY(lower_variable_for(lowering, value, &variable));
        TRY(add_column(root, lowering, variable,
                       root->columns != NULL ? term_types(term, lowering->variable_types) : 0));
    }
    return ENTAIL_OK;
}

/* Starts the head with them. From here on, constants are part of the shape. */
static Status list_parameters(Lowering *lowering) {
    for (size_t i = 0; i < lowering->logical->parameters.count; i++) {
        Variable variable = 0;
        TRY(lower_parameter(lowering, i, &variable));
        TRY(lower_add_to_head(lowering, variable));
    }
    lowering->lifted = NULL;
    return ENTAIL_OK;
}

static Status join_parameters(Lowering *lowering) {
    LogicalPlan *logical = lowering->logical;
    TRY(list_parameters(lowering));
    Goal goal = {GOAL_ATOM, .arity = (uint32_t)logical->parameters.count};
    TRY_ALLOC(goal.arguments =
                  arena_copy(lowering->arena, lowering->clause.head.items, goal.arity * sizeof(Variable)));
    if (logical->parameters_table == ROOT_TABLE)
        TRY(table_add(logical, TABLE_STORED, "$watched", goal.arity, (Key){0, 0},
                      &logical->parameters_table));
    goal.table = logical->parameters_table;
    return lower_goal(lowering, goal);
}

static Status find_target_types(const RootLowering *root, const Target *target, const TypeSet **out) {
    const Rulebook *rulebook = root->rulebook;
    *out = NULL;
    if (rulebook == NULL || rulebook->column_types == NULL || target->atom.relation == NULL) return ENTAIL_OK;
    return rulebook->column_types(rulebook->context, target->atom.relation, target->atom.term_count, out);
}

static Status add_targets(const RootLowering *root, Lowering *lowering) {
    const Statement *statement = lowering->statement;
    Variable variable = 0;
    EACH(target, statement->targets, statement->target_count, const Target) {
        const TypeSet *types = NULL;
        TRY(find_target_types(root, target, &types));
        TRY(add_columns(root, lowering, &target->atom, types));
    }
    if (!is_guard(statement)) return ENTAIL_OK;
    TRY(lower_variable_for(lowering, expr_constant(VALUE_NULL), &variable)); /* A table needs a column. */
    return lower_add_to_head(lowering, variable);
}

static uint32_t leading_columns(const Statement *statement) {
    if (statement->kind == STATEMENT_QUERY) return query_leading_columns(statement);
    return statement->kind == STATEMENT_DELETE_IF ? statement->body->atom.term_count : 0;
}

static Status begin_clause(RootLowering *root, const Statement *statement, Lowering *lowering) {
    LogicalPlan *logical = root->logical;
    TRY(lower_begin(lowering, logical, NULL, statement, root->err));
    lowering->moved = root->moved;
    lowering->lifted = logical->watched ? &root->lifted : NULL;
    lowering->form = logical->form;
    for (uint32_t i = 0; logical->form != NULL && i < logical->form->count; i++)
        TRY(lower_variable_for(lowering, (Expr){.kind = EXPR_PARAMETER, .parameter = i},
                               &lowering->stand_ins[i]));
    return ENTAIL_OK;
}

static Status lower_aggregates(const RootLowering *root, Lowering *lowering, bool is_shared) {
    LogicalPlan *logical = lowering->logical;
    TableSpec *table = logical_table(logical, logical->rows_table);
    table->arity = (uint32_t)logical->parameters.count + lowering->statement->arity;
    table->aggregating = rule_aggregate(lowering->statement)->aggregate.kind != AGGREGATE_WITHIN_RADIUS;
    table->owner = logical->rows_table;
    TRY(lower_head(lowering, (HeadColumns){.types = root->columns}, table, is_shared));
    return lower_finish(lowering, table);
}

static Status finish_alternative(const RootLowering *root, Alternative *alternative) {
    Lowering *lowering = &alternative->lowering;
    LogicalPlan *logical = root->logical;
    TableSpec *table = logical_table(logical, logical->body_table);
    table->is_body = true;
    if (logical->watched) TRY(join_parameters(lowering));
    if (logical->body_table != logical->rows_table) {
        TRY(lower_solution(lowering, table, root->solution_types));
    } else if (rule_aggregate(root->statement) != NULL) {
        return lower_aggregates(root, lowering, root->statement->alternative_count > 0);
    } else {
        TRY(add_targets(root, lowering));
        ASSERT(alternative->first_arguments != NULL || leading_columns(root->statement) == 0);
        for (uint32_t i = 0; i < leading_columns(root->statement); i++)
            TRY(add_column(root, lowering, alternative->first_arguments[i],
                           atom_column_types(lowering->atom_types, 0, i)));
        TRY(add_columns(root, lowering, &root->statement->head, NULL));
    }
    table->arity = (uint32_t)lowering->clause.head.count;
    return lower_finish(lowering, table);
}

static Status aggregate_solutions(RootLowering *root) {
    Lowering lowering;
    TRY(begin_clause(root, root->statement, &lowering));
    TRY(list_parameters(&lowering));
    TRY(lower_read_solutions(&lowering, root->logical->body_table, root->solution_types,
                             lowering.clause.head.items, (uint32_t)lowering.clause.head.count));
    return lower_aggregates(root, &lowering, false);
}

/* A column holds decimals if any alternative may give it one. */
static Status find_decimal_columns(RootLowering *root, const Lowering *lowering) {
    LogicalPlan *logical = root->logical;
    if (!lowering->has_decimals || root->statement->kind != STATEMENT_QUERY) return ENTAIL_OK;
    uint32_t first = logical->watched ? (uint32_t)logical->parameters.count : 0;
    uint32_t width = query_width(root->statement);
    if (root->columns == NULL)
        TRY_ALLOC(root->columns = ARENA_ARRAY(&logical->arena, TypeSet, first + width));
    for (uint32_t i = 0; i < width; i++) {
        if (!types_have_decimal(
                query_column_types(root->statement, lowering->atom_types, lowering->variable_types, i)))
            continue;
        root->columns[first + i] = TYPES_DECIMAL;
        logical->answer_decimals |= UINT64_C(1) << i % 64;
        TRY(table_note_decimal(&logical->arena, logical_table(logical, logical->rows_table), first + i));
    }
    return ENTAIL_OK;
}

/* Every alternative joins all the parameters, so none is finished until each has lifted its constants. */
static Status lower_alternatives(RootLowering *root) {
    LogicalPlan *logical = root->logical;
    const Statement *statement = root->statement;
    const Term *aggregate = rule_aggregate(statement);
    bool ranks = aggregate != NULL && aggregate_is_ranking(aggregate->aggregate.kind);
    Arena scratch FREED_BY(arena_free) = arena_make(logical->arena.memory);
    Alternative only;
    Alternative *first = statement->alternative_count > 0
                             ? ARENA_ARRAY(&scratch, Alternative, statement->alternative_count)
                             : &only;
    TRY_ALLOC(first);
    Alternative *end = first;
    EACH_ALTERNATIVE(body, statement) {
        TRY(begin_clause(root, body, &end->lowering));
        if (root->rulebook != NULL) TRY(lower_infer_types(&end->lowering, root->rulebook));
        TRY(lower_body(&end->lowering, ranks, &end->first_arguments));
        end++;
    }
    if (logical->body_table != logical->rows_table)
        TRY_ALLOC(root->solution_types = ARENA_ARRAY(&scratch, TypeSet, statement->variable_count));
    for (Alternative *each = first; each < end; each++) TRY(find_decimal_columns(root, &each->lowering));
    for (Alternative *each = first; each < end; each++) TRY(finish_alternative(root, each));
    if (logical->watched) TRY(lower_lifted_lists(logical, &root->lifted));
    return logical->body_table != logical->rows_table ? aggregate_solutions(root) : ENTAIL_OK;
}

/* All subscribers of a view run the clause of the first one. Whether a constant is an int or a float can
 * change that clause, so those types are part of the shape. So are those of a list's items, and the columns
 * that its atoms follow. */
static Status find_shape(LogicalPlan *logical) {
    const Store *store = logical->store;
    uint64_t ints = 0;
    uint64_t floats = 0;
    for (size_t i = 0; i < logical->parameters.count; i++) {
        ints |= (uint64_t)value_is_int(logical->parameters.items[i]) << i;
        floats |= (uint64_t)value_is_float(logical->parameters.items[i]) << i;
    }
    TRY(shape_key(logical, &logical->shape));
    logical->shape = key_with(store, key_with(store, logical->shape, ints), floats);
    EACH_LITERAL(literal, logical->statement) {
        const Heading *heading = literal->atom.heading;
        if (literal_is_membership(literal))
            logical->shape = key_with(store, logical->shape, literal->right->item_types);
        if (heading == NULL) continue;
        uint64_t hash = heading->alterations << 1 | (literal->atom.named != NULL);
        for (uint32_t i = 0; i < heading->count; i++)
            hash = key_of_bytes(store->key_seed ^ hash, heading->origins[i], strlen(heading->origins[i])).low;
        logical->shape = key_with(store, logical->shape, hash);
    }
    return ENTAIL_OK;
}

Status lower_root(LogicalPlan *logical, const Statement *statement, Error *err) {
    bool is_page = logical->watched && statement->paged;
    TRY(table_add(logical, TABLE_UNION, "$answer", 0, (Key){0, 0}, &logical->rows_table));
    if (is_page || rule_aggregate(statement) != NULL)
        TRY(table_add(logical, TABLE_UNION, "$rows", 0, (Key){0, LABEL_ROWS}, &logical->rows_table));
    logical->body_table = logical->rows_table;
    if (needs_solutions(statement))
        TRY(table_add(logical, TABLE_UNION, "$solutions", 0, (Key){0, LABEL_SOLUTIONS},
                      &logical->body_table));
    RootLowering root = {logical, statement, .err = err};
    TRY(lower_alternatives(&root));
    if (logical->rows_table != ROOT_TABLE) TRY(lower_answer(logical, is_page ? statement : NULL, err));
    return logical->watched ? find_shape(logical) : ENTAIL_OK;
}

/* If names have changed places, the rows would be pushed under the wrong ones, or to a key that may not read
 * them. */
static Status check_places(const RootLowering *root, const Atom *atom, const Heading *now) {
    for (uint32_t i = 0; now->count == atom->term_count && i < now->count; i++) {
        uint32_t place = heading_find(now->names, now->count, atom->heading->names[i]);
        if (place != i && place != now->count &&
            (atom->terms[i].kind != TERM_WILDCARD || atom->terms[place].kind != TERM_WILDCARD))
            return error_set(root->err, ENTAIL_VALIDATION,
                             "The column '%s' of '%s' has moved from place %u to %u. Subscribe again",
                             now->names[place], atom->relation, i + 1, place + 1);
    }
    return ENTAIL_OK;
}

/* An atom that lists its columns follows only .rel alter. Any other new schema leaves it as it is. */
static Status follow_atom(const RootLowering *root, const Literal *literal, MovedColumns *out) {
    const Atom *atom = &literal->atom;
    const Heading *now = NULL;
    Arena *arena = &root->logical->arena;
    TRY(root->rulebook->heading(root->rulebook->context, arena, atom->relation, &now));
    if (now == NULL) return ENTAIL_OK;
    if (atom->named == NULL && now->alterations <= atom->heading->alterations)
        return check_places(root, atom, now);
    TRY_ALLOC(out->positions = ARENA_ARRAY(arena, uint32_t, atom->term_count));
    /* A relation that was dropped and declared again has no history. */
    bool is_remade = now->alterations == 0;
    for (uint32_t i = 0; i < now->count; i++) is_remade &= strcmp(now->origins[i], now->names[i]) == 0;
    bool has_moved = now->count != atom->term_count;
    for (uint32_t i = 0; i < atom->term_count; i++) {
        out->positions[i] = heading_find(now->origins, now->count, atom->heading->origins[i]);
        if (out->positions[i] == now->count && is_remade)
            out->positions[i] = heading_find(now->names, now->count, atom->heading->names[i]);
        has_moved |= out->positions[i] != i;
        bool is_shown = literal == root->statement->body && i < leading_columns(root->statement);
        if (out->positions[i] == now->count && (is_shown || atom->terms[i].kind != TERM_WILDCARD))
            return error_set(root->err, ENTAIL_VALIDATION,
                             "'%s' no longer has the column '%s' that the query was made with",
                             atom->relation, atom->heading->names[i]);
    }
    out->arity = has_moved ? now->count : 0;
    return ENTAIL_OK;
}

static Status follow_headings(RootLowering *root) {
    const Statement *statement = root->statement;
    MovedColumns *moved = NULL;
    for (uint32_t i = 0; root->rulebook->heading != NULL && i < statement->body_count; i++) {
        if (statement->body[i].atom.heading == NULL) continue;
        if (moved == NULL)
            TRY_ALLOC(moved = ARENA_ARRAY(&root->logical->arena, MovedColumns, statement->body_count));
        TRY(follow_atom(root, &statement->body[i], &moved[i]));
        if (moved[i].arity != 0) root->moved = moved;
    }
    return ENTAIL_OK;
}

static Status depends_on_types(const RootLowering *root, bool *out) {
    TypeSet met = 0;
    EACH_ALTERNATIVE(statement, root->statement) {
        Lowering lowering;
        TRY(lower_begin(&lowering, root->logical, root->rulebook, statement, root->err));
        met |= lowering.has_decimals ? TYPES_DECIMAL : 0;
        for (uint32_t i = 0; i < statement->variable_count; i++) met |= lowering.variable_types[i];
        for (uint32_t i = 0; i < statement->body_count; i++)
            for (uint32_t j = 0; j < statement->body[i].atom.term_count; j++)
                met |= atom_column_types(lowering.atom_types, i, j);
    }
    EACH(target, root->statement->targets, root->statement->target_count, const Target) {
        const TypeSet *types = NULL;
        TRY(find_target_types(root, target, &types));
        for (uint32_t i = 0; types != NULL && i < target->atom.term_count; i++)
            met |= types[i] & TYPES_DECIMAL;
    }
    *out = (met & (TYPES_KNOWN_FLOAT | TYPES_DECIMAL)) != 0;
    return ENTAIL_OK;
}

Status lower_root_again(LogicalPlan *logical, const Rulebook *rulebook, Error *err) {
    RootLowering root = {logical, logical->statement, rulebook, .err = err};
    bool is_typed = false;
    TRY(follow_headings(&root));
    TRY(depends_on_types(&root, &is_typed));
    if (!is_typed && root.moved == NULL) return ENTAIL_OK;
    logical_table(logical, logical->body_table)->clauses.count = 0;
    logical_table(logical, logical->rows_table)->clauses.count = 0;
    logical->parameters.count = logical->searches.count = logical->unexpanded.count = 0;
    map_free(&logical->by_name);
    return lower_alternatives(&root);
}
