/* The registry of a database that shares its log (db/replica.h).
 *
 * Threads     Any. */
#pragma once

#include "access/credential.h"
#include "db/replica.h"

/* Applies a commit that the leader made to the internal graph. It waits for any change that is under way.
 * After a failure the registry stays out of date until it is reloaded. */
MUST_USE Status access_follow(Access *access, const InternalRow *rows, size_t count, Error *err);
/* Call it when this process becomes the leader. It starts to finish what the former leader left half done. */
void access_lead(Access *access);
/* On the leader: records a use that a follower reported through AccessListener.key_used. */
void access_note_use(Access *access, const char *identity, int64_t used_at_ms);

/* With its user, this names the credential on every node. Nobody can log in with it. */
const char *credential_identity(const Credential *credential);
/* Those of a token, whose signature only the first node checks; and otherwise empty. */
const char *credential_claims(const Credential *credential);
/* The caller's to release; or NULL if it is not alive. */
Credential *access_find_credential(Access *access, Bytes user, Bytes identity, Bytes claims);
