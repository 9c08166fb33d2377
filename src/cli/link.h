/* A blocking connection that speaks the protocol (docs/protocol.md): to a server, or to the same server code
 * run in this process, on a data directory or in memory.
 *
 * Failures    A request that the server refuses gives the status of its code. A connection that is lost gives
 *             ENTAIL_UNREACHABLE, or ENTAIL_OUTCOME_UNKNOWN if a request that may write was unanswered.
 * Threads     One. The socket is served only during these calls. */
#pragma once

#include "cli/cli.h"
#include "text/json.h"

typedef struct CliLink CliLink;

enum {
    LINK_URL,
    LINK_API_KEY,
    LINK_API_KEY_FILE,
    LINK_GRAPH,
    LINK_DATA_DIR,
    LINK_CA_FILE,
    LINK_TIMEOUT,
    LINK_FLAG_COUNT
};

/* Starts a subcommand's array of flags. Number its own from LINK_FLAG_COUNT. */
#define LINK_FLAGS                                                                                           \
    [LINK_URL] = {"--url, --server", "URL",                                                                  \
                  "The server, as ws://host:port/ws or http://host:port; several with commas (ENTAIL_URL)",  \
                  NULL},                                                                                     \
    [LINK_API_KEY] = {"--api-key", "KEY", "Log in with this key (better: ENTAIL_API_KEY)", NULL},            \
    [LINK_API_KEY_FILE] = {"--api-key-file", "FILE", "Log in with the key on this file's first line", NULL}, \
    [LINK_GRAPH] = {"--kg", "NAME", "Start on this knowledge graph", NULL},                                  \
    [LINK_DATA_DIR] = {"--data-dir", "DIR",                                                                  \
                       "Open this data directory, or reach the server that has it open", NULL},              \
    [LINK_CA_FILE] = {"--ca-file", "FILE", "Trust the authorities in this PEM file, not the system's",       \
                      NULL},                                                                                 \
    [LINK_TIMEOUT] = {"--timeout", "SECONDS", "Stop each request after this long", NULL}

#define LINK_CREATE_FLAG                                                                                     \
    { "--create", NULL, "Make the graph of --kg if there is none", NULL }
#define LINK_MEMORY_FLAG                                                                                     \
    { "--memory", NULL, "Work on an empty database in memory, and keep nothing", NULL }
#define LINK_MEMORY_NOTE "Working in memory: nothing is kept. Use --data-dir DIR or --url URL to keep it."

#define LINK_NEARBY_DIRECTORY "./data"

/* Where to go when neither a URL nor a directory is given. */
typedef enum {
    LINK_NEARBY,  /* To the server that has ./data open; it is a usage error if there is none. */
    LINK_TO_READ, /* The same, but a given directory must exist, since an empty one would mislead. */
    LINK_IN_MEMORY_IF_ALONE, /* To an empty database, unless there is a sign that a server was meant. */
    LINK_IN_MEMORY,          /* To an empty database, whatever the environment says. */
} LinkDefault;

/* Connects and logs in. Returns EXIT_SUCCESS, or says what is wrong and gives the exit code. */
MUST_USE int link_open(const char *subcommand, const Flag *flags, LinkDefault fallback, CliLink **out);
/* The same, but it makes the graph of --kg if there is none. */
MUST_USE int link_open_creating(const char *subcommand, const Flag *flags, LinkDefault fallback,
                                CliLink **out);
/* A new session on the current graph, at the first URL that answers. */
MUST_USE Status link_reconnect(CliLink *link, Error *err);
/* Accepts NULL. */
void link_close(CliLink *link);
/* Discards the replies that are due, and aborts the load, if there is one. */
void link_drain(CliLink *link);

/* The URL or the directory, or NULL in memory. */
const char *link_place(const CliLink *link);
/* It follows `.kg use`. */
const char *link_graph(const CliLink *link);
bool link_is_connected(const CliLink *link);
/* Whether the server is in this process. */
bool link_is_private(const CliLink *link);
/* Whether the last link_reconnect reached a server that refused the login, so that trying again is no use. */
bool link_was_refused(const CliLink *link);

/* Start it zeroed but for the sink. It can be used for many replies, and then needs link_reply_free. */
typedef struct LinkReply {
    /* The frame, or its `_start` frame. It is the `error` frame after a refusal, and JSON_ABSENT after a
     * failure of the link. Both it and `rows` are set by link_receive and link_execute, whatever their
     * status. */
    const Json *head;
    const Json *rows; /* An array of all rows, unless there is a sink. */
    /* Gets the rows as they arrive, as JSON arrays, with `head` filled in. `result` is the position of a
     * query in a `read`, and otherwise 0. Chunks come before the reply is known to be whole, so heed the
     * status of link_receive. After a failure it is not called again, and that is the status. */
    Status (*sink)(struct LinkReply *reply, size_t result, const Json *rows, Error *err);
    void *context;
    Buffer head_text, rows_text;
    JsonDocument head_document, rows_document;
} LinkReply;

void link_reply_free(LinkReply *reply);
/* An array of strings. */
const Json *link_reply_warnings(const LinkReply *reply);

/* Keep no more than this many unanswered: the server reads 16, and a cancel needs one. */
enum { LINK_PIPELINE_MAX = 15 };

/* Begins a request with its type, id and timeout. Append further members, each behind a comma, and send. */
Buffer *link_begin(CliLink *link, const char *type);
/* Returns once the kernel has the request, so a slow server slows the sender. It awaits no reply. */
MUST_USE Status link_send(CliLink *link, Error *err);
size_t link_unanswered(const CliLink *link);
/* Awaits the reply to the oldest request. A `result` with `errors` fails with the first of them. */
MUST_USE Status link_receive(CliLink *link, LinkReply *reply, Error *err);

/* Whether each later `execute` asks for the server's timings in full. */
void link_ask_timings(CliLink *link, bool asks);
/* Sends an `execute`. `params` is a JSON object, or empty. */
MUST_USE Status link_send_program(CliLink *link, Bytes program, Bytes params, Error *err);
/* That, and link_receive. No other request may be unanswered. */
MUST_USE Status link_execute(CliLink *link, Bytes program, Bytes params, LinkReply *reply, Error *err);

/* A delta with its chunks put together, or any other frame of a subscription. */
typedef struct {
    const Json *head, *inserted, *retracted;
} LinkPush;

/* The handler is called from link_receive and link_wait. Without one, pushes are dropped. With one, later
 * subscriptions report their lag. */
void link_on_push(CliLink *link, void (*handler)(void *context, const LinkPush *push), void *context);
/* Keeps an idle connection alive until `descriptor` (-1 is none) can be read, or a push has been handled.
 * ENTAIL_CANCELLED after an interrupt. No request may be unanswered. */
MUST_USE Status link_wait(CliLink *link, int descriptor, bool *readable, Error *err);

/* From now on SIGINT does not end the process, but cancels the requests that are unanswered, and fails
 * link_send and link_wait with ENTAIL_CANCELLED until link_resume. A second one drops the connection. */
void link_catch_interrupts(CliLink *link);
bool link_is_interrupted(void);
void link_resume(void);
