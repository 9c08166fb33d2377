/* The table of .profile: where a graph's memory and CPU go. The writer notes what only it may read, and a
 * reader measures the trees of the same snapshot. */
#include <stdlib.h>

#include "request/run.h"
#include "store/usage.h"
#include "view/usage.h"

enum { KIND, NAME, ROWS, BYTES, CPU_MS, BEHIND_MS, DETAIL, WIDTH };

static const char *const COLUMN_NAMES[WIDTH] = {"kind",   "name",      "rows",  "bytes",
                                                "cpu_ms", "behind_ms", "detail"};

/* In the order of the table. */
typedef enum {
    PART_RELATION,
    PART_RULE,
    PART_VIEW,
    PART_INDEX,
    PART_VALUES,
    PART_CATALOG,
    PART_SUBSCRIPTIONS,
    PART_VERSIONS,
    PART_BACKGROUND,
    PART_OTHER,
    PART_LAGGING,
} PartKind;

static const char *const KIND_NAMES[] = {"relation",   "rule",    "view",          "index",
                                         "values",     "catalog", "subscriptions", "versions",
                                         "background", "other",   "lagging"};

enum { NONE = -1 };

/* Parts of one kind, name and detail make one row. */
typedef struct {
    PartKind kind;
    const char *name, *detail; /* May be NULL. */
    int64_t rows, bytes, cpu_ns, behind_us;
} Part;

struct GraphProfile {
    Run *run;
    ViewUsage views;
    /* The accounts, all as they stood on the writer. */
    size_t total_bytes, node_bytes, value_bytes, catalog_bytes, view_bytes, search_bytes;
    int64_t now_us;

    LIST(Part) parts;
    Map relations; /* By the key of their rows. */
    int64_t tree_bytes, stored_bytes,
        graph_bytes; /* Listed so far: of any tree, of stored ones, and of HNSW. */
};

static Status add(GraphProfile *profile, PartKind kind, const char *name, const char *detail, int64_t rows,
                  int64_t bytes, int64_t cpu_ns) {
    TRY_ALLOC(ARENA_PUSH(&profile->run->arena, profile->parts,
                         (Part){kind, name, detail, rows, bytes, cpu_ns, NONE}));
    return ENTAIL_OK;
}

static Status add_stored(GraphProfile *profile, PartKind kind, const char *name, const char *detail,
                         Tree tree, int64_t cpu_ns) {
    int64_t bytes = (int64_t)tree_bytes(&tree);
    profile->stored_bytes += bytes;
    return add(profile, kind, name, detail, (int64_t)tree.count, bytes, cpu_ns);
}

static Status add_relation(GraphProfile *profile, const Relation *relation) {
    Run *run = profile->run;
    const Tree *facts = &run->snapshot->source.facts;
    Store *store = &run->graph->store;
    Key *key = ARENA_NEW(&run->arena, Key);
    TRY_ALLOC(key);
    *key = stored_key(store, relation->name, relation->arity);
    TRY(map_put(&profile->relations, key_bytes(key), (void *)relation));
    /* What a graph stores of its sources is small, and is no relation to its users. */
    bool is_receipts = strcmp(relation->name, RECEIPTS_RELATION) == 0;
    if (!relation->has_facts || (relation->name[0] == HIDDEN_MARK && !is_receipts)) return ENTAIL_OK;
    const char *hidden = is_receipts ? "receipts" : "tombstones";
    TRY(add_stored(profile, PART_RELATION, relation->name, relation_is_hidden(relation) ? hidden : NULL,
                   stored_rows(store, facts, relation), NONE));
    StoredIndexes indexes = stored_indexes(store, facts, relation);
    if (indexes.by_key.count > 0)
        TRY(add_stored(profile, PART_INDEX, relation->name, "key", indexes.by_key, NONE));
    if (indexes.by_time.count == 0) return ENTAIL_OK;
    return add_stored(profile, PART_INDEX, relation->name, "expiry", indexes.by_time, NONE);
}

