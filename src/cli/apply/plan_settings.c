/* Keys, expiries and vector indexes. */
#include <inttypes.h>

#include "cli/apply/plan.h"

/* Whether what the files leave out is to go. A relation whose schema only the graph has keeps its settings
 * with that schema. */
static bool files_decide(const Plan *plan, const char *name) {
    const Defined *wanted = definitions_find(plan->files, name),
                  *stored = definitions_find(plan->graph, name);
    if (wanted != NULL && (wanted->schema.statement != NULL || wanted->clauses.count > 0)) return true;
    return !plan->options->keeps_others && plan_schema(plan, name) == NULL && stored != NULL;
}

static bool is_same_column(const Plan *plan, const Versions *match, ColumnName wanted, ColumnName stored) {
    uint32_t position = schema_position(plan_schema(plan, match->wanted->name), wanted);
    if (position == ARITY_MAX) return wanted.name == NULL && stored.name == NULL;
    return match->former[position] != ARITY_MAX &&
           match->former[position] == schema_position(match->stored->schema.statement, stored);
}

/* For two keys, or two expiries. Either may be NULL. */
static bool has_same_columns(const Plan *plan, const Versions *match, const Statement *wanted,
                             const Statement *stored) {
    if (wanted == NULL || stored == NULL) return wanted == stored;
    bool is_same =
        wanted->key_count == stored->key_count && is_same_column(plan, match, wanted->column, stored->column);
    for (uint32_t i = 0; is_same && i < wanted->key_count; i++)
        is_same = is_same_column(plan, match, wanted->key[i], stored->key[i]);
    return is_same;
}

/* `command` is ".key" or ".expire". Returns whether the graph's setting is taken off, or a new one is set. */
static bool plan_setting(Plan *plan, const Versions *match, const char *command, const Declared *wanted,
                         const Declared *stored) {
    const char *name = match->stored->name, *pack = match->stored->pack;
    const Statement *new = wanted->statement, *old = stored->statement;
    if (new == NULL && (pack != NULL || match->stored->has_source || !files_decide(plan, name))) return false;
    bool stays = has_same_columns(plan, match, new, old);
    bool is_same = stays && (new == NULL || (new->has_keep == old->has_keep &&new->keep_ms == old->keep_ms));
    if (is_same && (new == NULL || !match->moves)) return false;
    if (old != NULL && pack != NULL)
        plan_remark(plan, &plan->faults, wanted->origin,
                    PLAN_TEXT(plan, "'%s' belongs to the pack '%s', so files may not change %s", name, pack,
                              stored->text));
    /* Settings go by position, and so do not follow columns that move. */
    bool goes_off = old != NULL && (!stays || match->moves);
    if (old != NULL)
        plan_step(plan,
                  (Step){PHASE_REMOVE, bytes_of(goes_off ? PLAN_TEXT(plan, "%s %s off", command, name) : ""),
                         .shown = is_same ? NULL : PLAN_TEXT(plan, "- %s", stored->text + 1)});
    if (new != NULL)
        plan_step(plan, (Step){PHASE_SETTINGS, new->source, wanted->origin,
                               is_same ? NULL : PLAN_TEXT(plan, "+ %s", wanted->text + 1), name});
    return goes_off || old == NULL || (new != NULL &&new->has_keep &&new->keep_ms == 0);
}

void plan_settings(Plan *plan, const Versions *match) {
    const Defined *wanted = match->wanted, *stored = match->stored;
    bool has_version = stored->key.statement != NULL && stored->key.statement->column.name != NULL;
    if (plan_setting(plan, match, ".key", &wanted->key, &stored->key) && has_version)
        plan_risk(plan, stored, stored->has_tombstones, wanted->key.origin,
                  PLAN_TEXT(plan,
                            "'%s' would forget its tombstones, so a late event could bring back a deleted "
                            "row. To keep them, declare %s",
                            stored->name, stored->key.text));
    if (plan_setting(plan, match, ".expire", &wanted->expiry, &stored->expiry) &&
        wanted->expiry.statement != NULL)
        plan_risk(plan, stored, stored->rows > 0, wanted->expiry.origin,
                  PLAN_TEXT(plan, "the %" PRIu64 " row(s) of '%s' would start to expire", stored->rows,
                            stored->name));
}

static bool is_same_index(const DeclaredIndex *a, const DeclaredIndex *b) {
    return a != NULL && b != NULL && strcmp(a->definition.relation, b->definition.relation) == 0 &&
           strcmp(a->definition.column, b->definition.column) == 0 &&
           memcmp(a->definition.options, b->definition.options, sizeof a->definition.options) == 0;
}

static const char *index_line(Plan *plan, char sign, const IndexDefinition *index) {
    return PLAN_TEXT(plan, "%c index %s on %s(%s)", sign, index->name, index->relation, index->column);
}

/* An index is made after the commit, so what can be is checked before it. */
static void check_index(Plan *plan, const DeclaredIndex *index) {
    const IndexDefinition *definition = &index->definition;
    const Statement *schema = plan_schema(plan, definition->relation);
    uint32_t column =
        schema != NULL ? schema_position(schema, (ColumnName){.name = definition->column}) : ARITY_MAX;
    if (column == ARITY_MAX ||
        (schema->columns[column].type != COLUMN_VECTOR && schema->columns[column].type != COLUMN_ANY))
        plan_remark(plan, &plan->faults, index->declared.origin,
                    PLAN_TEXT(plan, "no schema gives '%s' a column '%s' of vectors", definition->relation,
                              definition->column));
}

void plan_indexes(Plan *plan) {
    EACH_ITEM(stored, plan->graph->indexes, const DeclaredIndex) {
        const DeclaredIndex *wanted = definitions_index(plan->files, stored->definition.name);
        if (wanted != NULL ? is_same_index(wanted, stored) : !files_decide(plan, stored->definition.relation))
            continue;
        plan_step(plan, (Step){PHASE_DROP_INDEXES,
                               bytes_of(PLAN_TEXT(plan, ".index drop %s", stored->definition.name)),
                               .shown = index_line(plan, '-', &stored->definition)});
    }
    EACH_ITEM(wanted, plan->files->indexes, const DeclaredIndex) {
        check_index(plan, wanted);
        if (!is_same_index(wanted, definitions_index(plan->graph, wanted->definition.name)))
            plan_step(plan, (Step){PHASE_INDEXES, wanted->declared.statement->source, wanted->declared.origin,
                                   index_line(plan, '+', &wanted->definition), NULL});
    }
}
