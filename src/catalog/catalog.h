/* What a graph knows of its relations, besides their rows.
 *
 * Ownership   Catalogs, relations and declarations are reference-counted, and copied on write.
 * Threads     Any may read or take a reference. Only the holder of the sole reference may edit. */
#pragma once

#include <pthread.h>

#include "catalog/settings.h"
#include "lang/parse.h"
#include "plan/plan_cache.h"

typedef struct Catalog Catalog;

/* A stored clause, schema or type. Its text is what is listed and compared. What is logged is its program's
 * text, which also has its headings (lang/resolve.h). */
typedef struct {
    atomic_size_t holders;
    Program *program;
    const Statement *statement;
    Bytes text;
    uint64_t fingerprint;   /* Of a clause (lang/subsume.h). */
    const ClauseForm *form; /* Of a clause; may be NULL. */
} Declaration;

/* For both, a schema's named types are looked up in `catalog`, and one that is not there takes anything. It
 * may be NULL for a clause. */
MUST_USE Status declaration_parse(Memory *memory, const Catalog *catalog, Bytes text, Declaration **out,
                                  Error *err);
MUST_USE Status declaration_of(Memory *memory, const Catalog *catalog, const Statement *statement,
                               Declaration **out, Error *err);
Declaration *declaration_hold(Declaration *declaration);
/* Accepts NULL. */
void declaration_release(Declaration *declaration);

typedef LIST(Declaration *) Declarations;

/* The one that declares this name, or NULL. */
Declaration *declarations_find(const Declarations *declarations, const char *name);
/* The clause among them that is this one, however it is written; or NULL. */
const Declaration *declarations_find_clause(const Declarations *clauses, const Statement *clause,
                                            uint64_t fingerprint);
/* Holds the declaration in place of the one of the same name, or else at the end. */
MUST_USE Status declarations_put(Memory *memory, Declarations *declarations, Declaration *declaration);
void declarations_remove(Declarations *declarations, size_t index);
void declarations_free(Memory *memory, Declarations *declarations);

bool schema_names_types(const Statement *schema);

typedef struct {
    atomic_size_t holders;
    uint32_t arity;
    bool has_facts; /* It stays true when all facts are deleted. */
    bool is_rule;   /* It has clauses, or they were cleared and the name kept. */
    Declaration *schema;
    Declarations clauses;
    Settings settings; /* Only with facts or a schema, and they fix the arity. */
    char name[];
} Relation;

static inline bool relation_has_arity(const Relation *relation) {
    return relation != NULL &&
           (relation->has_facts || relation->schema != NULL || relation->clauses.count > 0);
}

static inline ColumnType relation_column_type(const Relation *relation, uint32_t column) {
    return relation->schema != NULL ? relation->schema->statement->columns[column].type : COLUMN_ANY;
}

static inline bool relation_is_hidden(const Relation *relation) { return name_is_hidden(relation->name); }

/* Accepts NULL. For the kinds that have no name. */
static inline const Setting *relation_setting(const Relation *relation, SettingKind kind) {
    return relation != NULL && relation->settings.count > 0 ? settings_find(&relation->settings, kind, NULL)
                                                            : NULL;
}

/* That of SETTING_ORIGIN for the column, or NULL. */
static inline const Setting *relation_origin(const Relation *relation, uint32_t column) {
    for (size_t i = 0; i < relation->settings.count; i++) {
        const Setting *setting = relation->settings.items[i];
        if (setting->kind == SETTING_ORIGIN && setting->columns[0] == column) return setting;
    }
    return NULL;
}

/* The name of its source, or NULL. Accepts NULL. */
static inline const char *relation_source(const Relation *relation) {
    for (size_t i = 0; relation != NULL && i < relation->settings.count; i++)
        if (relation->settings.items[i]->kind == SETTING_SOURCE) return relation->settings.items[i]->name;
    return NULL;
}

static inline bool relation_has_key_or_expiry(const Relation *relation) {
    return relation_setting(relation, SETTING_KEY) != NULL ||
           relation_setting(relation, SETTING_EXPIRY) != NULL;
}

static inline bool relation_has_columns_of(const Relation *relation, ColumnType type) {
    for (uint32_t i = 0; i < relation->arity; i++)
        if (relation_column_type(relation, i) == type) return true;
    return false;
}

/* What catalog/analysis.h has found out about some rules. */
typedef struct {
    pthread_mutex_t lock;
    Arena arena;
    struct RuleInfo **slots; /* NULL until it is first used. */
} AnalysisCache;

enum { TYPES_MAX = 4096 };

struct Catalog {
    atomic_size_t holders;
    Memory *memory;
    uint64_t rules_revision; /* Of the last change to a rule, schema, key or expiry, or drop of a relation. */
    LIST(Relation *) relations; /* By name. */
    Settings settings;          /* The graph's own. */
    Declarations types;
    AnalysisCache analysis; /* Any holder may add to it, under its lock. An edit empties it. */
    PlanCache plans;        /* Likewise. */
};

static inline bool catalog_is_strict(const Catalog *catalog) {
    return catalog->settings.count > 0 && settings_find(&catalog->settings, SETTING_STRICT, NULL) != NULL;
}

/* When a new schema last gave the relation other columns, or 0. */
static inline uint64_t catalog_layout_changed_ms(const Catalog *catalog, const char *name) {
    const Setting *layout = settings_find(&catalog->settings, SETTING_LAYOUT, name);
    return layout != NULL ? layout->numbers[LAYOUT_CHANGED_MS] : 0;
}

MUST_USE Catalog *catalog_new(Memory *memory);
Catalog *catalog_hold(Catalog *catalog);
/* Accepts NULL. */
void catalog_release(void *catalog);

/* Where the name is, or would be. */
size_t catalog_position(const Catalog *catalog, const char *name, bool *found);
const Relation *catalog_find(const Catalog *catalog, const char *name);
/* That the relation whose tombstones have this hidden name has a version, and that they have this arity. */
MUST_USE Status check_tombstones(const Catalog *catalog, const char *hidden, uint32_t arity,
                                 const Relation **owner, Error *err);

/* Makes `*catalog` the caller's alone, to change. It may be replaced by a copy. */
MUST_USE Status catalog_own(Catalog **catalog);
/* Returns a relation that the caller may change, adding it if needed. `*catalog` may be replaced by a copy.
 * `*first` tells whether the relation had to be copied or added. */
MUST_USE Status catalog_edit(Catalog **catalog, const char *name, Relation **out, bool *first);
/* Removes and frees a relation that catalog_edit returned. */
void catalog_remove(Catalog *catalog, Relation *relation);

/* NULL unless the relation has a schema of this arity. */
static inline const Statement *catalog_schema(const Catalog *catalog, const char *name, size_t arity) {
    const Relation *relation = catalog_find(catalog, name);
    return relation != NULL && relation->schema != NULL && relation->arity == arity
               ? relation->schema->statement
               : NULL;
}
