#include "lang/ast.h"

StatementClass statement_class(const Statement *statement) {
    switch (statement->kind) {
    case STATEMENT_INSERT:
    case STATEMENT_DELETE:
    case STATEMENT_DELETE_IF:
    case STATEMENT_UPDATE:
    case STATEMENT_RULE:
    case STATEMENT_SCHEMA:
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
    case STATEMENT_TYPE:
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
