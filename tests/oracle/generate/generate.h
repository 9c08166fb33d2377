/* Seeded random histories. */
#pragma once

#include "history.h"

/* After its setup, it has `commits` programs that write. Each `attempt` is another history for the seed. */
Script generate_script(Region *region, uint64_t seed, unsigned attempt, unsigned commits);
