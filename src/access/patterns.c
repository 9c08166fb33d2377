/* Both switches refuse by default, so that what the language gains is closed until it is allowed here. */
#include "access/patterns.h"

#include <math.h>

#include "catalog/catalog.h"
#include "lang/unparse.h"

/* Lives in its program's arena. The program's later statements are the schemas that the key was made under.
 */
struct Patterns {
    Program *program;
    const char *text, *stored_text;
    const Literal *items;
    uint32_t count;
    int64_t made_ms;
};

Status patterns_parse(Memory *memory, const char *text, int64_t made_ms, Patterns **out) {
    Program *program = NULL;
    Buffer command FREED_BY(buffer_free) = buffer_make(memory);
    buffer_printf(&command, ".apikey create key on graph reads %s", text);
    TRY(buffer_status(&command));
    TRY(program_parse(memory, buffer_bytes(&command), NULL, &program));
    Patterns *patterns = ARENA_NEW(&program->arena, Patterns);
    const char *copy = arena_text(&program->arena, bytes_of(text));
    const char *listed = arena_text(&program->arena, (Bytes){text, strcspn(text, "\n")});
    bool sound = program->error_count == 0 && program->count > 0;
    for (size_t i = 1; sound && i < program->count; i++)
        sound = program->statements[i].kind == STATEMENT_SCHEMA;
    if (!sound || patterns == NULL || copy == NULL || listed == NULL) {
        program_free(program);
        return sound ? ENTAIL_NO_MEMORY : ENTAIL_CORRUPT;
    }
    *patterns = (Patterns){program, listed, copy, program->statements->body, program->statements->body_count,
                           made_ms};
    *out = patterns;
    return ENTAIL_OK;
}

typedef struct {
    const Statement *command;
    Buffer *text;
} Drafting;

static void add_schemas(void *context, const Catalog *catalog) {
    const Drafting *drafting = context;
    EACH_LITERAL(literal, drafting->command) {
        const Relation *relation = catalog_find(catalog, literal->atom.relation);
        if (literal->atom.named == NULL && relation != NULL && relation->schema != NULL)
            buffer_printf(drafting->text, "\n+%.*s", BYTES_ARG(relation->schema->text));
    }
}

/* By way of the stored text, so that a key means the same before a restart and after. */
Status patterns_of_command(Db *db, Memory *memory, const char *graph, const Statement *command,
                           int64_t made_ms, Patterns **out) {
    Buffer text FREED_BY(buffer_free) = buffer_make(memory);
    for (uint32_t i = 0; i < command->body_count; i++) {
        if (i > 0) buffer_text(&text, ", ");
        unparse_literal(&text, command, &command->body[i]);
    }
    TRY(db_visit_catalog(db, graph, add_schemas, &(Drafting){command, &text}));
    buffer_byte(&text, '\0');
    return text.failed ? ENTAIL_NO_MEMORY : patterns_parse(memory, text.data, made_ms, out);
}

void patterns_free(Patterns *patterns) {
    if (patterns != NULL) program_free(patterns->program);
}

const char *patterns_text(const Patterns *patterns) { return patterns->text; }

const char *patterns_stored_text(const Patterns *patterns) { return patterns->stored_text; }

/* Two that have one float may still find different decimals. */
static bool is_same_decimal(Datum a, Datum b) {
    Decimal left, right;
    return datum_to_decimal(a, &left) && datum_to_decimal(b, &right) && decimal_compare(left, right) == 0;
}

/* Not even 1 and 1.0 are: near 2^53, a float finds ints that an equal int does not. */
static bool is_same_constant(Datum a, Datum b) {
    if (a.type != b.type) return false;
    switch (a.type) {
    case TYPE_BOOL: return a.truth == b.truth;
    case TYPE_INT: return a.integer == b.integer;
    case TYPE_FLOAT:
        if (datum_has_digits(a) || datum_has_digits(b)) return is_same_decimal(a, b);
        return isnan(a.real) ? isnan(b.real) : a.real == b.real && !signbit(a.real) == !signbit(b.real);
    default: return bytes_equal(datum_content(a), datum_content(b));
    }
}

static bool fixes(const Term *fixed, const Term *term) {
    return fixed->kind == TERM_WILDCARD ||
           (term->kind == TERM_CONSTANT && is_same_constant(fixed->constant, term->constant));
}

static bool covers_by_position(const Atom *pattern, const Atom *atom) {
    bool covers = pattern->term_count == atom->term_count;
    for (uint32_t i = 0; covers && i < atom->term_count; i++)
        covers = fixes(&pattern->terms[i], &atom->terms[i]);
    return covers;
}

