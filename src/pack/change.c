#include "pack/change.h"

#include "catalog/scope.h"
#include "lang/unparse.h"
#include "pack/fit.h"
#include "pack/guard.h"
#include "pack/ownership.h"
#include "pack/seeds.h"

/* Each lost race means that another command, or a change of rules, has committed. */
enum { ATTEMPTS_MAX = 200 };

static const char KIND_RULE[] = "rule";
static const char KIND_RELATION[] = "relation";

/* One attempt at a change. The maps are sets, of texts that last as long as the record. */
typedef struct {
    PackChange *change;
    const char *name;
    const Pack *pack; /* NULL for a removal. */
    Record record;
    PackTransaction transaction;
    Seeds seeds;
    const RecordRow *pin;
    Map own_clauses, others_clauses, others_items;
    Map rules, relations;           /* The items that will be recorded. */
    Map removed_clauses, shrinking; /* The second has the items that stay in part. */
    RecordRows rows[RECORD_TABLES];
    Error *err;
} Attempt;

static Status set_add(Map *set, Bytes text) { return map_put(set, text, set); }
static bool set_has(const Map *set, Bytes text) { return map_get(set, text) != NULL; }

static bool is_own(const Attempt *attempt, const RecordRow *row) {
    return bytes_equal(row->cells[0], bytes_of(attempt->name));
}

static bool is_own_item(const Attempt *attempt, const RecordRow *row, const char *kind) {
    return is_own(attempt, row) && bytes_equal(row->cells[1], bytes_of(kind));
}

/* NULL for one that is gone, or that no pack can have made. */
static const Relation *find_item(const Attempt *attempt, Bytes item) {
    char name[RELATION_NAME_BYTES_MAX + 1] = "";
    if (item.length >= sizeof name || memchr(item.data, '\0', item.length) != NULL) return NULL;
    memcpy(name, item.data, item.length);
    return record_reserves(name) ? NULL : catalog_find(attempt->record.catalog, name);
}

/* Adds a row to the reply. `text` is NULL if memory ran out. */
static Status say(PackChange *change, const char *text) {
    TRY_ALLOC(text && ARENA_PUSH(&change->arena, change->cells, datum_string(bytes_of(text))));
    return ENTAIL_OK;
}
#define SAY(attempt, ...) say((attempt)->change, arena_printf(&(attempt)->change->arena, __VA_ARGS__))

static const char *graph_of(const Attempt *attempt) { return session_graph(attempt->change->session); }

static Status index_clauses(Attempt *attempt) {
    Record *record = &attempt->record;
    const RecordRows *recorded = &record->rows[RECORD_CLAUSE];
    ClauseTexts stored = {0};
    for (size_t i = 0; i < record->catalog->relations.count; i++) {
        const Declarations *clauses = &record->catalog->relations.items[i]->clauses;
        for (size_t j = 0; j < clauses->count; j++)
            TRY_ALLOC(ARENA_PUSH(&record->arena, stored, clauses->items[j]->text));
    }
    Headings headings = {scope_heading, &(Scope){.catalog = record->catalog}, false};
    Bytes *texts = NULL;
    TRY(recorded_clauses_now(&record->arena, &headings, &stored, recorded, &texts));
    for (size_t i = 0; i < recorded->count; i++)
        TRY(set_add(is_own(attempt, &recorded->items[i]) ? &attempt->own_clauses : &attempt->others_clauses,
                    texts[i]));
    return ENTAIL_OK;
}

static Status index_record(Attempt *attempt) {
    const RecordRows *items = &attempt->record.rows[RECORD_ITEM];
    attempt->pin = record_pin(&attempt->record, attempt->name);
    for (size_t i = 0; i < items->count; i++)
        if (!is_own(attempt, &items->items[i]))
            TRY(set_add(&attempt->others_items, items->items[i].cells[2]));
    return index_clauses(attempt);
}

static Status add_command(Attempt *attempt, StatementKind kind, const Relation *relation, size_t position) {
    return pack_transaction_add(
        &attempt->transaction,
        &(Statement){kind, .source = bytes_of(""), .name = relation->name, .position = position}, NULL);
}

