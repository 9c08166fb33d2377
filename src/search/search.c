#include "search/search.h"

#include "builtin/metric.h"
#include "eval/query/solve.h"
#include "store/cursor.h"
#include "value/print.h"

enum { ELEMENTS_PER_STEP = 256, STEPS_PER_SESSION_FACT = 4 };

/* An index as this evaluation sees it. */
struct OpenIndex {
    OpenIndex *next;
    Searches *searches;
    Value name;
    VectorIndex index;
    size_t dimension;
    Tree entries;
    Edit edit; /* Of the entries, which are forked if the session has facts of the relation. */

    HnswReader *reader; /* NULL: all entries are scanned. */
    Rows hidden;        /* The ids, in order, whose entries in the graph are not ours. */
    Rows extra;         /* Our entries that the graph lacks. */
    size_t shown;       /* Those that it has. */
};

static Status add_session_fact(OpenIndex *open, const Datum *values) {
    Execution *exec = open->searches->exec;
    Datum vector = values[open->index.setting->columns[0]];
    if (vector.type == TYPE_NULL) return ENTAIL_OK;
    TRY(index_check_entry(open->index, values[0], vector, &open->dimension, open->searches->err));
    Word entry[ENTRY_WIDTH];
    bool changed = false;
    TRY(exec_intern(exec, values[0], &entry[ENTRY_ID]));
    TRY(exec_intern(exec, vector, &entry[ENTRY_VECTOR]));
    const Word *old = tree_first_with(&open->entries, entry, 1);
    if (old != NULL)
        TRY(tree_erase(&open->edit, &open->entries, (Word[]){old[ENTRY_ID], old[ENTRY_VECTOR]}, &changed));
    TRY(tree_insert(&open->edit, &open->entries, entry, &changed));
    return exec_spend(exec, STEPS_PER_SESSION_FACT);
}

static Status note_session_source(const Scope *scope, const char *relation) {
    Names *names = scope->session_sources;
    for (size_t i = 0; names != NULL && i < names->count; i++)
        if (strcmp(names->items[i], relation) == 0) return ENTAIL_OK;
    if (names == NULL) return ENTAIL_OK;
    const char *copy = arena_text(scope->arena, bytes_of(relation));
    TRY_ALLOC(copy && ARENA_PUSH(scope->arena, *names, copy));
    return ENTAIL_OK;
}

/* The earliest first, so that the latest row of an id is the one that stays. */
static Status add_session_facts(OpenIndex *open, const Overlay *overlay) {
    const Relation *relation = open->index.relation;
    if (overlay == NULL) return ENTAIL_OK;
    TRY(add_session_facts(open, overlay->below));
    if (map_get(&overlay->fact_by_name, bytes_of(relation->name)) == NULL) return ENTAIL_OK;
    for (size_t i = 0; i < overlay->facts.count; i++) {
        const Statement *fact = &overlay->facts.items[i]->statement;
        if (fact->facts.arity == relation->arity && strcmp(fact->name, relation->name) == 0)
            TRY(add_session_fact(open, fact->facts.values));
    }
    return note_session_source(open->searches->scope, relation->name);
}

static Status note_difference(void *context, const Word *theirs, const Word *ours) {
    OpenIndex *open = context;
    Word *row = rows_add(ours != NULL ? &open->extra : &open->hidden);
    TRY_ALLOC(row);
    if (ours != NULL)
        words_copy(row, ours, ENTRY_WIDTH);
    else
        *row = (Word)entry_id(theirs);
    return exec_spend(open->searches->exec, 1);
}

static Status open_graph(OpenIndex *open) {
    IndexBase base;
    TRY(indexer_open_base(open->searches->indexers, open->index.setting, &base));
    if (base.reader == NULL) return ENTAIL_OK;
    Status status = tree_diff(&base.entries, &open->entries, false, note_difference, open);
    snapshot_release(base.pin);
    if (status == ENTAIL_OK) status = rows_sort(&open->hidden, 1);
    open->shown = base.entries.count - open->hidden.count;
    /* If most entries of the graph are invisible to this snapshot, a scan is faster. */
    if (status == ENTAIL_OK && open->shown > 0 && 2 * open->shown >= base.counts.living + base.counts.dead)
        open->reader = base.reader;
    else
        hnsw_reader_close(base.reader);
    return status;
}

static Status open_index(Searches *searches, Value name, OpenIndex **out) {
    for (*out = searches->open; *out != NULL; *out = (*out)->next)
        if ((*out)->name == name) return ENTAIL_OK;
    Memory *memory = searches->exec->scratch;
    Store *store = searches->indexers->store;
    VectorIndex index;
    TRY(index_find(searches->scope->catalog, value_datum(name).text, &index, searches->err));
    OpenIndex *open = MEMORY_NEW(memory, OpenIndex);
    TRY_ALLOC(open);
    Tree entries = index_entries(store, &searches->source->facts, index.setting);
    Stamp floor = store_stamp(store);
    *open = (OpenIndex){searches->open,
                        searches,
                        name,
                        index,
                        entries_dimension(&entries),
                        entries,
                        {.memory = memory, .stamp = store_stamp(store), .floor = floor},
                        .hidden = rows_make(memory, 1),
                        .extra = rows_make(memory, ENTRY_WIDTH)};
    *out = searches->open = open;
    TRY(add_session_facts(open, searches->scope->overlay));
    return open->entries.count > ENTRIES_SCANNED_MAX ? open_graph(open) : ENTAIL_OK;
}

static bool is_hidden(void *context, int64_t id) {
    return rows_contain(&((const OpenIndex *)context)->hidden, &(Word){(Word)id});
}

static Status spend_on_distances(void *context, size_t distances) {
    const OpenIndex *open = context;
    return exec_spend(open->searches->exec, distances * (1 + open->dimension / ELEMENTS_PER_STEP));
}

