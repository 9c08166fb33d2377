#include "cli/shell/delta.h"

#include <inttypes.h>

#include "cli/shell/proof_tree.h"
#include "cli/terminal.h"

static void write_lines(const Shell *shell, const Watch *watch, Buffer *out, const Json *rows, char sign) {
    const char *colour = terminal_style(stdout, sign == '+' ? STYLE_GREEN : STYLE_RED);
    uint64_t count = 0, most = shell->row_limit != 0 ? shell->row_limit : UINT64_MAX;
    JSON_EACH(row, rows) {
        if (count > most) break;
        if (!shell->watch_is_alone) buffer_printf(out, "%s ", watch->name);
        buffer_printf(out, "%s%c ", colour, sign);
        if (count++ < most)
            print_tuple(out, row);
        else
            buffer_printf(out, "and %" PRIu64 " more", rows->count - most);
        buffer_printf(out, "%s\n", terminal_style(stdout, STYLE_PLAIN));
    }
}

static Bytes array_text(const Json *array) { return array->count > 0 ? array->text : bytes_of("[]"); }

static void write_object(const Shell *shell, const Watch *watch, Buffer *out, Change change) {
    buffer_byte(out, '{');
    if (!shell->watch_is_alone) buffer_printf(out, "\"watch\":\"%s\",", watch->name);
    buffer_printf(out, "\"revision\":%" PRIu64 ",\"columns\":%.*s,\"retracted\":%.*s,\"inserted\":%.*s}\n",
                  change.revision, BYTES_ARG(watch->columns), BYTES_ARG(array_text(change.retracted)),
                  BYTES_ARG(array_text(change.inserted)));
}

/* Closes an array that has been begun with the items of another. */
static void finish_with(Buffer *out, Bytes array) {
    if (array.length > 2) buffer_printf(out, ",%.*s", (int)array.length - 2, array.data + 1);
    buffer_byte(out, ']');
}

/* The change is a word, since a spreadsheet takes + and - for formulas. */
static void add_rows(const Shell *shell, const Watch *watch, Buffer *out, const Json *rows,
                     const char *change, uint64_t revision) {
    JSON_EACH(row, rows) {
        buffer_text(out, !out->failed && out->data[out->length - 1] == ']' ? ",[" : "[");
        if (!shell->watch_is_alone) buffer_printf(out, "\"%s\",", watch->name);
        buffer_printf(out, "\"%s\",%" PRIu64, change, revision);
        finish_with(out, row->text);
    }
}

static Status write_rows(Shell *shell, const Watch *watch, Change change) {
    Buffer text = buffer_make(cli_memory());
    buffer_printf(&text, "[[%s\"change\",\"revision\"", shell->watch_is_alone ? "" : "\"watch\",");
    finish_with(&text, watch->columns);
    buffer_text(&text, ",[");
    add_rows(shell, watch, &text, change.retracted, "retract", change.revision);
    add_rows(shell, watch, &text, change.inserted, "insert", change.revision);
    buffer_text(&text, "]]");
    return answer_write(shell, &text, change.is_first);
}

Status delta_show(Shell *shell, const Watch *watch, Change change) {
    if (shell->format != FORMAT_TABLE && shell->format != FORMAT_JSON)
        return write_rows(shell, watch, change);
    Buffer text FREED_BY(buffer_free) = buffer_make(cli_memory());
    if (shell->format == FORMAT_JSON) {
        write_object(shell, watch, &text, change);
        if (!text.failed) terminal_write(stdout, buffer_bytes(&text));
    } else {
        write_lines(shell, watch, &text, change.retracted, '-');
        write_lines(shell, watch, &text, change.inserted, '+');
        if (!text.failed) (void)fwrite(buffer_bytes(&text).data, 1, text.length, stdout);
    }
    return text.failed ? report_no_memory() : shell_flush(shell);
}
