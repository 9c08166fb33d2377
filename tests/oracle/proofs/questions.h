/* The proofs that a replay asks for, beside what its history does. */
#pragma once

#include "adapters/reply.h"

/* After the verdict's step: .why of a watched query or of a whole relation, and .why_not of a row that is
 * like one of that relation's. `dice` makes the choices. */
void questions_ask(Verdict *verdict, Session *session, uint64_t dice);
/* Sends the program of the verdict's step, which commits and has no query, with a proof at its end, and
 * checks that proof. It gives the request, for the caller to check and free. */
Request *questions_close_program(Verdict *verdict, Session *session, uint64_t dice);