static Status add_vector_index(GraphProfile *profile, VectorIndex index) {
    Run *run = profile->run;
    const char *detail = arena_printf(&run->arena, "vector index '%s'", index.setting->name);
    TRY_ALLOC(detail);
    IndexerUsage usage = indexer_usage(&run->graph->indexers, index.setting);
    profile->graph_bytes += (int64_t)usage.bytes;
    TRY(add(profile, PART_INDEX, index.relation->name, detail, 0, (int64_t)usage.bytes,
            (int64_t)usage.cpu_ns));
    return add_stored(profile, PART_INDEX, index.relation->name, detail,
                      index_entries(&run->graph->store, &run->snapshot->source.facts, index.setting), 0);
}

static const char *describe_index(Run *run, const TreeUsage *usage) {
    static const char *const KINDS[] = {[INDEX_PLAIN] = "by",
                                        [INDEX_SORTED] = "sorted by",
                                        [INDEX_OF_SPANS] = "of intervals, by",
                                        [INDEX_OF_NULLS] = "of nulls, by"};
    IndexShape shape = order_shape(usage->order, usage->arity);
    Buffer text = buffer_make(&run->scratch);
    buffer_printf(&text, "%s%s column%s", shape.narrow ? "narrow, " : "", KINDS[shape.kind],
                  shape.count == 1 ? "" : "s");
    for (uint32_t i = 0; i < shape.count; i++)
        buffer_printf(&text, "%s %u%s", i > 0 ? "," : "", shape.leading[i] + 1U,
                      (shape.descending >> i & 1) != 0 ? " descending" : "");
    return buffer_move(&text, &run->arena).data;
}

static Status add_view_tree(GraphProfile *profile, const ViewTree *tree, int64_t bytes) {
    Run *run = profile->run;
    const TreeUsage *usage = &tree->usage;
    profile->tree_bytes += bytes;
    const char *name = tree->query;
    if (usage->rule != NULL)
        TRY_ALLOC(name = arena_text(&run->arena, (Bytes){usage->rule, strcspn(usage->rule, "[")}));
    if (usage->is_stored) {
        const Relation *relation = map_get(&profile->relations, key_bytes(&usage->key));
        if (relation == NULL) return add(profile, PART_SUBSCRIPTIONS, NULL, NULL, 0, bytes, NONE);
        name = relation->name;
    }
    int64_t rows = usage->role == TREE_OF_GROUPS ? 0 : (int64_t)usage->tree.count;
    if (usage->role != TREE_OF_INDEX)
        return add(profile, usage->rule != NULL ? PART_RULE : PART_VIEW, name, NULL, rows, bytes,
                   (int64_t)usage->cpu_ns);
    const char *detail = describe_index(run, usage);
    TRY_ALLOC(detail);
    return add(profile, PART_INDEX, name, detail, rows, bytes, (int64_t)usage->cpu_ns);
}

static void add_tree_bytes(void *bytes, const Root *root) {
    *(int64_t *)bytes += (int64_t)tree_bytes(&root->tree);
}

static int64_t at_least_zero(int64_t bytes) { return bytes > 0 ? bytes : 0; }

static double estimated_bytes(const ViewTree *tree) {
    return (double)(tree->usage.tree.count * tree->usage.tree.layout.width * TREE_BYTES_PER_WORD);
}

/* `node_bytes` is what all of them take. The trees that lag share what the others leave of that. */
static Status add_view_trees(GraphProfile *profile, int64_t node_bytes) {
    double estimate = 1;
    EACH_ITEM(tree, profile->views.trees, const ViewTree) {
        if (tree->lags)
            estimate += estimated_bytes(tree);
        else
            TRY(add_view_tree(profile, tree, (int64_t)tree_bytes(&tree->usage.tree)));
    }
    double left = (double)at_least_zero(node_bytes - profile->tree_bytes);
    double scale = left < estimate ? left / estimate : 1;
    EACH_ITEM(tree, profile->views.trees, const ViewTree)
        if (tree->lags) TRY(add_view_tree(profile, tree, (int64_t)(estimated_bytes(tree) * scale)));
    return ENTAIL_OK;
}

