/* Receipts make a write safe to send twice. Each is a row of a hidden relation, which is committed with its
 * transaction and expires a day later. So it is there exactly if the write is, after a crash and on every
 * node.
 *
 * Threads     The transaction's. */
#pragma once

#include "txn/transaction.h"

#define RECEIPT_KEEP_MS (INT64_C(24) * 60 * 60 * 1000)

typedef struct Receipt {
    const char *key;
    Bytes note;        /* What its owner wants to know again. It is UTF-8. */
    uint64_t revision; /* Of one that was found. */
} Receipt;

/* Fills in the rest from its `key`, in the transaction's arena. The revision is 0 if there is none. */
MUST_USE Status receipt_find(Transaction *transaction, Receipt *receipt);
/* For transaction_record. */
MUST_USE Status receipt_store(Transaction *transaction, uint64_t revision, Error *err);
