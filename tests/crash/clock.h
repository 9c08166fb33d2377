/* Lets rows expire at a step of a workload. The clock goes forward for that step alone, so that a crash which
 * lost the deletion shows, where the next start would otherwise make up for it. */
#pragma once

#include "engine.h"

/* Far beyond what the simulated clock reaches by itself. */
#define EXPIRY_TIME(nth) (INT64_C(2000000000000) + (nth)*INT64_C(3600000))

/* Some row of the default graph must be due by then. After a failure it may be tried again. */
MUST_USE Status engine_expire(Engine *engine, int64_t time_ms, Error *err);