static Status add_views_and_the_rest(GraphProfile *profile) {
    Snapshot *snapshot = profile->run->snapshot;
    int64_t facts = 0; /* Those that no relation has are the constants that subscribers watch. */
    roots_each(&snapshot->source.facts, add_tree_bytes, &facts);
    int64_t roots = (int64_t)(tree_bytes(&snapshot->source.facts) + tree_bytes(&snapshot->source.warm));
    OldVersions old = snapshot_old_versions(snapshot);
    const Catalog *catalog = snapshot->catalog;
    TRY(add(profile, PART_VALUES, NULL, NULL, NONE, (int64_t)profile->value_bytes, NONE));
    TRY(add(profile, PART_CATALOG, NULL, NULL, (int64_t)catalog->relations.count,
            (int64_t)profile->catalog_bytes + roots, NONE));
    TRY(add(profile, PART_SUBSCRIPTIONS, NULL, NULL, (int64_t)profile->views.subscriptions,
            (int64_t)profile->view_bytes + facts - profile->stored_bytes, NONE));
    TRY(add(profile, PART_VERSIONS, NULL, NULL, (int64_t)old.snapshots, (int64_t)old.bytes, NONE));
    int64_t nodes = (int64_t)(profile->node_bytes - old.bytes) - facts - roots;
    TRY(add_view_trees(profile, nodes));
    int64_t background = at_least_zero((int64_t)profile->search_bytes - profile->graph_bytes) +
                         (profile->views.catch_ups > 0 ? at_least_zero(nodes - profile->tree_bytes) : 0);
    TRY(add(profile, PART_BACKGROUND, NULL, NULL, (int64_t)profile->views.catch_ups, background, NONE));
    int64_t other = (int64_t)profile->total_bytes;
    EACH_ITEM(part, profile->parts, const Part) other -= part->bytes;
    return add(profile, PART_OTHER, NULL, NULL, NONE, other, NONE);
}

static Status add_parts(GraphProfile *profile) {
    const Catalog *catalog = profile->run->snapshot->catalog;
    for (size_t i = 0; i < catalog->relations.count; i++)
        TRY(add_relation(profile, catalog->relations.items[i]));
    VectorIndex index;
    for (IndexPosition at = {0}; index_next(catalog, &at, &index);) TRY(add_vector_index(profile, index));
    TRY(add_views_and_the_rest(profile));
    EACH_ITEM(lag, profile->views.lagging, const LaggingSubscription) {
        TRY(add(profile, PART_LAGGING, lag->query, lag->reason, 1, NONE, NONE));
        if (lag->since_us != 0)
            profile->parts.items[profile->parts.count - 1].behind_us =
                at_least_zero(profile->now_us - lag->since_us);
    }
    return ENTAIL_OK;
}

static int compare_texts(const char *a, const char *b) {
    return strcmp(a != NULL ? a : "", b != NULL ? b : "");
}

static int compare_parts(const void *left, const void *right) {
    const Part *a = left, *b = right;
    if (a->kind != b->kind) return a->kind < b->kind ? -1 : 1;
    int order = compare_texts(a->name, b->name);
    return order != 0 ? order : compare_texts(a->detail, b->detail);
}

static int64_t sum(int64_t a, int64_t b) { return a == NONE ? b : a + (b == NONE ? 0 : b); }

static void merge_parts(GraphProfile *profile) {
    Part *parts = profile->parts.items;
    qsort(parts, profile->parts.count, sizeof *parts, compare_parts);
    Part *last = parts;
    EACH(part, parts + 1, profile->parts.count - 1, const Part) {
        if (compare_parts(last, part) != 0) {
            *++last = *part;
            continue;
        }
        last->rows = sum(last->rows, part->rows);
        last->bytes = sum(last->bytes, part->bytes);
        last->cpu_ns = sum(last->cpu_ns, part->cpu_ns);
        if (part->behind_us > last->behind_us) last->behind_us = part->behind_us;
    }
    profile->parts.count = (size_t)(last - parts) + 1;
}

