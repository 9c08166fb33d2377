/* The connection to NATS, and the names that a cluster has there.
 *
 * Threads     Any, once it is open. */
#pragma once

#include "base/memory.h"
#include "cluster/broker_auth.h"
#include "cluster/watchdog.h"

enum { SHORT_TEXT_BYTES = 160, SHORT_WAIT_MS = 1000, LONG_WAIT_MS = 5000, ENDED_SUBSCRIPTIONS_MAX = 16 };

typedef struct {
    char text[SHORT_TEXT_BYTES];
} ShortText;

typedef struct {
    Memory *memory; /* Set it before broker_open. */
    BrokerAuth auth;
    Watchdog watchdog;
    natsConnection *connection;
    jsCtx *js_short, *js_long; /* Their requests wait SHORT_WAIT_MS and LONG_WAIT_MS. */
    size_t body_bytes_max;     /* The most that we put in one message. */
    ShortText log_stream, log_subject, bucket, checkpoint_stream;
    natsSubscription *ended[ENDED_SUBSCRIPTIONS_MAX]; /* Unsubscribed, but not yet safe to free. */
    size_t ended_count;
} Broker;

/* Call broker_close even if it fails. */
MUST_USE Status broker_open(Broker *broker, const ClusterOptions *options, Error *err);
void broker_close(Broker *broker);
/* Use this in place of natsSubscription_Destroy, on one thread at a time. Accepts NULL. */
void broker_unsubscribe(Broker *broker, natsSubscription *subscription);
bool broker_is_connected(Broker *broker);

ShortText short_text(const char *format, ...) PRINTF_LIKE(1, 2);
/* Describes a failure. It is ENTAIL_OVERLOADED if a retry may help, and ENTAIL_NO_SPACE for a full stream. */
Status broker_error(natsStatus status, jsErrCode code, const char *doing, const char *cause, Error *err);
/* The same for the library's last failure on this thread. */
Status broker_failure(const Broker *broker, natsStatus status, jsErrCode code, const char *doing, Error *err);
/* ENTAIL_ACCESS_DENIED, naming the subject, if NATS has refused one since the connection was last made. */
MUST_USE Status broker_check_permissions(const Broker *broker, Error *err);
/* Turns a failure that would be retried into ENTAIL_ACCESS_DENIED if a permission is missing. */
MUST_USE Status broker_blame_permissions(const Broker *broker, Status status, Error *err);
