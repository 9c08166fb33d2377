/* Transcripts (tests/transcripts/README.md) as histories, and their recordings as one more adapter. */
#pragma once

#include "adapters/verdict.h"

/* Whether the script at `path` has a recording beside it. */
bool is_transcript(Region *region, const char *path);
/* The transcript's programs, after a subscription to each query that it asks. */
Script transcript_script(Region *region, const char *text);
/* Holds the recorded failures, answers and deltas against the model's. */
Verdict transcript_check(const History *history, const char *path);
