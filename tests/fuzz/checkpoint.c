/* The records of a checkpoint, through to replay. */
#include "stored.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_stored((Bytes){(const char *)data, size}, true);
    return 0;
}
