#include "model/change.h"

#include "model/alter.h"
#include "model/columns.h"
#include "model/compute.h"
#include "model/cover.h"
#include "model/query.h"
#include "model/scales.h"
#include "model/schema.h"
#include "model/settings.h"
#include "model/versions.h"

static uint64_t add_facts(Context *context, World *world, unsigned relation, const RowSet *rows) {
    const RowSet *before = world->relations[relation].facts;
    RowSet *after = rowset_new(context->region, rows->arity);
    if (before != NULL) rowset_add_all(after, before);
    size_t held = after->count;
    rowset_add_all(after, rows);
    world_set_facts(world, relation, after);
    return after->count - held;
}

static Status insert_rows(Context *context, World *world, unsigned relation, const RowSet *rows,
                          const RowList *listed, bool in_session, Effect *effect) {
    const Relation *held = &world->relations[relation];
    if (rows->count == 0) return ENTAIL_OK;
    if (held->cleared) context_give_up(context, "a fact under the name of a cleared rule");
    if (held->clause_count > 0 && !in_session) return ENTAIL_VALIDATION;
    if (!world_allows_arity(world, relation, rows->arity) || !schema_takes(held->schema, rows))
        return ENTAIL_VALIDATION;
    if (!in_session && (held->key_count > 0 || held->expiry != 0))
        return settings_insert(context, world, relation, rows, listed, effect);
    effect->inserted += add_facts(context, world, relation, rows);
    return ENTAIL_OK;
}

/* A versioned delete whose row is not there stands for that row's insert too. */
static void delete_unseen(Context *context, World *world, unsigned relation, const RowSet *one,
                          Effect *effect) {
    Relation *held = &world->relations[relation];
    const Cell *row = rowset_row(one, 0);
    if (!schema_takes(held->schema, one)) return;
    RowSet *older = rowset_new(context->region, one->arity);
    for (size_t i = 0; held->facts != NULL && i < held->facts->count; i++) {
        const Cell *stored = rowset_row(held->facts, i);
        if (!same_key(held, row, stored)) continue;
        if (!is_newer(context, held, row, stored)) return;
        rowset_add(older, stored);
    }
    if (older->count > 0)
        world_set_facts(world, relation, rowset_without(context->region, held->facts, older));
    effect->deleted += older->count;
    versions_depart(context->region, held, one);
}

static void delete_rows(Context *context, World *world, unsigned relation, const RowSet *rows,
                        Effect *effect) {
    Relation *held = &world->relations[relation];
    if (world_arity(world, relation) != (int)rows->arity) return;
    const RowSet *before = held->facts, *unseen = rows;
    if (before != NULL) {
        const RowSet *after = rowset_without(context->region, before, rows);
        unseen = rowset_without(context->region, rows, before);
        effect->deleted += before->count - after->count;
        versions_depart(context->region, held, rowset_without(context->region, before, after));
        world_set_facts(world, relation, after);
    }
    for (size_t i = 0; held->version != 0 && i < unseen->count; i++) {
        RowSet *one = rowset_new(context->region, rows->arity);
        rowset_add(one, rowset_row(unseen, i));
        delete_unseen(context, world, relation, one, effect);
    }
}

static RowList written_rows(Context *context, const Statement *schema, const Facts *facts) {
    Cell *cells = NEW(context->region, Cell, facts->row_count * facts->arity);
    const Types *types =
        schema != NULL && schema->arity == facts->arity ? schema_types(context->region, schema) : NULL;
    RowList rows = {0};
    for (size_t i = 0; i < facts->row_count * facts->arity; i++) {
        const Term *term = &(Term){TERM_CONSTANT, .constant = facts->values[i]};
        EACH_ITEM(computed, facts->computed, const ComputedValue)
            if (computed->index == i) term = &computed->term;
        Types column = types != NULL ? types[i % facts->arity] : 0;
        cells[i] = compute_beside(context, term, column, (Variables){.met = column});
        if (i % facts->arity == 0) APPEND(context->region, rows, &cells[i]);
    }
    return rows;
}

/* Changes each row to the one that a write of it means. One to delete that is stored as it is written means
 * itself. */
