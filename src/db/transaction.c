#include "db/transaction.h"
#include "db/review_program.h"

#include "db/indexes.h"
#include "db/record.h"
#include "db/replica.h"
#include "db/tombstones.h"
#include "db/write_keyed.h"

enum { STATEMENTS_BETWEEN_CHECKS = 8 };

/* Marks a table's entry as changed by the transaction in hand. */
#define REVISION_PENDING UINT64_MAX

Status transaction_edit(Transaction *transaction, const char *name, Relation **out) {
    Arena *arena = &transaction->run->arena;
    bool first = false;
    const char *copy = arena_text(arena, bytes_of(name));
    TRY_ALLOC(copy);
    TRY(catalog_edit(&transaction->catalog, copy, out, &first));
    if (first) TRY_ALLOC(ARENA_PUSH(arena, transaction->relations, copy));
    return ENTAIL_OK;
}

Status transaction_note(Transaction *transaction, const char *name, int kind) {
    Noted noted = {name, transaction->statement, kind};
    TRY_ALLOC(ARENA_PUSH(&transaction->run->arena, transaction->noted, noted));
    return ENTAIL_OK;
}

/* The record starts with the drop, so what the transaction wrote to the table until now is not logged. */
static void forget_table(Transaction *transaction, const char *name) {
    size_t kept = 0;
    rows_free(&transaction->lone_insert);
    for (size_t i = 0; i < transaction->tables.count; i++)
        if (strcmp(transaction->tables.items[i].name, name) != 0)
            transaction->tables.items[kept++] = transaction->tables.items[i];
    transaction->tables.count = kept;
}

Status transaction_drop(Transaction *transaction, const char *name) {
    Arena *arena = &transaction->run->arena;
    Relation *relation = NULL;
    TRY_ALLOC((name = arena_text(arena, bytes_of(name))) && ARENA_PUSH(arena, transaction->dropped, name));
    TRY(transaction_edit(transaction, name, &relation));
    forget_table(transaction, name);
    TRY(ledger_drop_table(transaction->ledger,
                          stored_key(transaction->ledger->store, name, relation->arity)));
    TRY(orders_drop(transaction->ledger, name));
    TRY(indexes_drop_entries(transaction, relation));
    relation_clear_clauses(relation);
    declaration_release(relation->schema);
    relation->schema = NULL;
    settings_free(transaction->catalog->memory, &relation->settings);
    relation->has_facts = relation->is_rule = false;
    catalog_tidy(transaction->catalog, name);
    return ENTAIL_OK;
}

static const Setting *find_setting(const Transaction *transaction, const char *owner, SettingKind kind,
                                   const char *name) {
    if (owner == NULL) return settings_find(&transaction->catalog->settings, kind, name);
    const Relation *relation = catalog_find(transaction->catalog, owner);
    return relation != NULL ? settings_find(&relation->settings, kind, name) : NULL;
}

static Status edit_settings(Transaction *transaction, const char *owner, Settings **out) {
    Relation *relation = NULL;
    TRY(owner != NULL ? transaction_edit(transaction, owner, &relation) : catalog_own(&transaction->catalog));
    transaction->graph_settings_changed |= owner == NULL;
    *out = owner != NULL ? &relation->settings : &transaction->catalog->settings;
    return ENTAIL_OK;
}

Status transaction_set(Transaction *transaction, const char *owner, const Setting *setting) {
    const Relation *relation = owner != NULL ? catalog_find(transaction->catalog, owner) : NULL;
    /* Replay would refuse it. */
    ASSERT(owner == NULL || (relation != NULL && (relation->has_facts || relation->schema != NULL)));
    ASSERT(setting_is_well_formed(setting, relation != NULL ? relation->arity : 0));
    if (setting_equal(find_setting(transaction, owner, setting->kind, setting->name), setting))
        return ENTAIL_OK;
    Settings *settings = NULL;
    TRY(edit_settings(transaction, owner, &settings));
    return settings_put(transaction->catalog->memory, settings, setting);
}

