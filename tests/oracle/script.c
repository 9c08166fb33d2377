/* The written form of a history. */
#include <stdio.h>
#include <stdlib.h>

#include "history.h"

static bool line_is(Bytes line, const char *text) { return bytes_equal(line, bytes_of(text)); }

int64_t step_time_ms(const char *text) {
    static const char *const starts[] = {CLOCK_TEXT, RESTART_AT_TEXT};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return strtoll(text + strlen(starts[i]), NULL, 10);
    return 0;
}

Script script_read(Region *region, const char *text) {
    Script script = {0};
    const char *block = NULL;
    while (*text != '\0') {
        Bytes line = {text, strcspn(text, "\r\n")};
        text += line.length;
        text += strspn(text, "\r\n");
        if (line_is(line, "// begin")) {
            block = text;
        } else if (block != NULL && line_is(line, "// end")) {
            if (line.data > block)
                APPEND(region, script, region_text(region, block, (size_t)(line.data - block) - 1));
            block = NULL;
        } else if (block == NULL && line.length > 0 &&
                   (line.data[0] != '/' || line_is(line, RESTART_TEXT) || step_time_ms(line.data) != 0)) {
            APPEND(region, script, region_text(region, line.data, line.length));
        }
    }
    if (block != NULL) APPEND(region, script, block);
    return script;
}

void script_write(Text *out, const Script *script) {
    for (size_t i = 0; i < script->count; i++) {
        if (strchr(script->items[i], '\n') != NULL)
            text_add(out, "// begin\n%s\n// end\n", script->items[i]);
        else
            text_add(out, "%s\n", script->items[i]);
    }
}

char *file_text(Region *region, const char *path) {
    FILE *file = fopen(path, "rb");
    if (file == NULL) return NULL;
    Text text = text_make(region);
    char piece[4096];
    for (size_t got; (got = fread(piece, 1, sizeof piece, file)) > 0;)
        text_add(&text, "%.*s", (int)got, piece);
    bool failed = ferror(file) != 0;
    (void)fclose(file);
    return failed ? NULL : text.data;
}