static const RowSet *meant_rows(Region *region, const Relation *held, RowList *rows, uint32_t arity,
                                bool inserts) {
    RowSet *meant = rowset_new(region, arity);
    bool has_schema = held->schema != NULL && held->schema->arity == arity;
    for (size_t i = 0; i < rows->count; i++) {
        if (has_schema &&
            (inserts || held->facts == NULL || rowset_find(held->facts, rows->items[i]) == NO_ROW)) {
            Cell *row = NEW(region, Cell, arity);
            for (uint32_t j = 0; j < arity; j++) row[j] = cell_in_column(held->schema, j, rows->items[i][j]);
            if (schema_has_decimals(held->schema)) scales_adopt(held, meant, row);
            rows->items[i] = row;
        }
        rowset_add(meant, rows->items[i]);
    }
    return meant;
}

/* Solutions have no order, so the outcome must be the same backward. */
static const RowSet *meant_solutions(Context *context, const Relation *held, const RowSet *rows,
                                     bool inserts) {
    RowList forward = {0}, backward = {0};
    for (size_t i = 0; i < rows->count; i++) {
        APPEND(context->region, forward, rowset_row(rows, i));
        APPEND(context->region, backward, rowset_row(rows, rows->count - 1 - i));
    }
    const RowSet *meant = meant_rows(context->region, held, &forward, rows->arity, inserts);
    if (inserts && !rowset_equal(meant, meant_rows(context->region, held, &backward, rows->arity, inserts)))
        context_give_up(context, "solutions that write one decimal with several scales");
    return meant;
}

static Status write_facts(Context *context, World *world, const Statement *statement, Effect *effect) {
    bool deletes = statement->kind == STATEMENT_DELETE;
    if (deletes && statement->facts.uneven_row != 0)
        context_give_up(context, "a delete of rows of mixed arity");
    if (statement->refusal != NULL || statement->facts.uneven_row != 0) return ENTAIL_VALIDATION;
    unsigned relation = context_relation(context, statement->name);
    const Relation *held = &world->relations[relation];
    RowList listed = written_rows(context, held->schema, &statement->facts);
    const RowSet *rows = meant_rows(context->region, held, &listed, statement->facts.arity, !deletes);
    if (!deletes)
        return insert_rows(context, world, relation, rows, &listed, statement->kind == STATEMENT_SESSION_FACT,
                           effect);
    delete_rows(context, world, relation, rows, effect);
    return ENTAIL_OK;
}

typedef struct {
    Context *context;
    const Body *body;
    RowSet **rows;         /* For each target of an update, or for the head of a conditional delete. */
    const Types **columns; /* For each target: those of its schema, or NULL. */
    Cell row[ARITY_MAX];
    bool any;
} Collecting;

static void collect_head(void *state, Solution solution) {
    Collecting *collecting = state;
    for (uint32_t i = 0; i < collecting->rows[0]->arity; i++)
        collecting->row[i] = solution.slots[solution.branch->atom_slots[0][i]];
    rowset_add(collecting->rows[0], collecting->row);
}

static void collect_targets(void *state, Solution solution) {
    Collecting *collecting = state;
    const Statement *update = collecting->body->statement;
    collecting->any = true;
    for (uint32_t i = 0; i < update->target_count; i++) {
        const Atom *atom = &update->targets[i].atom;
        for (uint32_t j = 0; j < atom->term_count; j++)
            collecting->row[j] =
                solution_value_beside(collecting->context, solution, &atom->terms[j],
                                      collecting->columns[i] != NULL ? collecting->columns[i][j] : 0);
        rowset_add(collecting->rows[i], collecting->row);
    }
}

static Status delete_if(Context *context, World *world, const Statement *statement, Effect *effect) {
    RowSet *rows = rowset_new(context->region, statement->body[0].atom.term_count);
    Collecting collecting = {
        .context = context, .body = world_body(context, world, statement), .rows = &rows};
    if (!body_is_accepted(context, world, collecting.body)) return ENTAIL_VALIDATION;
    world_evaluate(context, world, collecting.body->reads);
    body_solve(context, collecting.body, world->rows, collect_head, &collecting);
    unsigned relation = context_relation(context, statement->name);
    delete_rows(context, world, relation, meant_solutions(context, &world->relations[relation], rows, false),
                effect);
    return ENTAIL_OK;
}

