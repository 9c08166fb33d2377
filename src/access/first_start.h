/* The user `admin`, its key, and the file that holds those of their secrets that were generated. */
#pragma once

#include "access/internal.h"

/* Makes them if there is no user yet. As `admin` can never be dropped, that happens only once for a data
 * directory, and its row is the record that the key was issued. */
MUST_USE Status first_start(Access *access, const AccessOptions *options, Error *err);
