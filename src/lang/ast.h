/* The checked syntax tree of a program. All of it lives in the program's arena and never changes, so any
 * number of threads may read it. Names end in a zero. Parameters have been replaced by their values. */
#pragma once

#include "base/arena.h"
#include "lang/function.h"
#include "value/datum.h"

enum {
    ARITY_MAX = 255,
    BODY_LITERALS_MAX = 256,
    VARIABLES_MAX = 4096, /* In one statement, wildcards included. */
    ALTERNATIVES_MAX = 256,
    RELATION_NAME_BYTES_MAX = 256,
    GRAPH_NAME_BYTES_MAX = 128,
};

#define SEARCH_PREDICATE "hnsw_nearest"
#define ITEMS_FUNCTION "json_items"
/* The relation that the head of a query names. */
#define ANSWER_RELATION "?"

/* A relation's tombstones are the rows of a hidden one, whose name is the relation's with this at its end. A
 * program spells that name `tombstone r`, and no listing shows it. */
#define HIDDEN_MARK '$'

/* After the key's values: the version, and the time until which the tombstone is kept. */
enum { TOMBSTONE_EXTRA_COLUMNS = 2 };

/* The hidden relation of txn/receipts.h. No program can spell it. */
#define RECEIPTS_RELATION "$receipts"

static inline bool name_is_hidden(const char *name) { return strchr(name, HIDDEN_MARK) != NULL; }

/* Both from 1. A column counts characters. */
typedef struct {
    uint32_t line, column;
} Place;

typedef enum { SORT_NONE, SORT_ASCENDING, SORT_DESCENDING } SortMark;

typedef enum {
    TERM_CONSTANT,
    TERM_VARIABLE,
    TERM_WILDCARD,
    TERM_ARITHMETIC, /* Two operands. */
    TERM_NEGATE,     /* One operand. The sign of a number is part of its constant. */
    TERM_CALL,
    TERM_AGGREGATE, /* Only directly in a head. One operand, or the variables that a ranking lists. */
    /* The items of its one operand, which is JSON text. Only on the right of = and !=, which then mean `in`
     * and `not in`. */
    TERM_ITEMS,
    TERM_ROW,  /* Only on both sides of a literal that is <, <=, > or >=. No alternative has one. */
    TERM_TEST, /* A comparison of two operands. This and the next two are only in the test of an `if`. */
    TERM_ALL,
    TERM_ANY,
    TERM_CLAIM, /* Only in a pattern of an issuer. Its operands are strings: the path to a token's claim. */
} TermKind;

typedef struct {
    AggregateKind kind;
    uint32_t k;      /* top_k and top_k_threshold. */
    double bound;    /* The threshold, the radius, or the percent of a percentile. */
    uint32_t score;  /* Which of a ranking's operands is the score. */
    bool descending; /* With the default applied. */
} Aggregate;

/* A term is at most ParseOptions.max_depth deep, chains such as 1 + 2 + 3 included. */
typedef struct Term {
    TermKind kind;
    Place place;
    SortMark sort; /* On a term of a query's head, or a variable that is an argument of its positive atom. */
    union {
        Datum constant;
        uint32_t variable; /* Into Statement.variables; each wildcard has its own. */
        Arithmetic arithmetic;
        Function function;
        Aggregate aggregate;
        Comparison comparison;
        TypeSet item_types; /* Of a list that is written out; 0 for any other TERM_ITEMS. */
    };
    struct Term *operands;
    uint32_t operand_count;
    /* An alternative may copy a term. A constant is then still known by its address in the statement. */
    const struct Term *original;
} Term;

/* The columns that a relation had when an atom was resolved (lang/resolve.h). */
typedef struct {
    uint32_t count;
    const char **names;
    const char **origins; /* What identifies each column, whatever it is renamed to. */
    uint64_t alterations; /* How often .rel alter had changed the relation. */
    const bool *nullable; /* NULL if the heading was read back from text. */
} Heading;

/* The columns that an atom names, in written order. Each has the term at its position. */
typedef struct {
    const char *name;
    Place place;
    uint32_t position;
} NamedColumn;

typedef struct {
    const char *relation;
    Place place;
    Term *terms; /* Until a named atom is resolved, it has only those that are written. */
    uint32_t term_count;
    uint32_t named_count;
    const NamedColumn *named; /* NULL if it lists its columns by position. */
    const Heading *heading;   /* Of a named atom that is resolved, and of any atom that is pinned. */
} Atom;

