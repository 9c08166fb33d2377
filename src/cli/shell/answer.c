/* A reply as its reader wants it: rows, messages, proofs, and the count and the time below them. */
#include <inttypes.h>

#include "cli/shell/proof_tree.h"
#include "cli/shell/shell.h"
#include "cli/terminal.h"
#include "value/print.h"

static Status write_answer(Shell *shell, const Json *columns, const Json *rows, bool with_header) {
    RowWriter writer = {
        .out = stdout, .format = shell->format, .raw_cells = shell->raw_cells, .no_header = !with_header};
    Error err = {0};
    Status status = rows_print(&writer, columns, rows, &err);
    TRY(shell_flush(shell));
    return status == ENTAIL_OK ? status : report_at((Origin){0}, status, "%s", error_message(&err, status));
}

Status answer_write(Shell *shell, Buffer *text, bool with_header) {
    JsonDocument answer FREED_BY(json_document_free) = json_document_make(cli_memory());
    Status status = json_parse_buffer(&answer, text) == ENTAIL_OK
                        ? write_answer(shell, json_at(answer.root, 0), json_at(answer.root, 1), with_header)
                        : report_no_memory();
    buffer_free(text);
    return status;
}

static const Statement *last_query(const Program *program) {
    if (program == NULL || program->error_count > 0) return NULL;
    for (size_t i = program->count; i-- > 0;) {
        const Statement *statement = &program->statements[i];
        if (statement->kind == STATEMENT_QUERY || statement->kind == COMMAND_REL_SHOW) return statement;
        if (statement->kind == COMMAND_RULE_SHOW) return statement;
        if (statement->kind == COMMAND_WHATIF) return statement->inner;
    }
    return NULL;
}

/* Whether the reply is messages. The columns alone do not tell, since a query may use the same names. */
static bool is_prose(const Program *program, const Json *columns) {
    const Statement *query = last_query(program);
    return (query == NULL || query->kind != STATEMENT_QUERY) &&
           (bytes_equal(columns->text, bytes_of("[\"message\"]")) ||
            bytes_equal(columns->text, bytes_of("[\"explanation\"]")) || columns->count == 0);
}

/* Whether the messages answer a command. Otherwise they only confirm a write. */
static bool asks(const Program *program) {
    for (size_t i = 0; program != NULL && i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        if (statement->kind > STATEMENT_QUERY && statement_class(statement) != CLASS_WRITE &&
            statement->kind != COMMAND_KG_CREATE && statement->kind != COMMAND_KG_USE)
            return true;
    }
    return false;
}

/* Appends the array with one more item, unless that is empty. */
static void append_with(Buffer *out, const Json *array, Bytes item, bool as_string) {
    if (array->count > 0) buffer_append(out, array->text.data, array->text.length - 1);
    if (array->count == 0 || item.length > 0) buffer_byte(out, array->count > 0 ? ',' : '[');
    if (as_string)
        print_json_string(out, item);
    else
        buffer_append(out, item.data, item.length);
    buffer_byte(out, ']');
}

/* Writes as many rows as the limit allows. If there are trees, each row gets a last column with the tree at
 * its position, or null. */
static Status write_rows(Shell *shell, const Json *columns, const Json *rows, const Json *trees) {
    bool has_proofs = shell->format != FORMAT_TABLE && trees->count > 0;
    bool nests = shell->format == FORMAT_JSON || shell->format == FORMAT_JSONL;
    uint64_t left = shell->row_limit != 0 ? shell->row_limit : UINT64_MAX;
    if (!has_proofs && rows->count <= left) return write_answer(shell, columns, rows, true);
    Buffer text = buffer_make(cli_memory());
    buffer_byte(&text, '[');
    append_with(&text, columns, bytes_of(has_proofs ? "\"proof\"" : ""), false);
    buffer_text(&text, ",[");
    const Json *tree = trees + 1;
    JSON_EACH(row, rows) {
        if (left-- == 0) break;
        if (row > rows + 1) buffer_byte(&text, ',');
        bool has_tree = has_proofs && tree < json_next(trees);
        append_with(&text, row, has_tree ? tree->text : bytes_of(has_proofs ? "null" : ""),
                    has_tree && !nests);
        if (has_tree) tree = json_next(tree);
    }
    buffer_text(&text, "]]");
    return answer_write(shell, &text, true);
}

static Status print_trees(const Shell *shell, const Json *trees) {
    uint64_t left = shell->row_limit != 0 ? shell->row_limit : UINT64_MAX;
    JSON_EACH(tree, trees) {
        if (left-- == 0 || link_is_interrupted()) break;
        if (proof_tree_print(stdout, tree) != ENTAIL_OK) return report_no_memory();
    }
    return ENTAIL_OK;
}

