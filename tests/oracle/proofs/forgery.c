#include "proofs/forgery.h"

#include <stdio.h>

#include "adapters/database.h"
#include "adapters/reply.h"
#include "model/query.h"
#include "proofs/check.h"

static const char SETUP[] = "+edge[(1, 2), (2, 3), (3, 4), (1, 5), (7, 7)]\n"
                            "+shut[(3, \"x\")]\n"
                            "+reach(X, Y) <- edge(X, Y)\n"
                            "+reach(X, Z) <- reach(X, Y), edge(Y, Z)\n"
                            "+open(X, Y * 10) <- edge(X, Y), !shut(Y, _), Y < 5\n"
                            "+total(X, sum<Y>) <- edge(X, Y)\n"
                            "+far(X) <- edge(X, Y), edge(Y, Z), Z > 9\n"
                            "+both(X, sum<Y>) <- edge(X, Y)\n"
                            "+both(X, sum<N>) <- shut(X, _), edge(_, X), N = 10\n"
                            "+rate(of: float)\n"
                            "+rate[(3), (7)]\n"
                            "+idle(X) <- rate(X), !shut(X, _)\n"
                            "+rated(Y) <- rate(X), !shut(X, _), edge(X, Y), Y > 5\n"
                            "+either(X) <- edge(X, Y), (Y > 4 or shut(Y, _))\n"
                            "+tally(count<X>) <- edge(X, Y), (Y > 3 or X = 1)\n"
                            "+sign(Y, Why) <- edge(_, Y), optional shut(Y, Why)\n"
                            "+listed(X) <- rate{of: X}, X in (3, 4)";

enum { EDITS_MAX = 3 };

typedef struct {
    const char *command;
    const char *edits[2 * EDITS_MAX]; /* A text, wherever it stands, and what takes its place; in turn. */
    const char *fault;
} Forgery;

static const Forgery FORGERIES[] = {
    {".why ?reach(1, 3)", {"\"edge\",\"args\":[2,3]", "\"edge\",\"args\":[3,4]"}, "does not follow"},
    {".why ?reach(1, 3)", {"\"Z\":3,\"Y\":2", "\"Z\":3,\"Y\":5"}, "does not follow"},
    {".why ?reach(1, 3)", {"[\"n1\",\"n2\"]", "[\"n2\",\"n1\"]"}, "does not follow"},
    {".why ?reach(1, 3)", {"reach(X, Y), edge(Y, Z)", "edge(X, Y), reach(Y, Z)"}, "none of its relation's"},
    {".why ?reach(1, 3)", {"[1,3]", "[1,4]"}, "another row"},
    {".why ?reach(1, 2)", {"\"kind\":\"rule\"", "\"kind\":\"fact\",\"source\":\"edb\""}, "no stored fact"},
    {".why ?reach(1, 2)", {"\"kind\":\"rule\"", "\"kind\":\"truncated\""}, "too early"},
    /* Each step is sound, but the row proves itself. */
    {".why ?reach(7, 7)",
     {"reach(X, Y) <- edge(X, Y)", "reach(X, Z) <- reach(X, Y), edge(Y, Z)", "\"Y\":7", "\"Y\":7,\"Z\":7",
      "[\"n1\"]", "[\"n0\",\"n1\"]"},
     "cycle"},
    {".why ?open(1, N)", {"\"shut\",\"args\":[2]", "\"shut\",\"args\":[3]"}, "does not follow"},
    {".why ?total(1, N)", {"\"contributing_count\":2", "\"contributing_count\":3"}, "miscounts"},
    {".why ?total(1, N)", {"\"result\":7", "\"result\":8"}, "misstates"},
    {".why ?total(1, N)", {"[1,5]", "[2,3]"}, "none of the group's"},
    {".why full ?total(1, N)",
     {"\"full_inputs\":[[1,2],[1,5]]", "\"full_inputs\":[[1,2],[1,2]]"},
     "none of the group's"},
    {".why ?both(3, N)", {"[3,\"x\",2,3]", "[3,\"x\",1,3]"}, "none of the group's"},
    {".why ?both(3, N)", {"\"contributing_count\":2", "\"contributing_count\":1"}, "miscounts"},
    {".why ?idle(X)", {"\"rate\",\"args\":[7.0]", "\"rate\",\"args\":[7]"}, "does not follow"},
    {".why_not idle(3)", {"\"value\":3", "\"value\":3.0"}, "not true"},
    {".why_not rated(4)", {"\"rate\",\"args\":[3.0]", "\"rate\",\"args\":[3]"}, "does not hold"},
    {".why_not reach(1, 3)", {"\"kind\":\"rule\"", "\"kind\":\"why_not\""}, "disagrees"},
    {".why_not reach(2, 1)", {"\"reach\",\"args\":[2,3]", "\"reach\",\"args\":[2,5]"}, "does not hold"},
    {".why_not reach(2, 1)", {"\"derived\"", "\"edb\""}, "source"},
    {".why_not reach(2, 1)", {"\"X\":2,\"Y\":1", "\"X\":2,\"Y\":3"}, "not true"},
    {".why_not open(2, 30)", {"\"value\":\"x\"", "\"value\":\"y\""}, "not true"},
    {".why_not open(1, 30)", {"is 20,", "is 50,"}, "not true"},
    {".why_not total(1, 8)", {"is 7,", "is 6,"}, "not true"},
    {".why_not far(1)", {"\"lhs_value\":\"3\"", "\"lhs_value\":\"4\""}, "not true"},
    {".why ?either(2)", {"\"Y\":3", "\"Y\":5"}, "does not follow"},
    {".why ?tally(N)", {"\"contributing_count\":4", "\"contributing_count\":5"}, "miscounts"},
    {".why ?sign(2, Why)", {"\"shut\",\"args\":[2]", "\"shut\",\"args\":[3]"}, "does not follow"},
    {".why ?listed(X)", {"[\"of\"]", "[\"to\"]"}, "does not follow"},
    {".why ?(X, count<Y>) <- edge(X, Y), X < 2", {"\"result\":2", "\"result\":3"}, "misstates"},
    {".why_not either(3)", {"\"lhs_value\":\"4\"", "\"lhs_value\":\"2\""}, "not true"},
    {".why_not either(3)", {"[\"n1\",\"n2\"]", "[\"n1\"]"}, "has no blocker"},
    {".why_not listed(7)", {"\"lhs_value\":\"7.0\"", "\"lhs_value\":\"3.0\""}, "not true"},
    /* The match through 5 does fail there, but the one through 2 gets further. */
    {".why_not far(1)",
     {"\"X\":1,\"Y\":2,\"Z\":3},\"children\":[\"n2\",\"n3\",", "\"X\":1,\"Y\":5},\"children\":[\"n2\",",
      "[1,2]", "[1,5]", "\"comparison_failed\",\"predicate_index\":2",
      "\"body_atom_failed\",\"predicate_index\":1"},
     "further"},
};

