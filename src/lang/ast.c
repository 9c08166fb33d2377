#include "lang/ast.h"

StatementClass statement_class(const Statement *statement) {
    switch (statement->kind) {
    case STATEMENT_INSERT:
    case STATEMENT_DELETE:
    case STATEMENT_DELETE_IF:
    case STATEMENT_UPDATE:
    case STATEMENT_RULE:
    case STATEMENT_SCHEMA:
    case STATEMENT_TYPE:
    case STATEMENT_DROP:
    case COMMAND_KEY:
    case COMMAND_EXPIRE:
    case COMMAND_STRICT:
    case COMMAND_RULE_DROP:
    case COMMAND_RULE_DROP_PREFIX:
    case COMMAND_RULE_REMOVE:
    case COMMAND_RULE_CLEAR: return CLASS_WRITE;
    case STATEMENT_SESSION_FACT:
    case STATEMENT_SESSION_RULE:
    case STATEMENT_SESSION_SCHEMA:
    case STATEMENT_QUERY:
    case COMMAND_RULE_SHOW: return CLASS_LOCAL;
    case COMMAND_PROOF: return CLASS_PROOF;
    case COMMAND_SESSION_LIST:
    case COMMAND_SESSION_CLEAR:
    case COMMAND_SESSION_DROP:
    case COMMAND_SUBSCRIBE:
    case COMMAND_UNSUBSCRIBE:
    case COMMAND_ONTOLOGY:
    case COMMAND_RIGHTS:
    case COMMAND_METRICS:
    case COMMAND_USER:
    case COMMAND_APIKEY:
    case COMMAND_KG_ACL: return CLASS_SOLO;
    default: return CLASS_OUTSIDE;
    }
}

bool is_conditional_insert(const Statement *statement) {
    for (uint32_t i = 0; i < statement->target_count; i++)
        if (!statement->targets[i].inserts) return false;
    return statement->kind == STATEMENT_UPDATE && statement->target_count > 0;
}

bool is_guard(const Statement *statement) {
    return statement->kind == STATEMENT_UPDATE && statement->target_count == 0;
}

const Term *rule_aggregate(const Statement *rule) {
    for (uint32_t i = rule->head.term_count; i-- > 0;)
        if (rule->head.terms[i].kind == TERM_AGGREGATE) return &rule->head.terms[i];
    return NULL;
}

static bool is_same_aggregate(const Term *a, const Term *b) {
    const Aggregate *x = &a->aggregate;
    const Aggregate *y = &b->aggregate;
    return a->operand_count == b->operand_count && x->kind == y->kind && x->k == y->k &&
           x->bound == y->bound && x->score == y->score && x->descending == y->descending;
}

bool aggregates_match(const Statement *a, const Statement *b) {
    if (a->head.term_count != b->head.term_count) return false;
    for (uint32_t i = 0; i < a->head.term_count; i++) {
        const Term *x = &a->head.terms[i];
        const Term *y = &b->head.terms[i];
        if ((x->kind == TERM_AGGREGATE) != (y->kind == TERM_AGGREGATE)) return false;
        if (x->kind == TERM_AGGREGATE && !is_same_aggregate(x, y)) return false;
    }
    return rule_aggregate(a) != NULL;
}
