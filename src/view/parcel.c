#include "view/parcel.h"

#include "view/draft.h"

typedef struct {
    Parcels *parcels;
    Memory *memory;
    size_t parameter_count, width, max_rows;
    Draft draft;
    size_t drafted;
} Packing;

static Status close_parcel(Packing *packing) {
    Parcels *parcels = packing->parcels;
    if (parcels->list.count == 0) return ENTAIL_OK;
    if (is_past_cap(packing->drafted, packing->max_rows)) draft_free(&packing->draft);
    packing->drafted = 0;
    return draft_finish(&packing->draft, &parcels->list.items[parcels->list.count - 1].delta);
}

static Status pack_row(void *context, const Word *before, const Word *after) {
    Packing *packing = context;
    Parcels *parcels = packing->parcels;
    const Word *row = after != NULL ? after : before;
    size_t length = packing->parameter_count;
    if (atomic_load_explicit(parcels->cancelled, memory_order_relaxed)) return ENTAIL_CANCELLED;
    if (parcels->list.count == 0 ||
        !words_equal(row, parcels->list.items[parcels->list.count - 1].parameters, length)) {
        TRY(close_parcel(packing));
        TRY_ALLOC(LIST_PUSH(packing->memory, parcels->list, (Parcel){.parameters = row}));
    }
    parcels->list.items[parcels->list.count - 1].growth += after != NULL ? 1 : UINT64_MAX;
    parcels->rows++;
    if (!is_past_cap(++packing->drafted, packing->max_rows))
        draft_add(&packing->draft, row + length, packing->width - length, after != NULL);
    return ENTAIL_OK;
}

void parcels_write(Parcels *parcels, Memory *memory, const Tree *from, const Tree *to, size_t parameter_count,
                   size_t max_rows) {
    Packing packing = {
        parcels, memory, parameter_count, to->layout.key_width, max_rows, .draft = draft_make(memory)};
    parcels->from = from->root;
    parcels->whole =
        tree_diff(from, to, false, pack_row, &packing) == ENTAIL_OK && close_parcel(&packing) == ENTAIL_OK;
    draft_free(&packing.draft);
    if (!parcels->whole) parcels_free(parcels, memory);
}

void parcels_free(Parcels *parcels, Memory *memory) {
    for (size_t i = 0; i < parcels->list.count; i++) delta_release(parcels->list.items[i].delta);
    LIST_FREE(memory, parcels->list);
    *parcels = (Parcels){0};
}