static Status update(Context *context, World *world, const Statement *statement, Effect *effect) {
    RowSet **rows = NEW(context->region, RowSet *, statement->target_count);
    Collecting collecting = {.context = context, .body = world_body(context, world, statement), .rows = rows};
    if (!body_is_accepted(context, world, collecting.body) || !body_binds_targets(collecting.body))
        return ENTAIL_VALIDATION;
    collecting.columns = NEW(context->region, const Types *, statement->target_count);
    for (uint32_t i = 0; i < statement->target_count; i++) {
        const Atom *atom = &statement->targets[i].atom;
        const Statement *schema = world->relations[context_relation(context, atom->relation)].schema;
        rows[i] = rowset_new(context->region, atom->term_count);
        if (schema != NULL && schema->arity == atom->term_count)
            collecting.columns[i] = schema_types(context->region, schema);
    }
    world_evaluate(context, world, collecting.body->reads);
    body_solve(context, collecting.body, world->rows, collect_targets, &collecting);
    if (statement->target_count == 0 && !collecting.any) return ENTAIL_PRECONDITION_FAILED;
    for (int inserting = 0; inserting < 2; inserting++) {
        for (uint32_t i = 0; i < statement->target_count; i++) {
            const Target *target = &statement->targets[i];
            if (target->inserts != inserting) continue;
            unsigned relation = context_relation(context, target->atom.relation);
            const RowSet *meant = meant_solutions(context, &world->relations[relation], rows[i], inserting);
            if (inserting)
                TRY(insert_rows(context, world, relation, meant, NULL, false, effect));
            else
                delete_rows(context, world, relation, meant, effect);
        }
    }
    return ENTAIL_OK;
}

static bool aggregates_agree(const Clause *first, const Clause *second) {
    if (first->aggregate == NULL || second->aggregate == NULL) return true;
    const Aggregate *a = &first->aggregate->aggregate, *b = &second->aggregate->aggregate;
    if (!aggregate_is_ranking(a->kind) && !aggregate_is_ranking(b->kind)) return true;
    return a->kind == b->kind && a->k == b->k && a->bound == b->bound && a->descending == b->descending;
}

static void append_clause(Context *context, World *world, unsigned relation, const Clause *clause) {
    Relation *held = &world->relations[relation];
    size_t size = held->clause_count * sizeof(const Clause *);
    held->clauses = (const Clause **)region_copy(context->region, (const void *)held->clauses, size,
                                                 size + sizeof(const Clause *));
    held->clauses[held->clause_count++] = clause;
    held->cleared = false;
    world_rules_changed(world, relation);
}

static bool relation_admits(const World *world, unsigned relation, const Clause *clause) {
    const Relation *held = &world->relations[relation];
    for (size_t i = 0; i < held->clause_count; i++)
        if (!aggregates_agree(held->clauses[i], clause)) return false;
    return world_allows_arity(world, relation, clause->statement->arity);
}

static Status add_clause(Context *context, World *world, const Statement *rule) {
    unsigned relation = context_relation(context, rule->name);
    const Relation *held = &world->relations[relation];
    const Clause *clause = clause_of(context, body_prepare(context, rule), NULL);
    if ((held->key_count > 0 || held->expiry != 0) && rule->kind == STATEMENT_RULE) return ENTAIL_VALIDATION;
    if (!clause->safe || !relation_admits(world, relation, clause)) return ENTAIL_VALIDATION;
    for (size_t i = 0; rule->kind == STATEMENT_RULE && i < held->clause_count; i++)
        if (rules_are_same(context->region, held->clauses[i]->body, clause->body)) return ENTAIL_OK;
    bool was_stratified = world_is_stratified(world, relation);
    for (unsigned other = 0; rule->kind == STATEMENT_SESSION_RULE && other < context->name_count; other++)
        was_stratified &= world_is_stratified(world, other);
    append_clause(context, world, relation, clause);
    if (!was_stratified)
        context_give_up(context, "a session rule beside a cycle that a persistent rule has broken");
    return body_is_accepted(context, world, clause->body) && world_is_stratified(world, relation)
               ? ENTAIL_OK
               : ENTAIL_VALIDATION;
}

static void drop_clauses(World *world, unsigned relation, Effect *effect) {
    world->relations[relation].clause_count = 0;
    world->relations[relation].cleared = false;
    world_rules_changed(world, relation);
    effect->dropped |= relation_bit(relation);
}

static Status remove_clause(Context *context, World *world, unsigned relation, uint64_t position,
                            Effect *effect) {
    Relation *held = &world->relations[relation];
    Relation before = *held;
    if (position > before.clause_count) return ENTAIL_NOT_FOUND;
    if (before.clause_count == 1) drop_clauses(world, relation, effect);
    held->clause_count = 0;
    for (size_t i = 0; i < before.clause_count; i++)
        if (i + 1 != position) append_clause(context, world, relation, before.clauses[i]);
    return ENTAIL_OK;
}

