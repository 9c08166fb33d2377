/* The values of an insert or a delete that are computed when it runs. */
#include "eval/expr.h"
#include "lang/types.h"
#include "txn/writes.h"

typedef struct {
    Arena *arena;
    Execution *exec;
    Error *err;
} Computing;

static Status constant_of(const Computing *computing, Datum constant, bool is_exact, Value *out) {
    if (is_exact && constant.type == TYPE_FLOAT) constant = column_convert(COLUMN_DECIMAL, constant);
    TRY(datum_for_column(NULL, 0, 0, &constant, computing->err));
    return exec_intern(computing->exec, constant, out);
}

static Expr operator_of(const Term *term) {
    switch (term->kind) {
    case TERM_CALL: return (Expr){.kind = EXPR_CALL, .function = term->function};
    case TERM_ARITHMETIC: return (Expr){.kind = EXPR_ARITHMETIC, .arithmetic = term->arithmetic};
    case TERM_TEST:
        return (Expr){.kind = term->operands[1].kind == TERM_ITEMS ? EXPR_IN : EXPR_TEST, .test = {term->comparison, MATCH_NUMERIC}};
    case TERM_ALL: return (Expr){.kind = EXPR_ALL};
    case TERM_ANY: return (Expr){.kind = EXPR_ANY};
    default: return (Expr){.kind = EXPR_NEGATE};
    }
}

/* The term has no variables. `is_exact`: it is to be a decimal, and so its literals are. */
static Status expr_of(const Computing *computing, const Term *term, bool is_exact, Expr *out) {
    *out = (Expr){.kind = EXPR_CONSTANT};
    if (term->kind == TERM_ITEMS) term = term->operands;
    if (term->kind == TERM_CONSTANT) return constant_of(computing, term->constant, is_exact, &out->constant);
    if (term->kind == TERM_CALL && term->function == FUNCTION_TIME_NOW)
        return exec_intern(computing->exec, datum_int(computing->exec->now_ms), &out->constant);
    *out = operator_of(term);
    out->operand_count = term->operand_count;
    is_exact |= types_have_decimal(term_types(term, NULL));
    TRY_ALLOC(out->operands = ARENA_ARRAY(computing->arena, Expr, term->operand_count));
    for (uint32_t i = 0; i < term->operand_count; i++)
        TRY(expr_of(computing, &term->operands[i], is_exact, &out->operands[i]));
    return ENTAIL_OK;
}

Status compute_values(Transaction *transaction, const Facts *facts, const Statement *schema, Word *values, Error *err) {
    Execution exec = transaction->caller.exec;
    exec.now_ms = transaction_now_ms(transaction);
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < facts->computed.count; i++) {
        const ComputedValue *computed = &facts->computed.items[i];
        Expr expr;
        bool is_exact = schema != NULL && schema->columns[computed->index % facts->arity].type == COLUMN_DECIMAL;
        status = expr_of(&(Computing){transaction->arena, &exec, err}, &computed->term, is_exact, &expr);
        if (status != ENTAIL_OK) break;
        if (expr.kind == EXPR_CONSTANT)
            values[computed->index] = expr.constant;
        else
            status = expr_compute(&exec, &expr, NULL, &values[computed->index]);
    }
    exec_free(&exec);
    return status == ENTAIL_OK ? status : exec_explain(status, err);
}
