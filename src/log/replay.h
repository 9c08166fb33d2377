/* Replays a data directory and finds out how its log ends. It changes nothing: log/recover.h does that. */
#pragma once

#include "log/directory.h"
#include "log/format.h"
#include "log/log.h"

typedef enum {
    TAIL_CLEAN,   /* Only zeros follow the last frame, after at most a torn frame header. */
    TAIL_TORN,    /* What follows was never known to be durable, so no commit in it was called synced. */
    TAIL_DAMAGED, /* What follows, or is missing, was once durable. */
    TAIL_SEALED,  /* The log goes on in the next segment. */
} Tail;

/* How far one segment was replayed. */
typedef struct {
    FileHeader header;
    uint64_t known_durable; /* Some frame records that this many bytes were durable. */
    uint64_t end;           /* Past the last frame that was replayed; 0 if the header is damaged. */
    uint64_t size;
    bool ends_in_close; /* The last frame is a FRAME_CLOSE. */
    Tail tail;
} SegmentScan;

typedef struct {
    Listing listing;
    bool is_new; /* No data directory was ever finished here. If so, the fields below are 0. */
    FileHeader checkpoint;
    uint64_t checkpoint_bytes, log_bytes;
    SegmentScan last;     /* Where replay stopped. Never TAIL_SEALED. */
    SegmentScan previous; /* The sealed segment before it, unless that is before the checkpoint. */
} Replayed;

enum { FIRST_SEGMENT = 1 };

/* `out` must be freed, also after a failure. */
MUST_USE Status replay_directory(Memory *memory, const Dir *dir, const LogOptions *options, Replayed *out,
                                 Error *err);
void replayed_free(Memory *memory, Replayed *replayed);

/* ENTAIL_CORRUPT, with the place and the remedy, if replay stopped at damage. */
MUST_USE Status replayed_check(const Dir *dir, const Replayed *replayed, Error *err);

void log_warn(const LogOptions *options, const char *format, ...) PRINTF_LIKE(2, 3);
