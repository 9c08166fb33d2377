/* The form of a statement: all that decides its plan, which is all but the values of its constants. */
#pragma once

#include "lang/types.h"
#include "store/store.h"

enum { FORM_CONSTANTS_MAX = 64 };

typedef struct {
    Key key;
    const Term *constants[FORM_CONSTANTS_MAX]; /* Its numbers, strings and vectors. */
    uint32_t count;
    uint64_t twins; /* A bit for each that is listed a second time, as a decimal. */
} Form;

/* Whether the constant is a float that, as a decimal, would lose some of its written digits. */
static inline bool constant_has_twin(const Term *constant) { return datum_has_digits(constant->constant); }

/* False if the statement has too many constants, or a search, whose constants are part of its plan. */
bool form_of(uint64_t seed, const Statement *statement, Form *out);
MUST_USE Status form_values(const Form *form, Interner *interner, Value *out);

/* What is kept with a stored clause, so that planning many of one form need not read them all. */
typedef struct {
    Key key;
    uint32_t count;
    Datum constants[];
} ClauseForm;

/* Gives NULL if the clause has no form, or has an aggregate, a list or alternatives. */
MUST_USE Status clause_form(Arena *arena, const Statement *clause, const ClauseForm **out);

static inline bool forms_agree(const ClauseForm *a, const ClauseForm *b) {
    return a != NULL && b != NULL && key_equal(a->key, b->key);
}
