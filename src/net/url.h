/* URLs, and the parameters of their query strings.
 *
 * Threads     Any. */
#pragma once

#include "base/buffer.h"

/* Borrows from the text that it was parsed from. */
typedef struct {
    Bytes scheme, host, path, query; /* An IPv6 host has no brackets. */
    uint16_t port;                   /* 0 if not given. */
    bool is_plain, is_secure;        /* The scheme is ws or http; it is wss or https. */
} Url;

/* Takes a whole URL, or one that starts at its path. */
MUST_USE bool url_parse(Bytes text, Url *out);
/* Finds a parameter of a query string, still encoded. */
bool url_parameter(Bytes query, const char *name, Bytes *value);
/* Appends the decoded value of a parameter, in which + is a space. False if an escape is malformed or stands
 * for a zero. */
MUST_USE bool url_decode(Buffer *out, Bytes encoded);
