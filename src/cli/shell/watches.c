#include "cli/shell/watches.h"

#include <poll.h>
#include <uv.h>

#include "cli/shell/delta.h"
#include "cli/shell/editor.h"
#include "cli/shell/held_rows.h"
#include "lang/text.h"

enum { NAME_STEM_BYTES_MAX = 100, FIRST_PAUSE_MS = 100, LONGEST_PAUSE_MS = 5000 };

/* The link that holds the watch of that name, or the NULL at the end of the list. */
static Watch **find(Shell *shell, Bytes name) {
    Watch **link = &shell->watches;
    while (*link != NULL && !bytes_equal(bytes_of((*link)->name), name)) link = &(*link)->next;
    return link;
}

static void forget(Watch **link) {
    Watch *watch = *link;
    *link = watch->next;
    held_rows_free(&watch->held);
    arena_free(&watch->arena);
}

void watches_free(Shell *shell) {
    while (shell->watches != NULL) forget(&shell->watches);
}

static Status take_change(Shell *shell, Watch *watch, Change change) {
    editor_hide(shell->editor);
    if (held_rows_apply(&watch->held, change.inserted, change.retracted) != ENTAIL_OK)
        return report_no_memory();
    shell->deltas_shown++;
    return delta_show(shell, watch, change);
}

static void on_push(void *context, const LinkPush *push) {
    Shell *shell = context;
    Watch **link = find(shell, json_display(json_get(push->head, "subscription"))), *watch = *link;
    Status status = ENTAIL_OK;
    if (watch == NULL || json_unsigned(json_get(push->head, "generation")) < watch->generation) {
        /* It is from before an .unwatch. */
    } else if (json_is(json_get(push->head, "type"), "subscription_error")) {
        editor_hide(shell->editor);
        cli_note("The rows of %s are stale until its next change: %.*s", watch->name,
                 BYTES_ARG(json_display(json_get(push->head, "message"))));
    } else if (json_is(json_get(push->head, "type"), "subscription_stale")) {
        editor_hide(shell->editor);
        cli_note("The rows of %s are stale: the server is over a second behind.", watch->name);
    } else if (json_is(json_get(push->head, "type"), "subscription_caught_up")) {
        editor_hide(shell->editor);
        cli_note("The rows of %s have caught up.", watch->name);
    } else if (json_is(json_get(push->head, "type"), "subscription_reset")) {
        editor_hide(shell->editor);
        status = report_at((Origin){0}, ENTAIL_CONFLICT, "the server ended the watch of %s: %.*s",
                           watch->name, BYTES_ARG(json_display(json_get(push->head, "message"))));
    } else {
        Change change = {json_unsigned(json_get(push->head, "revision")), push->inserted, push->retracted,
                         false};
        status = take_change(shell, watch, change);
    }
    if (status != ENTAIL_OK) {
        shell->watch_failure = status;
        forget(link);
    }
}

static Status subscribe(Shell *shell, Watch *watch, Origin origin, LinkReply *reply, uint64_t *revision) {
    /* The query has a line of its own, so that a caret points into the text as it was written. */
    const char *command = arena_printf(&watch->arena, ".subscribe %s", watch->name);
    const char *line = arena_printf(&watch->arena, " %s", watch->query);
    if (command == NULL || line == NULL) return report_no_memory();
    StatementList statements FREED_BY(statement_list_free) = statement_list_make();
    statement_list_add(&statements, bytes_of(command), origin);
    origin.place.column--;
    statement_list_add(&statements, bytes_of(line), origin);
    Status status = shell_request(shell, &statements, reply);
    const Json *subscribed = json_get(reply->head, "subscribed");
    watch->generation = json_unsigned(json_get(subscribed, "generation"));
    *revision = json_unsigned(json_get(subscribed, "revision"));
    return status;
}