static bool owns_alone(const Attempt *attempt, const Declaration *clause) {
    return set_has(&attempt->own_clauses, clause->text) && !set_has(&attempt->others_clauses, clause->text);
}

static Status drop_rule(Attempt *attempt, const Relation *rule) {
    for (size_t i = 0; i < rule->clauses.count; i++)
        TRY(set_add(&attempt->removed_clauses, rule->clauses.items[i]->text));
    return add_command(attempt, COMMAND_RULE_DROP, rule, 0);
}

static bool owns_rule(const Attempt *attempt, const Relation *rule) {
    size_t owned = 0;
    for (size_t i = 0; i < rule->clauses.count; i++) owned += owns_alone(attempt, rule->clauses.items[i]);
    /* A record that was imported may name rules and no clauses. */
    bool owns_by_name =
        attempt->own_clauses.count == 0 && !set_has(&attempt->others_items, bytes_of(rule->name));
    return owned == rule->clauses.count || owns_by_name;
}

/* Leaves the clauses that other packs, or people, have added to the rule. */
static Status remove_own_clauses(Attempt *attempt, const Relation *rule) {
    if (owns_rule(attempt, rule)) return drop_rule(attempt, rule);
    for (size_t position = rule->clauses.count; position > 0; position--) {
        const Declaration *clause = rule->clauses.items[position - 1];
        if (!owns_alone(attempt, clause)) continue;
        TRY(set_add(&attempt->removed_clauses, clause->text));
        TRY(add_command(attempt, COMMAND_RULE_REMOVE, rule, position));
    }
    return ENTAIL_OK;
}

static Status add_row(Attempt *attempt, RecordTable table, const char *second, Bytes third) {
    RecordRow row = {{bytes_of(attempt->name), bytes_of(second), third}};
    TRY_ALLOC(ARENA_PUSH(&attempt->record.arena, attempt->rows[table], row));
    return ENTAIL_OK;
}

static Status add_item(Attempt *attempt, const char *kind, const char *name) {
    Map *items = kind == KIND_RULE ? &attempt->rules : &attempt->relations;
    if (set_has(items, bytes_of(name))) return ENTAIL_OK;
    TRY(set_add(items, bytes_of(name)));
    return add_row(attempt, RECORD_ITEM, kind, bytes_of(name));
}

/* The relations stay, so they stay on record, for a removal to find. */
static Status retire_old_version(Attempt *attempt, size_t *dropped) {
    const RecordRows *items = &attempt->record.rows[RECORD_ITEM];
    for (size_t i = 0; i < items->count; i++) {
        const Relation *item = find_item(attempt, items->items[i].cells[2]);
        if (is_own_item(attempt, &items->items[i], KIND_RELATION) && relation_is_stored(item))
            TRY(add_item(attempt, KIND_RELATION, item->name));
        if (!is_own_item(attempt, &items->items[i], KIND_RULE) || item == NULL || !item->is_rule) continue;
        TRY(remove_own_clauses(attempt, item));
        ++*dropped;
    }
    return ENTAIL_OK;
}

static Status record_clause(Attempt *attempt, const Statement *rule) {
    Arena *arena = &attempt->record.arena;
    Buffer text = buffer_make(arena->memory);
    unparse_rule(&text, rule); /* As the catalog has it. */
    Bytes clause = buffer_move(&text, arena);
    TRY_ALLOC(clause.data);
    return add_row(attempt, RECORD_CLAUSE, rule->name, clause);
}

static Status warn_of_adoption(Attempt *attempt, const char *name) {
    PackChange *change = attempt->change;
    const char *warning =
        arena_printf(&change->arena, "'%s' was there before. The pack now uses it too.", name);
    TRY_ALLOC(warning && ARENA_PUSH(&change->arena, change->reply.warnings, warning));
    return ENTAIL_OK;
}

