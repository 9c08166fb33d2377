/* The values of an insert or a delete that are written as calls or arithmetic. */
#pragma once

#include "db/transaction.h"

/* Fills their places in `values`, which has one word for each value of the facts. */
MUST_USE Status compute_values(Transaction *transaction, const Facts *facts, Word *values, Error *err);
