/* The recorded transcript that a test is held to. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

/* Prints each reply that differs to stderr, and then fails with ENTAIL_VALIDATION. `path` is where `expected`
 * was read from. */
MUST_USE Status golden_compare(const char *path, Bytes expected, Bytes actual, Error *err);
MUST_USE Status golden_record(const char *path, Bytes transcript, Error *err);
