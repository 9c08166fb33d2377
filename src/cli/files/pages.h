/* Whole answers from a server that cuts each at max_result_rows. An answer that is cut is asked for again, in
 * pages. */
#pragma once

#include "cli/link.h"

typedef struct {
    const char *const *queries;
    size_t count;
    bool has_limit; /* The one query has this limit of its own. It is then refused if it is cut. */
    uint64_t limit, skip;
    /* Gets all rows of each query in turn, as JSON arrays. `columns` is a JSON array. */
    Status (*sink)(void *context, size_t query, const Json *columns, const Json *rows, Error *err);
    void *context;
    bool by_execute; /* With `execute` alone, which every version of InputLayer has. Revisions are then not
                        checked. */
    const Json *warnings; /* Set for the sink: those of the reply that its rows are from. */
} Pages;

/* From one revision. If the pages do not fit in one `read`, a write between two is an ENTAIL_CONFLICT. */
MUST_USE Status pages_read(CliLink *link, Pages *pages, Error *err);
