/* A size at which one method gives way to another that has the same result. The build option
 * ENTAIL_TINY_THRESHOLDS selects the second size, so that small tests cover the methods for large data. */
#pragma once

#include "threshold_option.h"

#ifdef ENTAIL_TINY_THRESHOLDS
#define THRESHOLD(usual, tiny) (tiny)
#else
#define THRESHOLD(usual, tiny) (usual)
#endif
