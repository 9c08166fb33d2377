/* What a graph knows of its relations, besides their rows.
 *
 * Ownership   All three types are counted and shared between versions. An edit copies what anyone else holds.
 * Threads     Any may read and count; only the holder of the one count may edit. */
#pragma once

#include "db/settings.h"
#include "lang/parse.h"

/* A clause or a schema that has outlived its program. Its text is what is listed, compared and stored. */
typedef struct {
    atomic_size_t holders;
    Program *program;
    const Statement *statement;
    Bytes text;
} Declaration;

MUST_USE Status declaration_parse(Memory *memory, Bytes text, Declaration **out, Error *err);
MUST_USE Status declaration_of(Memory *memory, const Statement *statement, Declaration **out, Error *err);
Declaration *declaration_hold(Declaration *declaration);
/* Accepts NULL. */
void declaration_release(Declaration *declaration);

typedef LIST(Declaration *) Declarations;

typedef struct {
    atomic_size_t holders;
    uint32_t arity;
    bool has_facts; /* Or has had. */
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

/* Accepts NULL. For the kinds that have no name. */
static inline const Setting *relation_setting(const Relation *relation, SettingKind kind) {
    return relation != NULL && relation->settings.count > 0 ? settings_find(&relation->settings, kind, NULL)
                                                            : NULL;
}

void relation_remove_clause(Relation *relation, size_t index);
void relation_clear_clauses(Relation *relation);

typedef struct Catalog {
    atomic_size_t holders;
    Memory *memory;
    uint64_t rules_revision;    /* Of the last change to a rule, or drop of a relation. */
    LIST(Relation *) relations; /* By name. */
    Settings settings;          /* The graph's own. */
} Catalog;

static inline bool catalog_is_strict(const Catalog *catalog) {
    return catalog->settings.count > 0 && settings_find(&catalog->settings, SETTING_STRICT, NULL) != NULL;
}

MUST_USE Catalog *catalog_new(Memory *memory);
Catalog *catalog_hold(Catalog *catalog);
/* Accepts NULL. */
void catalog_release(void *catalog);

/* Where the name is, or would be. */
size_t catalog_position(const Catalog *catalog, const char *name, bool *found);
const Relation *catalog_find(const Catalog *catalog, const char *name);

/* Makes `*catalog` the caller's alone, to change. It may be replaced by a copy. */
MUST_USE Status catalog_own(Catalog **catalog);
/* Gives the relation, which is added if need be, for the caller to change. `*catalog` may be replaced by a
 * copy.
 * `*first` tells whether the relation had to be copied or added. */
MUST_USE Status catalog_edit(Catalog **catalog, const char *name, Relation **out, bool *first);
/* After catalog_edit: removes the relation if it has no facts, schema or rule. */
void catalog_tidy(Catalog *catalog, const char *name);
