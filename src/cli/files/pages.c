#include "cli/files/pages.h"

#include <inttypes.h>

#include "protocol/encode.h"

enum { READ_QUERIES_MAX = 1024, ATTEMPTS_MAX = 5 };

/* One query of a request. */
typedef struct {
    size_t query;
    uint64_t skip;
    bool is_last; /* Of its query. */
} Part;

typedef struct {
    CliLink *link;
    Pages *pages;
    Arena arena;
    LinkReply reply;
    uint64_t page_rows; /* The server's cap, once an answer has shown it. */
    uint64_t *totals;   /* For each query, its rows as last heard; 0 while they fit one answer. */
    LIST(Part) parts;   /* Of the request under way. */
    LIST(const Json *) results;
    bool is_checked, is_short, has_revision;
    uint64_t revision; /* Of the rows that the sink has had. */
} Fetch;

static uint64_t rows_wanted(const Pages *pages, uint64_t total) {
    if (!pages->has_limit) return total;
    total -= total < pages->skip ? total : pages->skip;
    return total < pages->limit ? total : pages->limit;
}

static uint64_t rows_given(const Json *result) {
    uint64_t count = json_get(result, "rows")->count;
    return count > 0 ? count : json_unsigned(json_get(result, "row_count"));
}

static const char *part_text(Fetch *fetch, const Part *part) {
    const char *query = fetch->pages->queries[part->query];
    if (fetch->totals[part->query] == 0) return query;
    return arena_printf(&fetch->arena, "%s, limit(%" PRIu64 ", %" PRIu64 ")", query, fetch->page_rows,
                        part->skip);
}

/* Notes whether rows lie beyond the last part of a query. */
static void check_truncation(Fetch *fetch, const Part *part, const Json *result) {
    uint64_t wanted = rows_wanted(fetch->pages, json_unsigned(json_get(result, "total_count"))),
             given = rows_given(result);
    if (!part->is_last || part->skip + given >= wanted) return;
    if (fetch->totals[part->query] == 0) fetch->page_rows = given;
    fetch->totals[part->query] = wanted;
    fetch->is_short = true;
}

static Status check_reply(Fetch *fetch) {
    const Json *head = fetch->reply.head, *results = json_get(head, "results");
    fetch->is_checked = true;
    fetch->pages->warnings = link_reply_warnings(&fetch->reply);
    if (results == &JSON_ABSENT) TRY_ALLOC(ARENA_PUSH(&fetch->arena, fetch->results, head));
    JSON_EACH(result, results) TRY_ALLOC(ARENA_PUSH(&fetch->arena, fetch->results, result));
    if (fetch->results.count != fetch->parts.count) return ENTAIL_INTERNAL;
    for (size_t i = 0; i < fetch->parts.count; i++)
        check_truncation(fetch, &fetch->parts.items[i], fetch->results.items[i]);
    return ENTAIL_OK;
}

static Status give(Fetch *fetch, size_t part, const Json *rows, Error *err) {
    Pages *pages = fetch->pages;
    return pages->sink(pages->context, fetch->parts.items[part].query,
                       json_get(fetch->results.items[part], "columns"), rows, err);
}

static Status take_rows(LinkReply *reply, size_t part, const Json *rows, Error *err) {
    Fetch *fetch = reply->context;
    if (!fetch->is_checked) TRY(check_reply(fetch));
    if (part >= fetch->parts.count) return ENTAIL_INTERNAL;
    return fetch->is_short ? ENTAIL_OK : give(fetch, part, rows, err);
}

static Status await_parts(Fetch *fetch, Error *err) {
    fetch->is_checked = fetch->is_short = false;
    fetch->results.count = 0;
    TRY(link_receive(fetch->link, &fetch->reply, err));
    if (!fetch->is_checked) TRY(check_reply(fetch));
    if (!fetch->is_short || (fetch->page_rows > 0 && !fetch->pages->has_limit)) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "the server gives at most %" PRIu64
                     " rows at a time (max_result_rows). Lower the query's "
                     "limit, or leave it out",
                     fetch->page_rows);
}