static const char *invent_name(Shell *shell, Arena *arena, Bytes query) {
    const char *start = query.data + 1;
    while (start < text_end(query) && is_blank(*start)) start++;
    Bytes stem = text_between(start, word_end(start, text_end(query)));
    if (stem.length == 0 || stem.length > NAME_STEM_BYTES_MAX) stem = bytes_of("watch");
    const char *name = arena_text(arena, stem);
    for (unsigned number = 2; name != NULL && *find(shell, bytes_of(name)) != NULL; number++)
        name = arena_printf(arena, "%.*s.%u", BYTES_ARG(stem), number);
    return name;
}

static Watch *watch_new(Shell *shell, Bytes name, Bytes query) {
    Arena arena = arena_make(cli_memory());
    Watch made = {.name = name.length > 0 ? arena_text(&arena, name) : invent_name(shell, &arena, query),
                  .query = arena_text(&arena, query),
                  .graph = arena_text(&arena, bytes_of(link_graph(shell->link))),
                  .held = map_make(cli_memory())};
    Watch *watch = ARENA_NEW(&arena, Watch);
    if (watch == NULL || made.name == NULL || made.query == NULL || made.graph == NULL) {
        arena_free(&arena);
        return NULL;
    }
    *watch = made;
    watch->arena = arena;
    return watch;
}

static Status show_first(Shell *shell, Watch *watch, const LinkReply *reply, uint64_t revision,
                         double elapsed_ms) {
    Bytes columns = json_get(reply->head, "columns")->text;
    watch->columns = (Bytes){arena_text(&watch->arena, columns), columns.length};
    if (watch->columns.data == NULL || held_rows_apply(&watch->held, reply->rows, &JSON_ABSENT) != ENTAIL_OK)
        return report_no_memory();
    if (shell->format == FORMAT_TABLE) return answer_show_rows(shell, reply, elapsed_ms);
    return delta_show(shell, watch, (Change){revision, reply->rows, &JSON_ABSENT, true});
}

/* Checks the query by itself, so that errors do not mention the .subscribe that wraps it. */
static Status check_query(Shell *shell, Bytes query, Origin origin) {
    Program *program FREED_BY(program_release) = NULL;
    if (parameters_parse(&shell->parameters, query, &program) != ENTAIL_OK) return report_no_memory();
    if (query.length == 0 || query.data[0] != '?' || (program->error_count == 0 && program->count != 1))
        return report_at(origin, ENTAIL_VALIDATION, "a watch takes one query, as in ?stock(Item, N), N < 5");
    return report_syntax(program, origin);
}

Status watch_start(Shell *shell, Bytes name, Bytes query, Origin origin) {
    TRY(check_query(shell, query, origin));
    Watch *watch = watch_new(shell, name, query);
    if (watch == NULL) return report_no_memory();
    link_on_push(shell->link, on_push, shell);
    LinkReply reply FREED_BY(link_reply_free) = {0};
    uint64_t revision = 0, start_ns = uv_hrtime();
    Status status = subscribe(shell, watch, origin, &reply, &revision);
    if (status == ENTAIL_OK)
        status = show_first(shell, watch, &reply, revision, (double)(uv_hrtime() - start_ns) / 1e6);
    if (status != ENTAIL_OK) {
        forget(&watch);
        return status;
    }
    *find(shell, bytes_of("")) = watch;
    if (shell->at_prompt)
        cli_note("Watching as %s. To stop: .unwatch, or Ctrl-C on an empty line.", watch->name);
    return ENTAIL_OK;
}

/* Errors are ignored, since the next request will report them. */
static void send_quietly(Shell *shell, const char *program) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    if (program != NULL && link_is_connected(shell->link))
        (void)!link_execute(shell->link, bytes_of(program), bytes_of(""), &reply, &(Error){0});
}

static void stop(Shell *shell, Watch **link) {
    Arena arena FREED_BY(arena_free) = arena_make(cli_memory());
    const char *command = arena_printf(&arena, ".unsubscribe %s", (*link)->name);
    if (shell->at_prompt) cli_note("Stopped watching %s.", (*link)->name);
    forget(link);
    send_quietly(shell, command);
}

