/* Turns a key, a token or a password into a credential.
 *
 * Threads     Any. */
#pragma once

#include "access/credential.h"
#include "base/bytes.h"
#include "base/pool.h"

enum {
    LOGIN_QUEUE_MAX = 512, /* Passwords that wait to be hashed. */
    LOGIN_MESSAGE_BYTES = 192,
};

typedef enum {
    LOGIN_OK,
    LOGIN_REFUSED,   /* A wrong, unknown or expired credential. */
    LOGIN_THROTTLED, /* Too soon after earlier failures; the password was not checked. */
    LOGIN_BUSY,      /* The queue is full, memory is short, or an issuer's keys could not be fetched. */
} LoginOutcome;

typedef struct {
    LoginOutcome outcome;
    Credential *credential;            /* With LOGIN_OK, and then the caller's to release; otherwise NULL. */
    char message[LOGIN_MESSAGE_BYTES]; /* For the client, unless LOGIN_OK. */
} LoginResult;

/* It does not block. */
LoginResult login_with_key(Access *access, Bytes key);

/* An admin's credential, for the process that has opened the data itself and so needs no secret. */
LoginResult login_as_local_admin(Access *access);

/* The caller zeroes it, fills in the first part, and keeps it and its bytes until `done`. */
typedef struct Login {
    Bytes username, password;
    Bytes address;     /* Any bytes that are equal for one client: an IPv4 address, or an IPv6 /64. */
    Bytes token;       /* In place of those: a key or a token, */
    const char *graph; /* and the graph whose issuers may have made it. */
    /* Called once, on any thread, perhaps before the call that started the login returns. It may free the
     * login. */
    void (*done)(struct Login *login);
    void *context;
    /* May be set at any time, when the client has gone. The password is then not hashed; `done` is still
     * called. */
    atomic_bool abandoned;

    LoginResult result;

    Access *access;
    Task task;
    ListLink among_waiting; /* For its issuer's keys. */
    bool has_waited;
} Login;

void login_with_password(Access *access, Login *login);
/* It ends at once for a key, and for a token that has passed within the last few seconds. */
void login_with_bearer(Access *access, Login *login);