static Status drop(Context *context, World *world, const Statement *statement, Effect *effect) {
    unsigned relation = context_relation(context, statement->name);
    Relation *held = &world->relations[relation];
    if (statement->kind == COMMAND_RULE_REMOVE)
        return remove_clause(context, world, relation, statement->position, effect);
    if (statement->kind == STATEMENT_DROP && held->cleared)
        context_give_up(context, "-name of a cleared rule");
    if (statement->kind == COMMAND_REL_DROP) {
        if (!world_knows(world, relation)) return ENTAIL_NOT_FOUND;
        *held = (Relation){0};
    } else if (held->clause_count == 0 && !held->cleared) {
        return ENTAIL_NOT_FOUND;
    }
    drop_clauses(world, relation, effect);
    held->cleared = statement->kind == COMMAND_RULE_CLEAR;
    return ENTAIL_OK;
}

static void clear_by_prefix(Context *context, World *world, const Statement *statement, Effect *effect) {
    for (unsigned relation = 0; relation < context->name_count; relation++) {
        const Relation *held = &world->relations[relation];
        if (strncmp(context->names[relation], statement->name, strlen(statement->name)) != 0) continue;
        if (statement->kind == COMMAND_CLEAR_PREFIX && held->facts != NULL)
            delete_rows(context, world, relation, held->facts, effect);
        if (statement->kind == COMMAND_CLEAR_PREFIX) versions_forget(&world->relations[relation]);
        if (statement->kind == COMMAND_RULE_DROP_PREFIX && (held->clause_count > 0 || held->cleared))
            drop_clauses(world, relation, effect);
    }
}

Status change_apply(Context *context, World *world, const Statement *statement, Effect *effect) {
    switch (statement->kind) {
    case STATEMENT_INSERT:
    case STATEMENT_DELETE:
    case STATEMENT_SESSION_FACT: return write_facts(context, world, statement, effect);
    case STATEMENT_DELETE_IF: return delete_if(context, world, statement, effect);
    case STATEMENT_UPDATE: return update(context, world, statement, effect);
    case STATEMENT_TYPE:
    case STATEMENT_SCHEMA: return schema_declare(context, world, statement);
    case COMMAND_REL_ALTER: return alter_relation(context, world, statement);
    case STATEMENT_RULE:
    case STATEMENT_SESSION_RULE: return add_clause(context, world, statement);
    case COMMAND_STRICT:
        if (!statement->off) context_give_up(context, "a strict graph");
        return ENTAIL_OK;
    case COMMAND_KEY:
    case COMMAND_EXPIRE: return settings_declare(context, world, statement);
    case COMMAND_RULE_DROP_PREFIX:
    case COMMAND_CLEAR_PREFIX: clear_by_prefix(context, world, statement, effect); return ENTAIL_OK;
    default: return drop(context, world, statement, effect);
    }
}

void change_overlay(Context *context, World *world, const Statement *statement) {
    unsigned relation = context_relation(context, statement->name);
    if (statement->kind == STATEMENT_SESSION_FACT) {
        const Relation *held = &world->relations[relation];
        RowList listed = written_rows(context, held->schema, &statement->facts);
        Relation unkeyed = *held; /* A key does not govern session facts. */
        unkeyed.key_count = 0;
        const RowSet *rows = meant_rows(context->region, &unkeyed, &listed, statement->facts.arity, true);
        if (schema_has_decimals(held->schema) && rows->count > 0 && held->facts != NULL &&
            held->facts->arity == rows->arity &&
            rowset_without(context->region, rows, held->facts)->count == 0)
            context_give_up(context, "a session fact that equals a stored row with decimals");
        if (world_allows_arity(world, relation, rows->arity) &&
            schema_takes(world->relations[relation].schema, rows)) {
            add_facts(context, world, relation, rows);
            return;
        }
    } else {
        const Clause *clause = clause_of(context, body_prepare(context, statement), NULL);
        if (relation_admits(world, relation, clause) && !columns_have_changed(context, world, statement)) {
            append_clause(context, world, relation, clause);
            return;
        }
    }
    context_give_up(context, "session data that a later write contradicts");
}

bool change_is_guarded(Context *context, const World *world, RelationSet dropped) {
    RelationSet negated = 0;
    for (unsigned i = 0; i < RELATIONS_MAX; i++) {
        const Relation *held = &world->relations[i];
        if (held->clause_count > 0) dropped &= ~relation_bit(i);
        for (size_t j = 0; j < held->clause_count; j++) {
            if (columns_have_changed(context, world, held->clauses[j]->statement)) return true;
            negated |= held->clauses[j]->body->negates;
        }
    }
    return (world_beneath(world, negated) & dropped) != 0;
}
