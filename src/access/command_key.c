#include <ctype.h>

#include "access/handlers.h"
#include "access/secret.h"

static Datum time_cell(int64_t at_ms) { return at_ms != 0 ? datum_int(at_ms) : datum_null(); }

static Key *named_key(CommandCall *call) {
    return map_get(&call->access->registry.keys_by_label, bytes_of(call->words[0]));
}

static Status no_such_key(CommandCall *call) {
    return error_set(call->err, ENTAIL_NOT_FOUND, "API key not found.");
}

static Status scope_cell(CommandCall *call, const Credential *credential, Datum *cell) {
    *cell = datum_null();
    if (credential->scope.role == ROLE_NONE) return ENTAIL_OK;
    if (is_metrics_key(credential)) return reply_text(call, bytes_of("metrics"), cell);
    Buffer text FREED_BY(buffer_free) = buffer_make(call->access->memory);
    buffer_printf(&text, "%s on %s", graph_role_name(credential->scope.role), credential->scope_graph);
    print_relations_note(credential->scope.relations, &text);
    if (credential->patterns != NULL) buffer_printf(&text, " (%s)", credential->patterns->clauses);
    return text.failed ? ENTAIL_NO_MEMORY : reply_text(call, buffer_bytes(&text), cell);
}

Status key_list(CommandCall *call) {
    static const char *const COLUMNS[] = {"label",        "owner",  "created_at", "expires_at",
                                          "last_used_at", "status", "scope"};
    Access *access = call->access;
    Datum *cells;
    TRY(reply_table(call, COLUMNS, COUNT_OF(COLUMNS), access->registry.keys_by_label.count, &cells));
    Datum *row = cells;
    MAP_EACH(key, &access->registry.keys_by_label, const Key) {
        TRY(reply_text(call, bytes_of(key->label), &row[0]));
        TRY(reply_text(call, bytes_of(key->credential->user), &row[1]));
        row[2] = time_cell(key->created_at_ms);
        row[3] = time_cell(key->expires_at_ms);
        pthread_mutex_lock(&access->registry.lock);
        row[4] = time_cell(key->used_at_ms);
        pthread_mutex_unlock(&access->registry.lock);
        row[5] = datum_string(
            bytes_of(credential_state(key->credential) == CREDENTIAL_ALIVE ? "active" : "expired"));
        TRY(scope_cell(call, key->credential, &row[6]));
        row += COUNT_OF(COLUMNS);
    }
    reply_sort(call, cells);
    return ENTAIL_OK;
}

/* for metrics; role <role> on <graph> [relations ...]; or on <graph> and the patterns, which the parser
 * has taken. */
static Status parse_scope(CommandCall *call, const char *const *words, size_t count, NewKey *key) {
    const Statement *statement = call->command->statement;
    if (count == 2 && word_is(words[0], "for") && word_is(words[1], "metrics")) {
        key->graph = INTERNAL_GRAPH;
        key->scope.role = ROLE_VIEWER;
        return ENTAIL_OK;
    }
    bool restricted = statement->body_count + statement->target_count > 0;
    if (!restricted && (count < 4 || !word_is(words[0], "role") || !word_is(words[2], "on")))
        return error_set(call->err, ENTAIL_VALIDATION,
                         "A scope is written 'for metrics', 'role <role> on <graph> [relations a, b]' or "
                         "'on <graph> [reads <pattern>, ...] [writes <pattern>, ...]'.");
    key->graph = words[restricted ? 1 : 3];
    if (strcmp(key->graph, INTERNAL_GRAPH) == 0) return deny_graph(INTERNAL_GRAPH, call->err);
    if (restricted) {
        key->scope.role = ROLE_READER;
        key->patterns = statement;
    } else {
        TRY(words_permission(call->access->memory, words[1], words + 4, count - 4, &key->scope, call->err));
    }
    if (key->scope.role == ROLE_OWNER)
        return error_set(call->err, ENTAIL_VALIDATION,
                         "A scoped key can be a viewer, decider, writer or editor.");
    if (!db_has_graph(call->access->db, key->graph))
        return error_set(call->err, ENTAIL_NOT_FOUND, "Knowledge graph not found.");
    return ENTAIL_OK;
}

