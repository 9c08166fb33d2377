/* Finds packs by name: in the registry if one is set, and then among those that are built in.
 *
 * Threads     Any that may wait for the network. */
#pragma once

#include "pack/pack.h"
#include "text/json.h"

enum { INDEX_BYTES_MAX = 16 << 20 };

typedef struct {
    const char *location;         /* The URL of an index, or a folder's path or file:// URL. NULL is none. */
    const char *token;            /* May be NULL. */
    int64_t deadline_us;          /* On the Env's monotonic clock; 0 is none. */
    const atomic_bool *cancelled; /* May be NULL. */
} PackRegistry;

/* Checks that the text is an index of packs, in a format that this version knows. Fails with ENTAIL_IO, and
 * a message about `name`. */
MUST_USE Status pack_index_parse(JsonDocument *index, const char *name, Bytes text, Error *err);

/* Both fill in an empty pack as far as its manifest. `version` NULL is the latest. */

/* From the registry alone. It is ENTAIL_IO if that cannot be asked. `*is_unlisted` is set if it is certain
 * that the registry has no pack of this name, in any version. */
MUST_USE Status pack_from_registry(const PackRegistry *registry, const char *name, const char *version,
                                   Pack *pack, bool *is_unlisted, Error *err);
MUST_USE Status pack_from_builtins(const char *name, const char *version, Pack *pack, Error *err);

/* A pack's latest version. The texts last for the visit. */
typedef struct {
    const char *name, *version, *title, *description;
    bool is_builtin;
} PackOffer;

typedef void PackOfferVisit(void *context, const PackOffer *offer);

/* The built-in packs, and then the registry's. A folder that holds no sound manifest is passed over. */
MUST_USE Status pack_offers(Memory *memory, const PackRegistry *registry, PackOfferVisit *visit,
                            void *context, Error *err);
