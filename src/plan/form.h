/* The form of a statement: all that decides its plan, which is all but the values of its constants. */
#pragma once

#include "lang/ast.h"
#include "store/store.h"

enum { FORM_CONSTANTS_MAX = 64 };

typedef struct {
    Key key;
    const Term *constants[FORM_CONSTANTS_MAX]; /* Its numbers, strings and vectors. */
    uint32_t count;
} Form;

/* False if the statement has too many constants, or a search, whose constants are part of its plan. */
bool form_of(const Store *store, const Statement *statement, Form *out);
MUST_USE Status form_values(const Form *form, Interner *interner, Value *out);
