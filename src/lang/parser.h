/* What the files of the parser share. Not for use outside src/lang.
 *
 * A parsing function starts at the current token and stops past what it read. It gives ENTAIL_VALIDATION
 * after it has recorded a syntax error, which ends the statement, or ENTAIL_NO_MEMORY, which ends the
 * program. */
#pragma once

#include "base/map.h"
#include "lang/lexer.h"
#include "lang/parse.h"
#include "lang/split.h"
#include "lang/text.h"

enum { STACK_INLINE_BYTES = 2048 };

/* Lists of unknown length are gathered here, innermost on top, and then moved to the arena at their true
 * size. A short program never leaves the inline room. */
typedef struct {
    char *data;
    size_t length, capacity;
    char inline_room[STACK_INLINE_BYTES];
} Stack;

typedef struct {
    Bytes name;
    Datum value; /* In the arena, once used. */
    Bytes list;
    bool is_only_list, list_is_kept;
    bool used;
} Argument;

typedef struct {
    Arena *arena;
    ParseOptions options;
    Argument *arguments; /* One for each parameter. */
    Map arguments_by_name;
    TextCursor cursor;
    const char *end; /* Of the program. */
    Stack *stack;

    /* Of the current statement. */
    Piece piece;
    TextCursor start;
    Lexer lexer;
    LIST(const char *) variables;
    Map late_variables; /* Those past the first few, which are searched in order. */
    uint32_t open_terms, open_groups;
    uint32_t height; /* Of the term that was parsed last; a leaf has 1. */
    bool refuses_parameters, takes_claims;
    bool names_columns; /* For Statement.names_columns. */
    const char *usage;  /* Of the command, for fail_usage. */
    Place slashes;      /* For Statement.slashes. */
    ParseError error;
} Parser;

/* parser.c */

static inline TokenKind current(const Parser *parser) { return parser->lexer.token.kind; }
static inline Bytes current_text(const Parser *parser) { return parser->lexer.token.text; }
static inline const char *here(const Parser *parser) { return parser->lexer.token.text.data; }
static inline void advance(Parser *parser) { lexer_advance(&parser->lexer); }

static inline bool consume(Parser *parser, TokenKind kind) {
    if (current(parser) != kind) return false;
    advance(parser);
    return true;
}

static inline bool current_is(const Parser *parser, const char *name) {
    return current(parser) == TOKEN_NAME && bytes_equal(current_text(parser), bytes_of(name));
}

/* The kind of the token after the current one. */
TokenKind peek(const Parser *parser);
/* Cheap as long as each `at` is past the last. */
Place parser_place(Parser *parser, const char *at);

__attribute__((cold)) Status parser_fail(Parser *parser, const char *at, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Fails at the current token, which is not what is `wanted`. */
Status parser_fail_expected(Parser *parser, const char *wanted);
MUST_USE Status parser_expect(Parser *parser, TokenKind kind, const char *wanted);
MUST_USE Status parser_expect_end(Parser *parser, const char *wanted);

MUST_USE Status stack_push(Parser *parser, const void *item, size_t size);
/* Moves all that lies above the length `mark` to the arena. NULL when memory runs out. */
MUST_USE void *stack_take(Parser *parser, size_t mark);

/* parse_constant.c */

bool starts_constant(const Parser *parser);
MUST_USE Status parse_constant(Parser *parser, Datum *out);
/* With its sign, if it has one. */
MUST_USE Status parse_number(Parser *parser, Datum *out);
Status fail_parameter_in_command(Parser *parser, const char *at);
/* Gives the JSON text of a parameter that is an array. */
MUST_USE Status parse_list_parameter(Parser *parser, Datum *out);

/* parse_term.c */

/* A variable or a wildcard. */
MUST_USE Status parse_variable(Parser *parser, Term *out);
MUST_USE Status parse_expression(Parser *parser, Term *out);
Status fail_too_deep(Parser *parser);
/* Parses one more operand onto the stack, and raises `*tallest` to its height. */
MUST_USE Status push_operand(Parser *parser, Status (*parse)(Parser *, Term *), uint32_t *tallest);
/* Gives `term` the operands above `mark`, the tallest of which has the height `tallest`. */
MUST_USE Status adopt_operands(Parser *parser, Term *term, size_t mark, uint32_t tallest);

/* parse_test.c */

/* Whether a bracket stands here that holds parts of a body, and not a value or a row. */
bool starts_choice(const Parser *parser);
/* Gives a TERM_TEST. A list that holds more than constants gives a TERM_ANY or a TERM_ALL of those. */
MUST_USE Status parse_comparison(Parser *parser, Term *out);
/* The first operand of an `if`. */
MUST_USE Status parse_condition(Parser *parser, Term *out);

/* parse_atom.c */

typedef enum { ATOM_PLAIN, ATOM_HEAD, ATOM_SORTED, ATOM_ANSWER } AtomForm;

MUST_USE Status parse_relation_name(Parser *parser, const char **out);
bool starts_tombstones(const Parser *parser);
/* Reads `tombstone r`, and gives the hidden name. */
MUST_USE Status parse_tombstones_name(Parser *parser, const char **out);
MUST_USE Status parse_atom(Parser *parser, AtomForm form, Atom *out);
/* From the opening bracket on. */
MUST_USE Status parse_arguments(Parser *parser, AtomForm form, Atom *out);
/* Reads `name:`, and adds it to the list, in which it must not be among those from `first` on. */
typedef LIST(NamedColumn) NamedColumns;
MUST_USE Status parse_column_name(Parser *parser, NamedColumns *columns, size_t first);
/* Whether the word is that of a built-in filter. */
bool names_filter(Bytes name);

/* parse_body.c */

/* Reads to the end of the statement. `first`, unless NULL, becomes the first literal. */
MUST_USE Status parse_body(Parser *parser, const Atom *first, Statement *statement);

/* parse_aggregate.c */

bool starts_aggregate(const Parser *parser);
MUST_USE Status parse_aggregate(Parser *parser, Term *out);
MUST_USE Status parse_sort_mark(Parser *parser, SortMark *out);

/* parse_patterns.c */

/* From `start` to the end of the statement, into its body and its targets. */
MUST_USE Status parse_patterns(Parser *parser, const char *start, Statement *statement);

/* parse_schema.c */

MUST_USE Status parse_schema(Parser *parser, Statement *statement);
MUST_USE Status parse_type_declaration(Parser *parser, Statement *statement);
/* The arguments of `.rel alter`, from `start` on. */
MUST_USE Status parse_alteration(Parser *parser, const char *start, Statement *statement);

/* parse_command.c */

MUST_USE Status parse_command(Parser *parser, Statement *statement);
Status fail_usage(Parser *parser, const char *at);
/* Makes the rest of the command, from `start`, its `inner` statement, and points the lexer at it. */
MUST_USE Status begin_inner(Parser *parser, const char *start, Statement *command, Statement **inner);

/* parse_proof.c and parse_setting.c: a command's arguments, from `start` on. Its kind is already set. */

MUST_USE Status parse_proof_command(Parser *parser, const char *start, Statement *statement);
MUST_USE Status parse_setting_command(Parser *parser, const char *start, Statement *statement);

/* parse_statement.c. It also checks what it parses (lang/check.h). */

MUST_USE Status parse_statement(Parser *parser, Statement *statement);