Status transaction_unset(Transaction *transaction, const char *owner, SettingKind kind, const char *name) {
    if (find_setting(transaction, owner, kind, name) == NULL) return ENTAIL_OK;
    Settings *settings = NULL;
    TRY(edit_settings(transaction, owner, &settings));
    settings_remove(settings, kind, name);
    return ENTAIL_OK;
}

Status transaction_notice(Transaction *transaction, ChangeKind kind, const char *operation,
                          const char *subject) {
    Notices *notices = &transaction->run->notices;
    Change change = {
        .kind = kind, .operation = operation, .subject = arena_text(&notices->arena, bytes_of(subject))};
    TRY_ALLOC(change.subject && ARENA_PUSH(&notices->arena, notices->list, change));
    return ENTAIL_OK;
}

Status transaction_open_table(Transaction *transaction, const char *name, uint32_t arity, Root *root) {
    Ledger *ledger = transaction->ledger;
    rows_free(&transaction->lone_insert);
    TRY(indexes_expect_change(transaction, name));
    TRY(ledger_open_table(ledger, stored_key(ledger->store, name, arity), arity, root));
    if (root->revision == REVISION_PENDING) return ENTAIL_OK;
    TRY_ALLOC(name = arena_text(&transaction->run->arena, bytes_of(name)));
    TRY_ALLOC(ARENA_PUSH(&transaction->run->arena, transaction->tables, (TouchedTable){name, *root}));
    root->revision = REVISION_PENDING;
    return ENTAIL_OK;
}

static Status apply_statement(Transaction *transaction, const Statement *statement, Error *err) {
    if (statement->refusal != NULL)
        return error_set(err, statement->refusal_status, "%s", statement->refusal);
    switch (statement->kind) {
    case STATEMENT_INSERT:
    case STATEMENT_DELETE:
        return transaction->run->request.load != NULL ? write_load(transaction, err)
                                                      : write_facts(transaction, statement, err);
    case STATEMENT_DELETE_IF:
    case STATEMENT_UPDATE: return write_solutions(transaction, statement, err);
    case COMMAND_KEY:
    case COMMAND_EXPIRE:
    case COMMAND_STRICT:
        return transaction->run->sweep != NULL ? expiry_sweep(transaction)
                                               : write_setting(transaction, statement, err);
    case STATEMENT_SCHEMA:
    case STATEMENT_TYPE: return write_schema(transaction, statement, err);
    case COMMAND_PROOF: return ENTAIL_OK; /* It is made afterwards. */
    case COMMAND_INDEX: return write_index(transaction, statement, err);
    case COMMAND_CLEAR_PREFIX: return clear_prefix(transaction, statement->name);
    default:
        if (statement_class(statement) != CLASS_LOCAL) return write_declaration(transaction, statement, err);
        return run_local_statement(transaction->run, transaction->catalog, transaction->statement, err);
    }
}

Status transaction_apply(Transaction *transaction, size_t first, size_t end, Error *err) {
    Run *run = transaction->run;
    for (transaction->statement = first; transaction->statement < end; transaction->statement++) {
        if ((transaction->statement + 1) % STATEMENTS_BETWEEN_CHECKS == 0) TRY(run_check(run, err));
        TRY(apply_statement(transaction, &run->request.program->statements[transaction->statement], err));
        TRY(indexes_follow_changes(transaction, err));
    }
    TRY(check_negation_guard(transaction, err));
    TRY(check_retyped_rows(transaction, err));
    TRY(review_transaction(transaction, err));
    return tombstones_settle(transaction);
}

Source transaction_source(Transaction *transaction) {
    Ledger *ledger = transaction->ledger;
    const Source *base = transaction->forked_from;
    if (base != NULL) {
        ledger_freeze(ledger);
        return ledger->roots.root == base->facts.root ? *base : (Source){ledger->roots, roots_make()};
    }
    transaction->views_have_seen_it = true;
    return views_source(transaction->graph->views);
}

static Status record_change(void *context, const Word *before, const Word *after) {
    RowRecorder *recorder = context;
    record_row(recorder, after != NULL ? after : before, after != NULL);
    return buffer_status(recorder->out);
}