static Datum text_or_null(const char *text) {
    return text != NULL ? datum_string(bytes_of(text)) : datum_null();
}

static Status fill_row(Interner *interner, const Part *part, Value *row) {
    int64_t cpu_us = part->cpu_ns / 1000;
    const Datum cells[WIDTH] = {text_or_null(KIND_NAMES[part->kind]),
                                text_or_null(part->name),
                                part->rows != NONE ? datum_int(part->rows) : datum_null(),
                                part->kind != PART_LAGGING ? datum_int(part->bytes) : datum_null(),
                                part->cpu_ns != NONE ? datum_float((double)cpu_us / 1000) : datum_null(),
                                part->behind_us != NONE ? datum_int(part->behind_us / 1000) : datum_null(),
                                text_or_null(part->detail)};
    return intern_all(interner, cells, WIDTH, row);
}

static Status write_table(GraphProfile *profile) {
    Run *run = profile->run;
    profile->relations = map_make(&run->scratch);
    Status status = add_parts(profile);
    map_free(&profile->relations);
    TRY(status);
    merge_parts(profile);
    size_t rows = profile->parts.count;
    Value *values = ARENA_ARRAY(&run->arena, Value, rows * WIDTH);
    TRY_ALLOC(values);
    for (size_t i = 0; i < rows; i++)
        TRY(fill_row(run->graph->store.interner, &profile->parts.items[i], values + i * WIDTH));
    run->answer = (Answer){COLUMN_NAMES, WIDTH, values, .row_count = rows, .total_count = rows};
    return ENTAIL_OK;
}

static void measure(Task *task) {
    Run *run = CONTAINER_OF(task, Run, task);
    Error err = {{0}};
    Status status = run_check(run, &err);
    MemoryClaim former = memory_claim_at_least(CLAIM_SERVICE); /* It is most wanted when memory is short. */
    if (status == ENTAIL_OK) status = write_table(run->profile);
    memory_claim_at_least(former);
    if (status == ENTAIL_OK)
        program_finish(run);
    else
        run_fail(run, status, run_message(run, status, &err));
}

static Status apply_nothing(WriteOp *op, Group *group, Error *err) {
    (void)group;
    return run_check_wait(CONTAINER_OF(op, Run, op), err);
}

static Status note_graph(Run *run) {
    Graph *graph = run->graph;
    TRY_ALLOC(run->profile = ARENA_NEW(&run->arena, GraphProfile));
    *run->profile = (GraphProfile){run,
                                   {.arena = &run->arena},
                                   memory_used(&graph->memory),
                                   memory_used(&graph->store.nodes),
                                   interner_bytes(graph->store.interner),
                                   memory_used(&graph->catalog_memory) + memory_used(&graph->plan_memory) +
                                       graph->records.capacity,
                                   memory_used(&graph->view_memory),
                                   memory_used(&graph->search_memory),
                                   .now_us = db_now_us(run->db)};
    MemoryClaim former = memory_claim_at_least(CLAIM_SERVICE);
    Status status = views_usage(graph->views, &run->profile->views);
    memory_claim_at_least(former);
    return status;
}

static void after_turn(WriteOp *op, Snapshot *snapshot) {
    Run *run = CONTAINER_OF(op, Run, op);
    Status status = op->status == ENTAIL_OK ? note_graph(run) : op->status;
    if (status != ENTAIL_OK) {
        run_fail(run, status, op->status != ENTAIL_OK ? op->failure : error_message(NULL, status));
        return;
    }
    run->snapshot = snapshot_pin(snapshot);
    if (!run_on_reader(run, measure)) run_fail(run, ENTAIL_OVERLOADED, TOO_MANY_QUERIES);
}

void profile_answer(Run *run) { run_on_writer(run, apply_nothing, after_turn); }
