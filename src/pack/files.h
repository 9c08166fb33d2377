/* The paths and limits of a pack's files. */
#pragma once

#include "pack/pack.h"

/* Returns the path without its empty and "." parts, or refuses one that leaves the pack. */
MUST_USE Status files_clean_path(Arena *arena, const char *path, char **out, Error *err);
/* Counts a file of this size, or a folder, against the limits. Call it before reading the content. */
MUST_USE Status files_admit(Pack *pack, const char *path, uint64_t size, Error *err);
Status files_refuse_link(const char *path, Error *err);
/* Puts them in path order, which pack_file needs, and refuses a path that is there twice. */
MUST_USE Status files_sort(Pack *pack, Error *err);
/* The digest of a folder, for sorted files. */
Digest files_digest(const Pack *pack);
