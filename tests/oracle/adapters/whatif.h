/* Tries a step's writes as a what-if, before they are made. */
#pragma once

#include "adapters/reply.h"

/* The reply must be the difference between the model's answers to a watched query, before the verdict's step
 * and after it. It does nothing for a step that is not only writes, or that fails. */
void whatif_check(Verdict *verdict, Session *session, size_t query_index);
