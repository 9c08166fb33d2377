/* A reply as its reader wants it: rows, messages, proofs, and the count and the time below them. */
#include <inttypes.h>

#include "cli/shell/proof_tree.h"
#include "cli/shell/shell.h"
#include "cli/terminal.h"
#include "lang/text.h"
#include "value/print.h"

Status answer_write(Shell *shell, Bytes columns, Bytes rows, bool with_header) {
    RowWriter writer = {
        .out = stdout, .format = shell->format, .raw_cells = shell->raw_cells, .no_header = !with_header};
    Error err = {0};
    rows_begin(&writer, columns);
    Status status = rows_end(&writer, rows_write(&writer, rows, &err), &err);
    TRY(shell_flush(shell));
    return status == ENTAIL_OK ? status : report_at((Origin){0}, status, "%s", error_message(&err, status));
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

/* A query may have a column of these names too. */
static bool is_prose(const Program *program, Bytes columns) {
    const Statement *query = last_query(program);
    return (query == NULL || query->kind != STATEMENT_QUERY) &&
           (bytes_equal(columns, bytes_of("[\"message\"]")) ||
            bytes_equal(columns, bytes_of("[\"explanation\"]")) || item_count(columns) == 0);
}

/* Whether somebody asked for the messages, which otherwise only confirm. */
static bool asks(const Program *program) {
    for (size_t i = 0; program != NULL && i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        if (statement->kind > STATEMENT_QUERY && statement_class(statement) != CLASS_WRITE &&
            statement->kind != COMMAND_KG_CREATE && statement->kind != COMMAND_KG_USE)
            return true;
    }
    return false;
}

static void print_lines(FILE *out, Bytes rows) {
    Arena arena = arena_make(cli_memory());
    JsonWalk walk = items_of(rows);
    for (Bytes row, line; json_next_item(&walk, &row);) {
        JsonWalk cells = items_of(row);
        if (json_next_item(&cells, &line)) terminal_print(out, value_text(&arena, line));
        (void)fputc('\n', out);
    }
    arena_free(&arena);
}

static void copy_first(Buffer *out, Bytes array, uint64_t count) {
    JsonWalk walk = items_of(array);
    const char *end = array.data + 1;
    for (Bytes item; count > 0 && json_next_item(&walk, &item); count--) end = text_end(item);
    buffer_append(out, array.data, (size_t)(end - array.data));
    buffer_byte(out, ']');
}

/* Leaves the array open, behind a comma if it needs one. */
static void reopen(Buffer *out, Bytes array) {
    buffer_append(out, array.data, array.length - 1);
    if (item_count(array) > 0) buffer_byte(out, ',');
}

/* Each row gets a last column with the tree at its position, or null. */
static Status write_with_proofs(Shell *shell, Bytes columns, Bytes rows, Bytes trees) {
    Buffer names = buffer_make(cli_memory()), joined = buffer_make(cli_memory());
    reopen(&names, columns);
    buffer_text(&names, "\"proof\"]");
    buffer_byte(&joined, '[');
    JsonWalk row_walk = items_of(rows), tree_walk = items_of(trees);
    for (Bytes row, tree; json_next_item(&row_walk, &row);) {
        if (joined.length > 1) buffer_byte(&joined, ',');
        reopen(&joined, row);
        if (!json_next_item(&tree_walk, &tree))
            buffer_text(&joined, "null");
        else if (shell->format == FORMAT_JSON || shell->format == FORMAT_JSONL)
            buffer_append(&joined, tree.data, tree.length);
        else
            print_json_string(&joined, tree);
        buffer_byte(&joined, ']');
    }
    buffer_byte(&joined, ']');
    Status status = names.failed || joined.failed
                        ? report_no_memory()
                        : answer_write(shell, buffer_bytes(&names), buffer_bytes(&joined), true);
    buffer_free(&names);
    buffer_free(&joined);
    return status;
}

static Status write_rows(Shell *shell, Bytes columns, Bytes rows, uint64_t count, Bytes trees) {
    Buffer first = buffer_make(cli_memory());
    if (shell->row_limit != 0 && count > shell->row_limit) {
        copy_first(&first, rows, shell->row_limit);
        rows = buffer_bytes(&first);
    }
    Status status = ENTAIL_OK;
    if (first.failed)
        status = report_no_memory();
    else if (shell->format != FORMAT_TABLE && item_count(trees) > 0)
        status = write_with_proofs(shell, columns, rows, trees);
    else
        status = answer_write(shell, columns, rows, true);
    buffer_free(&first);
    return status;
}

static Status print_trees(const Shell *shell, Bytes trees) {
    JsonWalk walk = items_of(trees);
    uint64_t left = shell->row_limit != 0 ? shell->row_limit : UINT64_MAX;
    for (Bytes tree; left > 0 && !link_is_interrupted() && json_next_item(&walk, &tree); left--)
        if (proof_tree_print(stdout, tree) != ENTAIL_OK) return report_no_memory();
    return ENTAIL_OK;
}

static void print_footer(const Shell *shell, bool has_rows, uint64_t count, double elapsed_ms) {
    bool is_table = shell->format == FORMAT_TABLE;
    bool is_cut = has_rows && shell->row_limit != 0 && count > shell->row_limit;
    bool counts = is_cut || (has_rows && (shell->timing || (is_table && !shell->quiet)));
    if (!counts && !shell->timing) return;
    FILE *out = is_table ? stdout : stderr;
    (void)fprintf(out, "%s(", terminal_style(out, STYLE_FAINT));
    if (is_cut) (void)fprintf(out, "%" PRIu64 " of ", shell->row_limit);
    if (counts) (void)fprintf(out, "%" PRIu64 " row%s", count, count == 1 ? "" : "s");
    if (shell->timing) (void)fprintf(out, "%s%.1f ms", counts ? ", " : "", elapsed_ms);
    (void)fprintf(out, "%s)%s\n", is_cut && shell->at_prompt ? "; .limit 0 shows all" : "",
                  terminal_style(out, STYLE_PLAIN));
}

/* `truncated` is also set by a query's own limit, which is no fault. */
static Status check_whole(const Shell *shell, const Program *program, Bytes head, uint64_t count) {
    if (!bytes_equal(field(head, "truncated"), bytes_of("true"))) return ENTAIL_OK;
    if (shell->row_limit != 0 && shell->row_limit <= count && !shell->at_prompt) return ENTAIL_OK;
    uint64_t total = field_number(head, "total_count");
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
    uint64_t count = item_count(reply->rows);
    TRY(write_rows(shell, field(reply->head, "columns"), reply->rows, count, bytes_of("")));
    print_footer(shell, true, count, elapsed_ms);
    return shell_flush(shell);
}

Status answer_show(Shell *shell, const Program *program, const LinkReply *reply, double elapsed_ms) {
    Bytes columns = field(reply->head, "columns"), trees = field(reply->head, "proof_trees");
    uint64_t count = item_count(reply->rows);
    bool is_table = shell->format == FORMAT_TABLE, prose = is_prose(program, columns);
    bool has_rows = !prose || item_count(columns) == 0;
    if (prose && shell->quiet && !asks(program)) {
        has_rows = false;
    } else if (!has_rows && (is_table || !(shell->messages_are_rows || item_count(trees) > 0))) {
        print_lines(is_table ? stdout : stderr, reply->rows);
    } else {
        has_rows = true;
        TRY(write_rows(shell, columns, reply->rows, count, trees));
    }
    /* The lines of a .why_not tell all that its tree does. */
    if (is_table && !(prose && bytes_equal(columns, bytes_of("[\"explanation\"]"))))
        TRY(print_trees(shell, trees));
    print_footer(shell, has_rows, count, elapsed_ms);
    TRY(shell_flush(shell));
    return check_whole(shell, program, reply->head, count);
}
