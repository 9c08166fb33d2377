/* Installs, upgrades, removes and lists the packs of a graph. Each change is one transaction, of ordinary
 * requests. Rights are the caller's to check.
 *
 * Threads     Any that may wait for requests, while the session runs nothing else. */
#pragma once

#include "pack/pack.h"
#include "request/request.h"

typedef struct {
    Session *session;
    int64_t deadline_us; /* On the Env's monotonic clock; 0 means none. */
    bool purge;          /* A removal takes the user's rows and clauses too. */

    /* The caller makes and frees the arena, and zeroes the rest. It holds the reply. */
    Arena arena;
    Reply reply; /* Has one answer, with `cells` for its values; the revision; and warnings. */
    Answer answer;
    LIST(Datum) cells; /* All strings. */
} PackChange;

/* The pack has passed pack_check_rules. */
MUST_USE Status pack_install(PackChange *change, const Pack *pack, Error *err);
MUST_USE Status pack_upgrade(PackChange *change, const Pack *pack, Error *err);
MUST_USE Status pack_remove(PackChange *change, const char *name, Error *err);
MUST_USE Status pack_list(PackChange *change, Error *err);
