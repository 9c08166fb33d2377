/* Lines from a terminal, with editing, history and completion. It is the only file that knows libedit.
 *
 * Threads     One, and one editor in a process. */
#pragma once

#include "base/arena.h"

typedef struct Editor Editor;

typedef struct {
    Arena arena;
    Bytes stem;               /* The part of the word that is typed already. */
    LIST(const char *) words; /* Each starts with the stem, and ends with what should follow it. */
} Completions;

typedef enum { INPUT_READY, INPUT_NOT_YET, INPUT_INTERRUPTED } InputState;

typedef struct {
    /* Waits for standard input. It may print, after editor_hide. */
    InputState (*wait)(void *context);
    /* `before` is the line up to the cursor. It may print too. */
    void (*complete)(void *context, Bytes before, Completions *out);
    void *context;
} EditorHooks;

/* NULL when memory runs out. */
Editor *editor_open(EditorHooks hooks);
void editor_close(Editor *editor);

typedef enum { LINE_READ, LINE_ABANDONED, LINE_ABANDONED_EMPTY, LINE_END_OF_INPUT } LineOutcome;

/* The line has no line feed at its end, and lasts until the next call. */
LineOutcome editor_read(Editor *editor, const char *prompt, Bytes *line);
/* The next byte of what was pasted or typed ahead, or -1. */
int editor_peek(Editor *editor);
/* Takes the line that is being edited off the screen, until the hook returns. Accepts NULL. */
void editor_hide(Editor *editor);
/* Adds to the history, and to its file. */
void editor_remember(Editor *editor, const char *entry);
