/* A credential, with its rights on one graph cached. The cache is valid until the registry's change counter
 * rises or another graph is checked, so the usual check is an atomic load and a comparison of names. No check
 * here looks at whether the credential is alive: that is credential_state.
 *
 * Threads     One at a time. To check on another thread, make another principal of the same credential. */
#pragma once

#include "access/credential.h"
#include "access/rights.h"
#include "lang/parse.h"

typedef struct {
    Credential *credential;
    uint64_t changes; /* The registry's count when `rights` was filled in; 0 before that. */
    Rights rights;
    char graph[GRAPH_NAME_BYTES_MAX + 1];
} Principal;

/* Takes over one reference to the credential. */
static inline Principal principal_make(Credential *credential) {
    return (Principal){.credential = credential};
}
/* Accepts one that is zeroed, and leaves it so. */
void principal_free(Principal *principal);

bool principal_is_admin(Principal *principal);
/* For each push. Always false for the internal graph. */
bool principal_may_read(Principal *principal, const char *graph);
/* The same with a message, for connecting and for a snapshot: ENTAIL_OK or ENTAIL_ACCESS_DENIED. */
MUST_USE Status principal_use_graph(Principal *principal, const char *graph, Error *err);
/* For `read` and `subscribe`: that, and each query against a restricted key's patterns. On a refusal,
 * `*refused` is the query's position, or SIZE_MAX. */
MUST_USE Status principal_authorize_queries(Principal *principal, const char *graph,
                                            const Statement *const *queries, size_t count, size_t *refused,
                                            Error *err);

/* Checks every statement of a program that starts on `graph`. Call it before reporting parse errors: a
 * program that has them passes only if the caller may use the graph. It returns ENTAIL_OK,
 * ENTAIL_ACCESS_DENIED or ENTAIL_NO_MEMORY. */
MUST_USE Status principal_authorize(Principal *principal, const char *graph, const Program *program,
                                    Error *err);
