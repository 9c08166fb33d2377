/* Floats to text and back, through std::to_chars and fast_float. Nothing here depends on the locale or
 * allocates.
 *
 * Threads     Any. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    FLOAT_PLAIN,  /* Never with an exponent or ".0": 2, 2.5, 0.0000001. */
    FLOAT_MARKED, /* Always with a point or an exponent, so that it reads back as a float: 2.0, 1e-7. */
} FloatForm;

enum { FLOAT_TEXT_BYTES_MAX = 330 }; /* The smallest double, in plain form. */

/* Writes the shortest digits that read back as `real`, which must be finite, and gives their length. `out`
 * has room for FLOAT_TEXT_BYTES_MAX bytes. No zero is added. */
size_t float_format(double real, FloatForm form, char *out);
/* The double with the fewest digits that narrows to `element`, as 0.1 does to 0.1F. */
double float_widen(float element);
/* Correctly rounded; an infinity or zero if it is out of range. The caller has checked that the text is
 * digits, perhaps with a minus, a point and an exponent. */
double float_parse(const char *text, size_t length);

#ifdef __cplusplus
}
#endif
