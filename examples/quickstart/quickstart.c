/* The example that `make run` plays: give a server some facts and rules, subscribe to a query, change the
 * facts, and print the rows that enter and leave the answer. It works in a graph of its own, which it drops.
 *
 * Usage: ENTAIL_API_KEY=KEY quickstart ws://127.0.0.1:8080/ws */
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "net/client.h"

#define GRAPH "make_run_example"

enum { PATIENCE_MS = 30000 };

typedef struct {
    const char *remark; /* NULL for housekeeping, which is not shown. */
    const char *program;
    bool changes_answer, may_fail;
} Step;

static const Step steps[] = {
    {.program = ".kg drop " GRAPH, .may_fail = true}, /* A run that was interrupted leaves it behind. */
    {.program = ".kg create " GRAPH},
    {.remark = "Facts say what needs what, and rules what is down.",
     .program = "+failed(service: string)\n"
                "+fallback(service: string, without: string)\n"
                "+needs[(\"shop\", \"api\"), (\"api\", \"db\"), (\"api\", \"cache\")]\n"
                "+down(S) <- failed(S)\n"
                "+down(S) <- needs(S, T), down(T), !fallback(S, T)"},
    {.remark = "Watch the answer. It starts empty.", .program = ".subscribe outage ?down(Service)"},
    {.remark = "The cache fails, and takes two services with it.",
     .program = "+failed(\"cache\")",
     .changes_answer = true},
    {.remark = "The API learns to do without it.",
     .program = "+fallback(\"api\", \"cache\")",
     .changes_answer = true},
    {.remark = "The cache is back.", .program = "-failed(\"cache\")", .changes_answer = true},
    {.program = ".kg use default"},
    {.program = ".kg drop " GRAPH},
};

typedef struct {
    Client *client;
    const Step *step; /* NULL while logging in. */
    bool awaits_reply, awaits_delta;
} Player;

static void give_up(const char *what, const char *why) {
    fprintf(stderr, "quickstart: %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

static const char *text_of(const json_t *frame, const char *field) {
    const char *text = json_string_value(json_object_get(frame, field));
    return text != NULL ? text : "";
}

static void send_frame(Player *player, const char *type, const char *field, const char *value) {
    json_t *frame = json_pack("{ssss}", "type", type, field, value);
    char *text = json_dumps(frame, JSON_COMPACT);
    if (text == NULL) give_up(field, "cannot be written as JSON");
    client_send(player->client, bytes_of(text));
    free(text);
    json_decref(frame);
    player->awaits_reply = true;
}

static void show_step(const Step *step) {
    printf("\n%s\n  > ", step->remark);
    for (const char *at = step->program; *at != '\0'; at++) {
        putchar(*at);
        if (*at == '\n') printf("  > ");
    }
    putchar('\n');
}

static void show_rows(const char *label, const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        printf("    %-8s ", label);
        json_dumpf(json_array_get(rows, i), stdout, 0);
        putchar('\n');
    }
}

static void show_warnings(const json_t *reply) {
    const json_t *warnings = json_object_get(json_object_get(reply, "metadata"), "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        printf("    warning: %s\n", json_string_value(json_array_get(warnings, i)));
}

static void take_next_step(Player *player) {
    const Step *step = player->step = player->step == NULL ? steps : player->step + 1;
    if (step == steps + COUNT_OF(steps)) {
        client_close(player->client);
        return;
    }
    if (step->remark != NULL) show_step(step);
    send_frame(player, "execute", "program", step->program);
    player->awaits_delta = step->changes_answer;
}

static void on_message(void *context, Bytes text) {
    Player *player = context;
    json_t *frame = json_loadb(text.data, text.length, 0, NULL);
    const char *type = text_of(frame, "type");
    if (strcmp(type, "subscription_delta") == 0) {
        show_rows("entered", json_object_get(frame, "inserted"));
        show_rows("left", json_object_get(frame, "retracted"));
        player->awaits_delta = false;
    } else if (strcmp(type, "auth_error") == 0) {
        give_up("the key was refused", text_of(frame, "message"));
    } else if (strcmp(type, "authenticated") == 0) {
        player->awaits_reply = false;
    } else if (player->step != NULL && (strcmp(type, "result") == 0 || strcmp(type, "error") == 0)) {
        /* A lone statement fails with an error frame, and a longer program with a list of errors. */
        const json_t *error =
            strcmp(type, "error") == 0 ? frame : json_array_get(json_object_get(frame, "errors"), 0);
        if (error != NULL && !player->step->may_fail)
            give_up(player->step->program, text_of(error, "message"));
        show_warnings(frame);
        player->awaits_reply = false;
    }
    json_decref(frame);
    if (!player->awaits_reply && !player->awaits_delta) take_next_step(player);
}

static void on_closed(void *context, const char *reason) {
    (void)context;
    if (reason != NULL) give_up("the connection ended", reason);
}

static void on_timeout(uv_timer_t *timer) {
    (void)timer;
    give_up("the server", "no answer in time");
}

int main(int argc, char **argv) {
    const char *key = getenv("ENTAIL_API_KEY");
    if (argc != 2 || key == NULL) give_up("usage", "ENTAIL_API_KEY=KEY quickstart ws://HOST:PORT/ws");
    signal(SIGPIPE, SIG_IGN);

    uv_loop_t *loop = uv_default_loop();
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Reactor *reactor = NULL;
    Player player = {0};
    const ClientHandler handler = {.message = on_message, .closed = on_closed};
    const ClientOptions options = {.url = argv[1], .handler = &handler, .context = &player};
    Error err = {0};
    Status status = reactor_open(loop, &memory, &reactor);
    if (status == ENTAIL_OK) status = client_connect(reactor, &options, &player.client, &err);
    if (status != ENTAIL_OK) give_up(argv[1], error_message(&err, status));

    uv_timer_t patience;
    uv_timer_init(loop, &patience);
    uv_timer_start(&patience, on_timeout, PATIENCE_MS, 0);
    uv_unref((uv_handle_t *)&patience);

    send_frame(&player, "authenticate", "api_key", key);
    uv_run(loop, UV_RUN_DEFAULT);
    reactor_close(reactor);
    uv_run(loop, UV_RUN_DEFAULT);
    return EXIT_SUCCESS;
}
