/* Any bytes as JSON. The reader must accept exactly what Jansson does, and find the same values. */
#include <jansson.h>

#include "target.h"
#include "text/json.h"

static void compare(const Json *ours, json_t *theirs) {
    Bytes content;
    JsonNumber number;
    if (json_is_string(theirs)) {
        ASSERT(json_read_string(ours, &content));
        ASSERT(bytes_equal(content, (Bytes){json_string_value(theirs), json_string_length(theirs)}));
    } else if (json_is_real(theirs)) {
        ASSERT(json_read_number(ours->text, &number) && number.real == json_real_value(theirs));
    }
    ASSERT(ours->count == json_array_size(theirs));
    size_t index = 0;
    JSON_EACH(item, ours) compare(item, json_array_get(theirs, index++));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    JsonDocument document = json_document_make(&memory);
    Status status = json_parse(&document, (Bytes){(const char *)data, size}, JSON_TRUSTED_DEPTH_MAX);
    ASSERT(status == ENTAIL_OK || document.fault_offset <= size);
    json_error_t fault;
    json_t *theirs = json_loadb((const char *)data, size,
                                JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &fault);
    /* Jansson nests deeper, passes over a zero behind a scalar, and takes no \u0000 in a key. */
    bool is_comparable = size <= JSON_TRUSTED_DEPTH_MAX && memchr(data, 0, size) == NULL &&
                         (theirs != NULL || json_error_code(&fault) != json_error_null_byte_in_key);
    if (is_comparable) {
        ASSERT((theirs != NULL) == (status == ENTAIL_OK && json_find_invalid(document.root) == NULL));
        if (theirs != NULL) compare(document.root, theirs);
    }
    json_decref(theirs);
    json_document_free(&document);
    ASSERT(memory_used(&memory) == 0);
    return 0;
}
