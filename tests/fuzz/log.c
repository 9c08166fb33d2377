/* The records of a log, through to replay. */
#include "stored.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_stored((Bytes){(const char *)data, size}, false);
    return 0;
}
