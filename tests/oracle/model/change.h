/* What one statement does to a world (language.md, sections 5 to 7; commands.md, section 3). */
#pragma once

#include "model/world.h"

typedef struct {
    uint64_t inserted, deleted;
    RelationSet dropped; /* What the negation guard must look at. */
} Effect;

/* A resolved statement that writes, `.rel drop`, `.clear prefix`, or a session's fact or rule. If it fails,
 * the world may be half changed: the caller goes back to a snapshot. */
Status change_apply(Context *context, World *world, const Statement *statement, Effect *effect);
/* Lays a session's fact or rule, which was accepted earlier, over a world that may have changed since. */
void change_overlay(Context *context, World *world, const Statement *statement);
/* Whether a rule negates something that was dropped and not defined again, or names columns of it. */
bool change_is_guarded(Context *context, const World *world, RelationSet dropped);
