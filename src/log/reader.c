#include "log/reader.h"

enum { READ_AHEAD_BYTES = 256 * 1024 };

Status reader_open(Memory *memory, const Dir *dir, const char *name, FileKind kind, FrameReader *out,
                   Error *err) {
    *out = (FrameReader){.window = buffer_make(memory)};
    TRY(file_open(dir, name, FILE_READ, 0, &out->file, err));
    TRY(file_size(&out->file, &out->size, err));
    return file_header_read(&out->file, out->size, kind, &out->header, &out->header_intact, err);
}

void reader_close(FrameReader *reader) {
    file_close(&reader->file);
    buffer_free(&reader->window);
}

static Status move_window(FrameReader *reader, uint64_t offset, size_t size, Error *err) {
    if (size < READ_AHEAD_BYTES) size = READ_AHEAD_BYTES;
    if (size > reader->size - offset) size = reader->size - offset;
    /* Freed first, so that a huge frame takes its own size and no more. */
    if (size > reader->window.capacity) buffer_free(&reader->window);
    buffer_clear(&reader->window);
    char *room = buffer_reserve(&reader->window, size);
    TRY_ALLOC(room);
    TRY(file_read(&reader->file, offset, room, size, err));
    reader->window.length = size;
    reader->window_offset = offset;
    return ENTAIL_OK;
}

Status reader_view(FrameReader *reader, uint64_t offset, size_t size, Bytes *out, Error *err) {
    ASSERT(offset + size <= reader->size);
    if (offset < reader->window_offset || offset + size > reader->window_offset + reader->window.length)
        TRY(move_window(reader, offset, size, err));
    size_t skipped = offset - reader->window_offset;
    *out = (Bytes){buffer_bytes(&reader->window).data + skipped, reader->window.length - skipped};
    return ENTAIL_OK;
}

Status reader_frame(FrameReader *reader, uint64_t offset, Frame *out, Bytes *payload, Error *err) {
    *out = (Frame){0};
    uint64_t start = offset + FRAME_HEADER_BYTES;
    if (start > reader->size) return ENTAIL_OK;
    Bytes view;
    Frame frame;
    TRY(reader_view(reader, offset, FRAME_HEADER_BYTES, &view, err));
    if (!frame_decode(view.data, &reader->header, offset, &frame) || frame.length > reader->size - start)
        return ENTAIL_OK;
    TRY(reader_view(reader, start, frame.length, &view, err));
    *payload = (Bytes){view.data, frame.length};
    if (frame_of_bytes(frame.kind, *payload).digest == frame.digest) *out = frame;
    return ENTAIL_OK;
}
