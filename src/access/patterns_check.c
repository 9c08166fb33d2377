/* The switches refuse by default, so that what the language gains is closed until it is allowed here. */
#include <math.h>

#include "access/patterns.h"
#include "catalog/vector_index.h"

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
    return fixed->kind == TERM_WILDCARD || (fixed->kind == TERM_CONSTANT && term->kind == TERM_CONSTANT &&
                                            is_same_constant(fixed->constant, term->constant));
}

static bool covers_by_position(const Atom *pattern, const Atom *atom) {
    bool covers = pattern->term_count == atom->term_count;
    for (uint32_t i = 0; covers && i < atom->term_count; i++)
        covers = fixes(&pattern->terms[i], &atom->terms[i]);
    return covers;
}

/* The column of a pattern's nth term; the relation's arity if its schema has none of that name. */
static uint32_t column_of(const Atom *pattern, uint32_t nth, const Relation *relation) {
    if (pattern->named == NULL) return nth;
    const Column *columns = relation->schema->statement->columns;
    uint32_t column = 0;
    while (column < relation->arity && strcmp(columns[column].name, pattern->named[nth].name) != 0) column++;
    return column;
}

/* A name that a column got after the key was made may have meant another. */
static bool covers_by_name(const Patterns *patterns, const Atom *pattern, const Atom *atom,
                           const Relation *relation) {
    if (relation == NULL || relation->schema == NULL || relation->arity != atom->term_count) return false;
    for (uint32_t i = 0; i < pattern->named_count; i++) {
        uint32_t column = column_of(pattern, i, relation);
        if (column == relation->arity || !fixes(&pattern->terms[i], &atom->terms[column])) return false;
        const Setting *origin = relation_origin(relation, column);
        if (origin != NULL && (int64_t)origin->numbers[0] >= patterns->made_ms) return false;
    }
    return true;
}

/* Whether a column that the pattern fixes has given its name to another, or taken another's. If the relation
 * had no schema when the pattern was made, any new layout may have done that. */
static bool has_moved(const Patterns *patterns, const Atom *pattern, const Catalog *catalog) {
    const Relation *relation = catalog_find(catalog, pattern->relation);
    if (relation == NULL || relation->schema == NULL) return false;
    const Statement *schema = relation->schema->statement;
    bool knows_names = false;
    EACH(former, patterns->program->statements + 1, patterns->program->count - 1, const Statement) {
        if (strcmp(former->name, schema->name) != 0) continue;
        knows_names = true;
        for (uint32_t i = 0; i < former->arity && i < pattern->term_count; i++)
            for (uint32_t j = 0; j < schema->arity && j < pattern->term_count; j++)
                if (i != j && strcmp(former->columns[i].name, schema->columns[j].name) == 0 &&
                    (pattern->terms[i].kind != TERM_WILDCARD || pattern->terms[j].kind != TERM_WILDCARD))
                    return true;
    }
    bool fixes_any = false;
    EACH(term, pattern->terms, pattern->term_count, const Term) fixes_any |= term->kind != TERM_WILDCARD;
    return fixes_any && !knows_names &&
           (int64_t)catalog_layout_changed_ms(catalog, schema->name) >= patterns->made_ms;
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
    return !has_shifted && covers_by_position(pattern, atom) && !has_moved(patterns, pattern, catalog);
}

