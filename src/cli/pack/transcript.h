/* Plays a script, and records what it is answered. docs/packs.md gives the form of both. */
#pragma once

#include "cli/link.h"

/* A program that is refused is part of the transcript. Only a failure of the link is the call's. */
MUST_USE Status transcript_play(CliLink *link, Bytes script, Buffer *out, Error *err);
