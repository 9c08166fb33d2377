#include "eval/page.h"

#include "eval/expr.h"
#include "plan/ordering.h"

/* A short answer is often read by a person, so it is sorted even if the query asks for no order. */
enum { ROWS_ALWAYS_SORTED = 1000, SORTED_PIECE_ROWS = 16384 };

/* The rows are chosen piece by piece, so that a short page of many rows is cheap. */
static Status keep_first(Rows *rows, const Ordering *ordering, size_t kept, Execution *exec) {
    size_t total = rows->count;
    size_t piece = kept > SORTED_PIECE_ROWS ? kept : SORTED_PIECE_ROWS;
    Rows best = rows_make(rows->memory, rows->width);
    Status status = ENTAIL_OK;
    for (size_t at = 0; status == ENTAIL_OK && at < total && kept > 0;) {
        bool full = best.count == kept;
        if (!rows_reserve(&best, best.count + (total - at < piece ? total - at : piece)))
            status = ENTAIL_NO_MEMORY;
        for (size_t taken = 0; status == ENTAIL_OK && at < total && taken < piece; at++, taken++)
            if (!full || ordering_compare(ordering, rows_at(rows, at), rows_at(&best, kept - 1)) < 0)
                words_copy(rows_add(&best), rows_at(rows, at), rows->width);
        if (status == ENTAIL_OK && exec != NULL) status = exec_spend(exec, best.count);
        if (status == ENTAIL_OK) status = rows_sort_by(&best, ordering_compare, ordering);
        if (best.count > kept) best.count = kept;
    }
    rows_free(rows);
    *rows = best;
    return status;
}

Status page_sort(const Statement *query, size_t kept, Rows *rows, Execution *exec) {
    Arena arena FREED_BY(arena_free) = arena_make(rows->memory);
    Ordering ordering;
    TRY(ordering_of(&arena, query, &ordering));
    return keep_first(rows, &ordering, kept, exec);
}

Status page_cut(const Statement *query, size_t cap, bool always_sorted, Rows *rows, Execution *exec) {
    size_t total = rows->count;
    size_t skip = query->skip < total ? query->skip : total;
    size_t count = total - skip;
    if (query->paged && query->limit < count) count = query->limit;
    if (cap != 0 && cap < count) count = cap;
    bool sorted = query->paged || total <= ROWS_ALWAYS_SORTED || always_sorted;
    if (total > 1 && (sorted || query_is_marked(query))) TRY(page_sort(query, skip + count, rows, exec));
    TRY_ALLOC(rows_reserve(rows, 0));
    if (skip > 0) memmove(rows->words, rows_at(rows, skip), count * rows->width * sizeof(Word));
    rows->count = count;
    return ENTAIL_OK;
}

Status page_as_watched(const Statement *query, bool as_json, Rows *rows, Execution *exec) {
    if (query->paged) TRY(page_cut(query, 0, true, rows, exec));
    for (size_t i = 0; as_json && i < rows->count * rows->width; i++)
        TRY(value_as_sent(exec, rows->words[i], &rows->words[i]));
    return rows_sort_distinct(rows);
}