/* The ttl stands before the scope or after it. No name of a graph or a relation starts with a digit. */
static Status parse_new_key(CommandCall *call, NewKey *key) {
    const char *const *words = call->words + 1;
    size_t count = call->count - 1;
    const char *ttl = NULL;
    if (count > 0 && !word_is(words[0], "role") && !word_is(words[0], "on") && !word_is(words[0], "for")) {
        ttl = *words++;
        count--;
    } else if ((count > 4 || (count == 3 && word_is(words[0], "for"))) &&
               isdigit((unsigned char)words[count - 1][0])) {
        ttl = words[--count];
    }

    key->label = call->words[0];
    TRY(words_check_name(key->label, "A key's label", call->err));
    if (ttl != NULL) {
        int64_t ttl_ms = 0;
        TRY(words_ttl(ttl, &ttl_ms, call->err));
        if (ttl_ms == 0)
            return error_set(call->err, ENTAIL_VALIDATION,
                             "A new key's ttl must be above 0. Leave it out for no expiry.");
        key->expires_at_ms = access_now_ms(call->access) + ttl_ms;
    }
    return count > 0 ? parse_scope(call, words, count, key) : ENTAIL_OK;
}

static Status issue_key(CommandCall *call, NewKey *key) {
    static const char *const COLUMNS[] = {"label", "api_key", "expires_at"};
    TRY(parse_new_key(call, key));
    if (registry_user(&call->access->registry, call->command->credential->user) == NULL)
        return error_set(call->err, ENTAIL_NOT_FOUND,
                         "A key needs an owner, and the user 'admin' is made at the first `entail serve`.");
    if (named_key(call) != NULL)
        return error_set(call->err, ENTAIL_CONFLICT, "An API key with that label already exists.");
    char *secret = ARENA_ARRAY(&call->command->arena, char, SECRET_DIGITS + 1);
    TRY_ALLOC(secret);
    secret_generate(call->access->env, secret);
    key->secret = secret;

    Datum *row;
    TRY(reply_table(call, COLUMNS, COUNT_OF(COLUMNS), 1, &row));
    TRY(reply_text(call, bytes_of(key->label), &row[0]));
    row[1] = datum_string(bytes_of(secret));
    row[2] = time_cell(key->expires_at_ms);
    return change_create_key(call->access, call->command->credential->user, key, call->err);
}

Status key_create(CommandCall *call) {
    NewKey key = {0};
    Status status = issue_key(call, &key);
    relations_release(key.scope.relations);
    return status;
}

Status key_expire(CommandCall *call) {
    Key *key = named_key(call);
    if (key == NULL) return no_such_key(call);
    int64_t ttl_ms = 0;
    TRY(words_ttl(call->words[1], &ttl_ms, call->err));
    int64_t at_ms = access_now_ms(call->access) + ttl_ms;
    bool ends_sooner = key->expires_at_ms != 0 && key->expires_at_ms <= at_ms;
    if (ends_sooner && ttl_ms > 0)
        return error_set(call->err, ENTAIL_VALIDATION,
                         "The key expires before that already. An expiry can only come nearer.");
    if (ttl_ms == 0)
        TRY(REPLY_PRINTF(call, "API key '%s' expired.", key->label));
    else
        TRY(REPLY_PRINTF(call, "API key '%s' expires in %s.", key->label, call->words[1]));
    return change_expire_key(call->access, key, ends_sooner ? key->expires_at_ms : at_ms, call->err);
}

Status key_revoke(CommandCall *call) {
    Key *key = named_key(call);
    if (key == NULL) return no_such_key(call);
    TRY(REPLY_PRINTF(call, "API key '%s' revoked.", key->label));
    return change_revoke_key(call->access, key, call->err);
}