static const char *replace(Region *region, const char *text, const char *old, const char *new) {
    Text out = text_make(region);
    for (const char *found; (found = strstr(text, old)) != NULL; text = found + strlen(old))
        text_add(&out, "%.*s%s", (int)(found - text), text, new);
    text_add(&out, "%s", text);
    return out.data;
}

static bool is_caught(History *history, Session *session, const Forgery *forgery) {
    Program *program = NULL;
    ASSERT(program_parse(&history->memory, bytes_of(forgery->command), NULL, &program) == ENTAIL_OK);
    Request *request = send_program(session, program);
    ASSERT(request->reply.status == ENTAIL_OK);
    Context context = *history->context;
    World world = *history->steps.items[0].world;
    const Statement *command = program->statements;
    const RowSet *rows = query_rows(&context, &world, command->inner);

    const char *forged = request->reply.proof_trees.data;
    for (size_t i = 0; i < COUNT_OF(forgery->edits) && forgery->edits[i] != NULL; i += 2)
        forged = replace(history->region, forged, forgery->edits[i], forgery->edits[i + 1]);
    Judgement real = proofs_judge(&context, &world, command, rows, request->reply.proof_trees);
    Judgement planted = proofs_judge(&context, &world, command, rows, bytes_of(forged));
    bool caught = real.modelled && real.fault == NULL && planted.fault != NULL &&
                  strstr(planted.fault, forgery->fault) != NULL;
    printf("%-10s %s: %.70s\n", caught ? "caught" : "NOT CAUGHT", forgery->command,
           planted.fault != NULL ? planted.fault : forged);
    request_free(request);
    program_free(program);
    return caught;
}

bool forgeries_are_caught(void) {
    Region region = {0};
    const char *setup = SETUP;
    History *history = history_predict(&region, &(Script){&setup, 1, 1}, INT32_MAX);
    Verdict verdict = {.history = history};
    Database database;
    Session *session = NULL;
    Error err = {0};
    ASSERT(database_open(&database, (DatabaseKind){0}, 0, &verdict));
    ASSERT(session_open(database.db, NULL, NULL, &session, &err) == ENTAIL_OK);
    send_text(&verdict, session, SETUP);
    bool all = verdict.complaint == NULL;
    for (size_t i = 0; i < COUNT_OF(FORGERIES); i++) all &= is_caught(history, session, &FORGERIES[i]);
    session_close(session);
    database_close(&database);
    history_release(history);
    region_free(&region);
    return all;
}
