#include "lang/index.h"

#include <stdlib.h>
#include <strings.h>

#include "base/buffer.h"
#include "lang/text.h"

enum { SPELLINGS_MAX = 4 };

/* The first of each is how it prints. */
static const char *const METRICS[][SPELLINGS_MAX] = {
    [METRIC_COSINE] = {"cosine", "cos"},
    [METRIC_L2] = {"l2", "euclidean", "euclid"},
    [METRIC_DOT] = {"dot", "dotproduct", "dot_product", "inner"},
    [METRIC_L1] = {"l1", "manhattan", "taxicab"},
};

static const struct {
    const char *spellings[SPELLINGS_MAX];
    unsigned least, most, otherwise;
} OPTIONS[INDEX_OPTIONS] = {
    [INDEX_METRIC] = {{"metric"}, 0, COUNT_OF(METRICS) - 1, METRIC_COSINE},
    [INDEX_LINKS] = {{"m"}, INDEX_LINKS_MIN, INDEX_LINKS_MAX, 16},
    [INDEX_EF_CONSTRUCTION] = {{"ef_construction", "efc"}, 1, SEARCH_BREADTH_MAX, 200},
    [INDEX_EF_SEARCH] = {{"ef_search", "efs"}, 1, SEARCH_BREADTH_MAX, 50},
};

const char *metric_name(Metric metric) { return METRICS[metric][0]; }

static bool is_in_range(size_t option, uint64_t value) {
    return value >= OPTIONS[option].least && value <= OPTIONS[option].most;
}

bool index_options_are_valid(const uint64_t *options, size_t count) {
    bool valid = count == INDEX_OPTIONS;
    for (size_t i = 0; valid && i < count; i++) valid = is_in_range(i, options[i]);
    return valid;
}

IndexVerb index_verb(const Statement *command) {
    static const char *const verbs[] = {"list", "stats", "create", "rebuild", "drop"};
    for (size_t i = 0; command->word_count > 0 && i < COUNT_OF(verbs); i++)
        if (strcasecmp(command->words[0], verbs[i]) == 0) return (IndexVerb)i;
    return INDEX_LIST;
}

static bool is_spelt(const char *word, const char *const *spellings) {
    for (size_t i = 0; i < SPELLINGS_MAX && spellings[i] != NULL; i++)
        if (strcasecmp(word, spellings[i]) == 0) return true;
    return false;
}

static Status read_option(const char *name, const char *value, uint64_t *options, Error *err) {
    size_t option = 0;
    while (option < INDEX_OPTIONS && !is_spelt(name, OPTIONS[option].spellings)) option++;
    if (option == INDEX_OPTIONS && strcasecmp(name, "type") != 0)
        return error_set(
            err, ENTAIL_VALIDATION,
            "Unknown option '%.*s'. The options are type, metric, m, ef_construction and ef_search.",
            BYTES_ARG(excerpt(bytes_of(name))));
    if (value == NULL) return error_set(err, ENTAIL_VALIDATION, "The option '%s' needs a value.", name);
    Bytes shown = excerpt(bytes_of(value));
    if (option == INDEX_OPTIONS) {
        if (strcasecmp(value, "hnsw") == 0) return ENTAIL_OK;
        return error_set(err, ENTAIL_VALIDATION, "Unknown type '%.*s'. The only type is hnsw.",
                         BYTES_ARG(shown));
    }
    if (option == INDEX_METRIC) {
        for (options[option] = 0; options[option] < COUNT_OF(METRICS); options[option]++)
            if (is_spelt(value, METRICS[options[option]])) return ENTAIL_OK;
        return error_set(err, ENTAIL_VALIDATION,
                         "Unknown metric '%.*s'. The metrics are cosine, l2, dot and l1.", BYTES_ARG(shown));
    }
    char *end = NULL;
    options[option] = strtoull(value, &end, 10);
    if (is_digit(value[0]) && *end == '\0' && is_in_range(option, options[option])) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "The option '%s' takes an int from %u to %u, not '%.*s'.", name,
                     OPTIONS[option].least, OPTIONS[option].most, BYTES_ARG(shown));
}