/* A name that a column got after the key was made may have meant another. */
static bool covers_by_name(const Patterns *patterns, const Atom *pattern, const Atom *atom,
                           const Relation *relation) {
    if (relation == NULL || relation->schema == NULL || relation->arity != atom->term_count) return false;
    const Column *columns = relation->schema->statement->columns;
    for (uint32_t i = 0; i < pattern->named_count; i++) {
        uint32_t column = 0;
        while (column < relation->arity && strcmp(columns[column].name, pattern->named[i].name) != 0)
            column++;
        if (column == relation->arity || !fixes(&pattern->terms[i], &atom->terms[column])) return false;
        const Setting *origin = relation_origin(relation, column);
        if (origin != NULL && (int64_t)origin->numbers[0] >= patterns->made_ms) return false;
    }
    return true;
}

/* Whether a column that the pattern fixes has given its name to another, or taken another's. */
static bool has_moved(const Patterns *patterns, const Atom *pattern, const Statement *schema) {
    EACH(former, patterns->program->statements + 1, patterns->program->count - 1, const Statement) {
        if (schema == NULL || strcmp(former->name, schema->name) != 0) continue;
        for (uint32_t i = 0; i < former->arity && i < pattern->term_count; i++)
            for (uint32_t j = 0; j < schema->arity && j < pattern->term_count; j++)
                if (i != j && strcmp(former->columns[i].name, schema->columns[j].name) == 0 &&
                    (pattern->terms[i].kind != TERM_WILDCARD || pattern->terms[j].kind != TERM_WILDCARD))
                    return true;
    }
    return false;
}

/* With no catalog, what only a schema can decide passes. */
static bool covers(const Patterns *patterns, const Atom *pattern, const Atom *atom, const Catalog *catalog) {
    if (strcmp(pattern->relation, atom->relation) != 0) return false;
    if (catalog == NULL)
        return pattern->named != NULL || atom->named != NULL || covers_by_position(pattern, atom);
    const Relation *relation = catalog_find(catalog, atom->relation);
    if (pattern->named != NULL) return covers_by_name(patterns, pattern, atom, relation);
    const Setting *altered = relation_setting(relation, SETTING_ALTERED);
    bool has_shifted = altered != NULL && (int64_t)altered->numbers[ALTERED_DROP_MS] >= patterns->made_ms;
    return !has_shifted && covers_by_position(pattern, atom) &&
           !has_moved(patterns, pattern,
                      relation != NULL && relation->schema != NULL ? relation->schema->statement : NULL);
}

static bool may_use(const Patterns *patterns, const Literal *literal, const Catalog *catalog) {
    switch (literal->kind) {
    case LITERAL_ATOM:
    case LITERAL_NEGATION:
        for (uint32_t i = 0; i < patterns->count; i++)
            if (covers(patterns, &patterns->items[i].atom, &literal->atom, catalog)) return true;
        return false;
    case LITERAL_COMPARISON:
    case LITERAL_FILTER:
    case LITERAL_NEGATED_FILTER: return true;
    default: return false;
    }
}

bool patterns_cover(const Patterns *patterns, const Catalog *catalog, const Statement *query) {
    EACH_LITERAL(literal, query)
        if (!may_use(patterns, literal, catalog)) return false;
    return true;
}

Status patterns_check_query(const Patterns *patterns, const Statement *query, Error *err) {
    EACH_LITERAL(literal, query) {
        if (may_use(patterns, literal, NULL)) continue;
        return error_set(err, ENTAIL_ACCESS_DENIED,
                         "Permission denied: the atom at line %u, column %u must fit one of this key's "
                         "patterns, with its constants written out: %s",
                         literal->place.line, literal->place.column, patterns->text);
    }
    return ENTAIL_OK;
}

Status patterns_check_program(const Patterns *patterns, const Program *program, Error *err) {
    EACH(statement, program->statements, program->count, const Statement) {
        switch (statement->kind) {
        case STATEMENT_QUERY: TRY(patterns_check_query(patterns, statement, err)); break;
        case COMMAND_SUBSCRIBE: TRY(patterns_check_query(patterns, statement->inner, err)); break;
        case COMMAND_UNSUBSCRIBE: break;
        default:
            return error_set(err, ENTAIL_ACCESS_DENIED,
                             "Permission denied: this key may only query and subscribe, and line %u does "
                             "neither.",
                             statement->place.line);
        }
    }
    return ENTAIL_OK;
}