static Status read_parts(Fetch *fetch, Error *err) {
    Buffer *out = link_begin(fetch->link, "read");
    for (size_t i = 0; i < fetch->parts.count; i++) {
        const char *text = part_text(fetch, &fetch->parts.items[i]);
        TRY_ALLOC(text);
        buffer_printf(out, "%s{\"name\":\"%zu\"", i == 0 ? ",\"queries\":[" : ",", i + 1);
        encode_text(out, "query", text);
        buffer_byte(out, '}');
    }
    buffer_byte(out, ']');
    TRY(link_send(fetch->link, err));
    TRY(await_parts(fetch, err));
    if (fetch->is_short) return ENTAIL_OK;
    uint64_t revision = json_unsigned(json_get(fetch->reply.head, "revision"));
    if (fetch->has_revision && revision != fetch->revision)
        return error_set(err, ENTAIL_CONFLICT,
                         "the graph changed between two pages of the answer. Raise the server's "
                         "max_result_rows, or use --data-dir on a backup");
    fetch->has_revision = true;
    fetch->revision = revision;
    return ENTAIL_OK;
}

/* It adds half a page, in case the answer grows meanwhile. */
static uint64_t page_count(const Fetch *fetch, size_t query) {
    uint64_t total = fetch->totals[query];
    if (total == 0) return 1;
    return (total + fetch->page_rows / 2 + fetch->page_rows - 1) / fetch->page_rows;
}

/* Takes as many queries from `first` on as one request has room for. */
static Status plan_parts(Fetch *fetch, size_t first, size_t *next) {
    fetch->parts.count = 0;
    for (*next = first; *next < fetch->pages->count && !fetch->pages->by_execute; ++*next) {
        uint64_t count = page_count(fetch, *next);
        if (count > READ_QUERIES_MAX - fetch->parts.count) break;
        for (uint64_t i = 0; i < count; i++)
            TRY_ALLOC(
                ARENA_PUSH(&fetch->arena, fetch->parts, (Part){*next, i * fetch->page_rows, i + 1 == count}));
    }
    return ENTAIL_OK;
}

static Status execute_part(Fetch *fetch, Part part, Error *err) {
    fetch->parts.count = 0;
    const char *text = part_text(fetch, &part);
    TRY_ALLOC(text != NULL && ARENA_PUSH(&fetch->arena, fetch->parts, part));
    if (!fetch->pages->by_execute) return read_parts(fetch, err);
    TRY(link_send_program(fetch->link, bytes_of(text), bytes_of(""), err));
    return await_parts(fetch, err);
}

static Status execute_query(Fetch *fetch, size_t query, Error *err) {
    if (fetch->totals[query] == 0) TRY(execute_part(fetch, (Part){query, 0, true}, err));
    for (uint64_t skip = 0; skip < fetch->totals[query]; skip += fetch->page_rows) {
        TRY(execute_part(fetch, (Part){query, skip, false}, err));
        if (fetch->pages->by_execute &&
            rows_wanted(fetch->pages, json_unsigned(json_get(fetch->reply.head, "total_count"))) !=
                fetch->totals[query])
            return error_set(err, ENTAIL_CONFLICT, "the answer changed while its pages were read");
    }
    return ENTAIL_OK;
}

static Status read_all(Fetch *fetch, Error *err) {
    for (size_t first = 0, next, attempts = 1; first < fetch->pages->count; attempts++) {
        TRY(plan_parts(fetch, first, &next));
        if (next == first) {
            TRY(execute_query(fetch, next++, err));
        } else {
            TRY(read_parts(fetch, err));
            if (fetch->is_short && attempts < ATTEMPTS_MAX) continue;
            if (fetch->is_short)
                return error_set(err, ENTAIL_CONFLICT, "the answer grows faster than it is read");
        }
        first = next;
        attempts = 0;
    }
    return ENTAIL_OK;
}

Status pages_read(CliLink *link, Pages *pages, Error *err) {
    ASSERT(!pages->has_limit || pages->count == 1);
    Fetch fetch = {link, pages, arena_make(cli_memory()), .reply = {.sink = take_rows, .context = &fetch}};
    Status status =
        (fetch.totals = ARENA_ARRAY(&fetch.arena, uint64_t, pages->count)) ? ENTAIL_OK : ENTAIL_NO_MEMORY;
    if (status == ENTAIL_OK) status = read_all(&fetch, err);
    if (fetch.page_rows > 0 && (status == ENTAIL_DEADLINE_EXCEEDED || status == ENTAIL_NO_MEMORY))
        error_wrap(err, status,
                   "too many pages; raise the server's max_result_rows, or use --data-dir on a backup");
    link_reply_free(&fetch.reply);
    arena_free(&fetch.arena);
    return status;
}
