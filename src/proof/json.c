/* Writes a proof tree as JSON. */
#include "proof/prover.h"
#include "value/print.h"

enum { TREE_VERSION = 1, BYTES_PER_STEP = 64 };

static void write_text(Buffer *out, const char *key, Bytes text) {
    buffer_printf(out, ",\"%s\":", key);
    print_json_string(out, text);
}

static void write_number(Buffer *out, const char *key, uint64_t number) {
    buffer_printf(out, ",\"%s\":", key);
    buffer_decimal(out, (int64_t)number);
}

static void write_value(Buffer *out, const char *key, Value value) {
    buffer_printf(out, ",\"%s\":", key);
    print_json(out, value_datum(value));
}

/* Opens a member that is an object, and writes its first. */
static void open_object(Buffer *out, const char *key, const char *first_key, Bytes text) {
    buffer_printf(out, ",\"%s\":{\"%s\":", key, first_key);
    print_json_string(out, text);
}

/* Rows share interned strings, so their text may be huge. Output stops at the size limit. */
static void write_values(Buffer *out, const Value *values, size_t count) {
    buffer_byte(out, '[');
    for (size_t i = 0; i < count && out->length <= PROOF_BYTES_MAX; i++) {
        if (i > 0) buffer_byte(out, ',');
        print_json(out, value_datum(values[i]));
    }
    buffer_byte(out, ']');
}

static void write_inputs(Buffer *out, const char *key, const Aggregation *aggregation, size_t count) {
    buffer_printf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < count; i++) {
        if (i > 0) buffer_byte(out, ',');
        write_values(out, aggregation->inputs[i].values, aggregation->inputs[i].count);
    }
    buffer_byte(out, ']');
}

static void write_aggregation(Buffer *out, const Aggregation *aggregation) {
    open_object(out, "aggregate", "fn", bytes_of(aggregation->function));
    write_text(out, "value_var", aggregation->operand);
    write_value(out, "result", aggregation->result);
    write_number(out, "contributing_count", aggregation->count);
    write_inputs(out, "sample_inputs", aggregation,
                 aggregation->input_count < PROOF_SAMPLES_MAX ? aggregation->input_count : PROOF_SAMPLES_MAX);
    if (aggregation->full) write_inputs(out, "full_inputs", aggregation, aggregation->input_count);
    buffer_byte(out, '}');
}

static void write_search(const Prover *prover, Buffer *out, const ProofNode *node) {
    open_object(out, "vector_search", "index_name", node->relation);
    write_text(out, "metric", bytes_of(prover->options.metric_of(prover->options.context, node->relation)));
    write_value(out, "query_vector", node->search->query);
    write_value(out, "result_id", node->values[0]);
    write_value(out, "distance", node->values[1]);
    write_number(out, "k", node->search->k);
    if (node->search->ef != 0) write_number(out, "ef_search", node->search->ef);
    buffer_byte(out, '}');
}

