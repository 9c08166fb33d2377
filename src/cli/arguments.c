/* Keeps secrets out of the process list, which shows every user of the machine the memory that `argv` points
 * to. */
#include <string.h>

#include "cli/cli.h"
#include "lang/text.h"

static void mask(char *text, size_t length) { memset(text, '*', length); }

/* All from the first scheme to the last @, since a password may hold commas and slashes; and the query. */
static void mask_urls(char *argument) {
    char *scheme_end = strstr(argument, "://"), *at = strrchr(argument, '@');
    char *start = scheme_end != NULL ? scheme_end + strlen("://") : argument;
    if (at != NULL && at > start && memchr(argument, ':', (size_t)(at - argument)) != NULL)
        mask(start, (size_t)(at - start));
    char *query = scheme_end != NULL ? strchr(start, '?') : NULL;
    if (query != NULL) mask(query + 1, strlen(query + 1));
}

/* Whether its value, or for a group of short flags the value of the last, may be a secret. */
static bool is_secret_flag(const char *argument, size_t *name_length) {
    bool is_long = strncmp(argument, "--", 2) == 0;
    *name_length = is_long ? strcspn(argument, "=") : 2 + strspn(argument + (argument[0] == '-'), "kq");
    if (!is_long) return argument[0] == '-' && argument[*name_length - 1] == 'p';
    Bytes name = {argument, *name_length};
    return word_matches(name, "--api-key") || word_matches(name, "--param") ||
           word_matches(name, "--param-text");
}

char **cli_hide_arguments(Arena *arena, int argc, char **argv) {
    char **copy = ARENA_ARRAY(arena, char *, (size_t)argc + 1);
    bool is_value = false;
    for (int i = 0; copy != NULL && i < argc; i++) {
        char *argument = argv[i];
        size_t length = strlen(argument), shown = length, name_length;
        if ((copy[i] = arena_text(arena, (Bytes){argument, length})) == NULL) return NULL;
        if (i == 0) continue;
        if (is_value) shown = 0;
        is_value = !is_value && is_secret_flag(argument, &name_length);
        if (is_value) shown = name_length;
        is_value = is_value && shown == length;
        for (size_t at = 0; at < shown; at++)
            if (starts_secret_command((Bytes){argument + at, length - at})) shown = at;
        mask_urls(argument);
        mask(argument + shown, length - shown);
    }
    return copy;
}
