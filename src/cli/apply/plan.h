/* The statements that make a graph's definitions those of the files. Working them out needs no connection.
 *
 * Ownership   A plan borrows its options and both sets of definitions. */
#pragma once

#include "cli/apply/definitions.h"

/* The value of --rename or --fill: RELATION.COLUMN=VALUE. */
typedef struct {
    const char *relation, *column, *value;
} ColumnOption;

typedef LIST(ColumnOption) ColumnOptions;

typedef struct {
    bool allows_loss, keeps_others;
    bool is_dry, is_quiet;
    uint64_t rows_shown; /* By a dry run, of each rule and direction. 0 is all. */
    ColumnOptions renames, fills;
} ApplyOptions;

/* The order in which steps run. */
typedef enum {
    PHASE_REMOVE, /* Clauses, keys and expiries, so that none holds on to a column. */
    PHASE_TYPES,
    PHASE_SCHEMAS,
    PHASE_SETTINGS,
    PHASE_FACTS,
    PHASE_CLAUSES,
    PHASE_DROP_RELATIONS, /* The last of the transaction. A what-if cannot try it. */
    PHASE_DROP_INDEXES,  /* The steps of these two cannot join a transaction, and each is sent by itself. */
    PHASE_INDEXES,
} Phase;

typedef struct {
    Phase phase;
    Bytes text; /* Empty if the step turned out to change nothing. */
    Origin origin;
    const char *shown;    /* Its line of the difference, or NULL if another step's stands for it. */
    const char *relation; /* The one whose rows it may change, or NULL. */
} Step;

typedef struct {
    Origin origin;
    const char *text;
} Remark;

typedef LIST(Remark) Remarks;

typedef struct {
    const Definitions *files, *graph;
    const ApplyOptions *options;
    Arena arena;
    LIST(Step) steps;
    Remarks faults; /* Why the files cannot be applied. */
    Remarks losses; /* The data that would go, unless that is allowed. */
    Remarks notes;  /* What stays, though the files lack it. */
    Names scope;    /* The relations whose rows the plan rests on. */
    Map reshaped;   /* The set of relations whose columns change. */
    bool failed;    /* Memory has run out. */
} Plan;

/* Call plan_discard in either case. */
MUST_USE Status plan_changes(Plan *plan, const Definitions *files, const Definitions *graph,
                             const ApplyOptions *options);
void plan_discard(Plan *plan);
bool plan_has_phase(const Plan *plan, Phase phase);
/* Appends the steps up to this phase. `order`, unless it is NULL, gets the step of each statement. */
void plan_program(const Plan *plan, Phase last, StatementList *out, Step **order);

/* ---- For the parts of planning. Running out of memory is sticky, as in a buffer. ---- */

#define PLAN_TEXT(plan, ...) plan_keep(plan, arena_printf(&(plan)->arena, __VA_ARGS__))
/* Gives "" for NULL. */
const char *plan_keep(Plan *plan, const char *text);
void plan_step(Plan *plan, Step step);
void plan_remark(Plan *plan, Remarks *list, Origin origin, const char *text);
/* For a step that deletes data if the relation has any. If it has none, it must have none at the commit. */
void plan_risk(Plan *plan, const Defined *stored, bool loses, Origin origin, const char *text);
void plan_reshape(Plan *plan, const char *relation);

/* One relation on both sides. A side that lacks it is zeroed, but for its name. */
typedef struct {
    const Defined *wanted, *stored;
    uint32_t former[ARITY_MAX]; /* For each column that it will have, its position now, or ARITY_MAX. */
    bool moves;                 /* Its columns change their order. */
} Versions;

/* The first fills in the rest of the match for the second. */
void plan_columns(Plan *plan, Versions *match);
void plan_settings(Plan *plan, const Versions *match);
void plan_indexes(Plan *plan);
void plan_clauses(Plan *plan, const Versions *match);

/* The schema that the relation will have, or NULL. */
const Statement *plan_schema(const Plan *plan, const char *relation);
/* The position of the column, or ARITY_MAX. With no schema, the names are those of `.rel`. */
uint32_t schema_position(const Statement *schema, ColumnName column);
