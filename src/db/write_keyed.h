/* Writes to relations that have a key or an expiry, and the commands that declare those. For this folder
 * only.
 *
 * Threads     The transaction's. */
#pragma once

#include "base/buffer.h"
#include "db/orders.h"
#include "db/transaction.h"

/* Rows for one relation: its columns, from `first_column` on. */
typedef struct {
    const Rows *rows;
    size_t first_column;
    bool listed; /* They have the order in which they were written. Solutions have none. */
} Batch;

/* write_keyed.c: the relation has orders, and the rows have been admitted. Each adds to `*written`. */

MUST_USE Status keyed_insert(Transaction *transaction, const Relation *relation, Batch batch,
                             Written *written, Error *err);
MUST_USE Status keyed_delete(Transaction *transaction, const Relation *relation, Batch batch,
                             Written *written);
/* Deletes up to `most` rows whose time is at or before `now_ms`, soonest first. */
MUST_USE Status delete_expired(Transaction *transaction, const Relation *relation, int64_t now_ms,
                               uint64_t most, Written *written);

/* Whether it may stand in an expiry column. Null is for a row that never expires. */
static inline bool value_is_expiry(Value value) { return value_is_int(value) || value == VALUE_NULL; }

/* As milliseconds these lie from 1970 to 1973, and as seconds from 2001 on. */
static inline bool expiry_is_in_seconds(Value value) {
    return value >= value_of_small_int(1000000000) && value <= value_of_small_int(100000000000);
}

/* write_settings.c */

/* .key, .expire and .strict, with arguments. */
MUST_USE Status write_setting(Transaction *transaction, const Statement *command, Error *err);
/* After the relation's schema has been replaced: its expiry column, if any, must still take times. */
MUST_USE Status expiry_check_schema(const Relation *relation, Error *err);
/* As `.rel` names it. */
void describe_column(Buffer *out, const Relation *relation, uint32_t column);
/* As a fact is written, with long values cut. */
void describe_row(Buffer *out, const Relation *relation, const Word *row);
/* In value order, so that a message does not depend on addresses. */
int compare_rows(const Relation *relation, const Word *a, const Word *b);
/* Makes the text the message, and frees it. */
Status fail_with_text(Error *err, Status status, Buffer *text);
