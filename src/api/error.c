#include "api/api.h"

static _Thread_local Error last_error;

const char *entail_version(void) { return ENTAIL_VERSION; }

const char *entail_last_error(void) { return last_error.message; }

Status api_report(Status status, const Error *err) {
    return status == ENTAIL_OK ? status : error_set(&last_error, status, "%s", error_message(err, status));
}

Status api_fail(Status status, const char *format, ...) {
    Error err; /* An argument may be the last error itself. */
    ERROR_FORMAT(&err, format);
    return api_report(status, &err);
}