static bool was_own_rule(const Attempt *attempt, const Relation *rule) {
    for (size_t i = 0; i < rule->clauses.count; i++)
        if (set_has(&attempt->own_clauses, rule->clauses.items[i]->text)) return true;
    return false;
}

static Status record_statement(Attempt *attempt, const Statement *statement) {
    const Relation *before = catalog_find(attempt->record.catalog, statement->name);
    Bytes name = bytes_of(statement->name);
    bool is_rule = statement->kind == STATEMENT_RULE;
    if (is_rule)
        TRY(record_clause(attempt, statement));
    else if (statement->kind != STATEMENT_SCHEMA &&
             (statement->kind != STATEMENT_INSERT || relation_is_stored(before)))
        return ENTAIL_OK;
    bool is_listed = set_has(&attempt->rules, name) || set_has(&attempt->relations, name) ||
                     set_has(&attempt->others_items, name);
    if (before != NULL && !is_listed && !was_own_rule(attempt, before))
        TRY(warn_of_adoption(attempt, statement->name));
    return add_item(attempt, is_rule ? KIND_RULE : KIND_RELATION, statement->name);
}

/* An expiry deletes rows, so only the user may put one on rows of their own. */
static Status check_expiry(Attempt *attempt, const Statement *command) {
    const Relation *relation = catalog_find(attempt->record.catalog, command->name);
    if (command->off || !relation_is_stored(relation)) return ENTAIL_OK;
    const Setting *expiry = relation_setting(relation, SETTING_EXPIRY);
    if (expiry != NULL &&
        pack_names_column(attempt->pack, command->name, command->column, expiry->columns[0]))
        return ENTAIL_OK;
    Statement unused;
    size_t rows = 0;
    TRY(seeds_find(&attempt->seeds, relation, &unused, &rows, attempt->err));
    if (rows == 0) return pack_transaction_expect(&attempt->transaction, relation->name);
    return error_set(
        attempt->err, ENTAIL_CONFLICT,
        "It would make the rows of '%s' expire, and %zu of them are not the pack's. If that is right, "
        "run '%.*s' first",
        relation->name, rows, BYTES_ARG(command->source));
}

static Status add_new_version(Attempt *attempt) {
    TRY(pack_fit(&attempt->record, &attempt->relations, &attempt->pack, attempt->err));
    const Pack *pack = attempt->pack;
    for (size_t i = 0; i < pack->rules.count; i++) {
        const RuleFile *file = &pack->rules.items[i];
        for (size_t j = 0; j < file->program->count; j++) {
            const Statement *statement = &file->program->statements[j];
            if (statement->kind == COMMAND_EXPIRE) TRY(check_expiry(attempt, statement));
            TRY(statement->kind == STATEMENT_INSERT
                    ? seeds_insert(&attempt->seeds, pack, statement, file->path, attempt->err)
                    : pack_transaction_add(&attempt->transaction, statement, file->path));
            TRY(record_statement(attempt, statement));
        }
    }
    TRY(seeds_list(&attempt->seeds, &attempt->rows[RECORD_FACT]));
    TRY(add_row(attempt, RECORD_META, pack->version, bytes_of(pack->digest.text)));
    TRY(SAY(attempt, "installed %s@%s into %s (%zu statements)", pack->name, pack->version, graph_of(attempt),
            pack->statement_count));
    TRY(SAY(attempt, "digest %s", pack->digest.text));
    return SAY(attempt, "recorded %zu rule(s), %zu relation(s) in pack_item", attempt->rules.count,
               attempt->relations.count);
}

/* The same version again replaces its rules too: its files may have changed since. */
static Status plan_install(Attempt *attempt) {
    const RecordRow *pin = attempt->pin;
    if (pin != NULL && !bytes_equal(pin->cells[1], bytes_of(attempt->pack->version)))
        return error_set(attempt->err, ENTAIL_CONFLICT,
                         "Version %.*s is installed in '%s'. To change it to %s, use .ontology upgrade",
                         BYTES_ARG(pin->cells[1]), graph_of(attempt), attempt->pack->version);
    size_t dropped = 0;
    TRY(retire_old_version(attempt, &dropped));
    return add_new_version(attempt);
}

