#include "lang/resolve.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lang/check.h"
#include "lang/message.h"
#include "lang/suggest.h"

#define HEADING_START "\n@"

typedef struct {
    Arena *arena;
    const Headings *headings;
    Statement *statement;
    LIST(const char *) variables;
    Error *err;
} Resolver;

/* What a column gets that an atom does not name. */
typedef enum { FILL_WILDCARD, FILL_NULL, FILL_VARIABLE } Fill;

Status heading_of_schema(Arena *arena, const Statement *schema, Heading **out) {
    const char **names = ARENA_ARRAY(arena, const char *, 2 * (size_t)schema->arity);
    bool *nullable = ARENA_ARRAY(arena, bool, schema->arity);
    TRY_ALLOC(names && nullable && (*out = ARENA_NEW(arena, Heading)));
    **out = (Heading){schema->arity, names, names + schema->arity, 0, nullable};
    for (uint32_t i = 0; i < schema->arity; i++) {
        TRY_ALLOC((*out)->origins[i] = names[i] = arena_text(arena, bytes_of(schema->columns[i].name)));
        nullable[i] = schema->columns[i].nullable;
    }
    return ENTAIL_OK;
}

uint32_t heading_find(const char *const *names, uint32_t count, const char *name) {
    uint32_t position = 0;
    while (position < count && strcmp(names[position], name) != 0) position++;
    return position;
}

PRINTF_LIKE(3, 4)
static Status refuse(const Resolver *resolver, Place place, const char *format, ...) {
    Error cause;
    ERROR_FORMAT(&cause, format);
    const char *message = message_at(resolver->arena, resolver->statement, place, cause.message);
    TRY_ALLOC(message);
    return error_set(resolver->err, ENTAIL_VALIDATION, "%s", message);
}

static Status find_heading(const Resolver *resolver, const char *relation, Place place, const Heading **out) {
    TRY(resolver->headings->find(resolver->headings->context, resolver->arena, relation, out));
    if (*out != NULL) return ENTAIL_OK;
    return refuse(resolver, place,
                  "'%s' has no schema, so its columns have no names. Declare one first, as in +%s(id: int), "
                  "or list the columns in round brackets",
                  relation, relation);
}

static Status find_position(const Resolver *resolver, const char *relation, const Heading *heading,
                            const NamedColumn *column, uint32_t *out) {
    if ((*out = heading_find(heading->names, heading->count, column->name)) < heading->count) return ENTAIL_OK;
    Suggestion suggestion = {.wanted = column->name};
    for (uint32_t i = 0; i < heading->count; i++) suggestion_offer(&suggestion, heading->names[i]);
    return refuse(resolver, column->place, "'%s' has no column '%.64s'%s", relation, column->name,
                  suggestion_or(&suggestion, ". .rel lists the columns"));
}

static Status check_may_lack(const Resolver *resolver, const char *relation, const Heading *heading,
                             uint32_t column, Place place) {
    if (heading->nullable[column]) return ENTAIL_OK;
    return refuse(resolver, place, "Column '%.64s' of '%s' needs a value: only one that takes null may be left out",
                  heading->names[column], relation);
}

static Status add_variable(Resolver *resolver, Fill fill, Term *out) {
    if (resolver->variables.count == VARIABLES_MAX)
        return refuse(resolver, out->place,
                      "A statement may have at most %d variables, with one for each column that it does not name",
                      VARIABLES_MAX);
    out->kind = fill == FILL_WILDCARD ? TERM_WILDCARD : TERM_VARIABLE;
    out->variable = (uint32_t)resolver->variables.count;
    TRY_ALLOC(ARENA_PUSH(resolver->arena, resolver->variables, fill == FILL_WILDCARD ? NULL : "_"));
    return ENTAIL_OK;
}

static Status pin_atom(const Resolver *resolver, Atom *atom) {
    const Headings *headings = resolver->headings;
    if (!headings->pins || atom->relation == NULL) return ENTAIL_OK;
    TRY(headings->find(headings->context, resolver->arena, atom->relation, &atom->heading));
    if (atom->heading != NULL && atom->heading->count != atom->term_count) atom->heading = NULL;
    return ENTAIL_OK;
}

