#include "model/world.h"

#include "model/cover.h"
#include "model/fold.h"
#include "model/scales.h"

int world_arity(const World *world, unsigned relation) {
    const Relation *held = &world->relations[relation];
    if (held->facts != NULL) return (int)held->facts->arity;
    if (held->clause_count > 0) return (int)held->clauses[0]->statement->arity;
    return held->schema != NULL ? (int)held->schema->arity : NO_ARITY;
}

bool world_allows_arity(const World *world, unsigned relation, uint32_t arity) {
    return world_arity(world, relation) == NO_ARITY || world_arity(world, relation) == (int)arity;
}

RelationSet world_beneath(const World *world, RelationSet relations) {
    RelationSet all = relations;
    while (relations != 0) all |= world->depends[relation_take(&relations)];
    return all;
}

static void forget_above(World *world, unsigned relation, bool types_too) {
    RelationSet stale = relation_bit(relation);
    for (unsigned i = 0; i < RELATIONS_MAX; i++)
        if (world->depends[i] & relation_bit(relation)) stale |= relation_bit(i);
    world->evaluated &= ~stale;
    if (types_too) world->inferred &= ~stale;
    world->changed |= stale;
}

void world_set_facts(World *world, unsigned relation, const RowSet *facts) {
    forget_above(world, relation, world->relations[relation].facts == NULL);
    world->relations[relation].facts = facts;
}

void world_forget_rows(World *world) {
    world->evaluated = 0;
    world->changed = ~(RelationSet)0;
}

void world_rules_changed(World *world, unsigned relation) {
    for (unsigned i = 0; i < RELATIONS_MAX; i++) {
        world->depends[i] = 0;
        for (size_t j = 0; j < world->relations[i].clause_count; j++)
            world->depends[i] |= world->relations[i].clauses[j]->body->reads;
    }
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned i = 0; i < RELATIONS_MAX; i++) {
            RelationSet wider = world_beneath(world, world->depends[i]);
            grew |= wider != world->depends[i];
            world->depends[i] = wider;
        }
    }
    forget_above(world, relation, true);
}

RelationSet world_cycle(const World *world, unsigned relation) {
    RelationSet cycle = 0;
    for (RelationSet rest = world->depends[relation]; rest != 0;) {
        unsigned other = relation_take(&rest);
        if (world->depends[other] & relation_bit(relation)) cycle |= relation_bit(other);
    }
    return cycle;
}

static bool aggregates_over(const Clause *clause, RelationSet cycle) {
    return clause->aggregate != NULL && (clause->body->reads & cycle) != 0;
}

const Clause *world_keeper(const World *world, unsigned relation) {
    const Relation *held = &world->relations[relation];
    for (size_t i = 0; i < held->clause_count; i++)
        if (aggregates_over(held->clauses[i], world_cycle(world, relation))) return held->clauses[i];
    return NULL;
}

/* A session may repeat a clause, whose solutions still count once. */
Peers relation_peers(Region *region, const Relation *relation, const Clause *clause) {
    Peers peers = {0};
    bool shares = clause->aggregate != NULL && !aggregate_is_ranking(clause->aggregate->aggregate.kind);
    for (size_t i = 0; i < relation->clause_count; i++) {
        const Statement *other = relation->clauses[i]->statement;
        bool is_peer = shares ? heads_aggregate_alike(clause->statement, other) : other == clause->statement;
        for (size_t j = 0; is_peer && clause->aggregate != NULL && j < i; j++)
            is_peer = !rules_are_same(region, relation->clauses[j]->body, relation->clauses[i]->body);
        if (is_peer) APPEND(region, peers, relation->clauses[i]);
    }
    return peers;
}

bool world_is_stratified(const World *world, unsigned relation) {
    RelationSet cycle = world_cycle(world, relation);
    for (RelationSet rest = cycle; rest != 0;) {
        unsigned number = relation_take(&rest);
        const Relation *member = &world->relations[number];
        const Clause *keeper = world_keeper(world, number);
        for (size_t i = 0; i < member->clause_count; i++) {
            const Clause *clause = member->clauses[i];
            if (clause->body->negates & cycle) return false;
            if (!aggregates_over(clause, cycle)) continue;
            AggregateKind kind = clause->aggregate->aggregate.kind;
            if (clause->aggregate_count > 1 || (kind != AGGREGATE_MIN && kind != AGGREGATE_MAX)) return false;
            if (kind != keeper->aggregate->aggregate.kind ||
                clause->aggregate_column != keeper->aggregate_column)
                return false;
        }
    }
    return true;
}

