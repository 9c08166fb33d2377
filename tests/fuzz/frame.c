/* A client's frame, through to the parse of its program with its parameters. */
#include "protocol/decode.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Memory memory;
    memory_init(&memory, env_posix(), 0);
    Arena arena = arena_make(&memory);
    ClientFrame frame = {0};
    Error err = {{0}};
    JsonDocument document = json_document_make(&memory);
    Status status = client_frame_decode(&arena, &document, (Bytes){(const char *)data, size}, &frame, &err);
    json_document_free(&document);
    ASSERT(status == ENTAIL_OK || err.message[0] != '\0');
    ASSERT(frame.id.length <= REQUEST_ID_BYTES_MAX);
    if (status == ENTAIL_OK && frame.type == FRAME_EXECUTE) {
        Program *program = NULL;
        status = program_parse(
            &memory, frame.program,
            &(ParseOptions){.parameters = frame.parameters.items, .parameter_count = frame.parameters.count},
            &program);
        ASSERT(status == ENTAIL_OK);
        program_free(program);
    }
    arena_free(&arena);
    ASSERT(memory_used(&memory) == 0);
    return 0;
}
