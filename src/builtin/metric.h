/* Distances as a search gives them: those of the functions cosine, euclidean and manhattan, to the bit, or
 * the negative of dot.
 *
 * Threads     Any. */
#pragma once

#include <stddef.h>

#include "lang/index.h"

double metric_distance(Metric metric, const float *a, const float *b, size_t count);
/* Why the metric cannot place this vector, to follow "the vector"; or NULL if it can. */
const char *metric_objection(Metric metric, const float *items, size_t count);