/* Adds the table's net change to the record, the notices and `*growth`. */
static Status record_table(Transaction *transaction, const TouchedTable *table, uint64_t revision,
                           int64_t *growth) {
    Graph *graph = transaction->graph;
    Run *run = transaction->run;
    uint32_t arity = table->before.tree.layout.width;
    size_t start = graph->records.length;
    Root root;
    TRY(ledger_open_table(transaction->ledger, table->before.key, arity, &root));
    RowRecorder recorder;
    record_rows_begin(&recorder, &graph->records, table->name, arity);
    const Rows *inserted = &transaction->lone_insert;
    if (inserted->count == 0 || table != &transaction->tables.items[transaction->tables.count - 1])
        TRY(tree_diff(&table->before.tree, &root.tree, false, record_change, &recorder));
    else
        for (size_t i = 0; i < inserted->count; i++)
            TRY(record_change(&recorder, NULL, rows_at(inserted, i)));
    record_rows_end(&recorder);
    TRY(buffer_status(&graph->records));
    bool changed = recorder.inserted + recorder.deleted > 0;
    root.revision = changed ? revision : table->before.revision;
    ledger_close_table(transaction->ledger, &root);
    if (!changed) {
        graph->records.length = start;
        return ENTAIL_OK;
    }
    *growth += (int64_t)(recorder.inserted - recorder.deleted);
    if (name_is_hidden(table->name)) return ENTAIL_OK;
    const char *operation = recorder.deleted == 0 ? "insert" : (recorder.inserted == 0 ? "delete" : "update");
    TRY(transaction_notice(transaction, CHANGE_FACTS, operation, table->name));
    run->notices.list.items[run->notices.list.count - 1].count = recorder.inserted + recorder.deleted;
    return ENTAIL_OK;
}

Status check_graph_size(const Graph *graph, size_t extra_bytes, Error *err) {
    size_t limit = graph->db->options.max_graph_bytes;
    if (limit == 0 || graph->internal) return ENTAIL_OK;
    size_t bytes = (size_t)graph->ledger.edit.bytes + interner_bytes(graph->store.interner);
    if (bytes + indexers_bytes(graph, &graph->ledger.roots) + extra_bytes <= limit) return ENTAIL_OK;
    return error_set(err, ENTAIL_RESOURCE_EXHAUSTED,
                     "The facts of '%s' would pass max_graph_memory_bytes (%zu). Delete some first.",
                     graph->name, limit);
}

static Status stop_at_first(void *context, const Word *before, const Word *after) {
    (void)context;
    (void)before;
    (void)after;
    return ENTAIL_CANCELLED;
}

static bool has_changed(const Transaction *transaction) {
    bool differs =
        transaction->relations.count > 0 || transaction->graph_settings_changed || transaction->types_changed;
    for (size_t i = 0; !differs && i < transaction->tables.count; i++) {
        const Root *before = &transaction->tables.items[i].before;
        Root after = *before;
        roots_get(&transaction->ledger->roots, before->key, 0, &after);
        differs = after.tree.count != before->tree.count ||
                  tree_diff(&before->tree, &after.tree, false, stop_at_first, NULL) != ENTAIL_OK;
    }
    return differs;
}

