/* Facts, rules and schemas that one session, or one program, lays over its graph. It holds statements and
 * pins nothing.
 *
 * Threads     Any number that read, or one that changes it. */
#pragma once

#include "base/map.h"
#include "catalog/catalog.h"

enum { SESSION_FACTS_MAX = 100000, SESSION_RULES_MAX = 1000 };

typedef struct {
    Statement statement; /* Only its name and facts. */
    Bytes text;          /* As `.session` lists it. */
    uint64_t alterations; /* Of its relation, when it was added. UINT64_MAX if that is not known. */
} OverlayFact;

typedef struct Overlay {
    const struct Overlay *below; /* The session's, under a program's; or NULL. */
    Arena arena;
    LIST(OverlayFact *) facts;
    Map facts_by_text;
    Map fact_by_name;
    Declarations rules, schemas;
    bool restoring; /* A dump is being restored, so lint faults are only warnings. */
} Overlay;

/* Accepts NULL. */
static inline bool overlay_has_schemas(const Overlay *overlay) {
    return overlay != NULL && (overlay->schemas.count > 0 || overlay_has_schemas(overlay->below));
}

/* Accepts NULL. */
static inline bool overlay_is_empty(const Overlay *overlay) {
    return overlay == NULL || (overlay->facts.count + overlay->rules.count + overlay->schemas.count == 0 &&
                               overlay_is_empty(overlay->below));
}

void overlay_init(Overlay *overlay, Memory *memory, const Overlay *below);
/* It can be used again. */
void overlay_clear(Overlay *overlay);

/* These check only the limits. Adding a fact that is already there has no effect. */
MUST_USE Status overlay_add_fact(Overlay *overlay, const Statement *fact, uint64_t alterations, Error *err);
MUST_USE Status overlay_add_rule(Overlay *overlay, const Statement *rule, Error *err);