static Status check_installed(const Attempt *attempt) {
    if (attempt->pin != NULL) return ENTAIL_OK;
    return error_set(attempt->err, ENTAIL_NOT_FOUND, "It is not installed in '%s'. See .ontology list",
                     graph_of(attempt));
}

static Status plan_upgrade(Attempt *attempt) {
    size_t dropped = 0;
    TRY(check_installed(attempt));
    TRY(retire_old_version(attempt, &dropped));
    TRY(SAY(attempt, "upgraded %s in %s (dropped %zu old rule(s), data kept)", attempt->name,
            graph_of(attempt), dropped));
    return add_new_version(attempt);
}

typedef struct {
    size_t listed, shared;
} ItemCounts;

/* Each of these two takes the pack's part of an item away, if the user has a part in it too. */
static Status keep_users_clauses(Attempt *attempt, const Relation *rule, bool *stays) {
    *stays = !owns_rule(attempt, rule);
    if (!*stays) return ENTAIL_OK;
    TRY(remove_own_clauses(attempt, rule));
    TRY(set_add(&attempt->shrinking, bytes_of(rule->name)));
    return SAY(attempt, "  kept rule %s, with the clauses that are not the pack's", rule->name);
}

static Status keep_users_rows(Attempt *attempt, const Relation *relation, bool *stays) {
    Statement delete;
    size_t rows = 0;
    TRY(seeds_find(&attempt->seeds, relation, &delete, &rows, attempt->err));
    *stays = rows > 0;
    if (!*stays) return pack_transaction_expect(&attempt->transaction, relation->name);
    if (delete.facts.row_count > 0) {
        TRY(pack_transaction_add(&attempt->transaction, &delete, NULL));
        TRY(set_add(&attempt->shrinking, bytes_of(relation->name)));
    }
    return SAY(attempt, "  kept relation %s, with %zu row(s) that are not the pack's", relation->name, rows);
}

static Status drop_items(Attempt *attempt, const char *kind, size_t *dropped, ItemCounts *counts) {
    const RecordRows *items = &attempt->record.rows[RECORD_ITEM];
    for (size_t i = 0; i < items->count; i++) {
        if (!is_own_item(attempt, &items->items[i], kind)) continue;
        const Relation *item = find_item(attempt, items->items[i].cells[2]);
        bool is_shared = set_has(&attempt->others_items, items->items[i].cells[2]);
        counts->listed++;
        counts->shared += is_shared;
        if (item == NULL || !(kind == KIND_RULE ? item->is_rule : relation_is_stored(item))) continue;
        if (is_shared) {
            if (kind == KIND_RULE) TRY(remove_own_clauses(attempt, item));
            continue;
        }
        bool stays = false;
        if (!attempt->change->purge)
            TRY((kind == KIND_RULE ? keep_users_clauses : keep_users_rows)(attempt, item, &stays));
        if (stays) continue;
        TRY(kind == KIND_RULE ? drop_rule(attempt, item) : add_command(attempt, COMMAND_REL_DROP, item, 0));
        TRY(SAY(attempt, "  dropped %s %s", kind, item->name));
        ++*dropped;
    }
    return ENTAIL_OK;
}

static Status plan_removal(Attempt *attempt) {
    PackChange *change = attempt->change;
    size_t rules = 0;
    size_t relations = 0;
    ItemCounts counts = {0};
    TRY(check_installed(attempt));
    TRY(say(change, "")); /* The first row, which needs the counts. */
    TRY(drop_items(attempt, KIND_RULE, &rules, &counts));
    TRY(drop_items(attempt, KIND_RELATION, &relations, &counts));
    if (counts.shared > 0 && counts.shared == counts.listed)
        return error_set(
            attempt->err, ENTAIL_CONFLICT,
            "All of its %zu item(s) are shared with another installed pack, so there is nothing to remove",
            counts.shared);
    TRY(guard_shrinking(attempt->record.catalog, &attempt->shrinking, &attempt->removed_clauses,
                        attempt->err));
    const char *summary = arena_printf(&change->arena, "removed %s from %s (%zu rule(s), %zu relation(s))",
                                       attempt->name, graph_of(attempt), rules, relations);
    TRY_ALLOC(summary);
    change->cells.items[0] = datum_string(bytes_of(summary));
    if (counts.shared == 0) return ENTAIL_OK;
    return SAY(attempt, "  kept %zu item(s) shared with another installed pack", counts.shared);
}

