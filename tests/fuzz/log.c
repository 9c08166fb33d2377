/* The segments of a log, through to recovery. */
#include "stored.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_stored((Bytes){(const char *)data, size}, false);
    return 0;
}
