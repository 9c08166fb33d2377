/* The frames of a subscription. A large delta is framed a chunk at a time, as the socket takes it, straight
 * from the rows that all its subscribers share.
 *
 * Threads     One at a time. */
#pragma once

#include "protocol/decode.h"
#include "protocol/encode.h"

typedef struct {
    Bytes name;    /* As JSON. */
    Bytes columns; /* As JSON, with a comma and the key before it. */
} PushMember;

/* What every push of one subscription says. */
typedef struct {
    Bytes name;
    uint64_t generation;
    const char *graph;
    bool is_group;
    PushMember *members;
    size_t member_count;
} PushSource;

/* Fills in the members, in the arena. `queries` is NULL for a lone query. */
MUST_USE Status push_source_describe(PushSource *source, Arena *arena, const NamedQuery *queries,
                                     const Reply *reply);

/* A delta on its way out. The caller fills in the first three, and zeroes the rest. */
typedef struct {
    Delta **deltas; /* One for each member; NULL if unchanged. */
    uint64_t seq, revision;
    bool started;
    size_t member, row, chunk_count; /* A member's rows count the inserted and then the retracted. */
} PushProgress;

/* False if a row is too large for any frame. */
bool push_can_be_framed(const PushSource *source, const PushProgress *progress);
/* Writes the next frame, and says whether that was the last. */
bool push_write_next(Buffer *out, const PushSource *source, PushProgress *progress);

void push_write_error(Buffer *out, const PushSource *source, ErrorCode code, const char *message);
void push_write_staleness(Buffer *out, const PushSource *source, bool is_stale);
void push_write_reset(Buffer *out, const PushSource *source, const char *message);