/* The best so far, in order of distance and then of id. */
typedef struct {
    OpenIndex *open;
    const float *query;
    Hit *hits;
    size_t count, k;
} Best;

/* Floats that are not NaN have the order of their words. */
static bool is_nearer(Hit a, Hit b) {
    return a.distance != b.distance ? a.distance < b.distance : value_compare(a.id, b.id) < 0;
}

static Status consider(Best *best, const Word *entry) {
    OpenIndex *open = best->open;
    const float *vector = value_datum(entry[ENTRY_VECTOR]).vector.items;
    Hit hit = {entry[ENTRY_ID], value_of_float(metric_distance(index_metric(open->index.setting), best->query,
                                                               vector, open->dimension))};
    if (best->count < best->k || is_nearer(hit, best->hits[best->k - 1])) {
        size_t at = best->count < best->k ? best->count++ : best->k - 1;
        size_t from = at;
        for (; at > 0 && is_nearer(hit, best->hits[at - 1]); at--) best->hits[at] = best->hits[at - 1];
        best->hits[at] = hit;
        TRY(exec_spend(open->searches->exec, (from - at) / ELEMENTS_PER_STEP));
    }
    return spend_on_distances(open, 1);
}

static Status scan(Best *best) {
    best->count = 0;
    EACH_ROW(entry, &best->open->entries) TRY(consider(best, entry));
    return ENTAIL_OK;
}

static Status ask_graph(Best *best, size_t ef, int64_t *ids) {
    OpenIndex *open = best->open;
    HnswQuery query = {best->query,        best->k, ef, open->hidden.count > 0 ? is_hidden : NULL,
                       spend_on_distances, open};
    size_t count = 0;
    TRY(hnsw_search(open->reader, &query, ids, &count));
    /* Parts of a graph can be out of reach, as among many copies of one vector. A scan still finds k rows. */
    if (count < best->k && count < open->shown) return scan(best);
    for (size_t i = 0; i < count; i++) {
        Value id = 0;
        TRY(exec_intern(open->searches->exec, datum_int(ids[i]), &id));
        const Word *entry = tree_first_with(&open->entries, &id, 1);
        ASSERT(entry != NULL);
        TRY(consider(best, entry));
    }
    for (size_t i = 0; i < open->extra.count; i++) TRY(consider(best, rows_at(&open->extra, i)));
    return ENTAIL_OK;
}

static Status check_query(const OpenIndex *open, Datum query, Error *err) {
    const char *name = open->index.setting->name;
    if (query.type != TYPE_VECTOR)
        return error_set(err, ENTAIL_VALIDATION, "Index error: the query for '%s' must be a vector, not %s",
                         name, type_name(query.type));
    const Declaration *schema = open->index.relation->schema;
    size_t dimension = open->dimension;
    if (dimension == 0 && schema != NULL)
        dimension = schema->statement->columns[open->index.setting->columns[0]].dimension;
    if (dimension != 0 && query.vector.count != dimension)
        return error_set(err, ENTAIL_VALIDATION,
                         "Index error: '%s' has dimension %zu, but the query has dimension %zu", name,
                         dimension, query.vector.count);
    const char *objection =
        metric_objection(index_metric(open->index.setting), query.vector.items, query.vector.count);
    return objection == NULL
               ? ENTAIL_OK
               : error_set(err, ENTAIL_VALIDATION, "Index error: the query for '%s' %s", name, objection);
}

static Status run_search(void *context, const Search *search, Hit *hits, size_t *count) {
    Searches *searches = context;
    OpenIndex *open = NULL;
    Datum query = value_datum(search->query);
    *count = 0;
    TRY(open_index(searches, search->index, &open));
    /* A row with no vector is near nothing, and must not fail the searches of the others. */
    if (query.type == TYPE_NULL) return ENTAIL_OK;
    TRY(check_query(open, query, searches->err));
    Best best = {open, query.vector.items, hits, 0, search->k};
    Status status = ENTAIL_OK;
    if (open->reader == NULL) {
        status = scan(&best);
    } else {
        int64_t *ids = memory_alloc(searches->exec->scratch, search->k * sizeof *ids);
        TRY_ALLOC(ids);
        status = ask_graph(&best,
                           search->ef != 0 ? search->ef : open->index.setting->numbers[INDEX_EF_SEARCH], ids);
        memory_free(searches->exec->scratch, ids, search->k * sizeof *ids);
    }
    *count = best.count;
    return status;
}

void searches_begin(Searches *searches, Indexers *indexers, const Scope *scope, const Source *source,
                    Execution *exec, Error *err) {
    *searches = (Searches){indexers, scope, source, exec, err, NULL};
    exec->searcher = (Searcher){run_search, searches};
}

void searches_end(Searches *searches) {
    for (OpenIndex *open = searches->open, *next; open != NULL; open = next) {
        next = open->next;
        hnsw_reader_close(open->reader);
        rows_free(&open->hidden);
        rows_free(&open->extra);
        tree_discard(&open->edit, &open->entries, open->edit.floor);
        edit_free_retired(&open->edit, NULL, open->edit.floor);
        MEMORY_DELETE(searches->exec->scratch, open);
    }
    searches->open = NULL;
    searches->exec->searcher = (Searcher){0};
}

Status solve_with_indexes(Indexers *indexers, Scope *scope, const Source *source, Execution *exec,
                          const Statement *statement, PageRequest *page, Rows *out, Error *err) {
    Searches searches;
    searches_begin(&searches, indexers, scope, source, exec, err);
    Solver solver = {indexers->store, source, scope_rulebook(scope), exec, page};
    Status status = solve(&solver, statement, out, err);
    searches_end(&searches);
    return status;
}
