/* Where a node finds NATS, and how it logs in there: by a URL's password or token, or by a credentials file.
 * No error of this file quotes a secret. */
#pragma once

#include <nats/nats.h>

#include "cluster/cluster.h"

typedef struct {
    char *token, *seed;
} BrokerAuth;

/* The login must outlive each connection that is made with these settings. Free it even if this fails. */
MUST_USE Status broker_auth_configure(BrokerAuth *auth, const ClusterOptions *options, natsOptions *settings,
                                      Error *err);
void broker_auth_free(BrokerAuth *auth);
