/* The order in which a dump defines rules: each after those that it reads, so that restoring it draws no
 * warning of an unknown relation. Of rules that read each other, one must still come first. */
#pragma once

#include "cli/inventory.h"

typedef LIST(const RelationInfo *) RuleOrder;

/* The list lives in the arena. */
MUST_USE Status order_rules(Arena *arena, const Inventory *inventory, RuleOrder *out);
