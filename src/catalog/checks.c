/* The checks of catalog/scope.h. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "catalog/scope.h"
#include "catalog/vector_index.h"
#include "lang/message.h"
#include "lang/suggest.h"
#include "value/print.h"

static const char *plural(uint32_t count) { return count == 1 ? "" : "s"; }

Status scope_check_arity(const Scope *scope, const char *name, uint32_t arity, Error *err) {
    uint32_t known = 0;
    if (!scope_arity(scope, name, &known) || known == arity) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "Arity mismatch for relation '%s': it has %u column%s, not %u",
                     name, known, plural(known), arity);
}

Status scope_check_body(const Scope *scope, const Statement *statement, Error *err) {
    EACH_LITERAL(literal, statement) {
        const Atom *atom = &literal->atom;
        VectorIndex index;
        if (atom_is_search(atom) && !statement_is_rule(statement) && statement->refusal == NULL)
            TRY(index_find(scope->catalog, atom->terms[SEARCH_TERM_INDEX].constant.text, &index, err));
        if (literal->kind == LITERAL_ATOM && name_is_hidden(atom->relation))
            TRY(check_tombstones(scope->catalog, atom->relation, atom->term_count, &(const Relation *){NULL},
                                 err));
        if (!literal_reads_relation(literal) ||
            scope_check_arity(scope, atom->relation, atom->term_count, err) == ENTAIL_OK)
            continue;
        Arena arena = arena_make(scope->catalog->memory);
        const char *cause =
            arena_printf(&arena, "%s. Give one argument for each column, with _ for any value", err->message);
        const char *message = cause != NULL ? message_at(&arena, statement, atom->place, cause) : NULL;
        if (message != NULL) error_set(err, ENTAIL_VALIDATION, "%s", message);
        arena_free(&arena);
        return ENTAIL_VALIDATION;
    }
    return ENTAIL_OK;
}

static bool overlay_fixes_arity(const Overlay *overlay, const char *name) {
    for (; overlay != NULL; overlay = overlay->below)
        if (map_get(&overlay->fact_by_name, bytes_of(name)) != NULL ||
            declarations_find(&overlay->rules, name) != NULL)
            return true;
    return false;
}

Status scope_check_schema(const Scope *scope, const Statement *schema, Error *err) {
    const Relation *relation = catalog_find(scope->catalog, schema->name);
    bool fixed = schema->kind == STATEMENT_SCHEMA
                     ? relation != NULL && (relation->has_facts || relation->clauses.count > 0 ||
                                            relation->settings.count > 0)
                     : relation_has_arity(relation) || overlay_fixes_arity(scope->overlay, schema->name);
    return fixed ? scope_check_arity(scope, schema->name, schema->arity, err) : ENTAIL_OK;
}

Status scope_check_type_names(const Scope *scope, const Statement *statement, Error *err) {
    const Declarations *types = &scope->catalog->types;
    EACH(column, statement->columns, statement->arity, const Column) {
        if (column->type_name == NULL || declarations_find(types, column->type_name) != NULL) continue;
        Suggestion suggestion = {.wanted = column->type_name};
        for (size_t i = 0; i < types->count; i++)
            suggestion_offer(&suggestion, types->items[i]->statement->name);
        if (word_matches(bytes_of(column->type_name), "decimal")) suggestion.best = "decimal";
        if (suggestion.best != NULL)
            return error_set(err, ENTAIL_VALIDATION, "Unknown type '%s' for '%s'. Did you mean '%s'?",
                             column->type_name, column->name, suggestion.best);
        return error_set(err, ENTAIL_VALIDATION,
                         "Unknown type '%s' for '%s'. Declare it first, as in type %s: int, or write any",
                         column->type_name, column->name, column->type_name);
    }
    return ENTAIL_OK;
}

static bool is_same_name(const char *a, const char *b) {
    for (;; a++, b++) {
        while (*a == '_') a++;
        while (*b == '_') b++;
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b)) return false;
        if (*a == '\0') return true;
    }
}

Status schema_check_position(const Statement *schema, const char *name, size_t position, Error *err) {
    if (position < schema->arity && is_same_name(schema->columns[position].name, name)) return ENTAIL_OK;
    for (uint32_t i = 0; i < schema->arity; i++)
        if (is_same_name(schema->columns[i].name, name))
            return error_set(
                err, ENTAIL_CONFLICT,
                "'%s' is column %u of '%s' in the graph, and not column %zu. Values go by position, "
                "so put the columns in the order that .rel shows",
                schema->columns[i].name, i + 1, schema->name, position + 1);
    return ENTAIL_OK;
}

static bool meets_refinement(const Column *column, Datum value) {
    if (column->not_empty) return value.text.length > 0;
    if (column->least.type == TYPE_NULL) return true;
    ColumnType exact = column->type == COLUMN_DECIMAL ? COLUMN_DECIMAL : COLUMN_ANY;
    value = column_convert(exact, value);
    return !(value.type == TYPE_FLOAT && isnan(value.real)) &&
           datum_compare_numbers(column_convert(exact, column->least), value) <= 0 &&
           datum_compare_numbers(value, column_convert(exact, column->most)) <= 0;
}

static bool has_column_type(const Column *column, Datum value) {
    switch (column->type) {
    case COLUMN_INT:
    case COLUMN_TIMESTAMP: return value.type == TYPE_INT;
    case COLUMN_FLOAT: return datum_is_number(value);
    case COLUMN_DECIMAL: return datum_to_decimal(value, &(Decimal){0});
    case COLUMN_STRING: return value.type == TYPE_STRING;
    case COLUMN_BOOL: return value.type == TYPE_BOOL;
    case COLUMN_VECTOR:
        return value.type == TYPE_VECTOR &&
               (column->dimension == 0 || column->dimension == value.vector.count);
    default: return value.type != TYPE_DECIMAL;
    }
}

bool column_takes(const Column *column, Datum value) {
    return (value.type == TYPE_NULL && column->nullable) ||
           (has_column_type(column, value) && meets_refinement(column, value));
}

static const char *advice_for(const Column *column, Datum value) {
    if (value.type == TYPE_NULL) return ". To allow it, end the column's type with '?'";
    if (has_column_type(column, value)) return "";
    if (value.type == TYPE_DECIMAL)
        return ". Declare the column decimal, or convert the value with round, to_float or to_string";
    if (column->type != COLUMN_DECIMAL) return "";
    if (value.type == TYPE_STRING) return ". Write it without quotes, or use to_decimal";
    return value.type == TYPE_FLOAT ? ", which has more than the 38 digits of a decimal" : "";
}

Status schema_check_value(const Statement *schema, size_t row, uint32_t column, Datum value, Error *err) {
    if (schema == NULL || column_takes(&schema->columns[column], value)) return ENTAIL_OK;
    char place[40] = "";
    char length[DECIMAL_TEXT_BYTES_MAX + 2] = "";
    if (row != 0) (void)snprintf(place, sizeof place, " in row %zu", row);
    if (value.type == TYPE_VECTOR) (void)snprintf(length, sizeof length, "(%zu)", value.vector.count);
    if (has_column_type(&schema->columns[column], value)) {
        if (value.type == TYPE_INT) (void)snprintf(length, sizeof length, " %" PRId64, value.integer);
        if (value.type == TYPE_FLOAT) (void)snprintf(length, sizeof length, " %.15g", value.real);
        if (value.type == TYPE_DECIMAL) {
            length[0] = ' ';
            decimal_format(decimal_in(value), length + 1);
        }
        if (value.type == TYPE_STRING) (void)snprintf(length, sizeof length, " \"\"");
    }
    return error_set(err, ENTAIL_VALIDATION,
                     "Insert rejected for '%s': column '%s' takes %s, but got %s%s%s%s", schema->name,
                     schema->columns[column].name, schema->columns[column].full_text, type_name(value.type),
                     length, place, advice_for(&schema->columns[column], value));
}

/* Calls `test` on each clause in scope until it holds. */
typedef bool ClauseTest(const Statement *clause, const Statement *rule);