typedef enum {
    LITERAL_ATOM,
    LITERAL_NEGATION,
    LITERAL_COMPARISON,
    LITERAL_FILTER,         /* A bare call that gives a bool, in `left`: holds when it is true. */
    LITERAL_NEGATED_FILTER, /* Holds when it is not. */
} LiteralKind;

/* Which side of an `=`, if either, is a variable that this literal binds. */
typedef enum { BINDS_NEITHER, BINDS_LEFT, BINDS_RIGHT } Binds;

typedef struct {
    LiteralKind kind;
    Place place;
    Atom atom;
    Comparison comparison;
    Binds binds;
    Term *left, *right;
    bool is_optional;

    /* The brackets of `or` that open before it and close after it, and whether that word precedes it. */
    uint16_t opens, closes;
    bool follows_or;

    /* The rest is for the literals of an alternative. */
    uint32_t position;   /* Of the literal that it comes from. */
    bool in_value_order; /* It compares one column of two rows, as a sort mark does. */
    /* For an optional atom, a flag for each column whose variable has its value from elsewhere. */
    const bool *is_key;
} Literal;

typedef enum {
    COLUMN_ANY,
    COLUMN_INT,
    COLUMN_FLOAT,
    COLUMN_DECIMAL,
    COLUMN_STRING,
    COLUMN_BOOL,
    COLUMN_TIMESTAMP,
    COLUMN_VECTOR
} ColumnType;

typedef struct {
    const char *name;
    ColumnType type;
    bool nullable;
    uint32_t dimension; /* Of a vector; 0 is any. */
    Datum least, most;  /* The ends of a range, or both null. */
    bool not_empty;
    /* A type that the graph declares, or NULL. The fields above are those of `any` until the catalog has
     * looked it up. */
    const char *type_name;
    const char *type_text; /* As `.rel` shows it. Clients split that at commas, so it has no refinements. */
    const char *full_text; /* Parses back to the same type. */
} Column;

static inline bool column_is_refined(const Column *column) {
    return column->not_empty || column->least.type != TYPE_NULL;
}

typedef struct {
    bool inserts;
    Atom atom;
} Target;

/* A column as a command names it: by its name in the schema, or by its position. Neither: no column. */
typedef struct {
    const char *name;
    uint32_t position; /* From 1. */
} ColumnName;

