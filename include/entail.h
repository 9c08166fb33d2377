/* Entail: a live rules engine. */
#ifndef ENTAIL_H
#define ENTAIL_H

#define ENTAIL_VERSION "0.1.0"

/* The outcome of a call. The numbers never change; later versions may add more. */
typedef enum entail_status {
    ENTAIL_OK = 0,
    ENTAIL_INVALID_REQUEST = 1,     /* The call is malformed, whatever its program says. */
    ENTAIL_VALIDATION = 2,          /* Bad syntax, an unsafe rule, a bad value or a size limit. */
    ENTAIL_NOT_FOUND = 3,           /* No such graph, relation or rule. */
    ENTAIL_CONFLICT = 4,            /* It exists already, or is in use. */
    ENTAIL_UNSUPPORTED = 5,         /* Not available, or not in this place. */
    ENTAIL_ACCESS_DENIED = 6,       /* The caller lacks the right. */
    ENTAIL_DEADLINE_EXCEEDED = 7,   /* Stopped by its deadline; nothing was applied. */
    ENTAIL_CANCELLED = 8,           /* Stopped by its caller; nothing was applied. */
    ENTAIL_PRECONDITION_FAILED = 9, /* Something in scope changed after the expected revision. */
    ENTAIL_RESOURCE_EXHAUSTED = 10, /* Past a limit on rows, graphs or subscriptions. */
    ENTAIL_NO_MEMORY = 11,          /* Past a memory limit, or the system has none left. */
    ENTAIL_NO_SPACE = 12,           /* The disk is full; nothing was applied. */
    ENTAIL_OVERLOADED = 13,         /* A queue is full; try again later. */
    ENTAIL_OUTCOME_UNKNOWN = 14,    /* The commit failed part-way and may survive a restart. */
    ENTAIL_READ_ONLY = 15,          /* Writes are refused until a restart has recovered. */
    ENTAIL_IO = 16,                 /* A file call failed; nothing was applied. */
    ENTAIL_CORRUPT = 17,            /* Stored data is damaged or not understood. */
    ENTAIL_INTERNAL = 18            /* A fault of ours. */
} entail_status;

#endif
