/* Creates proof nodes, and lays them out as a tree. */
#include "proof/prover.h"

/* No node takes fewer bytes as JSON. */
enum { NODE_BYTES_LEAST = 64, STEPS_PER_NODE = 4 };

Status node_new(Prover *prover, NodeKind kind, Bytes relation, const Value *values, uint32_t count,
                ProofNode **out) {
    ProofNode *node = ARENA_NEW(&prover->arena, ProofNode);
    Value *copy = ARENA_ARRAY(&prover->arena, Value, count);
    TRY_ALLOC(node && copy);
    for (uint32_t i = 0; i < count; i++) copy[i] = values[i];
    *node = (ProofNode){.kind = kind, .relation = relation, .values = copy, .value_count = count};
    *out = node;
    return exec_spend(prover->exec, STEPS_PER_NODE);
}

Status node_add_child(Prover *prover, ProofNode *node, ProofNode *child) {
    TRY_ALLOC(ARENA_PUSH(&prover->arena, node->children, child));
    return ENTAIL_OK;
}

Status node_of_search(Prover *prover, const Value *arguments, uint32_t count, ProofNode **out) {
    Search *search = ARENA_NEW(&prover->arena, Search);
    TRY_ALLOC(search);
    *search =
        (Search){.index = arguments[SEARCH_TERM_INDEX],
                 .query = arguments[SEARCH_TERM_QUERY],
                 .k = (uint32_t)value_small_int(arguments[SEARCH_TERM_K]),
                 .ef = count > SEARCH_TERM_EF ? (uint32_t)value_small_int(arguments[SEARCH_TERM_EF]) : 0};
    TRY(node_new(prover, NODE_SEARCH, value_datum(search->index).text, arguments + SEARCH_TERM_ID, 2, out));
    (*out)->search = search;
    return ENTAIL_OK;
}

static Status place(Prover *prover, ProofNode *node, const ProofNode *parent) {
    if (node->tree == prover->tree_count) return ENTAIL_OK;
    if (prover->tree.count == PROOF_BYTES_MAX / NODE_BYTES_LEAST) return prover_too_large(prover);
    node->tree = prover->tree_count;
    node->id = prover->tree.count;
    node->depth = parent != NULL ? parent->depth + 1 : 0;
    node->parent = parent;
    TRY_ALLOC(ARENA_PUSH(&prover->arena, prover->tree, node));
    return ENTAIL_OK;
}

Status tree_lay_out(Prover *prover, ProofNode *root) {
    prover->tree_count++;
    prover->tree.count = 0;
    TRY(place(prover, root, NULL));
    for (size_t i = 0; i < prover->tree.count; i++) {
        ProofNode *node = prover->tree.items[i];
        if (node_is_truncated(node)) continue;
        if (node->unexpanded) TRY(why_expand(prover, node));
        for (size_t j = 0; j < node->children.count; j++) TRY(place(prover, node->children.items[j], node));
    }
    return ENTAIL_OK;
}
