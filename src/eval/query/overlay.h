/* A source whose list of warm tables one evaluation can add to. It owns none of the trees that it lists. */
#pragma once

#include "store/store.h"

typedef struct {
    Source source;
    Edit edit;
} WarmOverlay;

static inline WarmOverlay warm_overlay_make(Store *store, Memory *memory, const Source *source) {
    Stamp stamp = store_stamp(store);
    return (WarmOverlay){*source, {.memory = memory, .stamp = stamp, .floor = stamp - 1}};
}

MUST_USE static inline Status warm_overlay_put(WarmOverlay *overlay, const Root *root) {
    return roots_put(&overlay->edit, &overlay->source.warm, root);
}

static inline void warm_overlay_free(WarmOverlay *overlay) {
    tree_clear(&overlay->edit, &overlay->source.warm);
}
