/* Turns a key or a password into a credential.
 *
 * Threads     Any. */
#pragma once

#include "access/credential.h"
#include "base/bytes.h"
#include "base/pool.h"

enum {
    LOGIN_QUEUE_MAX = 512, /* Passwords that wait to be hashed. */
    LOGIN_MESSAGE_BYTES = 128,
};

typedef enum {
    LOGIN_OK,
    LOGIN_REFUSED,   /* A wrong, unknown or expired credential. */
    LOGIN_THROTTLED, /* Too soon after earlier failures; the password was not checked. */
    LOGIN_BUSY,      /* The queue is full, or memory is short. */
} LoginOutcome;

typedef struct {
    LoginOutcome outcome;
    Credential *credential;            /* With LOGIN_OK, and then the caller's to release; otherwise NULL. */
    char message[LOGIN_MESSAGE_BYTES]; /* For the client, unless LOGIN_OK. */
} LoginResult;

/* It does not block. It is also called for each HTTP request that carries a key. */
LoginResult login_with_key(Access *access, Bytes key);

/* An admin's credential, for the process that has opened the data itself and so needs no secret. */
LoginResult login_as_local_admin(Access *access);

/* The caller zeroes it, fills in the first part, and keeps it and its bytes until `done`. */
typedef struct Login {
    Bytes username, password;
    Bytes address; /* Any bytes that are equal for one client: an IPv4 address, or an IPv6 /64. */
    /* Called once, on any thread, perhaps before login_with_password returns. It may free the login. */
    void (*done)(struct Login *login);
    void *context;
    /* May be set at any time, when the client has gone. The password is then not hashed; `done` is still
     * called. */
    atomic_bool abandoned;

    LoginResult result;

    Access *access;
    Task task;
} Login;

void login_with_password(Access *access, Login *login);
