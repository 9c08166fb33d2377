/* Writes a proof tree as text. Values are written as literals, so no line holds a line break. */
#include "proof/prover.h"
#include "value/print.h"

static void write_bytes(Buffer *out, Bytes text) { buffer_append(out, text.data, text.length); }

void write_conclusion(Buffer *out, const ProofNode *node) {
    write_bytes(out, node->relation);
    buffer_byte(out, node->heading != NULL ? '{' : '(');
    for (uint32_t i = 0; i < node->value_count; i++) {
        if (i > 0) buffer_text(out, ", ");
        if (node->heading != NULL) buffer_printf(out, "%s: ", node->heading->names[i]);
        print_literal(out, value_datum(node->values[i]));
    }
    buffer_byte(out, node->heading != NULL ? '}' : ')');
}

static void write_step(Buffer *out, const ProofNode *node) {
    if (node->kind == NODE_NEGATION) {
        buffer_printf(out, node->heading != NULL ? "no %.*s{%.*s}" : "no %.*s(%.*s)",
                      BYTES_ARG(node->relation), BYTES_ARG(node->pattern));
        return;
    }
    write_conclusion(out, node);
    if (node_is_truncated(node)) {
        buffer_printf(out, ", not shown below depth %d", PROOF_DEPTH_MAX);
    } else if (node->kind == NODE_FACT) {
        buffer_text(out, node->stored ? ", stored" : ", derived");
    } else if (node->kind == NODE_SEARCH) {
        buffer_printf(out, ", among the %u nearest", node->search->k);
    } else {
        if (node->kind == NODE_AGGREGATE)
            buffer_printf(out, ", from %zu input(s)", (size_t)node->aggregation->count);
        buffer_text(out, ", by ");
        write_bytes(out, node->rule);
    }
}

static bool is_first_use(const ProofNode *parent, size_t at) {
    const ProofNode *child = parent->children.items[at];
    for (size_t i = 0; i < at; i++)
        if (parent->children.items[i] == child) return false;
    return child->parent == parent;
}

/* A shared node is spelled out once, where it is nearest to the root. That also bounds this recursion. */
static void write_proof(Buffer *out, const ProofNode *node, unsigned depth, bool spelled_out) {
    if (out->length > PROOF_BYTES_MAX) return;
    buffer_printf(out, "%*s", (int)(2 * depth + 2), "");
    if (spelled_out || node->children.count == 0) {
        write_step(out, node);
    } else {
        write_conclusion(out, node);
        buffer_text(out, ", shown elsewhere");
    }
    buffer_byte(out, '\n');
    for (size_t i = 0; spelled_out && !node_is_truncated(node) && i < node->children.count; i++)
        write_proof(out, node->children.items[i], depth + 1, is_first_use(node, i));
}

static void write_blocker(Buffer *out, const ProofNode *node) {
    const Blocker *blocker = node->blocker;
    switch (blocker->kind) {
    case BLOCKER_ATOM:
        buffer_printf(out, "Body predicate %u (%.*s) failed: ", blocker->position, BYTES_ARG(blocker->text));
        break;
    case BLOCKER_COMPARISON:
        buffer_printf(out, "Comparison %.*s failed: %.*s vs %.*s", BYTES_ARG(blocker->text),
                      BYTES_ARG(blocker->left), BYTES_ARG(blocker->right));
        break;
    case BLOCKER_NEGATION:
        buffer_text(out, "Negated ");
        write_conclusion(out, node);
        buffer_text(out, " exists");
        break;
    case BLOCKER_HEAD: buffer_text(out, "Head unification failed: "); break;
    case BLOCKER_SEARCH:
        buffer_printf(out, "Not in top-%u results of index %.*s: ", blocker->k, BYTES_ARG(blocker->text));
        break;
    }
    if (blocker->reason.length > 0) write_bytes(out, blocker->reason);
}

static void write_explanation(Buffer *out, const ProofNode *root) {
    write_conclusion(out, root);
    if (root->kind != NODE_WHY_NOT) {
        buffer_text(out, " was derived:\n");
        write_proof(out, root, 0, true);
        return;
    }
    buffer_text(out, " was NOT derived:\n");
    if (root->children.count == 0) buffer_text(out, "  No rules produce this relation.\n");
    for (size_t i = 0; i < root->children.count; i++) {
        const ProofNode *clause = root->children.items[i];
        buffer_printf(out, "\n  Rule: %.*s (clause %zu)\n    %.*s\n    Blocker: ", BYTES_ARG(root->relation),
                      clause->clause_index, BYTES_ARG(clause->rule));
        write_blocker(out,
                      clause->blocker != NULL ? clause : clause->children.items[clause->children.count - 1]);
        buffer_byte(out, '\n');
    }
}

Status tree_write_text(Prover *prover, Buffer *out) {
    write_explanation(out, prover->tree.items[0]);
    return out->length > PROOF_BYTES_MAX ? prover_too_large(prover) : buffer_status(out);
}
