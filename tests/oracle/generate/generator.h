/* What the parts of the generator share: its dice, its values and its relations.
 *
 * Every program that it writes ends, and is one whose answer the language defines. A rule reads only
 * relations listed before its own, but for the recursion that its family provides for and for negation; so a
 * cycle is either planned or refused. Each roll of the dice has a statement to itself, or a place that C
 * orders, so that a seed means the same with every compiler. */
#pragma once

#include "history.h"

typedef enum {
    FAMILY_STORED,
    FAMILY_PLAIN,
    FAMILY_CLOSURE,
    FAMILY_MUTUAL,
    FAMILY_REACHED,
    FAMILY_DEPTH,
    FAMILY_AGGREGATE,
    FAMILY_RANKING,
    FAMILY_SHORTEST,
    FAMILY_WIDEST,
    FAMILY_LABEL,
    FAMILY_RELAYED, /* A min whose recursion passes through the plain relation after it. */
    FAMILY_RELAY,
    /* The rest read points, and occur only in histories that have them. */
    FAMILY_FILTERED,
    FAMILY_EXTREME,
    FAMILY_PASSED, /* Compared with a bound that moves. */
    FAMILY_PAIRED,
    FAMILY_EXISTING,
    FAMILY_LATEST,
    FAMILY_COUNTED,
    FAMILY_SWEPT, /* A recursion under a bound. */
    FAMILY_ASCENDING,
    FAMILY_TAGGED, /* Its clauses differ only in their constants. */
} Family;

/* What most points of a history are. With times, it also reads the clock. */
typedef enum { POINTS_INTS, POINTS_NUMBERS, POINTS_LARGE, POINTS_STRINGS, POINTS_TIMES } PointKind;

enum { COLUMNS_MAX = 3, LAID_COLUMNS_MAX = 8, SPARE = -1 };

typedef struct {
    const char *name;
    int source;        /* Which of the subject's columns it is, or SPARE for one that no rule reads. */
    const char *usual; /* The value that most rows have in a spare one. */
} LaidColumn;

/* The columns of a relation's schema by now; none if the history does not name them. */
typedef struct {
    LaidColumn columns[LAID_COLUMNS_MAX];
    unsigned count;
} Layout;

typedef struct {
    const char *name;
    /* A letter for each column: n a node, v any value, c a cost that adds exactly and is not negative, i a
     * small int, x a point, which is a value that is there to be compared. */
    const char *columns;
    Family family;
    unsigned readable; /* How many of the first relations its clauses may read. */
    unsigned partner;  /* The relation through which it recurses: itself, unless the recursion is mutual. */
    const char *aggregate; /* What all clauses agree on: "min" or "max", or a ranking up to its variables. */
    const char *direction;
    const char *folds[COLUMNS_MAX]; /* The aggregate that most clauses have in each column. */
    const char *last_clause;        /* Signed, or NULL. */
    Script facts;                   /* Rows that are likely to be stored. */
    Layout layout;
} Subject;

enum {
    EDGES,
    OTHER_EDGES,
    MARKS,
    VALUES,
    WEIGHTS,
    POINTS,
    SPANS,
    BOUNDS,
    WIDE,
    STORED_COUNT,
    SUBJECTS_MAX = 20
};

typedef struct {
    Region *region;
    uint64_t dice;
    Script nodes, values;
    Script points; /* Ascending, but for a few of other kinds at the end. */
    PointKind point_kind;
    bool has_points;    /* The stored relations from POINTS on are in use. */
    bool is_crowded;    /* Some of them fill several leaves of a tree. */
    const char *tagged; /* The pattern of every clause of FAMILY_TAGGED. */
    Subject subjects[SUBJECTS_MAX];
    unsigned subject_count;
    bool has_keys, has_leases;
    bool has_logic;    /* Bodies use `or`, `in`, `if`, `optional` and rows, and queries may have heads. */
    bool has_names;    /* Atoms name their columns, and relations are altered. */
    bool has_decimals; /* Values are numbers of several scales, and schemas have decimal columns. */
    unsigned names_made;
    bool is_numeric; /* All nodes and values are numbers or null, so that float columns take them. */
    int64_t now_ms;
} Generator;

