/* From a relation's schema in the graph to the one in the files. Columns are matched by name. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/apply/plan.h"
#include "lang/unparse.h"
#include "value/print.h"

typedef struct {
    Plan *plan;
    Versions *match;
    const char *name;
    const Statement *old, *new;
    Origin origin;
    bool is_kept[ARITY_MAX]; /* For each old column. */
} Change;

uint32_t schema_position(const Statement *schema, ColumnName column) {
    if (column.name == NULL) return column.position > 0 ? column.position - 1 : ARITY_MAX;
    for (uint32_t i = 0; i < (schema != NULL ? schema->arity : ARITY_MAX); i++) {
        char plain[sizeof "col255"];
        (void)snprintf(plain, sizeof plain, "col%u", (uint8_t)i);
        if (strcmp(schema != NULL ? schema->columns[i].name : plain, column.name) == 0) return i;
    }
    return ARITY_MAX;
}

static uint32_t position_of(const Statement *schema, const char *name) {
    return schema_position(schema, (ColumnName){.name = name});
}

static void add_step(const Change *change, const char *text, const char *shown) {
    plan_step(change->plan, (Step){PHASE_SCHEMAS, bytes_of(text), change->origin, shown, change->name});
}

static void fail(const Change *change, const char *cause) {
    plan_remark(change->plan, &change->plan->faults, change->origin, cause);
}

/* A renaming counts until the graph has the new name, so the same flags can be given again. */
static void match_columns(Change *change) {
    uint32_t *former = change->match->former;
    for (uint32_t i = 0; i < change->new->arity; i++) former[i] = ARITY_MAX;
    EACH_ITEM(rename, change->plan->options->renames, const ColumnOption) {
        uint32_t from = position_of(change->old, rename->column),
                 to = position_of(change->new, rename->value);
        if (strcmp(rename->relation, change->name) != 0 ||
            position_of(change->old, rename->value) != ARITY_MAX)
            continue;
        if (from == ARITY_MAX || to == ARITY_MAX || change->is_kept[from] || former[to] != ARITY_MAX) {
            fail(change, PLAN_TEXT(change->plan, "--rename: '%s' has no column '%s' to call '%s'",
                                   change->name, rename->column, rename->value));
            continue;
        }
        former[to] = from;
        change->is_kept[from] = true;
    }
    for (uint32_t i = 0; i < change->new->arity; i++) {
        uint32_t from = position_of(change->old, change->new->columns[i].name);
        if (former[i] != ARITY_MAX || from == ARITY_MAX || change->is_kept[from]) continue;
        former[i] = from;
        change->is_kept[from] = true;
    }
}

/* The advice for an old column that goes while a new one comes, or "". */
static const char *renaming_advice(const Change *change, uint32_t old) {
    uint32_t new = old < change->new->arity && change->match->former[old] == ARITY_MAX ? old : 0;
    while (new < change->new->arity && change->match->former[new] != ARITY_MAX) new ++;
    if (new == change->new->arity) return "";
    return PLAN_TEXT(change->plan, ". If it is now called '%s', add --rename %s.%s=%s",
                     change->new->columns[new].name, change->name, change->old->columns[old].name,
                     change->new->columns[new].name);
}

/* Whether the columns can be reached with .rel alter, which keeps their order and adds at the end. */
static bool check_order(const Change *change) {
    const uint32_t *former = change->match->former;
    uint32_t later = 1;
    while (later < change->new->arity && former[later - 1] <= former[later]) later++;
    change->match->moves = later < change->new->arity;
    if (!change->match->moves || change->match->stored->rows == 0) return true;
    uint32_t gone = 0;
    while (gone < change->old->arity && change->is_kept[gone]) gone++;
    fail(change,
         PLAN_TEXT(change->plan,
                   "'%s' has rows, so '%s' cannot come before '%s'. Keep the order of its columns, and put "
                   "new ones last%s",
                   change->name, change->new->columns[later - 1].name, change->new->columns[later].name,
                   gone < change->old->arity
                       ? PLAN_TEXT(change->plan, ". The files lack '%s'%s", change->old->columns[gone].name,
                                   renaming_advice(change, gone))
                       : ""));
    return false;
}

