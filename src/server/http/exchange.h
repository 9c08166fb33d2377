/* One HTTP request while it is routed, and the responses that end it at once.
 *
 * Threads     The loop's thread. */
#pragma once

#include "net/listener.h"
#include "server/server.h"

/* The server's port. */
typedef struct {
    Listener listener;
    Server *server;
    size_t
        held; /* Requests that are being answered, event streams aside. The loop runs until there are none. */
} HttpServer;

typedef struct {
    Server *server;
    const HttpRequest *request;
    Address *address;
    Buffer headers;     /* Lines to add to the response. */
    bool speaks_frames; /* It is for a graph, so a refusal is an `error` frame. */
} Exchange;

bool exchange_has_method(const Exchange *exchange, const char *method);
/* Whether a header's list has this item. Any weight but 0 counts. */
bool exchange_lists(const Exchange *exchange, const char *header, const char *wanted);
/* Its `data` is NULL if the request has none. */
Bytes exchange_bearer(const Exchange *exchange);
/* Decodes a parameter of the URL into `text`, with a zero at its end. `*out` is NULL if it is not given. */
MUST_USE Status exchange_parameter(const Exchange *exchange, const char *name, Buffer *text, const char **out,
                                   Error *err);
/* Adds the headers of CORS, if the configuration allows the request's origin. */
void exchange_allow_origin(Exchange *exchange);
/* Whether a session may begin for it now. If not, it has answered. */
bool exchange_may_log_in(Exchange *exchange, bool is_lasting);

/* Appends the head of a response, and counts it. */
void response_write_head(Buffer *out, Server *server, int status, Bytes headers);
/* Sends the head, with `headers`, and then the body. */
void exchange_send(Exchange *exchange, int status, Bytes body);
/* These three also close. The second frees the body, and the third answers with an error in JSON. */
void exchange_respond(Exchange *exchange, int status, const char *content_type, Bytes body);
void exchange_respond_with(Exchange *exchange, int status, const char *content_type, Buffer *body);
void exchange_refuse(Exchange *exchange, int status, const char *message);
/* The same, and counts it. */
void exchange_reject(Exchange *exchange, Rejection rejection, int status, const char *message);

#define JSON_TYPE "application/json"
#define UNCACHED_HEADERS "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