static bool any_of(const Declarations *clauses, ClauseTest *test, const Statement *rule) {
    for (size_t i = 0; i < clauses->count; i++)
        if (test(clauses->items[i]->statement, rule)) return true;
    return false;
}

static bool any_session_clause(const Scope *scope, ClauseTest *test, const Statement *rule) {
    for (const Overlay *overlay = scope->overlay; overlay != NULL; overlay = overlay->below)
        if (any_of(&overlay->rules, test, rule)) return true;
    return false;
}

static const Aggregate *aggregate_of(const Statement *rule) {
    const Term *term = rule_aggregate(rule);
    return term != NULL ? &term->aggregate : NULL;
}

static bool ranks_otherwise(const Statement *clause, const Statement *rule) {
    const Aggregate *a = aggregate_of(clause);
    const Aggregate *b = aggregate_of(rule);
    if (a == NULL || b == NULL || strcmp(clause->name, rule->name) != 0) return false;
    if (!aggregate_is_ranking(a->kind) && !aggregate_is_ranking(b->kind)) return false;
    return a->kind != b->kind || a->k != b->k || a->bound != b->bound || a->descending != b->descending;
}

static bool reads_head_of(const Statement *clause, const Statement *rule) {
    EACH_LITERAL(literal, clause)
        if (literal_reads_relation(literal) && strcmp(literal->atom.relation, rule->name) == 0) return true;
    return false;
}