/* The column with its named type spelled out, as far as its values go. */
static Column meaning_of(const Plan *plan, Column column) {
    for (size_t left = plan->files->types.count + plan->graph->types.count;
         column.type_name != NULL && left > 0; left--) {
        const Declared *type = definitions_type(plan->files, column.type_name);
        if (type == NULL) type = definitions_type(plan->graph, column.type_name);
        if (type == NULL) break;
        bool nullable = column.nullable;
        column = *type->statement->columns;
        column.nullable |= nullable;
    }
    return column;
}

/* A shell takes the quotes off a string, so a column of strings needs none. */
static const char *fill_literal(Plan *plan, const Column *meaning, const char *value) {
    if (meaning->type != COLUMN_STRING || value[0] == '"') return value;
    Buffer text = buffer_make(cli_memory());
    print_literal(&text, datum_string(bytes_of(value)));
    return plan_keep(plan, buffer_move(&text, &plan->arena).data);
}

static bool is_one_statement(Plan *plan, const char *text) {
    Program *program FREED_BY(program_release) = NULL;
    plan->failed |= program_parse(cli_memory(), bytes_of(text), NULL, &program) != ENTAIL_OK;
    return program != NULL && program->error_count == 0 && program->count == 1;
}

static void add_column(const Change *change, const Column *column) {
    Plan *plan = change->plan;
    Column meaning = meaning_of(plan, *column);
    const char *fill = "";
    EACH_ITEM(option, plan->options->fills, const ColumnOption)
        if (strcmp(option->relation, change->name) == 0 && strcmp(option->column, column->name) == 0)
            fill = PLAN_TEXT(plan, " = %s", fill_literal(plan, &meaning, option->value));
    const char *text =
        PLAN_TEXT(plan, ".rel alter %s add %s: %s%s", change->name, column->name, column->full_text, fill);
    if (!is_one_statement(plan, text))
        fail(change, PLAN_TEXT(plan, "--fill %s.%s%s is not a value, such as 0, true or \"text\"",
                               change->name, column->name, fill));
    if (fill[0] == '\0' && change->match->stored->rows > 0 && !meaning.nullable && meaning.type != COLUMN_ANY)
        fail(change,
             PLAN_TEXT(plan,
                       "the %" PRIu64
                       " row(s) of '%s' need a value for the new column '%s'. End its type with '?' "
                       "for null, or add --fill %s.%s=VALUE",
                       change->match->stored->rows, change->name, column->name, change->name, column->name));
    add_step(change, text,
             PLAN_TEXT(plan, "+ column %s.%s: %s%s", change->name, column->name, column->full_text, fill));
}

static void drop_column(const Change *change, uint32_t position) {
    Plan *plan = change->plan;
    const Defined *stored = change->match->stored;
    const Column *column = &change->old->columns[position];
    add_step(change, PLAN_TEXT(plan, ".rel alter %s drop %s", change->name, column->name),
             PLAN_TEXT(plan, "- column %s.%s: %s", change->name, column->name, column->full_text));
    plan_risk(plan, stored, stored->rows > 0, change->origin,
              PLAN_TEXT(plan, "the column '%s' of '%s' would be dropped from %" PRIu64 " row(s)%s",
                        column->name, change->name, stored->rows, renaming_advice(change, position)));
}