/* From 0 to `sides` - 1. */
unsigned roll(Generator *generator, size_t sides);
bool chance(Generator *generator, unsigned percent);
/* One of the choices, which are set apart by |. */
const char *one_of(Generator *generator, const char *choices);

void choose_domains(Generator *generator);
/* A text in which each @ and column letter has become a constant of that kind; @t is an ISO 8601 time,
 * @j JSON text, @p a prefix, and @l and @h a low and a high point. Filling one text twice gives two
 * statements of one shape. */
const char *fill_constants(Generator *generator, const char *text);

/* Replaces each {phrase} of phrases.c, and leaves constants to be filled in. Atoms may read the first
 * `readable` relations. */
const char *expand_phrases(Generator *generator, unsigned readable, const char *text);

/* The literals of a body so far, and its variables, which are A, B, ... */
typedef struct {
    Generator *generator;
    Script literals;
    char kinds[26]; /* The column letter of each variable. */
    unsigned variable_count;
} Draft;

/* Adds a positive atom that is likely to join with those before. */
void draft_atom(Draft *draft, const Subject *subject);
void draft_negation(Draft *draft, const Subject *subject);
void draft_comparison(Draft *draft, const char *operators);
void draft_phrase(Draft *draft, unsigned readable, const char *phrase);
/* Adds an `or`, a test of membership or a comparison of rows; if it `may_bind`, perhaps an optional atom. */
void draft_logic(Draft *draft, unsigned readable, bool may_bind);
/* A query with a head, whose constants are still to be filled in. */
const char *draft_question(Generator *generator, const Subject *subject, bool sorted);
/* Perhaps adds negations of the first `readable` relations, and comparisons. */
void draft_tests(Draft *draft, unsigned readable);
/* Adds a comparison of some variable with constants, or with the clock. */
void draft_range(Draft *draft);
/* Adds up to `most` atoms, tests and bindings. */
void draft_body(Draft *draft, unsigned readable, unsigned most);
/* A variable, of that kind if there is one; a constant if there is none at all. */
const char *draft_variable(Draft *draft, char kind);
const char *draft_new_variable(Draft *draft, char kind);
const char *draft_expression(Draft *draft);
/* name(...), of variables, constants and, if `computes`, expressions. */
const char *draft_head(Draft *draft, const Subject *subject, bool computes);
const char *draft_text(Draft *draft, bool shuffled);
/* The number of a stored relation that is in use. */
unsigned choose_stored(Generator *generator);
/* One of the first `count` relations, more often a late one. */
const Subject *choose_subject(Generator *generator, unsigned count);

/* The first steps, which give some histories keys or leases. The other two often give NULL. */
Script settings_set_up(Generator *generator);
const char *settings_write(Generator *generator);
const char *settings_pass_time(Generator *generator);

/* The schemas of a history that names columns. */
Script layouts_set_up(Generator *generator);
/* A program that alters the relation, or is refused; NULL if the history does not name its columns. */
const char *layout_change(Generator *generator, Subject *subject);
/* The step as it must be written now. Some of its atoms come to name their columns. */
const char *layouts_respell(Generator *generator, const char *step);

/* An aggregate, up to its operand. */
const char *choose_fold(Generator *generator);

/* A schema for the relation, often with a float column. It is likely to fit the rows. */
const char *draft_schema(Generator *generator, const Subject *subject);

void choose_relations(Generator *generator);
/* Without a sign. `recursive` counts only for a family that recurses. */
const char *write_clause(Generator *generator, const Subject *subject, bool recursive);
/* The relation's last clause again: the same under other names, or with one more condition. */
const char *restate_clause(Generator *generator, const Subject *subject);
/* All the clauses of a new definition, signed, one on each line. */
Script write_definition(Generator *generator, Subject *subject);
