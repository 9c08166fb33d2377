/* The rows of a relation that has a key or an expiry, in the further orders that those need: key first,
 * unless the stored order is that already, and soonest first.
 *
 * The orders are tables of the ledger, so they roll back and fork with the rows. They are not logged, and are
 * built again after replay.
 *
 * Invariants  Between statements they hold exactly the relation's rows; the second, those that have a time.
 * Threads     The ledger's. */
#pragma once

#include "db/catalog.h"
#include "store/ledger.h"
#include "store/rows.h"

#define EXPIRES_NEVER INT64_MAX

/* One relation, open for change. After a failure its trees may disagree, and the ledger must be rolled back.
 */
typedef struct {
    Ledger *ledger;
    Root *stored;
    const Setting *key, *expiry; /* Either may be NULL. */
    uint32_t arity;
    bool key_leads;
    uint8_t key_first[ARITY_MAX]; /* The columns, in the order by key. */
    Root by_key, by_time;
} Orders;

static inline bool relation_has_orders(const Relation *relation) {
    return relation_setting(relation, SETTING_KEY) != NULL ||
           relation_setting(relation, SETTING_EXPIRY) != NULL;
}

/* `stored` is the relation's open table, and the caller's to close. Close the orders only after success. */
MUST_USE Status orders_open(Orders *orders, Ledger *ledger, const Relation *relation, Root *stored);
void orders_close(Orders *orders);
/* Neither looks at the key or the clock. `row` is not in a tree. Each counts the row if it made a change. */
MUST_USE Status orders_insert(Orders *orders, const Word *row, uint64_t *count);
MUST_USE Status orders_erase(Orders *orders, const Word *row, uint64_t *count);
/* The same as inserting each, and quicker for many. Leaves those that were new in `rows`. */
MUST_USE Status orders_insert_all(Orders *orders, Rows *rows, uint64_t *count);

/* The key's values, in the order in which the rows are kept. */
void orders_key_of(const Orders *orders, const Word *row, Word *key);
/* Copies out the stored row that has this key. */
bool orders_find(const Orders *orders, const Word *key, Word *row);
/* Counts the keys that have several rows, and adds up to `most` of those rows to `examples`, which has room.
 */
uint64_t orders_find_clashes(const Orders *orders, Rows *examples, size_t most);

/* When a row with this in its expiry column goes: never for what is no int, or lies 70,000 years ahead. */
int64_t expiry_time(Value value);
/* The time of the row that expires first. It is copied out, unless that is EXPIRES_NEVER. */
int64_t orders_soonest(const Orders *orders, Word *row);
/* The same time, for a relation that is not open. */
int64_t relation_next_expiry(const Ledger *ledger, const Relation *relation);

/* Makes them anew from the stored rows, as the relation's settings now ask. `scratch` is for sorting. */
MUST_USE Status orders_build(Ledger *ledger, const Relation *relation, Memory *scratch);
MUST_USE Status orders_drop(Ledger *ledger, const char *name);
