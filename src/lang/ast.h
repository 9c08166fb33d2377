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
    RELATION_NAME_BYTES_MAX = 256,
    GRAPH_NAME_BYTES_MAX = 128,
};

#define SEARCH_PREDICATE "hnsw_nearest"

/* A relation's tombstones are the rows of a hidden one, whose name is the relation's with this at its end. A
 * program spells that name `tombstone r`, and no listing shows it. */
#define HIDDEN_MARK '$'

/* After the key's values: the version, and the time until which the tombstone is kept. */
enum { TOMBSTONE_EXTRA_COLUMNS = 2 };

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
    TERM_AGGREGATE, /* Only directly in a rule's head. One operand, or the variables that a ranking lists. */
} TermKind;

typedef struct {
    AggregateKind kind;
    uint32_t k;      /* top_k and top_k_threshold. */
    double bound;    /* The threshold or the radius. */
    uint32_t score;  /* Which of a ranking's operands is the score. */
    bool descending; /* With the default applied. */
} Aggregate;

/* A term is at most ParseOptions.max_depth deep, chains such as 1 + 2 + 3 included. */
typedef struct Term {
    TermKind kind;
    Place place;
    SortMark sort; /* On a variable that is an argument of a query's positive atom. */
    union {
        Datum constant;
        uint32_t variable; /* Into Statement.variables; each wildcard has its own. */
        Arithmetic arithmetic;
        Function function;
        Aggregate aggregate;
    };
    struct Term *operands;
    uint32_t operand_count;
} Term;

typedef struct {
    const char *relation;
    Place place;
    Term *terms;
    uint32_t term_count;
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
} Literal;

typedef enum {
    COLUMN_ANY,
    COLUMN_INT,
    COLUMN_FLOAT,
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
    STATEMENT_QUERY,          /* body, whose first literal is an atom; paged, limit, skip */

    COMMAND_KG,
    COMMAND_KG_LIST,
    COMMAND_KG_CREATE, /* name */
    COMMAND_KG_USE,    /* name */
    COMMAND_KG_DROP,   /* name */
    COMMAND_REL_LIST,
    COMMAND_REL_SHOW,     /* name */
    COMMAND_REL_DROP,     /* name */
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
    COMMAND_USER,        /* words */
    COMMAND_APIKEY,      /* words; body, the patterns after `reads` */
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
} Facts;

typedef enum { PROOF_WHY, PROOF_WHY_FULL, PROOF_WHY_NOT } ProofKind;

typedef struct Statement {
    StatementKind kind;
    Place place;
    Bytes source; /* The statement as written. */
    const char *name;

    Facts facts;
    Atom head;
    uint32_t arity; /* Of a rule: each variable that a ranking lists is a column. */
    Target *targets;
    uint32_t target_count;
    Literal *body;
    uint32_t body_count;
    const char **variables; /* Numbered as first written; NULL names a wildcard. */
    uint32_t variable_count;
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

/* The last aggregate of a rule's head, or NULL. */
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

/* How many columns a term of a head fills. */
static inline uint32_t term_columns(const Term *term) {
    return term->kind == TERM_AGGREGATE ? term->operand_count : 1;
}

#define EACH_LITERAL(each, of) EACH(each, (of)->body, (of)->body_count, const Literal)
