/* What is judged when a program has run, by the state that it ends in. */
#pragma once

#include "model/model.h"

/* `states` has the world before each statement, and then the last; `view` is that with the session's data.
 * `session` is the data from earlier programs. ENTAIL_OK if nothing is refused. */
Failure review_writes(Context *context, const Program *program, World *states, World *view,
                      const Statements *session);
/* Whether a session's fact or rule is refused. `view` has it, and `stored` has no session data. */
bool session_data_is_refused(Context *context, const World *stored, World *view, const Statements *session,
                             const Statement *statement);
