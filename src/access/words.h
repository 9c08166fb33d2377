/* The arguments that access commands share. An error never repeats a word, since a password typed in the
 * wrong place could be any of them.
 *
 * Threads     Any. */
#pragma once

#include <strings.h>

#include "access/rights.h"

enum { PERMISSION_RELATIONS_MAX = 4096 };

static inline bool word_is(const char *word, const char *keyword) { return strcasecmp(word, keyword) == 0; }

/* `what` is "A user name", say. */
MUST_USE Status words_check_name(const char *name, const char *what, Error *err);
/* A whole number, then ms, s, m, h or d. */
MUST_USE Status words_ttl(const char *word, int64_t *out_ms, Error *err);
/* Relation names separated by commas, with or without space around them. */
MUST_USE Status words_relations(Memory *memory, const char *const *words, size_t count, Relations **out,
                                Error *err);
/* A role on a graph, and the words after it: none, or `relations` and a list. */
MUST_USE Status words_permission(Memory *memory, const char *role, const char *const *words, size_t count,
                                 Permission *out, Error *err);
