/* Chooses between two plans by running them, where no estimate can tell which is cheaper.
 *
 * A plan that gave up a doubtful demand has the plan with that demand as its rival. The rival is tried first,
 * for about as many steps as the input has rows. It is then tried again with twice the steps each time that
 * the plan has spent three times as many. So the whole costs at most about 5/3 of evaluating without demand,
 * and about ten times the rival. */
#include "base/threshold.h"
#include "eval/maintain/methods.h"

enum { STEPS_PER_TRIAL_STEP = 3, FIRST_TRIAL_STEPS = THRESHOLD(2000, 20) };

static Status run_trial(const Circuit *circuit, LogicalPlan *logical, Execution *exec) {
    Circuit trial;
    Table *root = NULL;
    PageRequest page = circuit->page != NULL ? (PageRequest){circuit->page->skip, circuit->page->limit, 0, 0}
                                             : (PageRequest){0};
    circuit_init(&trial, CIRCUIT_ONCE, circuit->store, exec->scratch, &circuit->source);
    trial.is_trial = true;
    trial.page = &page;
    trial.rival_answer = circuit->rival_answer;
    Status status = circuit_link(&trial, logical, &root);
    if (status == ENTAIL_OK) status = circuit_advance(&trial, &circuit->source, exec, (Advance){0});
    if (status == ENTAIL_OK && circuit->rival_answer != NULL)
        status = table_copy_rows(root, circuit->rival_answer);
    if (status == STATUS_RIVAL_WON) status = ENTAIL_OK;
    if (status == ENTAIL_OK && circuit->page != NULL) *circuit->page = page;
    table_release(root);
    circuit_close(&trial);
    return status;
}

Status circuit_try(Circuit *circuit, LogicalPlan *logical, uint64_t steps, Execution *exec) {
    uint64_t left = exec_left(exec);
    bool is_cut_short = left != 0 && (steps == 0 || left < steps);
    Execution trial = *exec;
    trial.text = buffer_make(exec->scratch);
    trial.edit = NULL;
    trial.interruption.at = 0;
    exec_allow(&trial, is_cut_short ? left : steps);
    Status status = run_trial(circuit, logical, &trial);
    exec_free(&trial);
    exec->spent = trial.spent;
    exec->interned_bytes = trial.interned_bytes;
    if (status == ENTAIL_OK) return STATUS_RIVAL_WON;
    bool is_stopped = status == ENTAIL_CANCELLED || status == ENTAIL_DEADLINE_EXCEEDED;
    return is_stopped || steps == 0 || (status == STATUS_OVER_BUDGET && is_cut_short) ? status : ENTAIL_OK;
}

static Status try_rival(void *context) {
    Race *race = context;
    TRY(circuit_try(race->circuit, race->logical->rival, race->steps, race->exec));
    race->steps *= 2;
    exec_interrupt_in(race->exec, race->steps / 2 * STEPS_PER_TRIAL_STEP, try_rival, race);
    return ENTAIL_OK;
}

static uint64_t stored_rows(const Circuit *circuit, const LogicalPlan *logical) {
    uint64_t rows = 0;
    Root root;
    EACH_ITEM(source, logical->sources, const Key)
        if (roots_get(&circuit->source.facts, *source, 0, &root)) rows += root.tree.count;
    return rows;
}

Status race_update(Race *race, Stratum *stratum) {
    Execution *exec = race->exec;
    if (!stratum->fresh || stratum->logical->rival == NULL) return stratum_update(stratum, exec);
    if (race->logical == stratum->logical) {
        exec_interrupt_in(exec, race->steps_until_trial, try_rival, race);
    } else {
        race->logical = stratum->logical;
        race->steps = FIRST_TRIAL_STEPS + stored_rows(race->circuit, race->logical);
        TRY(try_rival(race));
        exec_interrupt_in(exec, race->steps * STEPS_PER_TRIAL_STEP, try_rival, race);
    }
    Status status = stratum_update(stratum, exec);
    race->steps_until_trial = exec->interruption.at > exec->spent ? exec->interruption.at - exec->spent : 1;
    exec->interruption.at = 0;
    return status;
}
