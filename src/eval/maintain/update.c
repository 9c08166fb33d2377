/* Updates one stratum, or evaluates it anew where that costs less. */
#include "base/threshold.h"
#include "eval/maintain/methods.h"

enum { STEPS_ALWAYS_ALLOWED = THRESHOLD(5000, 40) };

typedef struct {
    uint64_t rows; /* Its own and its inputs'. */
    bool loses;    /* Some goal has become false for a row. */
} Extent;

static bool has_losses(const Table *input, const Goal *goal) {
    Word loss = goal->kind == GOAL_NEGATION ? 1 : UINT64_MAX;
    for (size_t i = 0; i < input->delta.count; i++)
        if (rows_at(&input->delta, i)[input->arity] == loss) return true;
    return false;
}

static Extent extent_of(const Stratum *stratum) {
    Extent extent = {0};
    for (size_t i = 0; i < stratum->spec.count; i++) extent.rows += stratum->tables[i]->primary.now.count;
    EACH(rule, stratum->rules, stratum->rule_count, const Rule) {
        for (size_t goal = 0; goal < rule->clause->goals.count; goal++) {
            if (rule->inputs[goal] == NULL || rule_recurses_at(rule, goal)) continue;
            extent.rows += rule->inputs[goal]->primary.now.count;
            extent.loses = extent.loses || has_losses(rule->inputs[goal], &rule->clause->goals.items[goal]);
        }
    }
    return extent;
}

static Status update_rows(Stratum *stratum, Execution *exec) {
    Status status = stratum->recursive ? update_recursion(stratum, exec) : update_by_counting(stratum, exec);
    probe_indexes_end(stratum->tables[0]->circuit);
    return status;
}

static Status evaluate(Stratum *stratum, Execution *exec) {
    uint64_t spent = exec->spent;
    TRY(update_rows(stratum, exec));
    if (stratum->recursive && exec->note_index != NULL) stratum_note_indexes(stratum, exec);
    if (stratum->tables[0]->circuit->kind == CIRCUIT_ONCE) return ENTAIL_OK;
    stratum->fresh_steps = exec->spent - spent;
    stratum->fresh_rows = extent_of(stratum).rows;
    return ENTAIL_OK;
}

typedef struct {
    const Stratum *stratum;
    Execution *exec;
    uint64_t started;
} Attempt;

/* Giving up at a third of a fresh evaluation keeps a delete within about one. Gains alone are given up later,
 * and only under an aggregate, since elsewhere their work is part of any evaluation. */
static Status reconsider(void *context) {
    Attempt *attempt = context;
    const Stratum *stratum = attempt->stratum;
    Extent extent = extent_of(stratum);
    if (!extent.loses && stratum->tables[0]->spec->kind == TABLE_UNION) return ENTAIL_OK;
    /* Rows that the update has removed so far do not yet make an evaluation cheaper. */
    for (size_t i = 0; i < stratum->spec.count; i++)
        extent.rows += stratum->tables[i]->primary.old.count - stratum->tables[i]->primary.now.count;
    double steps_per_row =
        (double)stratum->fresh_steps / ((double)stratum->fresh_rows + STEPS_ALWAYS_ALLOWED / 50.0);
    double fresh = (double)extent.rows * (steps_per_row > 1 ? steps_per_row : 1);
    uint64_t allowed = (uint64_t)(extent.loses ? fresh / 3 : fresh * 2);
    uint64_t spent = attempt->exec->spent - attempt->started;
    if (spent >= allowed) return STATUS_START_AFRESH;
    exec_interrupt_in(attempt->exec, allowed - spent, reconsider, attempt);
    return ENTAIL_OK;
}

Status stratum_update(Stratum *stratum, Execution *exec) {
    if (stratum->fresh) return evaluate(stratum, exec);
    Edit *edit = &stratum->tables[0]->circuit->edit;
    const Node *retired = edit->retired;
    Attempt attempt = {stratum, exec, exec->spent};
    if (!shows_best(stratum)) exec_interrupt_in(exec, STEPS_ALWAYS_ALLOWED, reconsider, &attempt);
    Status status = update_rows(stratum, exec);
    exec->interruption.at = 0;
    if (status != STATUS_START_AFRESH) return status;
    for (size_t i = 0; i < stratum->spec.count; i++) table_revert(stratum->tables[i], true);
    edit_roll_back(edit, retired, edit->stamp - 1);
    stratum->restarts = true;
    status = evaluate(stratum, exec);
    stratum->restarts = false;
    return status;
}