/* `replaced`, if not NULL, has the values of the columns that are left out. */
static Status resolve_atom(Resolver *resolver, Fill fill, const Atom *replaced, Atom *atom) {
    const Heading *heading = NULL;
    TRY(find_heading(resolver, atom->relation, atom->place, &heading));
    ASSERT(heading != NULL);
    Term *terms = ARENA_ARRAY(resolver->arena, Term, heading->count);
    NamedColumn *named = arena_copy(resolver->arena, atom->named, atom->named_count * sizeof *named);
    TRY_ALLOC(terms && named);
    bool is_named[ARITY_MAX] = {false};
    for (uint32_t i = 0; i < atom->named_count; i++) {
        TRY(find_position(resolver, atom->relation, heading, &named[i], &named[i].position));
        terms[named[i].position] = *atom_written_term(atom, i);
        is_named[named[i].position] = true;
    }
    for (uint32_t i = 0; i < heading->count; i++) {
        if (is_named[i]) continue;
        if (replaced != NULL && replaced->term_count == heading->count) {
            terms[i] = replaced->terms[i];
            continue;
        }
        terms[i].place = atom->place;
        TRY(fill == FILL_NULL ? check_may_lack(resolver, atom->relation, heading, i, atom->place)
                              : add_variable(resolver, fill, &terms[i]));
    }
    *atom = (Atom){atom->relation, atom->place, terms, heading->count, atom->named_count, named, heading};
    return ENTAIL_OK;
}

/* As in SQL's UPDATE, what an insert leaves out stays as it is in the row that the statement deletes. */
static Status resolve_insert(Resolver *resolver, Atom *atom) {
    const Statement *statement = resolver->statement;
    const Atom *replaced = NULL;
    size_t deletes = 0;
    EACH(target, statement->targets, statement->target_count, const Target) {
        if (target->inserts || strcmp(target->atom.relation, atom->relation) != 0) continue;
        replaced = &target->atom;
        deletes++;
    }
    TRY(resolve_atom(resolver, FILL_NULL, replaced, atom));
    if (deletes < 2 || atom->named_count == atom->term_count) return ENTAIL_OK;
    return refuse(resolver, atom->place, "This deletes several rows of '%s', so the row that it inserts must name every column", atom->relation);
}

/* A delete that leaves columns out finds its rows, as one more atom of the body. */
static Status resolve_targets(Resolver *resolver) {
    Statement *statement = resolver->statement;
    Target *targets = arena_copy(resolver->arena, statement->targets, statement->target_count * sizeof *targets);
    TRY_ALLOC(statement->targets = targets);
    EACH(target, targets, statement->target_count, Target) {
        Atom *atom = &target->atom;
        if (atom->named == NULL || target->inserts) continue;
        TRY(resolve_atom(resolver, FILL_VARIABLE, NULL, atom));
        if (atom->named_count == atom->term_count) continue;
        if (statement->body_count == BODY_LITERALS_MAX)
            return refuse(resolver, atom->place, "A body may have at most %d parts", BODY_LITERALS_MAX);
        Literal *found = &statement->body[statement->body_count++];
        *found = (Literal){LITERAL_ATOM, atom->place, .atom = *atom};
        TRY_ALLOC(found->atom.terms = arena_copy(resolver->arena, atom->terms, atom->term_count * sizeof(Term)));
    }
    EACH(target, targets, statement->target_count, Target)
        if (target->atom.named != NULL && target->inserts) TRY(resolve_insert(resolver, &target->atom));
    return ENTAIL_OK;
}

static Status resolve_body(Resolver *resolver) {
    Statement *statement = resolver->statement;
    Literal *body = ARENA_ARRAY(resolver->arena, Literal, statement->body_count + statement->target_count);
    TRY_ALLOC(body);
    memcpy(body, statement->body, statement->body_count * sizeof *body);
    statement->body = body;
    for (uint32_t i = 0; i < statement->variable_count; i++)
        TRY_ALLOC(ARENA_PUSH(resolver->arena, resolver->variables, statement->variables[i]));
    EACH(literal, body, statement->body_count, Literal)
        TRY(literal->atom.named != NULL ? resolve_atom(resolver, FILL_WILDCARD, NULL, &literal->atom)
                                        : pin_atom(resolver, &literal->atom));
    if (statement->target_count > 0) TRY(resolve_targets(resolver));
    statement->variables = resolver->variables.items;
    statement->variable_count = (uint32_t)resolver->variables.count;
    if (statement->alternative_count + statement->target_count > 0) TRY(check_statement(resolver->arena, statement));
    return statement_refusal(statement, resolver->err);
}

/* `next` is the first of the computed values that no earlier row has. */
static Status resolve_row(Resolver *resolver, const Heading *heading, const Facts *given, size_t row, size_t *next) {
    Facts *facts = &resolver->statement->facts;
    const char *relation = resolver->statement->name;
    size_t first = row > 0 ? given->row_ends[row - 1] : 0;
    bool is_named[ARITY_MAX] = {false};
    const Term *computed[ARITY_MAX];
    for (size_t i = first; i < given->row_ends[row]; i++) {
        uint32_t column = 0;
        TRY(find_position(resolver, relation, heading, &given->named[i], &column));
        facts->values[row * heading->count + column] = given->values[i];
        is_named[column] = true;
        bool is_computed = *next < given->computed.count && given->computed.items[*next].index == i;
        computed[column] = is_computed ? &given->computed.items[(*next)++].term : NULL;
    }
    for (uint32_t i = 0; i < heading->count; i++) {
        if (!is_named[i] && resolver->statement->kind == STATEMENT_DELETE)
            return refuse(resolver, given->named[first].place,
                          "A list deletes whole rows, and this one lacks '%.64s'. To delete by some columns, write "
                          "-%s{%.64s: X} <- X in (...)",
                          heading->names[i], relation, given->named[first].name);
        if (!is_named[i]) TRY(check_may_lack(resolver, relation, heading, i, given->named[first].place));
        if (is_named[i] && computed[i] != NULL)
            TRY_ALLOC(ARENA_PUSH(resolver->arena, facts->computed, (ComputedValue){row * heading->count + i, *computed[i]}));
    }
    return ENTAIL_OK;
}