/* Reads <relation>(<column>), which blanks may have split into several words, and moves `*at` past it. */
static Status read_target(Arena *arena, const Statement *command, uint32_t *at, IndexDefinition *out,
                          Error *err) {
    enum { WORDS_MAX = 4 };
    char *text = "";
    for (uint32_t end = *at + WORDS_MAX; *at < command->word_count && *at < end && strchr(text, ')') == NULL;
         ++*at)
        TRY_ALLOC(text = (char *)arena_printf(arena, "%s%s", text, command->words[*at]));
    char *open = strchr(text, '(');
    char *close = strchr(text, ')');
    if (strcasecmp(command->words[2], "on") != 0 || open == NULL || open == text || close == NULL ||
        close <= open + 1 || close[1] != '\0')
        return error_set(err, ENTAIL_VALIDATION,
                         "Usage: .index create <name> on <relation>(<column>) [<option> <value>]...");
    *open = *close = '\0';
    out->relation = text;
    out->column = open + 1;
    return ENTAIL_OK;
}

Status index_definition_read(Arena *arena, const Statement *command, IndexDefinition *out, Error *err) {
    out->name = command->words[1];
    if (strlen(out->name) > INDEX_NAME_BYTES_MAX || !is_label(bytes_of(out->name)))
        return error_set(err, ENTAIL_VALIDATION, "The name of an index is 1 to %d of A-Z a-z 0-9 _ . : -",
                         INDEX_NAME_BYTES_MAX);
    uint32_t at = 3;
    TRY(read_target(arena, command, &at, out, err));
    for (size_t i = 0; i < INDEX_OPTIONS; i++) out->options[i] = OPTIONS[i].otherwise;
    for (; at < command->word_count; at += 2)
        TRY(read_option(command->words[at], at + 1 < command->word_count ? command->words[at + 1] : NULL,
                        out->options, err));
    return ENTAIL_OK;
}

static bool is_bound_by_relation(const Statement *statement, const Term *wanted) {
    EACH_LITERAL(literal, statement) {
        if (literal->kind != LITERAL_ATOM || atom_is_search(&literal->atom)) continue;
        EACH(term, literal->atom.terms, literal->atom.term_count, const Term)
            if (term->kind == TERM_VARIABLE && term->variable == wanted->variable) return true;
    }
    return false;
}

static const char *term_fault(const Statement *statement, const Term *term, uint32_t position) {
    switch (position) {
    case SEARCH_TERM_INDEX:
        return term_is_constant(term, TYPE_STRING)
                   ? NULL
                   : "takes the name of an index first, as a string in quotes";
    case SEARCH_TERM_QUERY:
        if (term->kind == TERM_VARIABLE ? is_bound_by_relation(statement, term)
                                        : term_is_constant(term, TYPE_VECTOR))
            return NULL;
        return "takes as its query a vector, or a variable that is an argument of another positive atom";
    case SEARCH_TERM_ID:
    case SEARCH_TERM_DISTANCE:
        if (term->kind == TERM_VARIABLE || term->kind == TERM_WILDCARD) return NULL;
        return "gives each id and distance to a variable. To keep only some, compare that variable";
    default:
        if (term_is_constant(term, TYPE_INT) && term->constant.integer >= 1 &&
            term->constant.integer <= SEARCH_BREADTH_MAX)
            return NULL;
        return position == SEARCH_TERM_K ? "takes as k an int from 1 to 10000"
                                         : "takes as ef an int from 1 to 10000";
    }
}

const char *search_fault(const Statement *statement, const Literal *search, Place *place) {
    const Atom *atom = &search->atom;
    *place = atom->place;
    if (search->kind != LITERAL_ATOM) return "cannot be negated. Search in a rule, and negate that";
    if (statement->kind == STATEMENT_DELETE_IF && search == statement->body)
        return "is a built-in search, and has no facts to delete";
    if (atom->term_count != SEARCH_TERM_EF && atom->term_count != SEARCH_TERM_EF + 1)
        return "takes (\"index\", Query, k, Id, Distance), and after those perhaps ef";
    for (uint32_t i = 0; i < atom->term_count; i++) {
        const char *fault = term_fault(statement, &atom->terms[i], i);
        *place = atom->terms[i].place;
        if (fault != NULL) return fault;
    }
    return NULL;
}
