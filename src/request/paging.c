#include "request/paging.h"

#include "plan/ordering.h"
#include "store/cursor.h"

/* A short answer is read by a person as often as not. */
enum { ROWS_ALWAYS_SORTED = 1000, SORTED_PIECE_ROWS = 16384 };

/* Leaves the first `kept` rows of the order. They are chosen piece by piece, so that a short page is cheap.
 */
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
        if (status == ENTAIL_OK) status = exec_spend(exec, best.count);
        if (status == ENTAIL_OK) status = rows_sort_by(&best, ordering_compare, ordering);
        if (best.count > kept) best.count = kept;
    }
    rows_free(rows);
    *rows = best;
    return status;
}

size_t reply_row_cap(const Run *run) {
    return run->graph->internal || run->request.composed ? 0 : run->db->options.max_result_rows;
}

Status keep_page(Run *run, const Statement *query, size_t cap, Rows *rows, Execution *exec) {
    size_t total = rows->count;
    size_t skip = query->skip < total ? query->skip : total;
    size_t count = total - skip;
    if (query->paged && query->limit < count) count = query->limit;
    if (cap != 0 && cap < count) count = cap;
    bool sorted = query->paged || total <= ROWS_ALWAYS_SORTED || run->request.restricted;
    if (total > 1 && (sorted || query_is_marked(query))) {
        Ordering ordering;
        TRY(ordering_of(&run->arena, query, &ordering));
        TRY(keep_first(rows, &ordering, skip + count, exec));
    }
    TRY_ALLOC(rows_reserve(rows, 0));
    if (skip > 0) memmove(rows->words, rows_at(rows, skip), count * rows->width * sizeof(Word));
    rows->count = count;
    return ENTAIL_OK;
}
