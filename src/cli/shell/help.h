/* What .help prints. Completion follows the same forms. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"

typedef struct {
    const char *topic;
    const char *form; /* A word in <angles> stands for an argument, and a|b is a choice. */
    const char *effect;
} HelpLine;

/* Ends with a line that has no topic. */
extern const HelpLine HELP_LINES[];

/* `subject` is a topic, a command, or empty. False if it is unknown. */
bool help_print(FILE *out, Bytes subject);
