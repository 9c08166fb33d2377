/* What the parts of the checker share. JSON has one null for null and the infinities, so values are
 * compared as they look on the wire. */
#pragma once

#include <jansson.h>

#include "proofs/check.h"

typedef ARRAY(Solution) Solutions;

typedef struct {
    const Clause *clause;
    Solutions solutions;
} Solved;

typedef struct {
    Context context;
    World world;
    bool full;
    const json_t *nodes; /* Of the tree in hand. */
    ARRAY(Solved) solved;
    Judgement judgement;
} Checker;

/* A node's conclusion. */
typedef struct {
    unsigned relation;
    const Cell *row;
    uint32_t arity;
} Claim;

/* Only the first is kept. */
void note_fault(Checker *checker, const json_t *node, const char *fault);

static inline bool require(Checker *checker, bool holds, const json_t *node, const char *fault) {
    if (!holds) note_fault(checker, node, fault);
    return holds;
}

/* Members that are missing read as empty. */
const char *text_at(const json_t *object, const char *key);
static inline bool text_is(const json_t *object, const char *key, const char *text) {
    return strcmp(text_at(object, key), text) == 0;
}
static inline size_t child_count(const json_t *node) {
    return json_array_size(json_object_get(node, "children"));
}
const json_t *child_at(const Checker *checker, const json_t *node, size_t index);
const Cell *cells_of(Checker *checker, const json_t *array);
Claim claim_of(Checker *checker, const json_t *node);

bool looks_like(const Cell *row, const Cell *seen, size_t count);
/* `set` may be NULL. */
bool set_shows(const RowSet *set, Claim claim);
/* Whether it is a stored fact. A rule that gives decimals may show one with another scale. */
bool is_stored(const Checker *checker, Claim claim);
/* Whether the node's `rule_id` is this clause. */
bool names_clause(const json_t *node, const Clause *clause);
/* Whether it has the names of its relation's columns, as it must if its atom names them. */
bool names_columns(Checker *checker, const json_t *node, const Atom *atom);
Peers peers_of(Checker *checker, const Clause *clause);
Solutions solutions_in(Checker *checker, const Body *body, const RowSet *const *sets);

/* steps.c */
void check_proof(Checker *checker, const json_t *root);
/* blockers.c */
void check_absence(Checker *checker, const json_t *root);
