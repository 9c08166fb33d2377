#include "view/preview.h"

#include "base/threshold.h"

#include "store/working_roots.h"

enum { STEPS_BESIDE_OTHERS = THRESHOLD(200000, 200) };

typedef struct {
    const Solver *solver;
    LogicalPlan *logical;
    Circuit circuit;
    Table *root;
    WorkingRoots before, after; /* Each with the query's constants among those watched. */
    Rows *out;
} Preview;

static Status note_change(void *context, const Word *before, const Word *after) {
    Preview *preview = context;
    const Word *row = after != NULL ? after : before;
    size_t length = preview->logical->parameters.count;

    Word *change = rows_add(preview->out);
    TRY_ALLOC(change);
    words_copy(change, row + length, preview->out->width - 1);
    change[preview->out->width - 1] = after != NULL ? 1 : UINT64_MAX;
    return exec_spend(preview->solver->exec, 1);
}

static Status advance_to(Preview *preview, WorkingRoots *working) {
    const LogicalPlan *logical = preview->logical;
    TRY(working_change(working, logical->parameters_key, (uint32_t)logical->parameters.count,
                       logical->parameters.items, true));
    return circuit_advance(&preview->circuit, &(Source){working->roots, roots_make()}, preview->solver->exec,
                           (Advance){0});
}

static Status maintain(Preview *preview) {
    const Solver *solver = preview->solver;
    TRY(circuit_link(&preview->circuit, preview->logical, &preview->root));
    TRY(circuit_advance(&preview->circuit, solver->source, solver->exec, (Advance){0}));
    TRY(advance_to(preview, &preview->before));
    Tree answer = preview->root->primary.now; /* A fork frees what it has replaced only as it closes. */
    TRY(advance_to(preview, &preview->after));
    preview->out->width = preview->root->arity - preview->logical->parameters.count + 1;
    return tree_diff_within(&answer, &preview->root->primary.now, preview->logical->parameters.items,
                            preview->logical->parameters.count, note_change, preview);
}

static Status plan_as_view(Preview *preview, const Statement *query, PlanUse use, bool as_shared,
                           Error *err) {
    const Solver *solver = preview->solver;
    TRY(logical_plan_begin(solver->exec->scratch, solver->store, query, use, &preview->logical, err));
    preview->logical->checks_arity = false; /* The change may be what makes the query fit. */
    LogicalPlan *logical = preview->logical;
    Root note = {.recipe = view_recipe(0, true)};
    if (as_shared) roots_get(&solver->source->facts, logical->shape, 0, &note);
    logical_plan_salt(logical, note.recipe >> 1);
    logical->slices_all = (note.recipe & 1) != 0;
    logical->forks = true;
    LogicalOptions options = {solver->rulebook, source_has, .warm_context = (void *)solver->source};
    return logical_plan_finish(logical, &options, err);
}

static bool others_watch(const Preview *preview) {
    const LogicalPlan *logical = preview->logical;
    Root watched;
    if (logical->parameters.count == 0 ||
        !roots_get(&preview->solver->source->facts, logical->parameters_key, 0, &watched))
        return false;
    return watched.tree.count > (tree_find(&watched.tree, logical->parameters.items) != NULL);
}

static bool can_be_maintained(const LogicalPlan *logical) {
    for (size_t i = 0; i < logical->tables.count; i++)
        if (logical_table(logical, i)->given.count > 0) return false;
    return !logical->reads_clock && logical->searches.count == 0;
}

static Status run_on_fork(Preview *preview, const Tree *after) {
    const Solver *solver = preview->solver;
    Memory *memory = solver->exec->scratch;
    working_fork(&preview->before, solver->store, memory, &solver->source->facts);
    working_fork(&preview->after, solver->store, memory, after);
    circuit_init(&preview->circuit, CIRCUIT_FORK, solver->store, memory, solver->source);
    Status status = maintain(preview);
    table_release(preview->root);
    circuit_close(&preview->circuit);
    working_end_fork(&preview->after);
    working_end_fork(&preview->before);
    return status;
}

/* Other subscribers' constants must not make a preview fail or take long. So a view that has some gets one
 * bounded try, and only if it is warm. */
static Status run_beside_others(Preview *preview, const Tree *after) {
    Execution *exec = preview->solver->exec;
    if (!logical_table(preview->logical, ROOT_TABLE)->whole) return STATUS_OVER_BUDGET;
    exec_allow(exec, STEPS_BESIDE_OTHERS);
    Status status = run_on_fork(preview, after);
    exec_allow(exec, 0);
    return status;
}

Status preview_change(const Solver *solver, const Tree *after, const Statement *query, bool as_json,
                      Rows *out, bool *maintainable, Error *err) {
    PlanUse use = as_json ? USED_BY_JSON_VIEW : USED_BY_VIEW;
    Preview preview = {solver, .out = out};
    *out = rows_make(solver->exec->scratch, 0);
    Status status = plan_as_view(&preview, query, use, true, err);
    *maintainable = status == ENTAIL_OK && can_be_maintained(preview.logical);
    bool shared = *maintainable && others_watch(&preview);
    if (*maintainable) status = shared ? run_beside_others(&preview, after) : run_on_fork(&preview, after);
    if (shared && status != ENTAIL_OK) {
        logical_plan_release(preview.logical);
        rows_free(out);
        preview = (Preview){solver, .out = out};
        solver->exec->interned_bytes = 0;
        status = plan_as_view(&preview, query, use, false, err);
        if (status == ENTAIL_OK) status = run_on_fork(&preview, after);
    }
    logical_plan_release(preview.logical);
    return exec_explain(status, err);
}
