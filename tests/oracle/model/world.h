/* One state of a graph: facts, schemas and clauses, and the least fixpoint of them, from scratch.
 *
 * Ownership   Nothing that a world points to ever changes, so assigning one makes a snapshot. */
#pragma once

#include "model/clause.h"

typedef struct Tombstone {
    const Cell *row;
    int64_t until_ms;
    const struct Tombstone *earlier;
} Tombstone;

typedef struct DeclaredType {
    const Statement *statement;
    const struct DeclaredType *earlier;
} DeclaredType;

typedef struct {
    const RowSet *facts;     /* NULL until it has had one. */
    const Statement *schema; /* With its named types spelt out. */
    const Statement *written_schema;
    /* Of the schema. Its origins, and the number of its last alteration, are serial numbers of the context.
     */
    const Heading *heading;
    const Clause **clauses;
    size_t clause_count;
    bool cleared;        /* A rule's name, kept with no clauses. */
    const uint32_t *key; /* These name columns from 1, and 0 is none. */
    uint32_t key_count, version, expiry;
    int64_t keep_ms;
    const Tombstone *tombstones;
    const RowSet *departed; /* In this transaction, if there is a version; or NULL. */
} Relation;

typedef struct {
    Relation relations[RELATIONS_MAX];
    int64_t now_ms;
    const DeclaredType *declared_types;
    RelationSet depends[RELATIONS_MAX]; /* Directly or not; on itself only if it is recursive. */

    /* What has been worked out since the last change beneath it. */
    const RowSet *rows[RELATIONS_MAX];
    const Types *types[RELATIONS_MAX]; /* Of the columns, as rules give them; or NULL. */
    RelationSet evaluated;
    RelationSet inferred; /* These have their types, and clauses that are prepared for solving. */
    RelationSet changed;  /* May have other rows than when the caller last cleared this. */
} World;

enum { NO_ARITY = -1 };

int world_arity(const World *world, unsigned relation);
bool world_allows_arity(const World *world, unsigned relation, uint32_t arity);
static inline bool world_knows(const World *world, unsigned relation) {
    return world_arity(world, relation) != NO_ARITY || world->relations[relation].cleared;
}
/* Empty if the relation is not recursive. */
RelationSet world_cycle(const World *world, unsigned relation);
/* The first clause that aggregates over the relation's cycle, which decides what it keeps; or NULL. */
const Clause *world_keeper(const World *world, unsigned relation);
/* The relation's clauses that share their groups with this one of them. */
Peers relation_peers(Region *region, const Relation *relation, const Clause *clause);
/* These relations, and all that they depend on. */
RelationSet world_beneath(const World *world, RelationSet relations);

void world_set_facts(World *world, unsigned relation, const RowSet *facts);
/* For when rules may give other rows from the same facts. */
void world_forget_rows(World *world);
/* Call it after changing the relation's clauses or its schema. */
void world_rules_changed(World *world, unsigned relation);

/* Whether the cycle through the relation, if there is one, is of a kind that the language allows. */
bool world_is_stratified(const World *world, unsigned relation);
/* Fills in `rows` for these relations. False if they reach a cycle that is not allowed. */
bool world_evaluate(Context *context, World *world, RelationSet wanted);

/* inference.c */
void world_infer(Context *context, World *world, RelationSet wanted);
/* Prepared for solving, until a schema or a rule changes. */
const Body *world_body(Context *context, World *world, const Statement *statement);

/* `count` if the name is not among them. */
static inline uint32_t position_among(const char *const *names, uint32_t count, const char *name) {
    uint32_t position = 0;
    while (position < count && strcmp(names[position], name) != 0) position++;
    return position;
}

/* Whether they have the same names in the same order. */
static inline bool headings_agree(const Heading *a, const Heading *b) {
    bool agree = a->count == b->count;
    for (uint32_t i = 0; agree && i < a->count; i++) agree = strcmp(a->names[i], b->names[i]) == 0;
    return agree;
}

/* Takes the lowest relation out of a set that is not empty. */
static inline unsigned relation_take(RelationSet *set) {
    unsigned relation = (unsigned)__builtin_ctzll(*set);
    *set &= *set - 1;
    return relation;
}