static double ms_of(const Json *object, const char *key) {
    return (double)json_unsigned(json_get(object, key)) / 1000;
}

/* Only a request that has asked for its timings is told `queue_us`. */
static void print_timings(FILE *out, const Json *timings) {
    if (json_get(timings, "queue_us") == &JSON_ABSENT) return;
    (void)fprintf(out, "; server %.1f ms: queued %.1f, parsing %.1f, planning %.1f",
                  ms_of(timings, "total_us"), ms_of(timings, "queue_us"), ms_of(timings, "parse_us"),
                  ms_of(timings, "optimize_us"));
    JSON_EACH(rule, json_get(timings, "rules"))
        (void)fprintf(out, ", rule %.*s %.1f", BYTES_ARG(json_display(json_get(rule, "rule_head"))),
                      ms_of(rule, "execution_us"));
}

static void print_footer(const Shell *shell, const Json *head, bool has_rows, uint64_t count,
                         double elapsed_ms) {
    bool is_table = shell->format == FORMAT_TABLE;
    bool is_cut = has_rows && shell->row_limit != 0 && count > shell->row_limit;
    bool counts = is_cut || (has_rows && (shell->timing || (is_table && !shell->quiet)));
    if (!counts && !shell->timing) return;
    FILE *out = is_table ? stdout : stderr;
    (void)fprintf(out, "%s(", terminal_style(out, STYLE_FAINT));
    if (is_cut) (void)fprintf(out, "%" PRIu64 " of ", shell->row_limit);
    if (counts) (void)fprintf(out, "%" PRIu64 " row%s", count, count == 1 ? "" : "s");
    if (shell->timing) (void)fprintf(out, "%s%.1f ms", counts ? ", " : "", elapsed_ms);
    print_timings(out, json_get(head, "timing_breakdown"));
    (void)fprintf(out, "%s)%s\n", is_cut && shell->at_prompt ? "; .limit 0 shows all" : "",
                  terminal_style(out, STYLE_PLAIN));
}

/* `truncated` is also set by a query's own limit, which is no fault. */
static Status check_whole(const Shell *shell, const Program *program, const Json *head, uint64_t count) {
    if (!bytes_equal(json_get(head, "truncated")->text, bytes_of("true"))) return ENTAIL_OK;
    if (shell->row_limit != 0 && shell->row_limit <= count && !shell->at_prompt) return ENTAIL_OK;
    uint64_t total = json_unsigned(json_get(head, "total_count"));
    const Statement *query = last_query(program);
    if (query == NULL && program != NULL && program->error_count == 0 && program->count > 0)
        query = program->statements[program->count - 1].inner;
    if (query != NULL && query->paged && (count >= query->limit || total - count <= query->skip))
        return ENTAIL_OK;
    return report_at(
        (Origin){0}, ENTAIL_RESOURCE_EXHAUSTED,
        "the server sent only %" PRIu64 " of %" PRIu64
        " rows, which is its max_result_rows. Narrow the query, or page it with limit(count, skip)",
        count, total);
}

Status answer_show_rows(Shell *shell, const LinkReply *reply, double elapsed_ms) {
    uint64_t count = reply->rows->count;
    TRY(write_rows(shell, json_get(reply->head, "columns"), reply->rows, &JSON_ABSENT));
    print_footer(shell, reply->head, true, count, elapsed_ms);
    return shell_flush(shell);
}

Status answer_show(Shell *shell, const Program *program, const LinkReply *reply, double elapsed_ms) {
    const Json *columns = json_get(reply->head, "columns"), *trees = json_get(reply->head, "proof_trees");
    uint64_t count = reply->rows->count;
    bool is_table = shell->format == FORMAT_TABLE, prose = is_prose(program, columns);
    bool has_rows = !prose || columns->count == 0;
    if (prose && shell->quiet && !asks(program)) {
        has_rows = false;
    } else if (!has_rows && (is_table || !(shell->messages_are_rows || trees->count > 0))) {
        rows_print_lines(is_table ? stdout : stderr, reply->rows);
    } else {
        has_rows = true;
        TRY(write_rows(shell, columns, reply->rows, trees));
    }
    /* The lines of a .why_not tell all that its tree does. */
    if (is_table && !(prose && bytes_equal(columns->text, bytes_of("[\"explanation\"]"))))
        TRY(print_trees(shell, trees));
    print_footer(shell, reply->head, has_rows, count, elapsed_ms);
    TRY(shell_flush(shell));
    return check_whole(shell, program, reply->head, count);
}
