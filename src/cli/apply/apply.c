#include "cli/apply/apply.h"

#include "cli/apply/trial.h"
#include "cli/shell/shell.h"
#include "cli/terminal.h"
#include "protocol/encode.h"

enum { ATTEMPTS_MAX = 50 };

static size_t count_changes(const Plan *plan) {
    size_t count = 0;
    EACH_ITEM(step, plan->steps, const Step) count += step->shown != NULL;
    return count;
}

static void show_steps(const Plan *plan, Phase first, Phase last) {
    EACH_ITEM(step, plan->steps, const Step) {
        if (plan->options->is_quiet || step->shown == NULL || step->phase < first || step->phase > last)
            continue;
        terminal_print(stdout, bytes_of(step->shown));
        (void)putchar('\n');
    }
}

static Status refuse(const Remarks *causes) {
    EACH_ITEM(cause, *causes, const Remark) report_at(cause->origin, ENTAIL_CONFLICT, "%s", cause->text);
    return causes->count > 0 ? ENTAIL_CONFLICT : ENTAIL_OK;
}

static Status refuse_losses(const Plan *plan) {
    if (refuse(&plan->losses) == ENTAIL_OK) return ENTAIL_OK;
    cli_note("Nothing was changed. If that data may go, add --allow-data-loss.");
    return ENTAIL_CONFLICT;
}

/* A lost race is ENTAIL_PRECONDITION_FAILED, and is not reported. */
static Status commit(const Plan *plan, CliLink *link) {
    StatementList program FREED_BY(statement_list_free) = statement_list_make();
    LinkReply reply FREED_BY(link_reply_free) = {.head = &JSON_ABSENT};
    Error err = {0};
    plan_program(plan, PHASE_DROP_RELATIONS, &program, NULL);
    TRY(buffer_status(&program.text));
    if (program.parts.count == 0) return ENTAIL_OK;
    Buffer *frame = link_begin(link, "execute");
    encode_bytes(frame, "program", buffer_bytes(&program.text));
    encode_number(frame, "expect_revision", plan->graph->revision);
    encode_bool(frame, "expect_definitions", true);
    if (plan->scope.count > 0) encode_texts(frame, "expect_relations", plan->scope.items, plan->scope.count);
    Status status = link_send(link, &err);
    if (status == ENTAIL_OK) status = link_receive(link, &reply, &err);
    return status == ENTAIL_PRECONDITION_FAILED ? status : report_reply(&program, &reply, status, &err);
}

static Status send_alone(const Step *step, CliLink *link) {
    StatementList program FREED_BY(statement_list_free) = statement_list_make();
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Error err = {0};
    statement_list_add(&program, step->text, step->origin);
    Status status = link_execute(link, step->text, (Bytes){0}, &reply, &err);
    /* Another command has dropped it, or has made an index of that name. */
    if (step->phase == PHASE_DROP_INDEXES && status == ENTAIL_NOT_FOUND) return ENTAIL_OK;
    if (step->phase == PHASE_INDEXES && status == ENTAIL_CONFLICT) return ENTAIL_PRECONDITION_FAILED;
    if (report_reply(&program, &reply, status, &err) != ENTAIL_OK)
        cli_note("This was left to do after the commit: %.*s\nApplying the files again finishes it.",
                 BYTES_ARG(step->text));
    return status;
}

static Status carry_out(const Plan *plan, CliLink *link) {
    TRY(commit(plan, link));
    show_steps(plan, PHASE_REMOVE, PHASE_DROP_RELATIONS);
    for (Phase phase = PHASE_DROP_INDEXES; phase <= PHASE_INDEXES; phase++) {
        EACH_ITEM(step, plan->steps, const Step)
            if (step->phase == phase) TRY(send_alone(step, link));
        show_steps(plan, phase, phase);
    }
    return ENTAIL_OK;
}

static Status attempt(CliLink *link, const Definitions *files, const ApplyOptions *options) {
    Definitions graph FREED_BY(definitions_free) = definitions_make();
    TRY(definitions_read_graph(&graph, link));
    Plan plan FREED_BY(plan_discard);
    TRY(plan_changes(&plan, files, &graph, options));
    if (plan.faults.count > 0) (void)refuse(&plan.losses); /* A loss may be the cause, as with a renaming. */
    TRY(refuse(&plan.faults));
    if (plan_has_phase(&plan, PHASE_FACTS) || options->is_dry) TRY(trial_check(&plan, link));
    size_t changes = count_changes(&plan);
    if (options->is_dry && changes > 0) {
        show_steps(&plan, PHASE_REMOVE, PHASE_INDEXES);
        TRY(trial_show_rows(&plan, link));
    }
    TRY(refuse_losses(&plan));
    if (!options->is_dry) TRY(carry_out(&plan, link));
    if (options->is_quiet) return ENTAIL_OK;
    EACH_ITEM(note, plan.notes, const Remark) cli_note("%s", note->text);
    if (changes == 0)
        cli_say("Nothing to change in '%s'.", link_graph(link));
    else
        cli_say("%s %zu change(s) to '%s'.", options->is_dry ? "Would apply" : "Applied", changes,
                link_graph(link));
    return ENTAIL_OK;
}

Status apply_definitions(CliLink *link, const Definitions *files, const ApplyOptions *options) {
    for (unsigned tries = 0; tries < ATTEMPTS_MAX; tries++) {
        Status status = attempt(link, files, options);
        if (status != ENTAIL_PRECONDITION_FAILED) return status;
    }
    return report_at(
        (Origin){0}, ENTAIL_OVERLOADED,
        "the graph's definitions, or rows that this might delete, kept changing. Try again later");
}

int apply_exit_code(Status status) {
    return cli_exit_code(status == ENTAIL_NO_MEMORY ? report_no_memory() : status);
}
