/* The types of a world's relations, which flow from schemas and literals through the rules. */
#include "model/schema.h"

/* A recursion that can give no row passes no types on to other rules. A body still goes by its schema. */
static const Types **atoms_in(Context *context, const World *world, const Statement *statement,
                              bool passes_on) {
    const Types **atoms = NEW(context->region, const Types *, statement->body_count);
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        if (!is_relational(literal)) continue;
        unsigned relation = context_relation(context, literal->atom.relation);
        const Relation *held = &world->relations[relation];
        if (world_arity(world, relation) != (int)literal->atom.term_count) continue;
        atoms[i] = world->types[relation];
        if (atoms[i] == NULL && !(passes_on && held->clause_count > 0))
            atoms[i] = schema_types(context->region, held->schema);
    }
    return atoms;
}

/* A schema makes numbers floats or decimals, and says where null is expected. It rules out nothing else. */
static Types as_declared(Types derived, const Column *column) {
    if (column->type == COLUMN_FLOAT && (derived & MAY_NUMERIC))
        derived = (derived & ~(Types)MAY_NUMERIC) | FLOATS;
    if (column->type == COLUMN_DECIMAL) derived |= MAY_DECIMAL;
    return derived | (column->nullable ? NULLS : 0);
}

/* Whether it reads a relation of its own cycle that nothing has been seen to give a row. */
static bool waits_for_cycle(Context *context, const World *world, const Statement *rule, RelationSet cycle) {
    for (uint32_t i = 0; i < rule->body_count; i++) {
        if (rule->body[i].kind != LITERAL_ATOM) continue;
        unsigned read = context_relation(context, rule->body[i].atom.relation);
        if ((cycle & relation_bit(read)) && world->types[read] == NULL) return true;
    }
    return false;
}

/* NULL if no clause can give a row yet. */
static const Types *derived_types(Context *context, const World *world, unsigned relation) {
    const Relation *held = &world->relations[relation];
    uint32_t arity = (uint32_t)world_arity(world, relation);
    Types *types = NEW(context->region, Types, arity);
    bool any = held->facts != NULL;
    for (uint32_t j = 0; any && j < arity; j++)
        types[j] = held->schema != NULL ? types_of_column(&held->schema->columns[j]) : MAY_ANY;
    for (size_t i = 0; i < held->clause_count; i++) {
        EACH_BRANCH(branch, held->clauses[i]->body) {
            const Statement *rule = branch->statement;
            if (waits_for_cycle(context, world, rule, world_cycle(world, relation))) continue;
            Typing typing = typing_of(context->region, rule, atoms_in(context, world, rule, true));
            for (uint32_t j = 0; j < arity; j++)
                types[j] |= types_of_term(head_column(rule, j), typing.variables);
            any = true;
        }
    }
    for (uint32_t j = 0; held->schema != NULL && j < arity; j++)
        types[j] = as_declared(types[j], &held->schema->columns[j]);
    return any ? types : NULL;
}

static void infer_stratum(Context *context, World *world, RelationSet stratum) {
    for (RelationSet rest = stratum; rest != 0;) world->types[relation_take(&rest)] = NULL;
    for (bool grew = true; grew && context_spend(context, 100);) {
        grew = false;
        for (RelationSet rest = stratum; rest != 0;) {
            unsigned relation = relation_take(&rest);
            if (world->relations[relation].clause_count == 0) continue;
            const Types *before = world->types[relation], *after = derived_types(context, world, relation);
            size_t size = (size_t)world_arity(world, relation) * sizeof(Types);
            grew |= after != NULL && (before == NULL || memcmp(before, after, size) != 0);
            world->types[relation] = after;
        }
    }
}

/* A column that may hold decimals holds no other numbers. */
static void keep_only_decimals(Context *context, World *world, unsigned relation) {
    if (world->types[relation] == NULL) return;
    size_t arity = (size_t)world_arity(world, relation);
    Types *types =
        region_copy(context->region, world->types[relation], arity * sizeof *types, arity * sizeof *types);
    EACH(column, types, arity, Types)
        if (*column & MAY_DECIMAL) *column &= ~(Types)(MAY_INT | FLOATS);
    world->types[relation] = types;
}

static void prepare_clauses(Context *context, World *world, unsigned relation) {
    Relation *held = &world->relations[relation];
    const Clause **clauses = NEW(context->region, const Clause *, held->clause_count);
    for (size_t i = 0; i < held->clause_count; i++) {
        const Statement *rule = held->clauses[i]->statement;
        Destination destination = {held->schema, world->types[relation], world_cycle(world, relation) != 0};
        clauses[i] = clause_of(context, body_typed(context, rule, atoms_in(context, world, rule, false)),
                               &destination);
    }
    held->clauses = clauses;
}

void world_infer(Context *context, World *world, RelationSet wanted) {
    while ((wanted &= ~world->inferred) != 0) {
        unsigned relation = relation_take(&wanted);
        RelationSet stratum = world_cycle(world, relation) | relation_bit(relation);
        world_infer(context, world, world->depends[relation] & ~stratum);
        infer_stratum(context, world, stratum);
        for (RelationSet rest = stratum; rest != 0;) keep_only_decimals(context, world, relation_take(&rest));
        for (RelationSet rest = stratum; rest != 0;) prepare_clauses(context, world, relation_take(&rest));
        if (context->unmodelled == NULL) world->inferred |= stratum;
    }
}

const Body *world_body(Context *context, World *world, const Statement *statement) {
    for (uint32_t i = 0; i < statement->body_count; i++)
        if (is_relational(&statement->body[i]))
            world_infer(context, world,
                        relation_bit(context_relation(context, statement->body[i].atom.relation)));
    return body_typed(context, statement, atoms_in(context, world, statement, false));
}
