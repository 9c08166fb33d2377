#include "shrink.h"

typedef struct {
    Region *region;
    Script script;
    StillFails *still_fails;
    void *context;
} Shrinking;

static bool try_without_steps(Shrinking *shrinking, size_t from, size_t count) {
    Script rest = {0};
    for (size_t i = 0; i < shrinking->script.count; i++)
        if (i < from || i >= from + count) APPEND(shrinking->region, rest, shrinking->script.items[i]);
    if (!shrinking->still_fails(shrinking->context, &rest)) return false;
    shrinking->script = rest;
    return true;
}

/* In runs of falling length, and from the end: a late step can go without changing what earlier ones do. */
static bool drop_steps(Shrinking *shrinking) {
    bool dropped = false;
    for (size_t run = (shrinking->script.count + 1) / 2; run > 0; run /= 2) {
        for (size_t end = shrinking->script.count; end > 0;) {
            size_t from = end > run ? end - run : 0;
            dropped |= try_without_steps(shrinking, from, end - from);
            end = from;
        }
    }
    return dropped;
}

static bool try_without_text(Shrinking *shrinking, size_t step, const char *from, const char *to) {
    const char *text = shrinking->script.items[step];
    shrinking->script.items[step] = region_printf(shrinking->region, "%.*s%s", (int)(from - text), text, to);
    if (shrinking->still_fails(shrinking->context, &shrinking->script)) return true;
    shrinking->script.items[step] = text;
    return false;
}

/* Where the list item at `at` ends: at a separator, at the end of the line, or where the list does. */
static const char *item_end(const char *at, char separator) {
    if (separator == '\n') return at + strcspn(at, "\n");
    bool quoted = false;
    for (int depth = 0; *at != '\0' && *at != '\n'; at++) {
        if (*at == '\\' && at[1] != '\0')
            at++;
        else if (*at == '"')
            quoted = !quoted;
        else if (!quoted && strchr("([{", *at) != NULL)
            depth++;
        else if (!quoted &&
                 ((strchr(")]}", *at) != NULL && depth-- == 0) || (*at == separator && depth == 0)))
            break;
    }
    return at;
}

static bool drop_one_item(Shrinking *shrinking, size_t step, const char *list, char separator) {
    const char *end = item_end(list, separator);
    if (*end == separator && try_without_text(shrinking, step, list, end + 1 + (end[1] == ' '))) return true;
    while (*end == separator) {
        const char *start = end;
        end = item_end(start + 1, separator);
        if (try_without_text(shrinking, step, start, end)) return true;
    }
    return false;
}

/* A statement, a row in square brackets, or a literal of a body. */
static bool drop_one_part(Shrinking *shrinking, size_t step) {
    const char *text = shrinking->script.items[step];
    if (drop_one_item(shrinking, step, text, '\n')) return true;
    for (const char *at = text; *at != '\0'; at++) {
        const char *list = strncmp(at, "<- ", 3) == 0                                  ? at + 3
                           : (*at == '?' && at[1] != ',') || strncmp(at, "[(", 2) == 0 ? at + 1
                                                                                       : NULL;
        if (list != NULL && drop_one_item(shrinking, step, list, ',')) return true;
    }
    return false;
}

Script shrink(Region *region, Script script, StillFails *still_fails, void *context) {
    Shrinking shrinking = {region, {0}, still_fails, context};
    for (size_t i = 0; i < script.count; i++) APPEND(region, shrinking.script, script.items[i]);
    for (bool smaller = true; smaller;) {
        smaller = drop_steps(&shrinking);
        for (size_t step = 0; step < shrinking.script.count; step++)
            while (drop_one_part(&shrinking, step)) smaller = true;
    }
    return shrinking.script;
}

size_t script_statement_count(const Script *script) {
    size_t count = script->count;
    for (size_t i = 0; i < script->count; i++)
        for (const char *at = script->items[i]; *at != '\0'; at++) count += *at == '\n';
    return count;
}
