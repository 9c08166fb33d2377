/* A NATS credentials file. The library's own reader takes a carriage return for part of the seed, and finds a
 * file missing only as it connects, where that looks like a passing fault. */
#pragma once

#include <nats/nats.h>

#include "base/status.h"

typedef struct {
    char *token, *seed;
} Login;

/* The login must outlive each connection that is made with these settings. Free it even if this fails. */
MUST_USE Status login_read(Login *login, const char *path, natsOptions *settings, Error *err);
void login_free(Login *login);
