#include "txn/transaction.h"

#include "catalog/dependencies.h"
#include "txn/mirror.h"
#include "txn/tombstones.h"
#include "txn/writes.h"

/* Marks a table's entry as changed by the current transaction. */
#define REVISION_PENDING UINT64_MAX

void transaction_begin(Transaction *transaction, WriteTarget target, const WriteCaller *caller) {
    *transaction = (Transaction){target,
                                 *caller,
                                 caller->findings->arena,
                                 target.working,
                                 catalog_hold(target.catalog),
                                 working_save(target.working),
                                 .index = SIZE_MAX,
                                 .next_expiry_ms = EXPIRES_NEVER};
    if (target.check_size != NULL) memory_claim_at_least(CLAIM_SERVICE);
}

void transaction_will_add(Transaction *transaction) {
    transaction->adds = true;
    memory_claim_at_least(CLAIM_SPARE);
}

Catalog *transaction_end(Transaction *transaction, bool keep) {
    if (!transaction->adds) memory_claim_at_least(CLAIM_SPARE);
    rows_free(&transaction->lone_insert);
    if (keep) return transaction->catalog;
    working_roll_back(transaction->working, transaction->savepoint);
    catalog_release(transaction->catalog);
    return NULL;
}

Status transaction_edit(Transaction *transaction, const char *name, Relation **out) {
    Arena *arena = transaction->arena;
    bool first = false;
    const char *copy = arena_text(arena, bytes_of(name));
    TRY_ALLOC(copy);
    TRY(catalog_edit(&transaction->catalog, copy, out, &first));
    if (first) TRY_ALLOC(ARENA_PUSH(arena, transaction->relations, copy));
    return ENTAIL_OK;
}

Status transaction_check_later(Transaction *transaction, int kind, const char *name) {
    if (name != NULL) TRY_ALLOC(name = arena_text(transaction->arena, bytes_of(name)));
    TRY_ALLOC(ARENA_PUSH(transaction->arena, transaction->checks,
                         (LateCheck){kind, name, transaction->statement, .index = transaction->index}));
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
    Relation *relation = NULL;
    TRY_ALLOC((name = arena_text(transaction->arena, bytes_of(name))) &&
              ARENA_PUSH(transaction->arena, transaction->dropped, name));
    TRY(layout_note_drop(transaction, name));
    TRY(transaction_edit(transaction, name, &relation));
    forget_table(transaction, name);
    TRY(stored_drop(transaction->working, relation));
    catalog_remove(transaction->catalog, relation);
    return ENTAIL_OK;
}

static Status put_setting(Memory *memory, Settings *settings, const Setting *setting, bool off) {
    if (!off) return settings_put(memory, settings, setting);
    settings_remove(settings, setting->kind, setting->name);
    return ENTAIL_OK;
}

Status transaction_set(Transaction *transaction, const char *owner, const Setting *setting, bool off,
                       bool *changed, Error *err) {
    Memory *memory = transaction->catalog->memory;
    const Relation *relation = owner != NULL ? catalog_find(transaction->catalog, owner) : NULL;
    const Setting *former =
        settings_find(relation != NULL ? &relation->settings : &transaction->catalog->settings, setting->kind,
                      setting->name);
    *changed = !setting_equal(former, off ? NULL : setting);
    if (!*changed) return ENTAIL_OK;
    /* Replay would refuse it. */
    ASSERT(owner == NULL || (relation != NULL && (relation->has_facts || relation->schema != NULL)));
    ASSERT(off || setting_is_well_formed(setting, relation != NULL ? relation->arity : 0));
    if (owner == NULL) {
        TRY(catalog_own(&transaction->catalog));
        transaction->graph_settings_changed = true;
        return put_setting(memory, &transaction->catalog->settings, setting, off);
    }
    Relation *edited = NULL;
    Settings before = {0};
    TRY(transaction_edit(transaction, owner, &edited));
    TRY(settings_share(memory, &before, &edited->settings));
    Status status = put_setting(memory, &edited->settings, setting, off);
    if (status == ENTAIL_OK)
        status = stored_follow_settings(transaction->working, edited, &before,
                                        transaction_scratch(transaction), err);
    settings_free(memory, &before);
    return status;
}

Status transaction_notice(Transaction *transaction, ChangeKind kind, const char *operation,
                          const char *subject) {
    Change change = {
        .kind = kind, .operation = operation, .subject = arena_text(transaction->arena, bytes_of(subject))};
    TRY_ALLOC(change.subject && ARENA_PUSH(transaction->arena, transaction->changes, change));
    return ENTAIL_OK;
}

Status transaction_open(Transaction *transaction, const Relation *relation, StoredRelation *stored,
                        Error *err) {
    rows_free(&transaction->lone_insert);
    TRY(mirror_check_rows(transaction, relation, err));
    TRY(stored_open(stored, transaction->working, relation, err));
    if (stored->rows.revision != REVISION_PENDING) {
        TouchedTable table = {.name = arena_text(transaction->arena, bytes_of(relation->name)),
                              .before = stored->rows};
        TRY_ALLOC(table.name && ARENA_PUSH(transaction->arena, transaction->tables, table));
        stored->rows.revision = REVISION_PENDING;
    }
    stored->arena = transaction->arena;
    for (size_t i = 0; stored->has_vectors && i < transaction->tables.count; i++)
        if (key_equal(transaction->tables.items[i].before.key, stored->rows.key))
            stored->shared_ids = &transaction->tables.items[i].shared_ids;
    return ENTAIL_OK;
}

