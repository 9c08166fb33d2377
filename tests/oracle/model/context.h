/* What all parts of one model share: its memory, the numbers of its relations, and its doubts. */
#pragma once

#include "model/region.h"

enum { RELATIONS_MAX = 64 };

/* One bit for each relation. */
typedef uint64_t RelationSet;

static inline RelationSet relation_bit(unsigned relation) { return (RelationSet)1 << relation; }

typedef struct {
    Region *region;
    const char *names[RELATIONS_MAX];
    unsigned name_count;
    uint64_t serial;   /* The last number that told one column, or one alteration, from all others. */
    int64_t now_ms;    /* What time_now() gives: the time of the world in hand. */
    int64_t work_left; /* In rows looked at. */
    /* The first thing met that is not modelled, or that the language leaves open. Whatever has been computed
     * since it was set means nothing. */
    const char *unmodelled;
} Context;

void context_give_up(Context *context, const char *reason);
/* False once the model has given up. */
bool context_spend(Context *context, size_t work);
/* `name` must outlive the context. */
unsigned context_relation(Context *context, const char *name);
