/* An issuer's keys over time: when its key set is fetched, and which logins wait for that. A fetch is made
 * only when a token needs one, and no sooner than `min_interval_ms` after the last, whatever tokens come.
 *
 * Threads     Any that may wait briefly. */
#pragma once

#include "access/issuer.h"
#include "access/login.h"

typedef enum {
    KEYS_ACCEPT,
    KEYS_REFUSE,
    KEYS_ARE_MISSING, /* They could not be fetched, so nothing is known of the token. */
    KEYS_ARE_COMING,  /* The login's task is run again, once, when the fetch has ended. */
} KeysVerdict;

KeysVerdict issuer_check_signature(Issuer *issuer, const Token *token, Login *login);
/* How its keys stand, for a listing. NULL when memory runs out. */
const char *issuer_describe_keys(Issuer *issuer, Arena *arena);
