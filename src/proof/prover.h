/* The internals of a prover. For this folder only.
 *
 * Nodes live in the prover's arena. Each row has one node, which is expanded when a tree first needs it, so
 * all the trees of a reply share their work. */
#pragma once

#include "eval/query/provenance.h"
#include "lang/index.h"
#include "proof/proof.h"

/* The relation name under which one clause is evaluated in isolation. No user can name it. */
#define ISOLATED_RELATION "$apart"

typedef enum { NODE_FACT, NODE_RULE, NODE_NEGATION, NODE_AGGREGATE, NODE_SEARCH, NODE_WHY_NOT } NodeKind;

typedef struct {
    const char *name;
    Value value;
} Binding;

/* A solution of an aggregate's body, as the rows of its positive atoms. */
typedef struct {
    const Value *values;
    size_t count;
} Input;

typedef struct {
    const char *function;
    Bytes operand;
    Value result;
    uint64_t count;
    const Input *inputs; /* All of them, or the samples. */
    size_t input_count;
    bool full;
} Aggregation;

typedef enum { BLOCKER_ATOM, BLOCKER_COMPARISON, BLOCKER_NEGATION, BLOCKER_HEAD, BLOCKER_SEARCH } BlockerKind;

typedef struct {
    BlockerKind kind;
    const char *rule_name;
    size_t clause_index;
    Bytes clause_text;
    uint32_t position; /* In the body; for all kinds but the head. */
    Bytes text;        /* The atom or the comparison, with its values; or the index's name. */
    Bytes reason, left, right;
    uint32_t k;
} Blocker;

typedef struct ProofNode {
    NodeKind kind;
    Bytes relation;
    const Value *values;
    uint32_t value_count;
    const Heading *heading; /* If an atom that led here names its columns. */
    Bytes rule;             /* Empty if it has none, and then it has no bindings. */
    LIST(Binding) bindings;
    LIST(struct ProofNode *) children;
    union {
        bool stored;
        Bytes pattern;
        const Aggregation *aggregation;
        const Search *search;
        const Blocker *blocker; /* May be NULL. */
    };

    size_t clause_index; /* Of a clause that .why_not examined. */
    bool unexpanded;     /* A derived row of `table`, whose kind and children are not yet known. */
    uint32_t table;

    /* Its place in the tree that was laid out last. Its depth is that of the shortest way to it. */
    uint64_t tree;
    size_t id;
    unsigned depth;
    const struct ProofNode *parent;
} ProofNode;

struct Prover {
    ProofOptions options;
    Arena arena;
    Solver solver; /* Its rulebook also defines ISOLATED_RELATION. */
    Execution *exec;
    const Statement *isolated; /* The one clause of ISOLATED_RELATION. */
    const Statement *query;
    Searcher searcher; /* The execution's original searcher. */
    Map searches, rule_texts, rows;
    Buffer text; /* Scratch for prover_keep_text. */

    Provenance provenance;
    bool has_provenance;
    uint64_t tree_count;
    LIST(ProofNode *) tree; /* The nodes of the tree that was laid out last, by id. */
};

static inline bool node_is_truncated(const ProofNode *node) {
    return node->depth >= PROOF_DEPTH_MAX && (node->kind == NODE_RULE || node->kind == NODE_AGGREGATE);
}

/* prover.c */

/* Moves what `text` holds to the arena. */
MUST_USE Status prover_keep_text(Prover *prover, Bytes *out);
MUST_USE Status prover_rule_text(Prover *prover, const Statement *rule, Bytes *out);
/* Solves the statement, and copies its least row in value order to the arena; NULL if it has none. */
MUST_USE Status prover_least_row(Prover *prover, const Statement *statement, const Value **out);
/* The same, among the rows with the lowest cost. */
typedef uint32_t RowCost(const void *context, const Value *row);
MUST_USE Status prover_cheapest_row(Prover *prover, const Statement *statement, RowCost *cost,
                                    const void *context, const Value **out);
/* Makes a query for what the clause derives, with the clauses that share its aggregates. It goes under
 * another name, since its body may read its own relation. `group`, if not NULL, fixes the unaggregated
 * columns. */
MUST_USE Status prover_isolate(Prover *prover, const Statement *clause, const Value *group,
                               const Statement **out);
Status prover_too_large(Prover *prover);

/* node.c */

/* It copies the values. */
MUST_USE Status node_new(Prover *prover, NodeKind kind, Bytes relation, const Value *values, uint32_t count,
                         ProofNode **out);
MUST_USE Status node_add_child(Prover *prover, ProofNode *node, ProofNode *child);
/* `arguments` are the values of the atom's `count` terms. */
MUST_USE Status node_of_search(Prover *prover, const Value *arguments, uint32_t count, ProofNode **out);
/* Fills `prover->tree`, breadth first, expanding what lies above the depth limit. */
MUST_USE Status tree_lay_out(Prover *prover, ProofNode *root);

/* why.c */

/* Computes the provenance of these rows of `prover->query`. Call it only once. */
MUST_USE Status why_gather(Prover *prover, const Value *rows, size_t count, size_t width);
/* Gives the root node for one of those rows. */
MUST_USE Status why_root(Prover *prover, const Value *row, ProofNode **out);
MUST_USE Status why_expand(Prover *prover, ProofNode *node);

typedef struct {
    uint32_t literal;
    size_t goal;
} AtomWalk;

/* The goal of the next atom, negation or search that the clause was written with, or NULL. Start `walk`
 * zeroed. */
const Goal *why_next_atom(const Clause *clause, AtomWalk *walk);
/* Adds a child for each atom of the clause as it was written. */
MUST_USE Status why_add_premises(Prover *prover, ProofNode *node, const Clause *clause,
                                 const Value *variables);

/* inputs.c: expands a row of a table that aggregates, unless it has no inputs. */
MUST_USE Status inputs_expand(Prover *prover, ProofNode *node);

/* blocker.c: adds the children that say why the clause does not give `missing`'s row, one for each branch. */
MUST_USE Status blockers_add(Prover *prover, ProofNode *missing, const Statement *rule, size_t clause_index);

/* json.c and text.c write the tree that was laid out last. */

MUST_USE Status tree_write_json(Prover *prover, Buffer *out);
MUST_USE Status tree_write_text(Prover *prover, Buffer *out);
/* r(1, "a") */
void write_conclusion(Buffer *out, const ProofNode *node);
