/* A whole run: it starts the children, shrinks what they find, and reports. */
#pragma once

#include "trial.h"

typedef struct {
    size_t divergences;
    size_t most_statements; /* In any shrunk history. */
    Tally tally;
} Findings;

/* Prints each divergence, and stops at `most_divergences`. */
Findings run_plan(const Plan *plan, size_t most_divergences);
/* Prints what the run reached. False if the generator fell short of what it must reach. */
bool run_report(const Findings *findings);