static Status write_record(Group *group, Transaction *transaction, uint64_t *revision, Error *err) {
    Graph *graph = transaction->graph;
    TRY_ALLOC(LIST_RESERVE(&graph->memory, group->record_ends, group->record_ends.count + 1));
    TRY(db_next_revision(graph->db, revision, err));
    record_commit(&graph->records, graph->id, *revision);
    if (transaction->graph_settings_changed) record_graph_settings(&graph->records, transaction->catalog);
    if (transaction->types_changed) record_types(&graph->records, transaction->catalog);
    for (size_t i = 0; i < transaction->dropped.count; i++) /* Those that it has made again. */
        if (catalog_find(transaction->catalog, transaction->dropped.items[i]) != NULL)
            record_drop_relation(&graph->records, transaction->dropped.items[i]);
    for (size_t i = 0; i < transaction->relations.count; i++) {
        const Relation *relation = catalog_find(transaction->catalog, transaction->relations.items[i]);
        if (relation != NULL)
            record_relation(&graph->records, relation);
        else
            record_drop_relation(&graph->records, transaction->relations.items[i]);
    }
    int64_t growth = 0;
    for (size_t i = 0; i < transaction->tables.count; i++)
        TRY(record_table(transaction, &transaction->tables.items[i], *revision, &growth));
    const Run *run = transaction->run;
    if (graph->db->options.remote_log != NULL)
        record_notices(&graph->records, run->session->origin, transaction->rules_changed,
                       run->notices.list.items, run->notices.list.count);
    TRY(buffer_status(&graph->records));
    return growth > 0 ? check_graph_size(graph, 0, err) : ENTAIL_OK;
}

static size_t first_write(const Run *run) {
    size_t index = run->next_statement;
    while (run->writes && statement_class(&run->request.program->statements[index]) != CLASS_WRITE) index++;
    return index;
}

/* `*revision` stays 0 if nothing changed. */
static Status run_transaction(Group *group, Transaction *transaction, uint64_t *revision, Error *err) {
    Run *run = transaction->run;
    const Program *program = run->request.program;
    TRY(run_check_wait(run, err));
    if (db_is_following(run->db))
        return error_set(err, ENTAIL_OVERLOADED,
                         "The cluster's leader is changing, and nothing was applied. Try again.");
    if (run->request.precondition.given) TRY(check_precondition(group, run, err));
    transaction->statement = first_write(run);
    if (run->db->log != NULL && log_is_read_only(run->db->log))
        return error_set(err, ENTAIL_READ_ONLY,
                         "The store is read-only, since the outcome of a commit is unknown. Restart the "
                         "server to recover.");
    size_t end = run->writes ? program->count : run->next_statement + 1;
    TRY(transaction_apply(transaction, run->next_statement, end, err));
    transaction->statement = first_write(run);
    if (load_is_dry_run(run->request.load))
        run->notices.list.count = 0;
    else if (has_changed(transaction))
        TRY(write_record(group, transaction, revision, err));
    return run_commit(run) ? ENTAIL_OK : ENTAIL_CANCELLED;
}

void transact(Group *group, Run *run) {
    Graph *graph = group->graph;
    Transaction transaction = {run,
                               graph,
                               &graph->ledger,
                               catalog_hold(group->catalog),
                               ledger_save(&graph->ledger),
                               .statement = SIZE_MAX,
                               .before = group->catalog,
                               .next_expiry_ms = EXPIRES_NEVER};
    size_t record_start = graph->records.length;
    uint64_t revision = 0;
    Error err;
    err.message[0] = '\0';
    run->messages_before = run->messages.count;
    run->status = run_transaction(group, &transaction, &revision, &err);
    rows_free(&transaction.lone_insert);
    run->logged = run->status == ENTAIL_OK && revision != 0;
    run->failed_index = run->status == ENTAIL_DEADLINE_EXCEEDED || run->status == ENTAIL_CANCELLED
                            ? SIZE_MAX
                            : transaction.statement;
    if (run->status != ENTAIL_OK) run->failure = run_message(run, run->status, &err);
    if (!run->logged) {
        if (transaction.views_have_seen_it) views_return_to(graph->views, &transaction.savepoint.roots);
        ledger_roll_back(&graph->ledger, transaction.savepoint);
        catalog_release(transaction.catalog);
        graph->records.length = record_start;
        graph->records.failed = false;
        return;
    }
    expiry_expect(graph, transaction.next_expiry_ms);
    if (transaction.rules_changed) transaction.catalog->rules_revision = revision;
    catalog_release(group->catalog);
    group->catalog = transaction.catalog;
    group->revision = revision;
    group->rules_changed |= transaction.rules_changed;
    group->record_ends.items[group->record_ends.count++] = graph->records.length;
}