static void alter_columns(const Change *change) {
    Plan *plan = change->plan;
    const uint32_t *former = change->match->former;
    for (uint32_t i = 0; i < change->new->arity; i++) {
        if (former[i] == ARITY_MAX) continue;
        const Column *was = &change->old->columns[former[i]], *is = &change->new->columns[i];
        if (strcmp(was->name, is->name) != 0)
            add_step(change, PLAN_TEXT(plan, ".rel alter %s rename %s %s", change->name, was->name, is->name),
                     PLAN_TEXT(plan, "~ column %s.%s, was %s", change->name, is->name, was->name));
        if (strcmp(was->full_text, is->full_text) != 0)
            add_step(change, "",
                     PLAN_TEXT(plan, "~ column %s.%s: %s, was %s", change->name, is->name, is->full_text,
                               was->full_text));
    }
    /* Adding comes first, since a relation cannot be without a column. */
    for (uint32_t i = 0; i < change->new->arity; i++)
        if (former[i] == ARITY_MAX) add_column(change, &change->new->columns[i]);
    for (uint32_t i = 0; i < change->old->arity; i++)
        if (!change->is_kept[i]) drop_column(change, i);
    if (change->match->moves)
        add_step(change, "", PLAN_TEXT(plan, "~ order of columns %s", change->match->wanted->schema.text));
}

static bool only_adds(const Change *change) {
    bool adds = change->new->arity >= change->old->arity;
    for (uint32_t i = 0; adds && i < change->old->arity; i++)
        adds = strcmp(change->old->columns[i].name, change->new->columns[i].name) == 0 &&
               strcmp(change->old->columns[i].full_text, change->new->columns[i].full_text) == 0;
    return adds;
}

/* Rows that were stored with no schema have the first columns of the new one. */
static void declare_first_columns(Change *change, Statement *first) {
    *first = *change->new;
    first->arity = change->match->stored->arity;
    Buffer text = buffer_make(cli_memory());
    unparse_statement(&text, first);
    const char *schema = plan_keep(change->plan, buffer_move(&text, &change->plan->arena).data);
    add_step(change, PLAN_TEXT(change->plan, "+%s", schema), PLAN_TEXT(change->plan, "+ schema %s", schema));
    change->old = first;
}

/* For a relation that the files give no schema. */
static void check_arity(Plan *plan, const Versions *match) {
    const Defined *wanted = match->wanted, *stored = match->stored;
    const Declared *clause = wanted->clauses.count > 0 ? wanted->clauses.items : NULL;
    if (clause == NULL || stored->arity == 0 || clause->statement->arity == stored->arity) return;
    plan_reshape(plan, wanted->name);
    if (stored->schema.statement != NULL)
        plan_remark(
            plan, &plan->faults, clause->origin,
            PLAN_TEXT(plan, "this rule does not fit the graph's schema %s. Declare its new one in the files",
                      stored->schema.text));
}

void plan_columns(Plan *plan, Versions *match) {
    const Declared *wanted = &match->wanted->schema;
    const Defined *stored = match->stored;
    Change change = {
        plan, match, stored->name, stored->schema.statement, wanted->statement, .origin = wanted->origin};
    for (uint32_t i = 0; i < ARITY_MAX; i++) match->former[i] = i;
    if (change.new == NULL) check_arity(plan, match);
    if (change.new == NULL || (change.old != NULL && strcmp(stored->schema.text, wanted->text) == 0)) return;
    plan_reshape(plan, change.name);
    Statement first;
    if (change.old == NULL && stored->arity > 0 && stored->arity < change.new->arity && !stored->is_rule)
        declare_first_columns(&change, &first);
    if (change.old != NULL && stored->pack != NULL && !only_adds(&change)) {
        fail(&change,
             PLAN_TEXT(plan, "'%s' belongs to the pack '%s', so files may only add columns to %s",
                       change.name, stored->pack, stored->schema.text != NULL ? stored->schema.text : "it"));
    } else if (change.old != NULL) {
        match_columns(&change);
        if (check_order(&change)) alter_columns(&change);
    }
    const char *shown = change.old == NULL ? PLAN_TEXT(plan, "+ schema %s", wanted->text) : NULL;
    plan_step(plan, (Step){PHASE_SCHEMAS, change.new->source, change.origin, shown, change.name});
}
