/* Lets a query read the slices that subscriptions keep, where they hold all that its own would. */
#pragma once

#include "eval/circuit.h"
#include "eval/query/overlay.h"

/* Links the plan into a query's circuit, whose source is the overlay's, and takes a hold on its root. On the
 * way it evaluates the demand of each slice that may be watched. If a warm slice has all of that demand, the
 * overlay lists its rows as those of the query's own. A failure is that of an advance. */
MUST_USE Status link_over_watched_slices(Circuit *circuit, LogicalPlan *logical, Execution *exec,
                                         WarmOverlay *overlay, Table **root);
