#include "lang/ast.h"

Status statement_refusal(const Statement *statement, Error *err) {
    if (statement->refusal == NULL) return ENTAIL_OK;
    return error_set(err, statement->refusal_status, "%s", statement->refusal);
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

bool head_counts_repeats(const Statement *statement) {
    EACH(term, statement->head.terms, statement->head.term_count, const Term)
        if (term->kind == TERM_AGGREGATE && aggregate_counts_repeats(term->aggregate.kind)) return true;
    return false;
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

bool term_uses(const Term *term, uint32_t variable) {
    for (uint32_t i = 0; i < term->operand_count; i++)
        if (term_uses(&term->operands[i], variable)) return true;
    return term->kind == TERM_VARIABLE && term->variable == variable;
}
