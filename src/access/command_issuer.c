#include "access/handlers.h"
#include "access/issuer_keys.h"

static Status optional_text(CommandCall *call, const char *text, Datum *cell) {
    *cell = datum_null();
    return text[0] != '\0' ? reply_text(call, bytes_of(text), cell) : ENTAIL_OK;
}

Status issuer_list(CommandCall *call) {
    static const char *const COLUMNS[] = {"name",  "issuer",   "audience",   "keys",
                                          "graph", "patterns", "created_at", "status"};
    const Map *issuers = &call->access->registry.issuers;
    Datum *cells;
    TRY(reply_table(call, COLUMNS, COUNT_OF(COLUMNS), issuers->count, &cells));
    Datum *cell = cells;
    MAP_EACH(issuer, issuers, Issuer) {
        const IssuerSettings *settings = &issuer->settings;
        const char *texts[] = {settings->name,     settings->iss,   settings->audience,
                               settings->keys_url, settings->graph, issuer->patterns->clauses};
        for (size_t i = 0; i < COUNT_OF(texts); i++) TRY(optional_text(call, texts[i], cell++));
        *cell++ = datum_int(settings->created_at_ms);
        const char *status = issuer_describe_keys(issuer, &call->command->arena);
        TRY_ALLOC(status);
        *cell++ = datum_string(bytes_of(status));
    }
    reply_sort(call, cells);
    return ENTAIL_OK;
}

static Status check_settings(CommandCall *call, const IssuerSettings *settings, bool has_secret) {
    Error *err = call->err;
    TRY(words_check_name(settings->name, "An issuer's name", err));
    const char *values[] = {settings->iss, settings->audience,
                            has_secret ? settings->secret : settings->keys_url};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i][0] == '\0' || strlen(values[i]) > ISSUER_SETTING_BYTES_MAX)
            return error_set(err, ENTAIL_VALIDATION, "Each setting of an issuer has 1 to %d bytes.",
                             ISSUER_SETTING_BYTES_MAX);
    /* Whoever knows a public key could sign with it as a secret. */
    if (has_secret &&
        (strlen(settings->secret) < SECRET_BYTES_MIN || strstr(settings->secret, "-----BEGIN") != NULL))
        return error_set(err, ENTAIL_VALIDATION,
                         "A secret has at least %d bytes, and is no public key. For those, give the URL of a "
                         "key set after 'keys'.",
                         SECRET_BYTES_MIN);
    if (!has_secret) TRY(call->access->tokens.key_sets.check_url(settings->keys_url, err));
    if (strcmp(settings->graph, INTERNAL_GRAPH) == 0) return deny_graph(INTERNAL_GRAPH, err);
    if (!db_has_graph(call->access->db, settings->graph))
        return error_set(err, ENTAIL_NOT_FOUND, "Knowledge graph not found.");
    return ENTAIL_OK;
}

static Status check_is_new(CommandCall *call, const IssuerSettings *settings) {
    const Map *issuers = &call->access->registry.issuers;
    if (issuers->count >= ISSUERS_MAX)
        return error_set(call->err, ENTAIL_RESOURCE_EXHAUSTED, "A server has at most %d issuers.",
                         ISSUERS_MAX);
    MAP_EACH(issuer, issuers, const Issuer) {
        const IssuerSettings *other = &issuer->settings;
        if (strcmp(other->name, settings->name) == 0)
            return error_set(call->err, ENTAIL_CONFLICT, "An issuer with that name already exists.");
        if (strcmp(other->iss, settings->iss) == 0 && strcmp(other->audience, settings->audience) == 0 &&
            strcmp(other->graph, settings->graph) == 0)
            return error_set(call->err, ENTAIL_CONFLICT,
                             "The issuer '%s' already takes these tokens on that graph.", other->name);
    }
    return ENTAIL_OK;
}

/* <name> issuer <iss> audience <aud> (keys <url> | secret <secret>) on <graph>. The parser has checked the
 * keywords, and taken the patterns. */
Status issuer_create(CommandCall *call) {
    const Statement *statement = call->command->statement;
    const char *const *words = call->words;
    if (statement->body_count + statement->target_count == 0)
        return error_set(call->err, ENTAIL_VALIDATION,
                         "An issuer needs patterns, as in: on drive reads visible(claim(\"sub\"), _)");
    bool has_secret = word_is(words[5], "secret");
    IssuerSettings settings = {.name = words[0],
                               .iss = words[2],
                               .audience = words[4],
                               .keys_url = has_secret ? "" : words[6],
                               .secret = has_secret ? words[6] : "",
                               .graph = words[8]};
    TRY(check_settings(call, &settings, has_secret));
    TRY(check_is_new(call, &settings));
    TRY(REPLY_PRINTF(call, "Issuer '%s' created.", settings.name));
    return change_create_issuer(call->access, settings, statement, call->err);
}

Status issuer_drop(CommandCall *call) {
    Issuer *issuer = map_get(&call->access->registry.issuers, bytes_of(call->words[0]));
    if (issuer == NULL) return error_set(call->err, ENTAIL_NOT_FOUND, "Issuer not found.");
    TRY(REPLY_PRINTF(call, "Issuer '%s' dropped.", issuer->settings.name));
    return change_drop_issuer(call->access, issuer, call->err);
}
