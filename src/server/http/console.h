/* The web console's files: those that are built in, or those of http.gui.static_dir.
 *
 * Threads     The loop's thread. */
#pragma once

#include "server/http/exchange.h"

/* Answers a GET or a HEAD for a path that is no route, or returns false if it has no such file. */
bool console_serve(Exchange *exchange);

typedef struct {
    const char *name; /* NULL ends the list. */
    const char *start, *end;
} ConsoleFile;

/* console.cmake writes this list, which is empty in a build with no console. */
extern const ConsoleFile console_files[];
