/* The limits of one restricted key, or of one user of an issuer, over all its connections and HTTP requests.
 * Such a client is a stranger's browser, so it must not be able to use up what others need.
 *
 * Threads     The loop's thread. */
#pragma once

#include "access/credential.h"
#include "base/map.h"
#include "config/config.h"
#include "net/reactor.h"

typedef struct {
    const Config *config;
    Map by_holder;
    TimeoutQueue resting; /* One with no connection is kept until its past requests no longer count. */
} Identities;

typedef struct {
    Identities *identities;
    size_t connections, watched_queries;
    uint64_t rested_at_us; /* When its past requests will no longer count. */
    Timeout rest;
    char holder[];
} Identity;

void identities_open(Identities *identities, uv_loop_t *loop, Memory *memory, const Config *config);
void identities_close(Identities *identities);

/* Counts one more connection. ENTAIL_OVERLOADED past the limit. */
MUST_USE Status identity_join(Identities *identities, const Credential *credential, Identity **out,
                              Error *err);
/* Accepts NULL. */
void identity_leave(Identity *identity);
/* Counts a request, unless it is over the rate. */
bool identity_admits_request(Identity *identity);
