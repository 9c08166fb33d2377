#include "model/context.h"

#include <string.h>

void context_give_up(Context *context, const char *reason) {
    if (context->unmodelled == NULL) context->unmodelled = reason;
}

bool context_spend(Context *context, size_t work) {
    context->work_left -= (int64_t)work;
    if (context->work_left < 0) context_give_up(context, "more work than a naive evaluator should do");
    return context->unmodelled == NULL;
}

unsigned context_relation(Context *context, const char *name) {
    for (unsigned i = 0; i < context->name_count; i++)
        if (strcmp(context->names[i], name) == 0) return i;
    if (context->name_count == RELATIONS_MAX) {
        context_give_up(context, "more than 64 relations");
        return 0;
    }
    context->names[context->name_count] = name;
    return context->name_count++;
}
