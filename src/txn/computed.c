/* The values of an insert or a delete that are computed when it runs. */
#include "eval/expr.h"
#include "txn/writes.h"

/* The term has no variables. */
static Status expr_of(Arena *arena, Execution *exec, const Term *term, Expr *out) {
    *out = (Expr){.kind = EXPR_CONSTANT};
    if (term->kind == TERM_CONSTANT) return exec_intern(exec, term->constant, &out->constant);
    if (term->kind == TERM_CALL && term->function == FUNCTION_TIME_NOW)
        return exec_intern(exec, datum_int(exec->now_ms), &out->constant);
    if (term->kind == TERM_CALL)
        *out = (Expr){.kind = EXPR_CALL, .function = term->function};
    else if (term->kind == TERM_ARITHMETIC)
        *out = (Expr){.kind = EXPR_ARITHMETIC, .arithmetic = term->arithmetic};
    else
        *out = (Expr){.kind = EXPR_NEGATE};
    out->operand_count = term->operand_count;
    TRY_ALLOC(out->operands = ARENA_ARRAY(arena, Expr, term->operand_count));
    for (uint32_t i = 0; i < term->operand_count; i++)
        TRY(expr_of(arena, exec, &term->operands[i], &out->operands[i]));
    return ENTAIL_OK;
}

Status compute_values(Transaction *transaction, const Facts *facts, Word *values, Error *err) {
    Execution exec = transaction->caller.exec;
    exec.now_ms = transaction_now_ms(transaction);
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < facts->computed.count; i++) {
        const ComputedValue *computed = &facts->computed.items[i];
        Expr expr;
        status = expr_of(transaction->arena, &exec, &computed->term, &expr);
        if (status != ENTAIL_OK) break;
        if (expr.kind == EXPR_CONSTANT)
            values[computed->index] = expr.constant;
        else
            status = expr_compute(&exec, &expr, NULL, &values[computed->index]);
    }
    exec_free(&exec);
    return status == ENTAIL_OK ? status : exec_explain(status, err);
}
