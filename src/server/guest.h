/* On the leader: a request that a follower has forwarded. It runs as any other does, on a connection that has
 * no socket and lasts for that one request. Its rights are checked again, against the leader's registry. */
#pragma once

#include "server/state.h"

/* For ClusterListener.called, with the server as the context. */
void guest_arrive(void *context, ClusterVisit *visit, Bytes body);
/* On the loop: cancels all that can be cancelled. */
void guests_abort(Server *server);
