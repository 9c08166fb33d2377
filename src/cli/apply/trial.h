/* Tries a plan with `.whatif`, which changes nothing. */
#pragma once

#include "cli/apply/plan.h"

/* Fails as the commit would. Otherwise it takes the inserts that change nothing out of the plan, and notes
 * those that would replace rows as losses. */
MUST_USE Status trial_check(Plan *plan, CliLink *link);
/* Prints the rows that would enter and leave each rule. */
MUST_USE Status trial_show_rows(const Plan *plan, CliLink *link);
