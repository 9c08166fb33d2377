#include "cli/pack/transcript.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/map.h"
#include "lang/parse.h"
#include "lang/text.h"
#include "plan/ordering.h"
#include "protocol/encode.h"
#include "tabular/cell_text.h"

typedef struct {
    const char *name, *query;
    Names rows; /* Sorted. */
} WatchedQuery;

typedef struct {
    CliLink *link;
    Arena arena;
    LinkReply reply;
    LIST(WatchedQuery) watches;
    Buffer *out;
} Player;

static int compare_values(const Json *a, const Json *b) {
    Bytes left = a->text, right = b->text;
    JsonShape shape = json_shape(left);
    if (shape != json_shape(right)) return shape < json_shape(right) ? -1 : 1;
    JsonNumber x, y;
    if (json_read_number(left, &x) && json_read_number(right, &y) && x.real != y.real)
        return x.real < y.real ? -1 : 1;
    if (shape == SHAPE_STRING)
        return bytes_compare((Bytes){left.data, left.length - 1}, (Bytes){right.data, right.length - 1});
    const Json *other = b + 1;
    JSON_EACH(one, a) {
        int order = other < json_next(b) ? compare_values(one, other) : 1;
        if (order != 0) return order;
        other = json_next(other);
    }
    return shape == SHAPE_ARRAY ? -(a->count < b->count) : bytes_compare(left, right);
}

static int compare_rows(const void *a, const void *b) {
    return compare_values(*(const Json *const *)a, *(const Json *const *)b);
}

/* The reply's rows as lines of the transcript. They live in the arena, so they outlast the reply. */
static Status list_rows(Player *player, bool sorted, Names *out) {
    LIST(const Json *) rows = {0};
    JSON_EACH(row, player->reply.rows) TRY_ALLOC(ARENA_PUSH(&player->arena, rows, row));
    if (sorted && rows.count > 1) qsort((void *)rows.items, rows.count, sizeof(const Json *), compare_rows);
    *out = (Names){0};
    for (size_t i = 0; i < rows.count; i++) {
        Buffer text = buffer_make(cli_memory());
        json_print(&text, rows.items[i], ", ");
        const char *line = buffer_move(&text, &player->arena).data;
        TRY_ALLOC(line != NULL && ARENA_PUSH(&player->arena, *out, line));
    }
    return ENTAIL_OK;
}

static void write_text(Player *player, const char *before, const Json *value, const char *after) {
    Bytes text = json_display(value);
    buffer_text(player->out, before);
    buffer_append(player->out, text.data, text.length);
    buffer_text(player->out, after);
}

static Status write_answer(Player *player, bool is_ordered) {
    Buffer *out = player->out;
    const Json *head = player->reply.head, *columns = json_get(head, "columns");
    bool is_text = bytes_equal(columns->text, bytes_of("[\"message\"]")) ||
                   bytes_equal(columns->text, bytes_of("[\"explanation\"]"));
    if (is_text) {
        JSON_EACH(row, player->reply.rows) write_text(player, "", json_at(row, 0), "\n");
        return ENTAIL_OK;
    }
    Names rows;
    TRY(list_rows(player, !is_ordered, &rows));
    JSON_EACH(name, rows.count == 0 ? &JSON_ABSENT : columns)
        write_text(player, name == columns + 1 ? "columns: " : ", ", name,
                   json_next(name) == json_next(columns) ? "\n" : "");
    for (size_t i = 0; i < rows.count; i++) buffer_printf(out, "%s\n", rows.items[i]);
    if (json_unsigned(json_get(head, "total_count")) > rows.count)
        buffer_printf(out, "(%zu of %" PRIu64 " rows)\n", rows.count,
                      json_unsigned(json_get(head, "total_count")));
    else
        buffer_printf(out, "(%zu row%s)\n", rows.count, rows.count == 1 ? "" : "s");
    return ENTAIL_OK;
}

static Status write_reply(Player *player, bool is_ordered) {
    const Json *head = player->reply.head;
    if (json_is(json_get(head, "type"), "error")) {
        write_text(player, "error ", json_get(head, "code"), ": ");
        write_text(player, "", json_get(head, "message"), "\n");
    } else if (json_get(head, "errors")->count == 0) {
        TRY(write_answer(player, is_ordered));
    }
    JSON_EACH(item, json_get(head, "validation_errors"))
        write_text(player, "", json_get(item, "error"), "\n");
    JSON_EACH(item, json_get(head, "errors")) {
        write_text(player, "error ", json_get(item, "code"), " in statement ");
        write_text(player, "", json_get(item, "index"), ": ");
        write_text(player, "", json_get(item, "message"), "\n");
    }
    JSON_EACH(item, link_reply_warnings(&player->reply)) write_text(player, "warning: ", item, "\n");
    return ENTAIL_OK;
}