static Status execute(Transaction *transaction, const Statement *statement, Effect *effect, Error *err) {
    switch (statement->kind) {
    case STATEMENT_INSERT:
    case STATEMENT_TOMBSTONES:
    case STATEMENT_DELETE: return write_facts(transaction, statement, effect, err);
    case STATEMENT_DELETE_IF:
    case STATEMENT_UPDATE: return write_solutions(transaction, statement, effect, err);
    case COMMAND_KEY:
    case COMMAND_EXPIRE:
    case COMMAND_STRICT: return write_setting(transaction, statement, effect, err);
    case STATEMENT_SCHEMA:
    case STATEMENT_TYPE: return write_schema(transaction, statement, err);
    case COMMAND_REL_ALTER: return write_alteration(transaction, statement, err);
    case COMMAND_INDEX: return write_index(transaction, statement, effect, err);
    case COMMAND_CLEAR_PREFIX: return clear_prefix(transaction, statement->name, effect, err);
    default: return write_rules(transaction, statement, effect, err);
    }
}

static bool may_add(const Statement *statement) {
    switch (statement->kind) {
    case STATEMENT_INSERT:
    case STATEMENT_TOMBSTONES:
    case STATEMENT_RULE:
    case STATEMENT_SCHEMA:
    case COMMAND_REL_ALTER:
    case STATEMENT_TYPE: return true;
    case COMMAND_KEY:
    case COMMAND_EXPIRE: return !statement->off;
    case STATEMENT_UPDATE:
        for (uint32_t i = 0; i < statement->target_count; i++)
            if (statement->targets[i].inserts) return true;
        return false;
    default: return false;
    }
}

static Status resolve(Transaction *transaction, const Statement **statement, Error *err) {
    const WriteCaller *caller = &transaction->caller;
    Status status =
        scope_resolve(&(Scope){.catalog = transaction->catalog}, transaction->arena, statement, err);
    if (caller->may_write == NULL) return status;
    if (status != ENTAIL_OK) return status == ENTAIL_VALIDATION ? ENTAIL_ACCESS_DENIED : status;
    return caller->may_write(caller->context, transaction->catalog, *statement) ? ENTAIL_OK
                                                                                : ENTAIL_ACCESS_DENIED;
}

Status transaction_execute(Transaction *transaction, const Statement *statement, size_t index, Effect *effect,
                           Error *err) {
    ASSERT(statement_class(statement) == CLASS_WRITE || statement_has(statement, OWN_TRANSACTION));
    *effect = (Effect){0};
    transaction->index = index;
    TRY(statement_refusal(statement, err));
    TRY(resolve(transaction, &statement, err));
    transaction->statement = statement;
    if (may_add(statement)) transaction_will_add(transaction);
    TRY(execute(transaction, statement, effect, err));
    bool is_plain =
        statement->kind == STATEMENT_INSERT || (statement->kind == STATEMENT_DELETE && effect->deleted > 0);
    if (is_plain)
        TRY(lint_computed(&(Lint){transaction->caller.findings, &(Scope){.catalog = transaction->catalog},
                                  statement, LINT_NEW, err}));
    if (!is_plain) TRY(transaction_check_later(transaction, CHECK_STATEMENT, NULL));
    transaction->statement = NULL;
    return ENTAIL_OK;
}

static Status check_relations(Transaction *transaction, Error *err) {
    Descent descent = {0};
    Execution exec = transaction->caller.exec;
    EACH_ITEM(check, transaction->checks, const LateCheck) {
        if (check->kind > CHECK_ROWS_FIT) continue;
        const Relation *relation = catalog_find(transaction->catalog, check->name);
        transaction->index = check->index;
        TRY(exec_poll(&exec));
        if (check->kind == CHECK_ROWS_FIT) TRY(check_rows_fit(transaction, check, err));
        if (check->kind == CHECK_ROWS_FIT || (relation != NULL && relation->clauses.count > 0)) continue;
        if (descent.seen == NULL) TRY(descent_begin(&descent, transaction->catalog, transaction->arena));
        TRY(check_not_negated(&descent, check->name, err));
    }
    return ENTAIL_OK;
}

Status transaction_finish(Transaction *transaction, Error *err) {
    if (transaction->checks.count > 0) {
        TRY(mirror_check_definitions(transaction, err));
        TRY(check_relations(transaction, err));
        if (transaction->dropped.count > 0) TRY(check_named_columns(transaction, err));
        TRY(lint_transaction(transaction, err));
    }
    return tombstones_settle(transaction, err);
}

Source transaction_source(Transaction *transaction) {
    transaction->used_source = true;
    working_freeze(transaction->working);
    const WriteTarget *target = &transaction->target;
    return target->source != NULL ? target->source(target->context)
                                  : (Source){transaction->working->roots, roots_make()};
}

Status transaction_check_size(const Transaction *transaction, size_t extra_bytes, Error *err) {
    const WriteTarget *target = &transaction->target;
    return target->check_size != NULL ? target->check_size(target->context, extra_bytes, false, err)
                                      : ENTAIL_OK;
}
