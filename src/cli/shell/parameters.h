/* The values of --param and --param-text. The server wants each parameter of a request used, so a program is
 * sent with just those that it names. */
#pragma once

#include "base/buffer.h"
#include "lang/parse.h"

typedef struct {
    Parameter parameter;
    Bytes json;
    bool used; /* By any program so far. */
} Given;

/* Start it zeroed but for the arena, and free that. */
typedef struct {
    Arena arena;
    LIST(Given) given;
} Parameters;

/* `assignment` is NAME=VALUE, and is borrowed. Unless `as_text`, a value that is a JSON number, bool, null,
 * string or list of numbers is that. */
MUST_USE Status parameters_add(Parameters *parameters, const char *assignment, bool as_text, Error *err);
/* `assignment` is NAME=VARIABLE, and the value is the text of that environment variable. */
MUST_USE Status parameters_add_variable(Parameters *parameters, const char *assignment, Error *err);
/* Appends a JSON object of those that the program names, or nothing if there are none. */
void parameters_encode(Parameters *parameters, Bytes program, Buffer *out);
/* Parses as the server would, with those that the program names. */
MUST_USE Status parameters_parse(Parameters *parameters, Bytes program, Program **out);
/* The name of one that no program has named, or NULL. */
const char *parameters_unused(const Parameters *parameters);
