/* What each fuzz target defines. It aborts if it finds a fault. */
#pragma once

#include "base/bytes.h"
#include "base/status.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Takes what stands before the next `separator` off `*rest`. */
static inline Bytes take_until(Bytes *rest, const char *separator) {
    size_t length = strlen(separator);
    const char *found = memmem(rest->data, rest->length, separator, length);
    Bytes piece = {rest->data, found != NULL ? (size_t)(found - rest->data) : rest->length};
    size_t taken = piece.length + (found != NULL ? length : 0);
    *rest = (Bytes){rest->data + taken, rest->length - taken};
    return piece;
}
