/* What `.index create` defines, and the search that reads it. */
#pragma once

#include "lang/ast.h"

enum {
    INDEXES_MAX = 1000, /* In one knowledge graph. */
    INDEX_NAME_BYTES_MAX = 256,
    INDEX_LINKS_MIN = 2,
    INDEX_LINKS_MAX = 256,
    SEARCH_BREADTH_MAX = 10000, /* Of k, and of each ef. */
};

/* These numbers are stored, and so never change. */
typedef enum { METRIC_COSINE = 0, METRIC_L2 = 1, METRIC_DOT = 2, METRIC_L1 = 3 } Metric;

const char *metric_name(Metric metric);

/* The order is stored too. */
typedef enum { INDEX_METRIC, INDEX_LINKS, INDEX_EF_CONSTRUCTION, INDEX_EF_SEARCH, INDEX_OPTIONS } IndexOption;

typedef struct {
    const char *name, *relation, *column;
    uint64_t options[INDEX_OPTIONS];
} IndexDefinition;

bool index_options_are_valid(const uint64_t *options, size_t count);

typedef enum { INDEX_LIST, INDEX_STATS, INDEX_CREATE, INDEX_REBUILD, INDEX_DROP } IndexVerb;

/* For an .index command. With any verb but INDEX_LIST, `words[1]` names the index. */
IndexVerb index_verb(const Statement *command);
/* Reads the words of `.index create`. The names are in the arena. */
MUST_USE Status index_definition_read(Arena *arena, const Statement *command, IndexDefinition *out,
                                      Error *err);

/* The terms of a search. The last may be missing. */
enum {
    SEARCH_TERM_INDEX,
    SEARCH_TERM_QUERY,
    SEARCH_TERM_K,
    SEARCH_TERM_ID,
    SEARCH_TERM_DISTANCE,
    SEARCH_TERM_EF
};

static inline bool atom_is_search(const Atom *atom) {
    return atom->relation != NULL && atom->relation[0] == SEARCH_PREDICATE[0] &&
           strcmp(atom->relation, SEARCH_PREDICATE) == 0;
}

/* What is wrong with a search of this statement's body, and where; or NULL. */
const char *search_fault(const Statement *statement, const Literal *search, Place *place);

static inline bool literal_reads_relation(const Literal *literal) {
    return (literal->kind == LITERAL_ATOM && !atom_is_search(&literal->atom)) ||
           literal->kind == LITERAL_NEGATION;
}
