#include "sessions/workload.h"

#define HEARD_DAY "2031-03-10"
#define PROMISED_DAY "2031-03-12"

enum { LINES_HEARD_AT_START = 3 };

/* An estimate goes round these: as first heard, late, later, and in time again. */
static const char *estimate_after(uint32_t writes) {
    static const char *const days[WRITES_PER_CYCLE / 2] = {HEARD_DAY, "2031-03-14", "2031-03-15",
                                                           "2031-03-11"};
    return days[(writes + 1) / 2 % COUNT_OF(days)];
}

void workload_setup(Buffer *program, uint32_t session) {
    static const char facts[] =
        "+call(\"s-#\", \"c-#\")\n"
        "+owner(\"s-#\", \"a-#\")\n"
        "+verified(\"s-#\", \"postcode\")\n"
        "+customer(\"c-#\", \"standard\")\n"
        "+purchase(\"o-#\", \"c-#\")\n"
        "+order_status(\"o-#\", \"shipped\")\n"
        "+shipment(\"o-#\", \"the post\", \"XY#\")\n"
        "+promised(\"o-#\", \"" PROMISED_DAY "\")\n"
        "+delivery_estimate(\"o-#\", \"" HEARD_DAY "\")\n"
        "+asked[(\"s-#\", 1, \"delivery\", \"o-#\"), (\"s-#\", 2, \"status\", \"o-#\")]\n"
        "+utterance(\"s-#\", 1, \"delivery\", \"o-#\", \"due on " HEARD_DAY "\")\n"
        "+utterance(\"s-#\", 2, \"status\", \"o-#\", \"shipped\")\n"
        "+utterance(\"s-#\", 3, \"delay\", \"o-#\", \"" PROMISED_DAY "\")\n"
        "+played[(\"s-#\", 1), (\"s-#\", 2), (\"s-#\", 3)]";
    for (const char *at = facts; *at != '\0'; at++) {
        if (*at == '#')
            buffer_decimal(program, session);
        else
            buffer_byte(program, *at);
    }
}

void workload_subscription(Buffer *program, uint32_t session) {
    buffer_printf(program,
                  ".subscribe speech ?speech(\"s-%u\", Topic, Order, Value, Text), owner(\"s-%u\", \"a-%u\")",
                  session, session, session);
}

uint32_t workload_lines_heard(uint32_t writes) { return LINES_HEARD_AT_START + writes / 2; }

void workload_write(Buffer *program, uint32_t session, uint32_t write) {
    const char *day = estimate_after(write);
    uint32_t line = workload_lines_heard(write);
    if (write % 2 == 1)
        buffer_printf(program,
                      "-delivery_estimate(\"o-%u\", Old), +delivery_estimate(\"o-%u\", \"%s\") <- "
                      "delivery_estimate(\"o-%u\", Old)",
                      session, session, day, session);
    else
        buffer_printf(
            program, "+utterance(\"s-%u\", %u, \"delivery\", \"o-%u\", \"due on %s\")\n+played(\"s-%u\", %u)",
            session, line, session, day, session, line);
}

void workload_count_history(Buffer *program, uint32_t session) {
    buffer_printf(program, "?lines_heard(\"s-%u\", Count)", session);
}

void workload_speech_rows(Buffer *rows, uint32_t session, uint32_t writes) {
    const char *day = estimate_after(writes);
    if (writes % 2 == 0)
        buffer_text(rows, "[]");
    else
        buffer_printf(rows,
                      "[[\"s-%u\",\"delivery\",\"o-%u\",\"due on %s\","
                      "\"I have to correct myself. Your parcel is due on %s\"]]",
                      session, session, day, day);
}

bool workload_has_work(uint32_t writes) { return strcmp(estimate_after(writes), PROMISED_DAY) > 0; }

void workload_work_row(Buffer *row, uint32_t session) {
    buffer_printf(row, "[\"s-%u\",\"trace_parcel\",\"o-%u\",1]", session, session);
}