static Status write_missing(Player *player, const char *name, char sign, Names rows, Names others) {
    Map known FREED_BY(map_free) = map_make(cli_memory());
    for (size_t i = 0; i < others.count; i++) TRY(map_put(&known, bytes_of(others.items[i]), player));
    for (size_t i = 0; i < rows.count; i++)
        if (map_get(&known, bytes_of(rows.items[i])) == NULL)
            buffer_printf(player->out, "%s %c %s\n", name, sign, rows.items[i]);
    return ENTAIL_OK;
}

/* Nothing tells a client that no delta is coming, so the answer is read again. Like a subscription, a `read`
 * sees no session data. */
static Status write_changes(Player *player, WatchedQuery *watch, Error *err) {
    Buffer *frame = link_begin(player->link, "read");
    buffer_text(frame, ",\"queries\":[{\"name\":\"watched\"");
    encode_text(frame, "query", watch->query);
    buffer_text(frame, "}]");
    TRY(link_send(player->link, err));
    TRY(link_receive(player->link, &player->reply, err));
    Names before = watch->rows;
    TRY(list_rows(player, true, &watch->rows));
    TRY(write_missing(player, watch->name, '-', before, watch->rows));
    return write_missing(player, watch->name, '+', watch->rows, before);
}

static Status track_watches(Player *player, const Statement *command) {
    if (json_get(player->reply.head, "switched_kg") != &JSON_ABSENT) player->watches.count = 0;
    if (command->kind == COMMAND_SUBSCRIBE) {
        WatchedQuery watch = {arena_text(&player->arena, bytes_of(command->name)),
                              .query = arena_text(&player->arena, command->inner->source)};
        TRY(list_rows(player, true, &watch.rows));
        TRY_ALLOC(watch.name != NULL && watch.query != NULL &&
                  ARENA_PUSH(&player->arena, player->watches, watch));
    }
    if (command->kind != COMMAND_UNSUBSCRIBE) return ENTAIL_OK;
    size_t kept = 0;
    for (size_t i = 0; i < player->watches.count; i++)
        if (strcmp(player->watches.items[i].name, command->name) != 0)
            player->watches.items[kept++] = player->watches.items[i];
    player->watches.count = kept;
    return ENTAIL_OK;
}

static bool gives_order(const Program *program) {
    const Statement *query = NULL;
    EACH(at, program->statements, program->count, const Statement)
        if (at->kind == STATEMENT_QUERY || at->inner != NULL) query = at->inner != NULL ? at->inner : at;
    return query != NULL && (query->paged || query_is_marked(query));
}

static Status play_program(Player *player, Bytes text, Error *err) {
    Status outcome = link_execute(player->link, text, bytes_of(""), &player->reply, err);
    if (player->reply.head == &JSON_ABSENT) return outcome;
    Program *program FREED_BY(program_release) = NULL;
    TRY(program_parse(cli_memory(), text, NULL, &program));
    bool ran = outcome == ENTAIL_OK && program->error_count == 0 && program->count > 0;
    TRY(write_reply(player, ran && gives_order(program)));
    if (ran) TRY(track_watches(player, program->statements));
    for (size_t i = 0; i < player->watches.count; i++)
        TRY(write_changes(player, &player->watches.items[i], err));
    return ENTAIL_OK;
}

Bytes transcript_take_line(Bytes *text) {
    Bytes line = take_bytes(text, (size_t)(line_end(text->data, text_end(*text)) - text->data));
    take_one_of(text, "\r");
    take_one_of(text, "\n");
    return line;
}

static Status play_blocks(Player *player, Bytes script, Error *err) {
    Buffer *out = player->out;
    while (script.length > 0) {
        Bytes block = {script.data, 0};
        bool is_comment = true;
        size_t start = out->length;
        if (start > 0) buffer_byte(out, '\n');
        for (Bytes line; trimmed(line = transcript_take_line(&script)).length > 0;) {
            block = text_between(block.data, text_end(line));
            buffer_printf(out, "> %.*s\n", BYTES_ARG(line));
            is_comment &= take_prefix(&line, "//");
        }
        if (is_comment)
            out->length = start;
        else
            TRY(play_program(player, block, err));
    }
    return buffer_status(out);
}

Status transcript_play(CliLink *link, Bytes script, Buffer *out, Error *err) {
    Player player = {link, arena_make(cli_memory()), .out = out};
    (void)take_prefix(&script, "\uFEFF");
    Status status = play_blocks(&player, script, err);
    link_reply_free(&player.reply);
    arena_free(&player.arena);
    return status;
}
