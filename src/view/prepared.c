#include "view/prepared.h"

#include "view/delta_builder.h"

typedef struct {
    PreparedDeltas *prepared;
    Memory *memory;
    size_t parameter_count, width, max_rows;
    DeltaBuilder builder;
    size_t changed_rows;
} Preparation;

static Status close_prepared(Preparation *state) {
    PreparedDeltas *prepared = state->prepared;
    if (prepared->list.count == 0) return ENTAIL_OK;
    if (is_past_cap(state->changed_rows, state->max_rows)) builder_free(&state->builder);
    state->changed_rows = 0;
    return builder_finish(&state->builder, &prepared->list.items[prepared->list.count - 1].delta);
}

static Status prepare_row(void *context, const Word *before, const Word *after) {
    Preparation *state = context;
    PreparedDeltas *prepared = state->prepared;
    const Word *row = after != NULL ? after : before;
    size_t length = state->parameter_count;
    if (atomic_load_explicit(prepared->cancelled, memory_order_relaxed)) return ENTAIL_CANCELLED;
    if (prepared->list.count == 0 ||
        !words_equal(row, prepared->list.items[prepared->list.count - 1].parameters, length)) {
        TRY(close_prepared(state));
        TRY_ALLOC(LIST_PUSH(state->memory, prepared->list, (PreparedDelta){.parameters = row}));
    }
    prepared->list.items[prepared->list.count - 1].growth += after != NULL ? 1 : UINT64_MAX;
    prepared->rows++;
    if (!is_past_cap(++state->changed_rows, state->max_rows))
        builder_add(&state->builder, row + length, state->width - length, after != NULL);
    return ENTAIL_OK;
}

void prepared_write(PreparedDeltas *prepared, const ViewOptions *options, const Tree *from, const Tree *to,
                    size_t parameter_count) {
    Memory *memory = options->shared_memory;
    Preparation state = {prepared,          memory,
                         parameter_count,   to->layout.key_width,
                         options->max_rows, .builder = builder_make(memory, options->encoding)};
    prepared->from = from->root;
    prepared->whole =
        tree_diff(from, to, false, prepare_row, &state) == ENTAIL_OK && close_prepared(&state) == ENTAIL_OK;
    builder_free(&state.builder);
    if (!prepared->whole) prepared_free(prepared, memory);
}

void prepared_free(PreparedDeltas *prepared, Memory *memory) {
    for (size_t i = 0; i < prepared->list.count; i++) delta_release(prepared->list.items[i].delta);
    LIST_FREE(memory, prepared->list);
    *prepared = (PreparedDeltas){0};
}
