#include "access/words.h"

#include <ctype.h>

#include "access/registry.h"
#include "lang/number.h"
#include "lang/text.h"

Status words_check_name(const char *name, const char *what, Error *err) {
    if (strlen(name) > NAME_BYTES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "%s has at most %d bytes.", what, NAME_BYTES_MAX);
    for (const char *at = name; *at != '\0'; at++) {
        if (iscntrl((unsigned char)*at))
            return error_set(err, ENTAIL_VALIDATION, "%s cannot hold a control character.", what);
    }
    return ENTAIL_OK;
}

Status words_ttl(const char *word, int64_t *out_ms, Error *err) {
    uint64_t ms = 0;
    if (!read_duration(bytes_of(word), &ms))
        return error_set(
            err, ENTAIL_VALIDATION,
            "A ttl is a whole number and then ms, s, m, h or d, as in 90d. It is at most %d days.",
            DURATION_DAYS_MAX);
    *out_ms = (int64_t)ms;
    return ENTAIL_OK;
}

static size_t relation_name_length(const char *text) {
    return is_lower(text[0]) ? (size_t)(word_end(text, strchr(text, '\0')) - text) : 0;
}

typedef LIST(Bytes) Pieces;

static Status split_names(Memory *memory, const char *const *words, size_t count, Pieces *names, Error *err) {
    bool wants_name = true, malformed = false;
    for (size_t i = 0; i < count && !malformed; i++) {
        for (const char *at = words[i]; *at != '\0' && !malformed; wants_name = !wants_name) {
            size_t length = wants_name ? relation_name_length(at) : *at == ',';
            malformed = length == 0;
            if (length > RELATION_NAME_BYTES_MAX)
                return error_set(err, ENTAIL_VALIDATION, "A relation's name has at most %d bytes.",
                                 RELATION_NAME_BYTES_MAX);
            if (wants_name && names->count == PERMISSION_RELATIONS_MAX)
                return error_set(err, ENTAIL_VALIDATION, "A list has at most %d relations.",
                                 PERMISSION_RELATIONS_MAX);
            if (wants_name) TRY_ALLOC(LIST_PUSH(memory, *names, (Bytes){at, length}));
            at += length;
        }
    }
    if (!malformed && !wants_name) return ENTAIL_OK;
    return error_set(
        err, ENTAIL_VALIDATION,
        "After 'relations' come one or more relation names with commas between, as in: relations a, b");
}

Status words_relations(Memory *memory, const char *const *words, size_t count, Relations **out, Error *err) {
    Pieces names = {0};
    Status status = split_names(memory, words, count, &names, err);
    if (status == ENTAIL_OK && (*out = relations_new(memory, names.items, names.count)) == NULL)
        status = ENTAIL_NO_MEMORY;
    LIST_FREE(memory, names);
    return status;
}

Status words_permission(Memory *memory, const char *role, const char *const *words, size_t count,
                        Permission *out, Error *err) {
    *out = (Permission){0};
    if (!graph_role_parse(role, &out->role))
        return error_set(err, ENTAIL_VALIDATION,
                         "A role on a graph is viewer, decider, writer, editor or owner.");
    if (count == 0 && out->role == ROLE_DECIDER)
        return error_set(err, ENTAIL_VALIDATION,
                         "A decider needs the relations that it may write: add 'relations a, b'.");
    if (count == 0) return ENTAIL_OK;
    if (!word_is(words[0], "relations"))
        return error_set(err, ENTAIL_VALIDATION, "Only a list can follow here, as in: relations a, b");
    if (out->role != ROLE_DECIDER && out->role != ROLE_WRITER)
        return error_set(err, ENTAIL_VALIDATION, "Only a writer or a decider takes a list of relations.");
    return words_relations(memory, words + 1, count - 1, &out->relations, err);
}