static Status run_attempt(Attempt *attempt, Status (*plan)(Attempt *attempt)) {
    PackChange *change = attempt->change;
    TRY(record_read(&attempt->record, change->arena.memory, change->session, change->deadline_us,
                    attempt->err));
    attempt->transaction.record = &attempt->record;
    TRY(index_record(attempt));
    TRY(seeds_begin(&attempt->seeds, &attempt->transaction, attempt->name));
    TRY(plan(attempt));
    for (RecordTable table = 0; table < RECORD_TABLES; table++)
        TRY(pack_transaction_set_rows(&attempt->transaction, table, attempt->name, &attempt->rows[table]));
    return pack_transaction_commit(&attempt->transaction, change->session, change->deadline_us,
                                   &change->arena, &change->reply, attempt->err);
}

static void set_columns(PackChange *change, const char *const *columns, size_t count) {
    change->answer = (Answer){columns, count, .row_count = change->cells.count / count};
    change->answer.total_count = change->answer.row_count;
    change->reply.answers = &change->answer;
    change->reply.answer_count = 1;
}

static Status apply(PackChange *change, const char *name, const Pack *pack, Status (*plan)(Attempt *attempt),
                    Error *err) {
    static const char *const COLUMNS[] = {"message"};
    size_t callers_warnings = change->reply.warnings.count;
    for (size_t tries = 0; tries < ATTEMPTS_MAX; tries++) {
        Attempt attempt = {change, name, pack, .err = err};
        Map *sets[] = {&attempt.own_clauses, &attempt.others_clauses,  &attempt.others_items, &attempt.rules,
                       &attempt.relations,   &attempt.removed_clauses, &attempt.shrinking};
        for (size_t i = 0; i < COUNT_OF(sets); i++) *sets[i] = map_make(change->arena.memory);
        change->cells.count = 0;
        change->reply.warnings.count = callers_warnings;
        *err = (Error){0};
        Status status = run_attempt(&attempt, plan);
        for (size_t i = 0; i < COUNT_OF(sets); i++) map_free(sets[i]);
        seeds_free(&attempt.seeds);
        record_free(&attempt.record);
        set_columns(change, COLUMNS, COUNT_OF(COLUMNS));
        if (status != ENTAIL_PRECONDITION_FAILED) return status;
    }
    return error_set(err, ENTAIL_OVERLOADED, "The graph's rules or packs kept changing. Try again later.");
}

Status pack_install(PackChange *change, const Pack *pack, Error *err) {
    return apply(change, pack->name, pack, plan_install, err);
}

Status pack_upgrade(PackChange *change, const Pack *pack, Error *err) {
    return apply(change, pack->name, pack, plan_upgrade, err);
}

Status pack_remove(PackChange *change, const char *name, Error *err) {
    return apply(change, name, NULL, plan_removal, err);
}

Status pack_list(PackChange *change, Error *err) {
    static const char *const COLUMNS[RECORD_ARITY] = {"name", "version", "digest"};
    Record record FREED_BY(record_free) = {0};
    TRY(record_read(&record, change->arena.memory, change->session, change->deadline_us, err));
    const RecordRows *pins = &record.rows[RECORD_META];
    for (size_t i = 0; i < pins->count * RECORD_ARITY; i++)
        TRY(say(change, arena_text(&change->arena, pins->items[i / RECORD_ARITY].cells[i % RECORD_ARITY])));
    set_columns(change, COLUMNS, RECORD_ARITY);
    return ENTAIL_OK;
}