static void write_tagged_values(Buffer *out, const Value *values, size_t count) {
    static const char *const tags[] = {
        [TYPE_NULL] = "Null",          [TYPE_BOOL] = "Bool",     [TYPE_INT] = "Int64",
        [TYPE_FLOAT] = "Float64",      [TYPE_STRING] = "String", [TYPE_VECTOR] = "Vector",
        [TYPE_QVECTOR] = "VectorInt8", [TYPE_DECIMAL] = "Decimal",
    };
    buffer_byte(out, '[');
    for (size_t i = 0; i < count && out->length <= PROOF_BYTES_MAX; i++) {
        buffer_printf(out, "%s{\"type\":\"%s\"", i > 0 ? "," : "", tags[value_datum(values[i]).type]);
        write_value(out, "value", values[i]);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
}

static void write_blocker(Buffer *out, const ProofNode *node) {
    static const char *const types[] = {
        [BLOCKER_ATOM] = "body_atom_failed",       [BLOCKER_COMPARISON] = "comparison_failed",
        [BLOCKER_NEGATION] = "negation_succeeded", [BLOCKER_HEAD] = "head_unification_failed",
        [BLOCKER_SEARCH] = "hnsw_not_in_topk",
    };
    const Blocker *blocker = node->blocker;
    open_object(out, "why_not", "rule_name", bytes_of(blocker->rule_name));
    write_number(out, "clause_index", blocker->clause_index);
    write_text(out, "clause_text", blocker->clause_text);
    open_object(out, "blocker", "type", bytes_of(types[blocker->kind]));
    if (blocker->kind != BLOCKER_HEAD) write_number(out, "predicate_index", blocker->position);
    switch (blocker->kind) {
    case BLOCKER_ATOM: write_text(out, "predicate_text", blocker->text); break;
    case BLOCKER_COMPARISON:
        write_text(out, "comparison_text", blocker->text);
        write_text(out, "lhs_value", blocker->left);
        write_text(out, "rhs_value", blocker->right);
        break;
    case BLOCKER_NEGATION:
        write_text(out, "relation", node->relation);
        buffer_text(out, ",\"matching_tuple\":");
        write_tagged_values(out, node->values, node->value_count);
        break;
    case BLOCKER_SEARCH:
        write_text(out, "index_name", blocker->text);
        write_number(out, "k", blocker->k);
        break;
    case BLOCKER_HEAD: break;
    }
    if (blocker->reason.length > 0) write_text(out, "reason", blocker->reason);
    buffer_text(out, "}}");
}

static void write_id(Buffer *out, const ProofNode *node) {
    buffer_text(out, "\"n");
    buffer_decimal(out, (int64_t)node->id);
    buffer_byte(out, '"');
}

static void write_derivation(Buffer *out, const ProofNode *node) {
    if (node->rule.length > 0) {
        write_text(out, "rule_id", node->rule);
        buffer_text(out, ",\"bindings\":{");
        for (size_t i = 0; i < node->bindings.count && out->length <= PROOF_BYTES_MAX; i++) {
            if (i > 0) buffer_byte(out, ',');
            print_json_string(out, bytes_of(node->bindings.items[i].name));
            buffer_byte(out, ':');
            print_json(out, value_datum(node->bindings.items[i].value));
        }
        buffer_byte(out, '}');
    }
    for (size_t i = 0; i < node->children.count; i++) {
        buffer_text(out, i == 0 ? ",\"children\":[" : ",");
        write_id(out, node->children.items[i]);
    }
    if (node->children.count > 0) buffer_byte(out, ']');
}

static void write_details(const Prover *prover, Buffer *out, const ProofNode *node) {
    for (uint32_t i = 0; node->heading != NULL && i < node->heading->count; i++) {
        buffer_text(out, i == 0 ? ",\"columns\":[" : ",");
        print_json_string(out, bytes_of(node->heading->names[i]));
    }
    if (node->heading != NULL) buffer_byte(out, ']');
    write_derivation(out, node);
    switch (node->kind) {
    case NODE_FACT: write_text(out, "source", bytes_of(node->stored ? "edb" : "derived")); break;
    case NODE_NEGATION:
        open_object(out, "negation", "pattern", node->pattern);
        buffer_byte(out, '}');
        break;
    case NODE_AGGREGATE: write_aggregation(out, node->aggregation); break;
    case NODE_SEARCH: write_search(prover, out, node); break;
    case NODE_WHY_NOT:
        if (node->blocker != NULL) write_blocker(out, node);
        break;
    case NODE_RULE: break;
    }
}

static void write_node(const Prover *prover, Buffer *out, const ProofNode *node) {
    static const char *const kinds[] = {
        [NODE_FACT] = "fact",
        [NODE_RULE] = "rule",
        [NODE_NEGATION] = "negation",
        [NODE_AGGREGATE] = "aggregate",
        [NODE_SEARCH] = "vector_search",
        [NODE_WHY_NOT] = "why_not",
    };
    write_id(out, node);
    buffer_printf(out, ":{\"kind\":\"%s\"", node_is_truncated(node) ? "truncated" : kinds[node->kind]);
    open_object(out, "conclusion", "pred", node->relation);
    buffer_text(out, ",\"args\":");
    write_values(out, node->values, node->value_count);
    buffer_byte(out, '}');
    if (node_is_truncated(node))
        buffer_printf(out, ",\"truncated\":{\"depth_limit\":%d}", PROOF_DEPTH_MAX);
    else
        write_details(prover, out, node);
    buffer_byte(out, '}');
}

Status tree_write_json(Prover *prover, Buffer *out) {
    size_t charged = out->length;
    buffer_printf(out, "{\"version\":%d", TREE_VERSION);
    write_text(out, "query", prover->options.command->inner->source);
    write_number(out, "revision", prover->options.revision);
    buffer_text(out, ",\"roots\":[\"n0\"],\"nodes\":{");
    for (size_t i = 0; i < prover->tree.count; i++) {
        if (i > 0) buffer_byte(out, ',');
        write_node(prover, out, prover->tree.items[i]);
        if (out->length > PROOF_BYTES_MAX) return prover_too_large(prover);
        TRY(buffer_status(out));
        TRY(exec_spend(prover->exec, (out->length - charged) / BYTES_PER_STEP));
        charged = out->length;
    }
    buffer_text(out, "}}");
    return buffer_status(out);
}
