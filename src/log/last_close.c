/* The file is one header, with the segment's salt in the store field and its end in the salt field. */
#include "log/last_close.h"

#include "log/directory.h"

void last_close_write(const Dir *dir, const FileHeader *segment, uint64_t end) {
    FileHeader header = {.store = segment->salt, .number = segment->number, .salt = end};
    File file FREED_BY(file_close) = {0};
    Error ignored;
    if (file_open(dir, LAST_CLOSE_NAME, FILE_OPEN_OR_CREATE, MODE_PRIVATE_FILE, &file, &ignored) != ENTAIL_OK)
        return;
    (void)!file_header_write(&file, KIND_LAST_CLOSE, &header, &ignored);
}

Status last_close_read(const Dir *dir, const FileHeader *segment, uint64_t *end, Error *err) {
    File file FREED_BY(file_close) = {0};
    FileHeader header = {0};
    uint64_t size = 0;
    bool intact = false;
    Error failure = {0};
    Status status = file_open(dir, LAST_CLOSE_NAME, FILE_READ, 0, &file, &failure);
    if (status == ENTAIL_OK) status = file_size(&file, &size, &failure);
    if (status == ENTAIL_OK)
        status = file_header_read(&file, size, KIND_LAST_CLOSE, &header, &intact, &failure);
    *end = intact && header.store == segment->salt && header.number == segment->number ? header.salt : 0;
    if (status == ENTAIL_OK || status == ENTAIL_NOT_FOUND) return ENTAIL_OK;
    *err = failure;
    return status;
}
