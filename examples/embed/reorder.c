/* cc reorder.c $(pkg-config --cflags --libs entail) && ./a.out */
#include <entail.h>
#include <inttypes.h>
#include <stdio.h>

static void show(const char *sign, entail_rows *rows) {
    while (entail_rows_next(rows))
        printf("%s %s %" PRId64 "\n", sign, entail_rows_string(rows, 0, NULL), entail_rows_int(rows, 1));
}

static void changed(void *context, entail_event *event) {
    (void)context;
    show("-", entail_event_retracted(event));
    show("+", entail_event_inserted(event));
}

int main(int argc, char **argv) {
    entail_db *db = NULL;
    entail_session *session = NULL;
    /* ENTAIL_OK is 0, so this stops at the first failure. With no directory, all is in memory. */
    bool failed = entail_open(argc > 1 ? argv[1] : NULL, NULL, &db) ||
                  entail_session_open(db, NULL, &session) ||
                  entail_execute(session, "+stock(\"bolt\", 3)\n+low(I, N) <- stock(I, N), N < 5", NULL) ||
                  entail_subscribe(session, "?low(Item, N)", changed, NULL, NULL) ||
                  entail_bind_int(session, "delivered", 100) ||
                  entail_execute(session, "-stock(I, N), +stock(I, N + $delivered) <- low(I, N)", NULL) ||
                  entail_dispatch(session, 10000);
    if (failed) (void)fprintf(stderr, "%s\n", entail_last_error());
    return entail_session_close(session) || entail_close(db) || failed;
}
