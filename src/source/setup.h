/* What a source needs in Postgres: the server's settings, a publication and a replication slot.
 *
 * Threads     One at a time for a connection. */
#pragma once

#include "source/stored.h"
#include "source/tables.h"

/* The settings and the role. A refusal says what to change. */
MUST_USE Status setup_check_server(Postgres *postgres, Error *err);

/* Makes the source's own publication hold just these tables, and says whether that changed it. Of one that
 * the user made, it checks that no change is left out. */
MUST_USE Status setup_publish(Postgres *postgres, const SourceDefinition *source, const SourceTables *tables,
                              bool *changed, Error *err);

typedef struct {
    bool exists, is_active;
    bool is_usable; /* It is of this database, and Postgres has kept the log that it needs. */
    Lsn confirmed;
} SlotState;

MUST_USE Status setup_find_slot(Postgres *postgres, const SourceDefinition *source, SlotState *out,
                                Error *err);
/* If it exists. It waits a moment for a reader that is leaving. */
MUST_USE Status setup_drop_slot(Postgres *postgres, const SourceDefinition *source, Error *err);
/* Drops the slot and the source's own publication, over a new connection and within a few seconds. A
 * failure's message has the SQL that does the same. */
MUST_USE Status setup_remove(Env *env, const SourceDefinition *source, Error *err);
