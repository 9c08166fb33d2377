#include "view/preview.h"

#include "store/cursor.h"
#include "store/ledger.h"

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
    if (!words_equal(row, preview->blueprint->parameters.items, length)) return ENTAIL_OK;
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
    return tree_diff(&answer, &preview->root->primary.now, false, note_change, preview);
}

static bool is_listed(void *source, Key key) {
    Root root;
    return roots_get(&((const Source *)source)->warm, key, 0, &root);
}

static Status plan_as_view(const Solver *solver, Blueprint *blueprint, Error *err) {
    Root note = {.revision = view_recipe(0, true)};
    roots_get(&solver->source->facts, blueprint->shape, 0, &note);
    blueprint_salt(blueprint, note.revision >> 1);
    blueprint->slices_all = (note.revision & 1) != 0;
    blueprint->forks = true;
    BlueprintOptions options = {solver->rulebook, is_listed, (void *)solver->source, solver->demand, 0};
    return blueprint_finish(blueprint, &options, err);
}

static bool can_be_maintained(const Blueprint *blueprint) {
    for (size_t i = 0; i < blueprint->tables.count; i++)
        if (blueprint_table(blueprint, i)->given.count > 0) return false;
    return !blueprint->reads_clock && blueprint->searches.count == 0;
}

Status preview_change(const Solver *solver, const Tree *after, const Statement *query, Rows *out,
                      bool *maintainable, Error *err) {
    Memory *memory = solver->work->scratch;
    Preview preview = {solver, .out = out};
    *out = rows_make(memory, 0);
    TRY(blueprint_begin(memory, solver->store, query, true, &preview.blueprint, err));
    Status status = plan_as_view(solver, preview.blueprint, err);
    *maintainable = status == ENTAIL_OK && can_be_maintained(preview.blueprint);
    if (*maintainable) {
        ledger_fork(&preview.before, solver->store, memory, &solver->source->facts);
        ledger_fork(&preview.after, solver->store, memory, after);
        circuit_init(&preview.circuit, CIRCUIT_FORK, solver->store, memory, solver->source);
        status = work_explain(maintain(&preview), err);
        table_release(preview.root);
        circuit_close(&preview.circuit);
        ledger_end_fork(&preview.after);
        ledger_end_fork(&preview.before);
    }
    blueprint_release(preview.blueprint);
    return status;
}
