#include "sessions/workload.h"

#define HEARD_DAY "2031-03-10"
#define PROMISED_DAY "2031-03-12"

/* An estimate goes round these: as heard, late, later, and in time again. */
static const char *estimate_after(uint32_t probes) {
    static const char *const days[] = {HEARD_DAY, "2031-03-14", "2031-03-15", "2031-03-11"};
    return days[probes % COUNT_OF(days)];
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
        "+played(\"s-#\", 1)\n";
    for (const char *at = facts; *at != '\0'; at++) {
        if (*at == '#')
            buffer_decimal(program, session);
        else
            buffer_byte(program, *at);
    }
    workload_receipt(program, session, LINES_HEARD_AT_START);
}

void workload_subscription(Buffer *program, uint32_t session) {
    buffer_printf(program,
                  ".subscribe speech ?speech(\"s-%u\", Topic, Order, Value, Text), owner(\"s-%u\", \"a-%u\")",
                  session, session, session);
}

void workload_receipt(Buffer *program, uint32_t session, uint32_t line) {
    buffer_printf(program,
                  "+utterance(\"s-%u\", %u, \"status\", \"o-%u\", \"shipped\")\n+played(\"s-%u\", %u)",
                  session, line, session, session, line);
}

void workload_probe(Buffer *program, uint32_t session, uint32_t probe) {
    buffer_printf(program,
                  "-delivery_estimate(\"o-%u\", Old), +delivery_estimate(\"o-%u\", \"%s\") <- "
                  "delivery_estimate(\"o-%u\", Old)",
                  session, session, estimate_after(probe), session);
}

void workload_count_history(Buffer *program, uint32_t session) {
    buffer_printf(program, "?lines_heard(\"s-%u\", Count)", session);
}

void workload_speech_rows(Buffer *rows, uint32_t session, uint32_t probes) {
    const char *day = estimate_after(probes);
    if (strcmp(day, HEARD_DAY) == 0)
        buffer_text(rows, "[]");
    else
        buffer_printf(rows,
                      "[[\"s-%u\",\"delivery\",\"o-%u\",\"due on %s\","
                      "\"I have to correct myself. Your parcel is due on %s\"]]",
                      session, session, day, day);
}

bool workload_has_work(uint32_t probes) { return strcmp(estimate_after(probes), PROMISED_DAY) > 0; }

void workload_work_row(Buffer *row, uint32_t session) {
    buffer_printf(row, "[\"s-%u\",\"trace_parcel\",\"o-%u\",1]", session, session);
}