static Status resolve_rows(Resolver *resolver) {
    Statement *statement = resolver->statement;
    const Facts given = statement->facts;
    const Heading *heading = NULL;
    TRY(find_heading(resolver, statement->name, statement->place, &heading));
    ASSERT(heading != NULL);
    statement->facts = (Facts){ARENA_ARRAY(resolver->arena, Datum, given.row_count * heading->count),
                               .row_count = given.row_count, .arity = heading->count, .listed = given.listed};
    TRY_ALLOC(statement->facts.values);
    statement->names_columns = false;
    for (size_t row = 0, next = 0; row < given.row_count; row++) TRY(resolve_row(resolver, heading, &given, row, &next));
    return ENTAIL_OK;
}

Status statement_resolve(Arena *arena, const Headings *headings, const Statement *statement, const Statement **out,
                         Error *err) {
    *out = statement;
    if ((!statement->names_columns && !headings->pins) || statement->refusal != NULL) return ENTAIL_OK;
    Resolver resolver = {arena, headings, arena_copy(arena, statement, sizeof *statement), {0}, err};
    TRY_ALLOC(resolver.statement);
    TRY(statement->facts.named != NULL ? resolve_rows(&resolver) : resolve_body(&resolver));
    *out = resolver.statement;
    return ENTAIL_OK;
}

static bool has_earlier_heading(const Statement *statement, const Literal *literal) {
    for (const Literal *other = statement->body; other < literal; other++)
        if (other->atom.heading != NULL && strcmp(other->atom.relation, literal->atom.relation) == 0) return true;
    return false;
}

void unparse_headings(Buffer *out, const Statement *statement) {
    EACH_LITERAL(literal, statement) {
        const Heading *heading = literal->atom.heading;
        if (heading == NULL || has_earlier_heading(statement, literal)) continue;
        buffer_printf(out, HEADING_START "%s %" PRIu64, literal->atom.relation, heading->alterations);
        for (uint32_t i = 0; i < heading->count; i++) {
            buffer_printf(out, " %s", heading->names[i]);
            if (strcmp(heading->names[i], heading->origins[i]) != 0) buffer_printf(out, "=%s", heading->origins[i]);
        }
    }
}

Bytes without_headings(Bytes text) {
    const char *start = text.length > 0 ? memmem(text.data, text.length, HEADING_START, strlen(HEADING_START)) : NULL;
    return start != NULL ? (Bytes){text.data, (size_t)(start - text.data)} : text;
}

/* `text` ends in a zero. */
static Status read_heading(const void *text, Arena *arena, const char *relation, const Heading **out) {
    const char *start = arena_printf(arena, HEADING_START "%s ", relation);
    TRY_ALLOC(start);
    const char *line = strstr(text, start);
    *out = NULL;
    if (line == NULL) return ENTAIL_OK;
    line += strlen(start);
    char *words = arena_text(arena, (Bytes){line, strcspn(line, "\n")});
    Heading *heading = ARENA_NEW(arena, Heading);
    TRY_ALLOC(words && heading);
    LIST(const char *) names = {0}, origins = {0};
    heading->alterations = strtoull(strsep(&words, " "), NULL, 10);
    for (char *word; names.count < ARITY_MAX && (word = strsep(&words, " ")) != NULL;) {
        const char *name = strsep(&word, "=");
        TRY_ALLOC(ARENA_PUSH(arena, names, name) && ARENA_PUSH(arena, origins, word != NULL ? word : name));
    }
    heading->count = (uint32_t)names.count;
    heading->names = names.items;
    heading->origins = origins.items;
    *out = heading;
    return ENTAIL_OK;
}

Status resolve_as_written(Arena *arena, Bytes text, Statement **statement) {
    if ((*statement)->kind != STATEMENT_QUERY && !statement_is_rule(*statement)) return ENTAIL_CORRUPT;
    Headings headings = {read_heading, text.data + without_headings(text).length, true};
    const Statement *resolved = NULL;
    Status status = statement_resolve(arena, &headings, *statement, &resolved, &(Error){{0}});
    if (status == ENTAIL_OK) *statement = (Statement *)resolved;
    return status == ENTAIL_VALIDATION ? ENTAIL_CORRUPT : status;
}
