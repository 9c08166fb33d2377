/* Inserts, deletes and updates. */
#include <inttypes.h>

#include "base/threshold.h"
#include "db/computed.h"
#include "db/floats.h"
#include "db/search.h"
#include "db/tombstones.h"
#include "db/write_keyed.h"
#include "store/cursor.h"

enum { FEWEST_ROWS_SORTED = THRESHOLD(16, 3), ROWS_AHEAD = 16 };

/* Some of the columns of some rows, bound for one relation. */
typedef struct {
    const char *name;
    uint32_t arity;
    const Rows *rows;
    size_t first_column;
    bool listed;
} Slice;

static Status check_values(Run *run, const Statement *schema, const Slice *slice, Error *err) {
    bool numbered = slice->rows->count > 1 || run->request.load != NULL;
    for (size_t i = 0; schema != NULL && i < slice->rows->count; i++) {
        const Word *row = rows_at(slice->rows, i) + slice->first_column;
        if (i + ROWS_AHEAD < slice->rows->count)
            values_prefetch(row + ROWS_AHEAD * slice->rows->width, slice->arity);
        for (uint32_t j = 0; j < slice->arity; j++) {
            Status status = schema_check_value(schema, numbered ? i + 1 : 0, j, value_datum(row[j]), err);
            if (status == ENTAIL_OK) continue;
            run->request.reply.failed_row = i + 1;
            return status;
        }
    }
    return ENTAIL_OK;
}

/* Checks the rows, and gives the relation its arity. */
static Status admit_insert(Transaction *transaction, const Slice *slice, Error *err) {
    const Relation *relation = catalog_find(transaction->catalog, slice->name);
    if (relation != NULL && relation->clauses.count > 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "Insert rejected for '%s': rules derive it. Store the facts in another relation, "
                         "and add a clause that reads them.",
                         slice->name);
    if (slice->arity == 0)
        return error_set(err, ENTAIL_VALIDATION, "Insert rejected for '%s': a fact needs at least one value",
                         slice->name);
    Scope scope = {.catalog = transaction->catalog};
    if (relation_has_arity(relation) && relation->arity != slice->arity)
        return scope_check_arity(&scope, slice->name, slice->arity, err);
    const Statement *stored_schema =
        relation != NULL && relation->schema != NULL ? relation->schema->statement : NULL;
    TRY(check_values(transaction->run, stored_schema, slice, err));
    scope.overlay = &transaction->run->local;
    const Statement *own_schema = scope.overlay->schemas.count + scope.overlay->below->schemas.count > 0
                                      ? scope_schema(&scope, slice->name)
                                      : NULL;
    if (own_schema != NULL && own_schema->arity != slice->arity)
        return error_set(err, ENTAIL_VALIDATION,
                         "Arity mismatch for relation '%s': its session schema has %u columns, not %u",
                         slice->name, own_schema->arity, slice->arity);
    if (own_schema != stored_schema) TRY(check_values(transaction->run, own_schema, slice, err));
    if (stored_schema == NULL && catalog_is_strict(transaction->catalog))
        TRY(transaction_note(transaction, slice->name, NOTED_STRICT_INSERT));
    if (relation != NULL && relation->has_facts) return ENTAIL_OK;
    if (stored_schema == NULL) TRY(transaction_note(transaction, slice->name, NOTED_ARITY));
    if (stored_schema == NULL) TRY(transaction_note(transaction, slice->name, NOTED_FIRST_FACT));
    Relation *edited = NULL;
    TRY(transaction_edit(transaction, slice->name, &edited));
    edited->arity = slice->arity;
    edited->has_facts = true;
    return ENTAIL_OK;
}

static Status change_each(Edit *edit, Tree *tree, const Slice *slice, bool insert, uint64_t *changed) {
    const Word *rows = slice->rows->words + slice->first_column;
    for (size_t i = 0; i < slice->rows->count; i++) {
        const Word *row = rows + i * slice->rows->width;
        bool did = false;
        tree_look_ahead(tree, rows, slice->rows->width, i, slice->rows->count);
        TRY(insert ? tree_insert(edit, tree, row, &did) : tree_erase(edit, tree, row, &did));
        *changed += did;
    }
    return ENTAIL_OK;
}

