#include "eval/items.h"

#include "builtin/call.h"
#include "builtin/json_values.h"
#include "eval/expr.h"

typedef struct {
    Execution *exec;
    Rows *items;
} Listing;

static Status add_item(void *context, Datum item) {
    const Listing *listing = context;
    Word *row = rows_add(listing->items);
    TRY_ALLOC(row);
    TRY(exec_intern(listing->exec, item, row));
    return exec_spend(listing->exec, 1);
}

static int compare_items(const void *context, const Word *a, const Word *b) {
    (void)context;
    return value_compare(*a, *b);
}

Status items_list(Execution *exec, Value list, bool as_decimals, Rows *out) {
    Datum text = value_datum(list);
    if (text.type != TYPE_STRING) return ENTAIL_OK;
    TRY(exec_spend(exec, 1 + text.text.length / CALL_BYTES_PER_STEP));
    TRY(json_each_item(exec->scratch, text.text, as_decimals, add_item, &(Listing){exec, out}));
    TRY(rows_sort_by(out, compare_items, NULL));
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++)
        if (kept == 0 || !values_match(MATCH_NUMERIC, out->words[kept - 1], out->words[i]))
            out->words[kept++] = out->words[i];
    out->count = kept;
    return ENTAIL_OK;
}

Status items_of_goal(Execution *exec, const Goal *goal, const Value *variables, Rows *out) {
    Value list = 0;
    TRY(expr_value(exec, &goal->right, variables, &list));
    return items_list(exec, list, goal->match == MATCH_EXACT, out);
}
