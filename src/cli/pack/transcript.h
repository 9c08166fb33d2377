/* Plays a script, and records what it is answered. docs/packs.md gives the form of both. */
#pragma once

#include "cli/link.h"

/* A refused program is recorded in the transcript. The call fails only if the link does. */
MUST_USE Status transcript_play(CliLink *link, Bytes script, Buffer *out, Error *err);

/* Moves past the first line, which may end in LF, CRLF or CR, and gives it without that. */
Bytes transcript_take_line(Bytes *text);
