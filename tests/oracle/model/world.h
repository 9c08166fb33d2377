/* One state of a graph: facts, schemas and clauses, and the least fixpoint of them, from scratch.
 *
 * Ownership   Nothing that a world points to ever changes, so assigning one makes a snapshot. */
#pragma once

#include "model/clause.h"

typedef struct {
    const RowSet *facts; /* NULL until it has had one. */
    const Statement *schema;
    const Clause **clauses;
    size_t clause_count;
    bool cleared;        /* A rule's name, kept with no clauses. */
    const uint32_t *key; /* These name columns from 1, and 0 is none. */
    uint32_t key_count, version, expiry;
} Relation;

typedef struct {
    Relation relations[RELATIONS_MAX];
    int64_t now_ms;
    bool strict;
    RelationSet depends[RELATIONS_MAX]; /* Directly or not; on itself only if it is recursive. */

    /* What has been worked out since the last change beneath it. */
    const RowSet *rows[RELATIONS_MAX];
    RelationSet evaluated;
    RelationSet unspecified; /* Plain relations in a cycle with a min or a max. */
    RelationSet changed;     /* May have other rows than when the caller last cleared this. */
} World;

enum { NO_ARITY = -1 };

int world_arity(const World *world, unsigned relation);
bool world_allows_arity(const World *world, unsigned relation, uint32_t arity);
/* These relations, and all that they depend on. */
RelationSet world_beneath(const World *world, RelationSet relations);

void world_set_facts(World *world, unsigned relation, const RowSet *facts);
/* Call it after changing the relation's clauses. */
void world_rules_changed(World *world, unsigned relation);

/* Whether the cycle through the relation, if there is one, is of a kind that the language allows. */
bool world_is_stratified(const World *world, unsigned relation);
/* Fills in `rows` for these relations. False if they reach a cycle that is not allowed. */
bool world_evaluate(Context *context, World *world, RelationSet wanted);

/* Takes the lowest relation out of a set that is not empty. */
static inline unsigned relation_take(RelationSet *set) {
    unsigned relation = (unsigned)__builtin_ctzll(*set);
    *set &= *set - 1;
    return relation;
}
