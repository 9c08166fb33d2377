#include "view/preview.h"

#include "base/threshold.h"
#include "store/cursor.h"
#include "store/ledger.h"

enum { STEPS_BESIDE_OTHERS = THRESHOLD(200000, 200) };

typedef struct {
    const Solver *solver;
    Blueprint *blueprint;
    Circuit circuit;
    Table *root;
    Ledger before, after; /* Each with the query's constants among those watched. */
    Rows *out;
} Preview;

static Status note_change(void *context, const Word *before, const Word *after) {
    Preview *preview = context;
    const Word *row = after != NULL ? after : before;
    size_t length = preview->blueprint->parameters.count;

    Word *change = rows_add(preview->out);
    TRY_ALLOC(change);
    words_copy(change, row + length, preview->out->width - 1);
    change[preview->out->width - 1] = after != NULL ? 1 : UINT64_MAX;
    return work_spend(preview->solver->work, 1);
}

static Status advance_to(Preview *preview, Ledger *ledger) {
    const Blueprint *blueprint = preview->blueprint;
    TRY(ledger_change(ledger, blueprint->parameters_key, (uint32_t)blueprint->parameters.count,
                      blueprint->parameters.items, true));
    return circuit_advance(&preview->circuit, &(Source){ledger->roots, roots_make()}, preview->solver->work,
                           (Advance){0});
}

static Status maintain(Preview *preview) {
    const Solver *solver = preview->solver;
    TRY(circuit_link(&preview->circuit, preview->blueprint, &preview->root));
    TRY(circuit_advance(&preview->circuit, solver->source, solver->work, (Advance){0}));
    TRY(advance_to(preview, &preview->before));
    Tree answer = preview->root->primary.now; /* A fork frees what it has replaced only as it closes. */
    TRY(advance_to(preview, &preview->after));
    preview->out->width = preview->root->arity - preview->blueprint->parameters.count + 1;
    return tree_diff_within(&answer, &preview->root->primary.now, preview->blueprint->parameters.items,
                            preview->blueprint->parameters.count, note_change, preview);
}

static bool is_listed(void *source, Key key) {
    Root root;
    return roots_get(&((const Source *)source)->warm, key, 0, &root);
}

static Status plan_as_view(Preview *preview, const Statement *query, bool as_shared, Error *err) {
    const Solver *solver = preview->solver;
    TRY(blueprint_begin(solver->work->scratch, solver->store, query, true, &preview->blueprint, err));
    preview->blueprint->checks_arity = false; /* The change may be what makes the query fit. */
    Blueprint *blueprint = preview->blueprint;
    Root note = {.revision = view_recipe(0, true)};
    if (as_shared) roots_get(&solver->source->facts, blueprint->shape, 0, &note);
    blueprint_salt(blueprint, note.revision >> 1);
    blueprint->slices_all = (note.revision & 1) != 0;
    blueprint->forks = true;
    BlueprintOptions options = {solver->rulebook, is_listed, (void *)solver->source, solver->demand, 0};
    return blueprint_finish(blueprint, &options, err);
}

static bool others_watch(const Preview *preview) {
    const Blueprint *blueprint = preview->blueprint;
    Root watched;
    if (blueprint->parameters.count == 0 ||
        !roots_get(&preview->solver->source->facts, blueprint->parameters_key, 0, &watched))
        return false;
    return watched.tree.count > (tree_find(&watched.tree, blueprint->parameters.items) != NULL);
}

static bool can_be_maintained(const Blueprint *blueprint) {
    for (size_t i = 0; i < blueprint->tables.count; i++)
        if (blueprint_table(blueprint, i)->given.count > 0) return false;
    return !blueprint->reads_clock && blueprint->searches.count == 0;
}

static Status run_on_fork(Preview *preview, const Tree *after) {
    const Solver *solver = preview->solver;
    Memory *memory = solver->work->scratch;
    ledger_fork(&preview->before, solver->store, memory, &solver->source->facts);
    ledger_fork(&preview->after, solver->store, memory, after);
    circuit_init(&preview->circuit, CIRCUIT_FORK, solver->store, memory, solver->source);
    Status status = maintain(preview);
    table_release(preview->root);
    circuit_close(&preview->circuit);
    ledger_end_fork(&preview->after);
    ledger_end_fork(&preview->before);
    return status;
}

/* Sharing must not show. So a view with others' constants gets one bounded try, and only if it is warm. */
static Status run_beside_others(Preview *preview, const Tree *after) {
    Work *work = preview->solver->work;
    if (!blueprint_table(preview->blueprint, BLUEPRINT_ROOT)->whole) return ENTAIL_OVERLOADED;
    work_allow(work, STEPS_BESIDE_OTHERS);
    Status status = run_on_fork(preview, after);
    work_allow(work, 0);
    return status;
}

Status preview_change(const Solver *solver, const Tree *after, const Statement *query, Rows *out,
                      bool *maintainable, Error *err) {
    Preview preview = {solver, .out = out};
    *out = rows_make(solver->work->scratch, 0);
    Status status = plan_as_view(&preview, query, true, err);
    *maintainable = status == ENTAIL_OK && can_be_maintained(preview.blueprint);
    bool shared = *maintainable && others_watch(&preview);
    if (*maintainable) status = shared ? run_beside_others(&preview, after) : run_on_fork(&preview, after);
    if (shared && status != ENTAIL_OK) {
        blueprint_release(preview.blueprint);
        rows_free(out);
        preview = (Preview){solver, .out = out};
        solver->work->interned_bytes = 0;
        status = plan_as_view(&preview, query, false, err);
        if (status == ENTAIL_OK) status = run_on_fork(&preview, after);
    }
    blueprint_release(preview.blueprint);
    return work_explain(status, err);
}
