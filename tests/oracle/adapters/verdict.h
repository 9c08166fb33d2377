/* How a replay of one history went: the first place where it parted from the model, if there is one. */
#pragma once

#include <jansson.h>

#include "history.h"

typedef struct {
    const History *history;
    size_t step;                  /* The one being replayed. */
    const char *complaint;        /* NULL while all agrees. */
    size_t answers, deltas, lags; /* Answers and deltas compared, and commits after which a view lagged. */
    size_t proof_steps, blockers; /* Checked. */
} Verdict;

/* Only the first complaint is kept. */
#define DIVERGE(verdict, ...)                                                                                \
    verdict_complain(verdict, region_printf((verdict)->history->region, __VA_ARGS__))
void verdict_complain(Verdict *verdict, const char *complaint);

/* `source` says where the rows came from. */
void verdict_compare(Verdict *verdict, const char *source, const Statement *query, const RowSet *expected,
                     const RowSet *actual);

/* Jansson would round a decimal, so one that looks like no int or float becomes {"decimal": "its digits"}. */
json_t *json_with_decimals(Region *region, Bytes text, size_t flags);
Cell cell_from_json(Region *region, const json_t *value);
/* A row from its JSON text, of `*arity` cells; NULL if it is not an array of values. */
const Cell *row_from_json(Region *region, Bytes text, uint32_t *arity);
