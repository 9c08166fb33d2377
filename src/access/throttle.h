/* Slows the guessing of passwords, by counting failures for each address and each user name.
 *
 * Threads     One at a time. */
#pragma once

#include "base/list.h"
#include "base/map.h"

enum {
    THROTTLE_FREE_FAILURES = 5,
    THROTTLE_ENTRIES_MAX = 100000, /* In each table. Past it, the entry that was touched longest ago goes. */
};

/* Entries in the order that they were last touched, so the next to expire is at the front. */
typedef struct {
    Map entries;
    List by_age;
    int64_t lifetime_us;
} ThrottleTable;

typedef struct {
    ThrottleTable by_address, by_user;
    ThrottleTable known_pairs; /* The pairs of a user and an address that have logged in. */
} Throttle;

/* Hashed, so that a long name costs no more to remember than a short one. */
typedef struct {
    unsigned char bytes[16];
} ThrottleId;

typedef struct {
    ThrottleId address, user, pair;
} Attempt;

Attempt attempt_make(Bytes user, Bytes address);

Throttle throttle_make(Memory *memory);
void throttle_free(Throttle *throttle);

/* How much longer the attempt must wait; 0 if it may go ahead. Times are on one monotonic clock. */
int64_t throttle_wait_us(Throttle *throttle, const Attempt *attempt, int64_t now_us);
void throttle_failed(Throttle *throttle, const Attempt *attempt, int64_t now_us);
/* Clears the user's count, and leaves the address's as it was. */
void throttle_succeeded(Throttle *throttle, const Attempt *attempt, int64_t now_us);
