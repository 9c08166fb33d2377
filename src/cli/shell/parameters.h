/* The values of --param, --param-text and --param-env. The server wants each parameter of a request used, so
 * a program is sent with just those that it names. */
#pragma once

#include "base/buffer.h"
#include "cli/cli.h"
#include "lang/parse.h"

typedef struct {
    Parameter parameter;
    Bytes json;
    bool follows_in; /* In the last program that named it, where an array is no text. */
    bool used;       /* By any program so far. */
} Given;

/* Start it zeroed but for the arena, and free that. */
typedef struct {
    Arena arena;
    LIST(Given) given;
    Status status; /* Of the first flag that was refused, which `err` explains. */
    Error err;
} Parameters;

/* For a subcommand's array of flags. */
#define PARAMETER_FLAGS                                                                                      \
    {"-p, --param", "NAME=VALUE", "Give $NAME a JSON value, or else that text; repeatable", NULL},           \
        {"--param-text", "NAME=TEXT", "Give $NAME a string, whatever it looks like", NULL}, {                \
        "--param-env", "NAME=VARIABLE", "Give $NAME the text of an environment variable", NULL               \
    }

/* For Usage's `saw`, with the parameters as context. It ignores other flags, and borrows the value. */
void parameters_take_flag(void *context, const Flag *flag);
/* Appends a JSON object of those that the program names, or nothing if there are none. */
void parameters_encode(Parameters *parameters, Bytes program, Buffer *out);
/* Parses as the server would, with those that the program names. */
MUST_USE Status parameters_parse(Parameters *parameters, Bytes program, Program **out);
/* The name of one that no program has named, or NULL. */
const char *parameters_unused(const Parameters *parameters);