Status watch_stop(Shell *shell, Bytes name, Origin origin) {
    if (name.length == 0) {
        while (shell->watches != NULL) stop(shell, &shell->watches);
        return ENTAIL_OK;
    }
    Watch **link = find(shell, name);
    if (*link == NULL)
        return report_at(origin, ENTAIL_NOT_FOUND, "nothing is watched as '%.*s'; .watch lists the names",
                         BYTES_ARG(excerpt(name)));
    stop(shell, link);
    return ENTAIL_OK;
}

void watches_catch_up(Shell *shell) {
    if (shell->watches == NULL) return;
    if (strcmp(shell->watches->graph, link_graph(shell->link)) == 0) {
        /* A delta follows the reply to its write, and so comes before the reply to this. */
        send_quietly(shell, ".kg");
        return;
    }
    cli_note("Stopped watching the graph %s.", shell->watches->graph);
    watches_free(shell);
}

static Status resume(Shell *shell, Watch *watch) {
    LinkReply reply FREED_BY(link_reply_free) = {0};
    Buffer text FREED_BY(buffer_free) = buffer_make(cli_memory());
    JsonDocument delta FREED_BY(json_document_free) = json_document_make(cli_memory());
    uint64_t revision = 0;
    TRY(subscribe(shell, watch, (Origin){0}, &reply, &revision));
    held_rows_compare(&watch->held, reply.rows, &text);
    if (json_parse_buffer(&delta, &text) != ENTAIL_OK) return report_no_memory();
    Change change = {revision, json_at(delta.root, 0), json_at(delta.root, 1), false};
    return change.inserted->count + change.retracted->count > 0 ? take_change(shell, watch, change)
                                                                : ENTAIL_OK;
}

Status watches_resume(Shell *shell) {
    /* The watches are taken off the list until they resume, since a push may change the list. */
    Watch *waiting = shell->watches;
    shell->watches = NULL;
    Status outcome = ENTAIL_OK;
    while (waiting != NULL) {
        Watch *watch = waiting;
        waiting = watch->next;
        watch->next = NULL;
        Status status = link_is_connected(shell->link) ? resume(shell, watch) : ENTAIL_UNREACHABLE;
        if (status == ENTAIL_OK || !link_is_connected(shell->link))
            *find(shell, bytes_of("")) = watch;
        else
            forget(&watch);
        if (status != ENTAIL_OK) outcome = status;
    }
    return outcome;
}

static Status reconnect(Shell *shell, uint64_t wait_limit_ms, Error *err) {
    uint64_t end_ms = uv_hrtime() / 1000000 + wait_limit_ms;
    for (uint64_t pause_ms = FIRST_PAUSE_MS;; pause_ms *= 2) {
        Status status = link_reconnect(shell->link, err);
        uint64_t now_ms = uv_hrtime() / 1000000;
        if (status != ENTAIL_UNREACHABLE || link_was_refused(shell->link) || now_ms >= end_ms) return status;
        if (pause_ms > LONGEST_PAUSE_MS) pause_ms = LONGEST_PAUSE_MS;
        (void)poll(NULL, 0, (int)(pause_ms < end_ms - now_ms ? pause_ms : end_ms - now_ms));
        if (link_is_interrupted()) return ENTAIL_CANCELLED;
    }
}

Status watches_follow(Shell *shell, uint64_t most, uint64_t wait_limit_ms) {
    while (shell->watches != NULL && shell->deltas_shown < most) {
        Error err = {0};
        bool readable;
        Status status = link_wait(shell->link, -1, &readable, &err);
        if (status == ENTAIL_UNREACHABLE && wait_limit_ms > 0) {
            cli_note("The rows are stale, since %s. Connecting again.", err.message);
            status = reconnect(shell, wait_limit_ms, &err);
            if (status == ENTAIL_OK) {
                cli_note("Connected to %s.", link_place(shell->link));
                shell->watch_failure = watches_resume(shell);
            }
        }
        if (status == ENTAIL_CANCELLED) return status;
        if (status != ENTAIL_OK) return report_at((Origin){0}, status, "%s", error_message(&err, status));
    }
    return shell->watches != NULL ? ENTAIL_OK : shell->watch_failure;
}