static RowSet *best_rows(Region *region, const RowSet *rows, const Clause *keeper) {
    uint32_t column = keeper->aggregate_column;
    RowSet *keys = rowset_new(region, rows->arity), *kept = rowset_new(region, rows->arity);
    const Cell **best = NEW(region, const Cell *, rows->count);
    Cell *key = NEW(region, Cell, rows->arity);
    for (size_t i = 0; i < rows->count; i++) {
        const Cell *row = rowset_row(rows, i);
        memcpy(key, row, rows->arity * sizeof *key);
        key[column] = cell_null();
        const Cell **held = &best[rowset_add(keys, key)];
        if (*held == NULL || fold_prefers(keeper->aggregate->aggregate.kind, row[column], (*held)[column]))
            *held = row;
    }
    for (size_t i = 0; i < keys->count; i++) rowset_add(kept, best[i]);
    return kept;
}

/* Its facts, with numbers as its rules would give them. */
static RowSet *held_facts(Region *region, const World *world, unsigned relation) {
    const RowSet *facts = world->relations[relation].facts;
    RowSet *rows = rowset_new(region, (uint32_t)world_arity(world, relation));
    Destination destination = {NULL, world->types[relation], world_cycle(world, relation) != 0};
    Cell *row = NEW(region, Cell, rows->arity);
    for (size_t i = 0; facts != NULL && i < facts->count; i++) {
        for (uint32_t j = 0; j < rows->arity; j++)
            row[j] = destination_cell(&destination, j, rowset_row(facts, i)[j]);
        rowset_add(rows, row);
    }
    return rows;
}

/* The relation's facts, and all that its clauses derive from the rows so far. */
static RowSet *derive_once(Context *context, const World *world, unsigned relation) {
    const Relation *held = &world->relations[relation];
    RowSet *rows = held_facts(context->region, world, relation);
    for (size_t i = 0; i < held->clause_count; i++) {
        Peers peers = relation_peers(context->region, held, held->clauses[i]);
        if (peers.count > 0 && peers.items[0] == held->clauses[i])
            peers_derive(context, peers, world->rows, rows);
    }
    return has_decimals(world->types[relation], rows->arity)
               ? scales_merge(context->region, rows, world->types[relation])
               : rows;
}

/* Applies the clauses of these relations again and again, until nothing is added and nothing improves. */
static void reach_fixpoint(Context *context, World *world, RelationSet relations) {
    for (RelationSet rest = relations; rest != 0;)
        world->rows[relation_take(&rest)] = rowset_new(context->region, 0);
    for (bool moved = true; moved && context_spend(context, 100);) {
        moved = false;
        for (RelationSet rest = relations; rest != 0;) {
            unsigned relation = relation_take(&rest);
            const Clause *keeper = world_keeper(world, relation);
            const RowSet *before = world->rows[relation];
            RowSet *rows = derive_once(context, world, relation);
            rowset_add_all(rows, before);
            if (keeper != NULL) rows = best_rows(context->region, rows, keeper);
            moved |= !rowset_equal(rows, before);
            world->rows[relation] = rows;
            context_spend(context, 10 * rows->count);
        }
    }
}

/* Once the best rows are known, the other relations start again from those alone. */
static void evaluate_cycle(Context *context, World *world, RelationSet cycle) {
    RelationSet keepers = 0;
    for (RelationSet rest = cycle; rest != 0;) {
        unsigned relation = relation_take(&rest);
        const Clause *keeper = world_keeper(world, relation);
        if (keeper == NULL) continue;
        keepers |= relation_bit(relation);
        if (world->types[relation] != NULL &&
            (world->types[relation][keeper->aggregate_column] & MAY_DECIMAL))
            context_give_up(context, "the scale of a recursive min or max of decimals");
    }
    reach_fixpoint(context, world, cycle);
    if (keepers != 0) reach_fixpoint(context, world, cycle & ~keepers);
    while (keepers != 0) {
        unsigned relation = relation_take(&keepers);
        const RowSet *again =
            best_rows(context->region, derive_once(context, world, relation), world_keeper(world, relation));
        /* A best row that the final rows no longer give came from a beaten one. */
        if (!rowset_equal(again, world->rows[relation]))
            context_give_up(context, "a min or max in recursion where a better input gives a worse output");
    }
}

bool world_evaluate(Context *context, World *world, RelationSet wanted) {
    world_infer(context, world, wanted);
    for (RelationSet rest = wanted; rest != 0;) {
        unsigned relation = relation_take(&rest);
        if (world->evaluated & relation_bit(relation)) continue;
        RelationSet cycle = world_cycle(world, relation), stratum = cycle | relation_bit(relation),
                    inputs = 0;
        for (RelationSet members = stratum; members != 0;) {
            const Relation *member = &world->relations[relation_take(&members)];
            for (size_t i = 0; i < member->clause_count; i++) inputs |= member->clauses[i]->body->reads;
        }
        if (!world_is_stratified(world, relation) || !world_evaluate(context, world, inputs & ~stratum))
            return false;
        if (cycle != 0)
            evaluate_cycle(context, world, cycle);
        else if (world->relations[relation].clause_count > 0)
            world->rows[relation] = derive_once(context, world, relation);
        else
            world->rows[relation] = world->relations[relation].facts;
        if (context->unmodelled == NULL) world->evaluated |= stratum;
    }
    return true;
}