/* Leaves the rows that were new in `sorted`. */
static Status insert_sorted(Edit *edit, Tree *tree, const Slice *slice, Rows *sorted) {
    TRY_ALLOC(rows_reserve(sorted, slice->rows->count));
    for (size_t i = 0; i < slice->rows->count; i++)
        words_copy(rows_at(sorted, sorted->count++), rows_at(slice->rows, i) + slice->first_column,
                   slice->arity);
    TRY(rows_sort_distinct(sorted));
    return tree_merge(edit, tree, sorted->words, sorted->width, &sorted->count);
}

static Status change_rows(Transaction *transaction, const Slice *slice, bool insert, Written *written,
                          Error *err) {
    if (slice->rows->count == 0) return ENTAIL_OK;
    if (insert) TRY(admit_insert(transaction, slice, err));
    const Relation *relation = catalog_find(transaction->catalog, slice->name);
    if (relation == NULL || !relation->has_facts || relation->arity != slice->arity) return ENTAIL_OK;
    if (relation_has_orders(relation)) {
        Batch batch = {slice->rows, slice->first_column, slice->listed};
        return insert ? keyed_insert(transaction, relation, batch, written, err)
                      : keyed_delete(transaction, relation, batch, written);
    }
    uint64_t *changed = insert ? &written->inserted : &written->deleted;
    Ledger *ledger = transaction->ledger;
    Root root;
    size_t touched = transaction->tables.count;
    TRY(transaction_open_table(transaction, slice->name, slice->arity, &root));
    Rows sorted = rows_make(&transaction->run->db->memory, slice->arity);
    Status status = insert && slice->rows->count >= FEWEST_ROWS_SORTED
                        ? insert_sorted(&ledger->edit, &root.tree, slice, &sorted)
                        : change_each(&ledger->edit, &root.tree, slice, insert, changed);
    *changed += sorted.count;
    if (transaction->tables.count > touched)
        transaction->lone_insert = sorted;
    else
        rows_free(&sorted);
    ledger_close_table(ledger, &root);
    return status;
}

Status admit_rows(Transaction *transaction, const char *name, const Rows *rows, Error *err) {
    return admit_insert(transaction, &(Slice){name, (uint32_t)rows->width, rows, 0, true}, err);
}

Status write_rows(Transaction *transaction, const char *name, const Rows *rows, bool insert, Written *written,
                  Error *err) {
    return change_rows(transaction, &(Slice){name, (uint32_t)rows->width, rows, 0, true}, insert, written,
                       err);
}

static Status report(Transaction *transaction, const Statement *statement, Written written) {
    Run *run = transaction->run;
    uint64_t inserted = written.inserted;
    uint64_t deleted = written.deleted;
    const char *kind = statement->kind == STATEMENT_INSERT || is_conditional_insert(statement)
                           ? "insert"
                           : (statement->kind == STATEMENT_UPDATE ? "update" : "delete");
    TRY_ALLOC(ARENA_PUSH(&run->arena, run->request.reply.statements,
                         (StatementCounts){transaction->statement, kind, inserted, deleted}));
    if (is_conditional_insert(statement))
        return run_say(run, "Conditional insert: %" PRIu64 " fact(s) inserted.", inserted);
    switch (statement->kind) {
    case STATEMENT_INSERT:
        return run_say(run, "Inserted %" PRIu64 " fact(s) into '%s'.", inserted, statement->name);
    case STATEMENT_DELETE:
        return run_say(run, "Deleted %" PRIu64 " %s from '%s'.", deleted,
                       statement->facts.listed ? "fact(s)" : "facts", statement->name);
    case STATEMENT_DELETE_IF:
        return run_say(run, "Conditional delete: %" PRIu64 " fact(s) deleted from '%s'.", deleted,
                       statement->name);
    default: return run_say(run, "Update: %" PRIu64 " deleted, %" PRIu64 " inserted.", deleted, inserted);
    }
}

Status write_facts(Transaction *transaction, const Statement *statement, Error *err) {
    const Facts *facts = &statement->facts;
    if (facts->uneven_row != 0)
        return error_set(err, ENTAIL_VALIDATION,
                         "Arity mismatch for relation '%s': row %zu has %u value(s), but row 1 has %u",
                         statement->name, facts->uneven_row, facts->uneven_arity, facts->arity);
    size_t count = facts->row_count * facts->arity;
    Rows rows = {.words = ARENA_ARRAY(&transaction->run->arena, Word, count),
                 .count = facts->row_count,
                 .width = facts->arity};
    TRY_ALLOC(rows.words);
    for (size_t i = 0; i < count; i++)
        TRY(intern(transaction->graph->store.interner, facts->values[i], &rows.words[i], NULL));
    if (facts->computed.count > 0) TRY(compute_values(transaction, facts, rows.words, err));
    bool insert = statement->kind == STATEMENT_INSERT;
    floats_convert_rows(transaction, statement->name, facts->arity, &rows, 0, insert);
    Written written = {0};
    TRY(write_rows(transaction, statement->name, &rows, insert, &written, err));
    return report(transaction, statement, written);
}