/* The comment on each names the fields of Statement that it uses. Each has a row in lang/traits.c. */
typedef enum {
    STATEMENT_INSERT,    /* name, facts */
    STATEMENT_DELETE,    /* name, facts */
    STATEMENT_DELETE_IF, /* name, body; the head is body[0] */
    STATEMENT_UPDATE,    /* targets, body; those of a conditional insert all insert, and a guard has none */
    STATEMENT_RULE,      /* name, head, arity, body */
    STATEMENT_SCHEMA,    /* name, columns, arity */
    STATEMENT_DROP,      /* name */
    STATEMENT_SESSION_FACT,   /* name, facts */
    STATEMENT_SESSION_RULE,   /* as a rule */
    STATEMENT_SESSION_SCHEMA, /* as a schema */
    STATEMENT_TYPE,           /* name; columns, of which it has one */
    STATEMENT_TOMBSTONES,     /* name, which is hidden; facts */
    STATEMENT_QUERY,          /* head, has_head, body; paged, limit, skip */

    COMMAND_KG,
    COMMAND_KG_LIST,
    COMMAND_KG_CREATE, /* name */
    COMMAND_KG_USE,    /* name */
    COMMAND_KG_DROP,   /* name */
    COMMAND_REL_LIST,
    COMMAND_REL_SHOW,     /* name */
    COMMAND_REL_DROP,     /* name */
    COMMAND_REL_ALTER,    /* name, alteration, column; see Alteration */
    COMMAND_CLEAR_PREFIX, /* name */
    COMMAND_RULE_LIST,
    COMMAND_RULE_SHOW,        /* name */
    COMMAND_RULE_DEF,         /* name */
    COMMAND_RULE_DROP,        /* name */
    COMMAND_RULE_DROP_PREFIX, /* name */
    COMMAND_RULE_REMOVE,      /* name, position */
    COMMAND_RULE_CLEAR,       /* name */
    COMMAND_RULE_EDIT,
    COMMAND_SESSION_LIST,
    COMMAND_SESSION_CLEAR,
    COMMAND_SESSION_DROP, /* position, or name if that is 0 */
    COMMAND_KEY,          /* name; off, or key and perhaps column, the version, and keep_ms */
    COMMAND_KEY_LIST,
    COMMAND_EXPIRE, /* name; off, or column */
    COMMAND_EXPIRE_LIST,
    COMMAND_STRICT, /* off */
    COMMAND_STRICT_SHOW,
    COMMAND_TYPE_LIST,
    COMMAND_RESTORE, /* off */
    COMMAND_WHATIF,  /* inner; always the last statement of its program */
    COMMAND_STATUS,
    COMMAND_CATALOG,
    COMMAND_RIGHTS,
    COMMAND_METRICS,
    COMMAND_PROFILE,
    COMMAND_COMPACT,
    COMMAND_BACKUP, /* name, or NULL */
    COMMAND_BACKUP_STATUS,
    COMMAND_DEBUG,       /* inner */
    COMMAND_SUBSCRIBE,   /* name, inner */
    COMMAND_UNSUBSCRIBE, /* name */
    COMMAND_AGENT,       /* words */
    COMMAND_INDEX,       /* words; create, rebuild or drop */
    COMMAND_INDEX_SHOW,  /* words; list or stats */
    COMMAND_PROOF,       /* proof; inner, which for .why may be a clause */
    COMMAND_ONTOLOGY,    /* words */
    COMMAND_SOURCE,      /* words */
    COMMAND_USER,        /* words */
    COMMAND_APIKEY,      /* words; body, the patterns after `reads`; targets, those after `writes` */
    COMMAND_ISSUER,      /* the same */
    COMMAND_KG_ACL,      /* words */
    COMMAND_CLIENT,      /* name: load, help, quit and the like */
    STATEMENT_KIND_COUNT
} StatementKind;

/* A value of an insert or a delete that is known only when it runs. The term has no variables. */
typedef struct {
    size_t index; /* Into Facts.values, which holds null there. */
    Term term;
} ComputedValue;

typedef struct {
    Datum *values;                /* row_count rows of `arity` values. */
    LIST(ComputedValue) computed; /* By rising index. A session fact has none. */
    size_t row_count;
    uint32_t arity;
    bool listed; /* Written in square brackets. */
    /* The first row whose arity is not the first row's, from 1, and its arity; 0 if none. `values` is then
     * not to be read. It is an error of the statement, not of the parse. */
    size_t uneven_row;
    uint32_t uneven_arity;
    /* Until rows that name their columns are resolved: the column of each value, and where each row ends. */
    const NamedColumn *named;
    const size_t *row_ends;
} Facts;

typedef enum {
    ALTER_ADD, /* Statement.columns has the new one, and Statement.facts its value or no row. */
    ALTER_DROP,
    ALTER_RENAME, /* Statement.columns has the new name. */
} Alteration;

typedef enum { PROOF_WHY, PROOF_WHY_FULL, PROOF_WHY_NOT } ProofKind;

typedef struct Statement {
    StatementKind kind;
    Place place;
    Bytes source; /* The statement as written. */
    const char *name;

    Facts facts;
    /* A query's columns are those of query_leading_columns, and then these. Unless it `has_head` as it is
     * written, they are its other variables. */
    Atom head;
    bool has_head;
    uint32_t arity; /* Of a head: each variable that a ranking lists is a column. */
    Target *targets;
    uint32_t target_count;
    Literal *body;
    uint32_t body_count;
    const char **variables; /* Numbered as first written; NULL names a wildcard. */
    uint32_t variable_count;
    bool names_columns; /* Some atom or row does. */
    /* A body with `or`, `optional` or a comparison of rows stands for several that have none of those, but
     * that may have optional atoms which must match. See lang/alternatives.h. */
    const struct Statement *alternatives;
    uint32_t alternative_count;
    const struct Statement *written; /* Of an alternative. */
    const bool *in_solution;         /* With alternatives: the variables that tell its solutions apart. */
    Column *columns;
    const TypeSet *types;             /* Of the columns, once the catalog has taken the schema in. */
    const TypeSet *unconverted_types; /* The same for rows whose ints it has not made floats. */
    Place slashes; /* Of a comment that reads like a division, as in X // 60; line 0 if there is none. */

    bool paged;
    uint64_t limit, skip;

    ColumnName *key;
    uint32_t key_count;
    ColumnName column;
    bool has_keep;
    uint64_t keep_ms;
    bool off;
    ProofKind proof;
    Alteration alteration;

    uint64_t position;             /* From 1. */
    const struct Statement *inner; /* A query. */
    const char **words;            /* Those after the command's own; never to be logged. */
    uint32_t word_count;

    /* Why the statement, though it parses, cannot run: an unbound variable, say. NULL if it can. */
    const char *refusal;
    Status refusal_status;
} Statement;

