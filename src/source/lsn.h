/* A position in Postgres's write-ahead log, and how Postgres writes one: 16/B374D848. */
#pragma once

#include <inttypes.h>

#include "base/bytes.h"

typedef uint64_t Lsn;
#define LSN_FORMAT "%" PRIX32 "/%" PRIX32
#define LSN_ARG(lsn) (uint32_t)((lsn) >> 32), (uint32_t)(lsn)

bool lsn_parse(Bytes text, Lsn *out);
