/* What a login proves: one key, one token, or one generation of one user's password.
 *
 * Ownership   Reference-counted. All connections that logged in with it share one.
 * Threads     Any. */
#pragma once

#include "access/access.h"

struct Catalog;
struct Statement;
typedef struct Credential Credential;

typedef enum { CREDENTIAL_ALIVE, CREDENTIAL_REVOKED, CREDENTIAL_EXPIRED } CredentialState;

/* Returns its argument. */
Credential *credential_retain(Credential *credential);
/* Accepts NULL. */
void credential_release(Credential *credential);

/* Checked before every frame. It costs one atomic load, plus reading the clock for a key that expires. */
CredentialState credential_state(const Credential *credential);

/* The user, or the key's owner. It lasts as long as the credential. */
const char *credential_user(const Credential *credential);
/* Whether it is a key or a token that reads and writes only its patterns. Its holder must learn nothing else
 * of the graph. */
bool credential_is_restricted(const Credential *credential);
/* For Request.may_read, of such a key. */
bool credential_may_read(const Credential *credential, const struct Catalog *catalog,
                         const struct Statement *query);
/* For Request.may_write. The message of a refusal tells nothing of other rows. */
MUST_USE Status credential_check_write(const Credential *credential, const struct Catalog *catalog,
                                       const struct Statement *write, Error *err);

bool credential_is_token(const Credential *credential);
/* Of a token. */
int64_t credential_expiry_ms(const Credential *credential);
/* Names whoever holds it, on any node: a key by itself, and a token by its `iss` and its `sub`. */
const char *credential_holder(const Credential *credential);
/* Whether both are tokens of one issuer and holder, with the same rights. */
bool credential_renews(const Credential *credential, const Credential *former);

/* These take the registry's lock. Connections use the cached checks of access/principal.h. */

/* The global role: "admin", "editor" or "viewer". A scoped key is at most an editor, and a restricted one a
 * viewer. */
const char *credential_role(const Credential *credential);
bool credential_is_admin(const Credential *credential);
/* An admin, or an admin's key for metrics. */
bool credential_may_read_metrics(const Credential *credential);
/* For Request.may_see_graph. Always false for the internal graph. */
bool credential_may_see_graph(const Credential *credential, const char *graph);

/* For Request.graph_changed, whoever the caller is. A creator who is no admin becomes the owner; a dropped
 * graph loses its grants and its scoped keys. It waits for a commit. */
void credential_changed_graph(Credential *credential, const char *graph, bool created);
