/* A row is the key, a text of the revision and the note with a blank between, and the time when it expires.
 */
#include "txn/receipts.h"

#include <inttypes.h>

#include "base/scan.h"
#include "txn/tombstones.h"
#include "txn/writes.h"

enum { COLUMN_KEY, COLUMN_TEXT, COLUMN_UNTIL, RECEIPT_COLUMNS };

static Status intern_text(Transaction *transaction, const char *text, Value *out) {
    TRY_ALLOC(text);
    return intern(transaction->working->store->interner, datum_string(bytes_of(text)), out, NULL);
}

Status receipt_find(Transaction *transaction, Receipt *receipt) {
    const Relation *relation = catalog_find(transaction->catalog, RECEIPTS_RELATION);
    receipt->revision = 0;
    if (relation == NULL) return ENTAIL_OK;
    Tree rows = transaction_rows(transaction, relation);
    Value key = 0, found = 0;
    TRY(intern_text(transaction, receipt->key, &key));
    if (!tombstone_find(&rows, &key, transaction_now_ms(transaction), &found)) return ENTAIL_OK;
    Bytes text = datum_content(value_datum(found));
    if (!parse_count(take_until(&text, ' '), INT64_MAX, &receipt->revision)) return ENTAIL_CORRUPT;
    TRY_ALLOC(text.data = arena_text(transaction->arena, text));
    receipt->note = text;
    return ENTAIL_OK;
}

Status receipt_store(Transaction *transaction, uint64_t revision, Error *err) {
    const Receipt *receipt = transaction->receipt;
    transaction_will_add(transaction);
    if (catalog_find(transaction->catalog, RECEIPTS_RELATION) == NULL)
        TRY(declare_hidden(transaction, RECEIPTS_RELATION, 1, err));
    Word row[ARITY_MAX];
    const char *text =
        arena_printf(transaction->arena, "%" PRIu64 " %.*s", revision, BYTES_ARG(receipt->note));
    TRY(intern_text(transaction, receipt->key, &row[COLUMN_KEY]));
    TRY(intern_text(transaction, text, &row[COLUMN_TEXT]));
    row[COLUMN_UNTIL] = value_of_small_int(transaction_now_ms(transaction) + RECEIPT_KEEP_MS);
    Rows rows FREED_BY(rows_free) = rows_make(transaction_memory(transaction), RECEIPT_COLUMNS);
    TRY(rows_append(&rows, row));
    return transaction_insert(transaction, RECEIPTS_RELATION, &rows, ROWS_LISTED, &(Effect){0}, err);
}