static bool may_use(const Patterns *patterns, const Literal *literal, const Catalog *catalog) {
    switch (literal->kind) {
    case LITERAL_ATOM:
    case LITERAL_NEGATION:
        EACH_LITERAL(pattern, patterns->command)
            if (covers(patterns, &pattern->atom, &literal->atom, catalog)) return true;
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

static Status check_body(const Patterns *patterns, const Catalog *catalog, const Statement *statement,
                         Error *err) {
    for (uint32_t i = 0; i < statement->body_count; i++) {
        const Literal *literal = &statement->body[i];
        if (may_use(patterns, literal, catalog)) continue;
        return error_set(err, ENTAIL_ACCESS_DENIED,
                         "Permission denied: the atom at line %u, column %u must fit one of this key's "
                         "patterns, with its constants written out: %s",
                         literal->place.line, literal->place.column, patterns->text);
    }
    return ENTAIL_OK;
}

Status patterns_check_query(const Patterns *patterns, const Statement *query, Error *err) {
    return check_body(patterns, NULL, query, err);
}

static bool holds_column(const Setting *key, uint32_t column) {
    for (uint32_t i = 0; i < key->column_count; i++)
        if (key->columns[i] == column) return true;
    return false;
}

/* A row takes the place of another with its key, and in a vector index of another with its id. If the two
 * could have different owners, the write would have to either replace a stranger's row, or reveal it by
 * failing. So every column that the pattern fixes must be part of both. `err` may be written in any case. */
static bool stays_within(const Atom *pattern, const Relation *relation, bool inserts, Error *err) {
    bool replaces = inserts || relation_setting(relation, SETTING_VERSION) != NULL;
    const Setting *key = replaces ? relation_setting(relation, SETTING_KEY) : NULL;
    for (uint32_t i = 0; relation != NULL && i < pattern->term_count; i++) {
        if (pattern->terms[i].kind == TERM_WILDCARD) continue;
        uint32_t column = column_of(pattern, i, relation);
        const char *rival = key != NULL && !holds_column(key, column) ? "its key"
                            : inserts && column != 0 && relation_is_indexed(relation)
                                ? "the id of its vector index"
                                : NULL;
        if (rival == NULL) continue;
        error_set(err, ENTAIL_ACCESS_DENIED,
                  "Permission denied: a write to '%s' could replace somebody else's row, since column %u is "
                  "fixed by this key's pattern and is not part of %s.",
                  relation->name, column + 1, rival);
        return false;
    }
    return true;
}

static Status refuse_write(const Patterns *patterns, const Statement *write, Error *err) {
    return error_set(err, ENTAIL_ACCESS_DENIED,
                     "Permission denied: each row that line %u writes must fit one of the patterns after "
                     "'writes', with its constants written out: %s",
                     write->place.line, patterns->clauses);
}

/* With no catalog, only the relation's name is checked. */
static Status check_written(const Patterns *patterns, const Catalog *catalog, const Statement *write,
                            const Atom *atom, bool inserts, Error *err) {
    bool is_covered = false;
    EACH(target, patterns->command->targets, patterns->command->target_count, const Target) {
        if (catalog == NULL && strcmp(target->atom.relation, atom->relation) == 0) return ENTAIL_OK;
        if (catalog == NULL || !covers(patterns, &target->atom, atom, catalog)) continue;
        if (stays_within(&target->atom, catalog_find(catalog, atom->relation), inserts, err))
            return ENTAIL_OK;
        is_covered = true;
    }
    return is_covered ? ENTAIL_ACCESS_DENIED : refuse_write(patterns, write, err);
}

static Status check_rows(const Patterns *patterns, const Catalog *catalog, const Statement *write,
                         Error *err) {
    const Facts *facts = &write->facts;
    Term terms[ARITY_MAX];
    Atom atom = {write->name, .terms = terms, .term_count = facts->arity};
    if (catalog == NULL) return check_written(patterns, NULL, write, &atom, false, err);
    if (facts->uneven_row != 0) return refuse_write(patterns, write, err);
    for (size_t row = 0, at = 0, computed = 0; row < facts->row_count; row++) {
        for (uint32_t i = 0; i < facts->arity; i++, at++) {
            bool is_computed =
                computed < facts->computed.count && facts->computed.items[computed].index == at;
            terms[i] = (Term){is_computed ? TERM_CALL : TERM_CONSTANT, .constant = facts->values[at]};
            computed += is_computed;
        }
        TRY(check_written(patterns, catalog, write, &atom, write->kind == STATEMENT_INSERT, err));
    }
    return ENTAIL_OK;
}

Status patterns_check_write(const Patterns *patterns, const Catalog *catalog, const Statement *write,
                            Error *err) {
    TRY(check_body(patterns, catalog, write, err));
    switch (write->kind) {
    case STATEMENT_INSERT:
    case STATEMENT_DELETE: return check_rows(patterns, catalog, write, err);
    case STATEMENT_DELETE_IF: return check_written(patterns, catalog, write, &write->body->atom, false, err);
    case STATEMENT_UPDATE:
        for (uint32_t i = 0; i < write->target_count; i++)
            TRY(check_written(patterns, catalog, write, &write->targets[i].atom, write->targets[i].inserts,
                              err));
        return ENTAIL_OK;
    default: return refuse_write(patterns, write, err);
    }
}

static Status refuse_statement(const Patterns *patterns, const Statement *statement, Error *err) {
    return error_set(
        err, ENTAIL_ACCESS_DENIED, "Permission denied: this key may only %s, and line %u does %s.",
        patterns->command->target_count > 0 ? "query, subscribe and write facts" : "query and subscribe",
        statement->place.line, patterns->command->target_count > 0 ? "none of those" : "neither");
}

Status patterns_check_program(const Patterns *patterns, const Program *program, Error *err) {
    EACH(statement, program->statements, program->count, const Statement) {
        switch (statement->kind) {
        case STATEMENT_QUERY: TRY(patterns_check_query(patterns, statement, err)); break;
        case COMMAND_SUBSCRIBE: TRY(patterns_check_query(patterns, statement->inner, err)); break;
        case COMMAND_UNSUBSCRIBE: break;
        case STATEMENT_INSERT:
        case STATEMENT_DELETE:
        case STATEMENT_DELETE_IF:
        case STATEMENT_UPDATE:
            if (patterns->command->target_count == 0) return refuse_statement(patterns, statement, err);
            TRY(patterns_check_write(patterns, NULL, statement, err));
            break;
        default: return refuse_statement(patterns, statement, err);
        }
    }
    return ENTAIL_OK;
}