/* Returns the statement's refusal as an error, or ENTAIL_OK if it has none. */
MUST_USE Status statement_refusal(const Statement *statement, Error *err);
bool is_conditional_insert(const Statement *statement);
bool is_guard(const Statement *statement);
static inline bool aggregate_is_ranking(AggregateKind kind) { return kind >= AGGREGATE_TOP_K; }

/* Whether a solution that occurs twice gives another result than one that occurs once. */
static inline bool aggregate_counts_repeats(AggregateKind kind) {
    return kind != AGGREGATE_MIN && kind != AGGREGATE_MAX && kind != AGGREGATE_COUNT_DISTINCT &&
           kind != AGGREGATE_WITHIN_RADIUS;
}
/* Whether some aggregate of the head does. */
bool head_counts_repeats(const Statement *statement);

static inline bool statement_is_rule(const Statement *statement) {
    return statement->kind == STATEMENT_RULE || statement->kind == STATEMENT_SESSION_RULE;
}

/* A query that starts with an atom by position gives all of that atom's columns first. */
static inline uint32_t query_leading_columns(const Statement *query) {
    return query->has_head || query->body->atom.named != NULL ? 0 : query->body->atom.term_count;
}

/* Whether a row that the relation gains can take a solution away. */
static inline bool literal_negates(const Literal *literal) {
    return literal->kind == LITERAL_NEGATION || literal->is_optional;
}

static inline bool literal_is_membership(const Literal *literal) {
    return literal->right != NULL && literal->right->kind == TERM_ITEMS;
}

/* Whether the column of a positive atom can give its variable a value. */
static inline bool literal_binds_column(const Literal *literal, uint32_t column) {
    return literal->atom.terms[column].kind == TERM_VARIABLE &&
           (literal->is_key == NULL || !literal->is_key[column]);
}

/* The last aggregate of a head, or NULL. */
const Term *rule_aggregate(const Statement *rule);
/* Whether both rules have aggregates, and the same ones in the same places. */
bool aggregates_match(const Statement *a, const Statement *b);
/* Whether they give one row for each group, over the solutions of both. Each ranking stands by itself. */
static inline bool rules_share_groups(const Statement *a, const Statement *b) {
    return aggregates_match(a, b) && !aggregate_is_ranking(rule_aggregate(a)->aggregate.kind);
}

static inline bool term_is_constant(const Term *term, ValueType type) {
    return term->kind == TERM_CONSTANT && term->constant.type == type;
}

bool term_uses(const Term *term, uint32_t variable);

/* The nth term of the atom as it is written, of atom_written_count. */
static inline Term *atom_written_term(const Atom *atom, uint32_t nth) {
    return &atom->terms[atom->named != NULL ? atom->named[nth].position : nth];
}
static inline uint32_t atom_written_count(const Atom *atom) {
    return atom->named != NULL ? atom->named_count : atom->term_count;
}

/* How many columns a term of a head fills. */
static inline uint32_t term_columns(const Term *term) {
    return term->kind == TERM_AGGREGATE ? term->operand_count : 1;
}

#define EACH_LITERAL(each, of) EACH(each, (of)->body, (of)->body_count, const Literal)
/* A statement that has no alternatives is its own one. */
#define EACH_ALTERNATIVE(each, of)                                                                           \
    EACH(each, (of)->alternative_count > 0 ? (of)->alternatives : (of),                                      \
         (of)->alternative_count > 0 ? (of)->alternative_count : 1, const Statement)

/* Whether it can hold because its relation has no row. */
static inline bool literal_may_be_absent(const Literal *literal) {
    return literal->kind == LITERAL_NEGATION || literal->is_optional;
}
