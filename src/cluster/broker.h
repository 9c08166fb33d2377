/* The connection to NATS, and the names that a cluster has there.
 *
 * Threads     Any, once it is open. */
#pragma once

#include "cluster/login.h"
#include "cluster/watchdog.h"

enum { BROKER_NAME_BYTES = 160, QUICK_MS = 1000, PATIENT_MS = 5000, ENDED_SUBSCRIPTIONS_MAX = 16 };

typedef struct {
    char text[BROKER_NAME_BYTES];
} BrokerName;

typedef struct {
    Login login;
    Watchdog watchdog;
    natsConnection *connection;
    jsCtx *quick, *patient; /* They differ in how long a request waits. */
    size_t piece_bytes;     /* The most that we put in one message. */
    BrokerName log_stream, log_subject, bucket, archive_stream;
    natsSubscription *ended[ENDED_SUBSCRIPTIONS_MAX]; /* And not yet safe to free. */
    size_t ended_count;
} Broker;

/* Call broker_close even if it fails. */
MUST_USE Status broker_open(Broker *broker, const ClusterOptions *options, Error *err);
void broker_close(Broker *broker);
/* In place of natsSubscription_Destroy, by one thread at a time. Accepts NULL. */
void broker_unsubscribe(Broker *broker, natsSubscription *subscription);
bool broker_is_connected(Broker *broker);
/* The library stops reconnecting once the servers have refused its login twice. */
bool broker_has_given_up(const Broker *broker);

BrokerName broker_name(const char *format, ...) PRINTF_LIKE(1, 2);
/* Words a failure. It is ENTAIL_OVERLOADED if trying again may help, and ENTAIL_NO_SPACE if a stream is full.
 */
Status broker_error(natsStatus status, jsErrCode code, const char *doing, const char *cause, Error *err);
/* The same for the library's last failure on this thread. */
Status broker_failure(const Broker *broker, natsStatus status, jsErrCode code, const char *doing, Error *err);
/* ENTAIL_ACCESS_DENIED, naming the subject, if NATS has refused one since the connection was last made. */
MUST_USE Status broker_check_permissions(const Broker *broker, Error *err);
/* For the outcome of joining: another try is no use if a permission is missing. */
MUST_USE Status broker_blame_permissions(const Broker *broker, Status status, Error *err);