static bool is_read_by(const Statement *clause, const Statement *rule) { return reads_head_of(rule, clause); }

/* Whether a clause of the relation, other than its last, reads `name` plainly. */
static bool already_reads(const Relation *relation, const char *name) {
    for (size_t i = 0; relation != NULL && i + 1 < relation->clauses.count; i++) {
        const Statement *clause = relation->clauses.items[i]->statement;
        for (uint32_t j = 0; j < clause->body_count; j++)
            if (clause->body[j].kind == LITERAL_ATOM && strcmp(clause->body[j].atom.relation, name) == 0)
                return true;
    }
    return false;
}

/* A rule can close a cycle only if other rules read it and it adds a dependency on a rule. Testing that first
 * avoids a graph search for each clause of a long chain. */
static bool may_close_cycle(const Scope *scope, const Statement *rule) {
    const Relation *head = catalog_find(scope->catalog, rule->name);
    bool reads_rules = any_session_clause(scope, is_read_by, rule);
    for (const Literal *literal = rule->body; !reads_rules && literal < rule->body + rule->body_count;
         literal++) {
        const Relation *read =
            literal_reads_relation(literal) ? catalog_find(scope->catalog, literal->atom.relation) : NULL;
        if (read == NULL || read->clauses.count == 0) continue;
        reads_rules =
            literal_negates(literal) || aggregate_of(rule) != NULL || !already_reads(head, read->name);
    }
    if (!reads_rules) return false;
    for (size_t i = 0; i < scope->catalog->relations.count; i++)
        if (any_of(&scope->catalog->relations.items[i]->clauses, reads_head_of, rule)) return true;
    return any_session_clause(scope, reads_head_of, rule);
}

static Status describe_alone(void *context, Arena *arena, const char *name, uint32_t arity, Definition *out) {
    const Statement *rule = context;
    if (rule->arity == arity && strcmp(rule->name, name) == 0)
        TRY_ALLOC(ARENA_PUSH(arena, out->clauses, rule));
    return ENTAIL_OK;
}

Status scope_check_rule(Scope *scope, Store *store, Memory *memory, const Statement *rule, Error *err) {
    const Relation *relation = catalog_find(scope->catalog, rule->name);
    if (aggregate_of(rule) != NULL &&
        ((relation != NULL && any_of(&relation->clauses, ranks_otherwise, rule)) ||
         any_session_clause(scope, ranks_otherwise, rule)))
        return error_set(
            err, ENTAIL_VALIDATION,
            "Conflicting aggregation: another clause of '%s' aggregates in another way. Clauses that rank "
            "must agree on "
            "the kind of ranking, its numbers and its direction; use a relation of its own for this one.",
            rule->name);
    Rulebook rulebook = may_close_cycle(scope, rule)
                            ? scope_rulebook(scope)
                            : (Rulebook){.describe = describe_alone, .context = (void *)rule};
    rulebook.column_types = NULL; /* They have no bearing on cycles. */
    return logical_plan_check(memory, store, rulebook, rule->name, rule->arity, err);
}