static Status apply_solutions(Transaction *transaction, const Statement *statement, const Rows *rows,
                              Error *err) {
    Written written = {0};
    if (statement->kind == STATEMENT_DELETE_IF)
        TRY(change_rows(transaction, &(Slice){statement->name, (uint32_t)rows->width, rows, 0, false}, false,
                        &written, err));
    for (int insert = 0; insert < 2; insert++) {
        size_t column = 0;
        for (const Target *target = statement->targets; target < statement->targets + statement->target_count;
             target++) {
            Slice slice = {target->atom.relation, target->atom.term_count, rows, column, false};
            column += slice.arity;
            if (target->inserts != insert) continue;
            floats_convert_rows(transaction, slice.name, slice.arity, rows, slice.first_column, insert);
            TRY(change_rows(transaction, &slice, insert, &written, err));
        }
    }
    return report(transaction, statement, written);
}

/* It fails the request as a whole, as expect_revision does, so that a client meets both in one form. */
static Status judge_guard(Transaction *transaction, const Statement *guard, bool holds, Error *err) {
    if (holds) return run_say(transaction->run, "The guard holds.");
    transaction->statement = SIZE_MAX;
    return error_set(err, ENTAIL_PRECONDITION_FAILED, "Precondition failed: nothing matches the guard: %.*s",
                     BYTES_ARG(guard->source));
}

Status write_solutions(Transaction *transaction, const Statement *statement, Error *err) {
    Graph *graph = transaction->graph;
    Scope scope = {.catalog = transaction->catalog};
    TRY(scope_check_body(&scope, statement, err));
    TRY(run_check(transaction->run, err));
    Source source = transaction_source(transaction);
    edit_free_retired(&transaction->ledger->edit, transaction->savepoint.retired,
                      transaction->savepoint.stamp);
    Work work;
    run_work(transaction->run, &work);
    Rows rows;
    Status status = graph_solve(graph, &scope, &source, &work, statement, &rows, err);
    if (status == ENTAIL_OK) habits_note(&graph->habits, statement, work.spent);
    if (status == ENTAIL_OK)
        status = is_guard(statement) ? judge_guard(transaction, statement, rows.count > 0, err)
                                     : apply_solutions(transaction, statement, &rows, err);
    rows_free(&rows);
    work_free(&work);
    return status;
}

static Status clear_relation(Transaction *transaction, const Relation *relation, uint64_t *count) {
    Ledger *ledger = transaction->ledger;
    Root root;
    TRY(transaction_open_table(transaction, relation->name, relation->arity, &root));
    *count = root.tree.count;
    tree_clear(&ledger->edit, &root.tree);
    ledger_close_table(ledger, &root);
    return orders_drop(ledger, relation->name);
}

Status clear_prefix(Transaction *transaction, const char *prefix) {
    Run *run = transaction->run;
    Buffer list = buffer_make(&run->db->memory);
    uint64_t facts = 0;
    size_t relations = 0;
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < transaction->catalog->relations.count; i++) {
        const Relation *relation = transaction->catalog->relations.items[i];
        if (!relation->has_facts || relation_is_hidden(relation) ||
            strncmp(relation->name, prefix, strlen(prefix)) != 0)
            continue;
        uint64_t count = 0;
        status = clear_relation(transaction, relation, &count);
        if (status == ENTAIL_OK)
            status = tombstones_forget(transaction, relation->name); /* Those are listed after it. */
        buffer_printf(&list, "%s%s (%" PRIu64 ")", relations++ > 0 ? ", " : "", relation->name, count);
        facts += count;
    }
    Buffer text = buffer_make(&run->db->memory);
    if (relations == 0)
        buffer_printf(&text, "No relations matching prefix '%s'.", prefix);
    else
        buffer_printf(&text, "Cleared %" PRIu64 " fact(s) from %zu relation(s) with prefix '%s': %.*s", facts,
                      relations, prefix, BYTES_ARG(buffer_bytes(&list)));
    text.failed |= list.failed || status != ENTAIL_OK;
    buffer_free(&list);
    return run_say_text(run, &text);
}
