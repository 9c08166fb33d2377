#include "log/idle_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

#include "base/buffer.h"
#include "log/format.h"

typedef struct {
    char text[32];
} IdleName;

typedef struct {
    uint64_t length, checksum;
} Prefix;

static IdleName idle_name(uint64_t graph_id) {
    IdleName name;
    (void)snprintf(name.text, sizeof name.text, "%010" PRIu64 ".idle", graph_id);
    return name;
}

/* No record is valid in another graph's file, or at another offset. */
static uint64_t checksum_of(Bytes record, uint64_t graph_id, uint64_t offset) {
    return XXH3_64bits_withSeed(record.data, record.length,
                                XXH3_64bits_withSeed(&offset, sizeof offset, graph_id));
}

Status idle_file_open(const Dir *dir, uint64_t graph_id, uint64_t size, IdleFile *out, Error *err) {
    *out = (IdleFile){.graph_id = graph_id, .size = size};
    return file_open(dir, idle_name(graph_id).text, size == 0 ? FILE_CREATE : FILE_UPDATE, MODE_PRIVATE_FILE,
                     &out->file, err);
}

Status idle_file_add(void *idle_file, Bytes record, Error *err) {
    IdleFile *self = idle_file;
    Prefix prefix = {record.length, checksum_of(record, self->graph_id, self->size)};
    TRY(file_write(&self->file, self->size, &prefix, sizeof prefix, err));
    TRY(file_write(&self->file, self->size + sizeof prefix, record.data, record.length, err));
    self->size += sizeof prefix + record.length;
    return ENTAIL_OK;
}

Status idle_file_read(Memory *memory, const Dir *dir, uint64_t graph_id, uint64_t size, RecordSink *sink,
                      void *context, Error *err) {
    File file FREED_BY(file_close) = {0};
    Buffer buffer FREED_BY(buffer_free) = buffer_make(memory);
    Status status = file_open(dir, idle_name(graph_id).text, FILE_READ, 0, &file, err);
    if (status != ENTAIL_OK) return status == ENTAIL_NOT_FOUND ? ENTAIL_IO : status;
    Prefix prefix;
    for (uint64_t offset = 0; offset < size; offset += sizeof prefix + prefix.length) {
        TRY(file_read(&file, offset, &prefix, sizeof prefix, err));
        if (prefix.length > size - offset) return corrupt_at(err, &file, offset, "a record is too long");
        char *bytes = buffer_reserve(&buffer, prefix.length);
        TRY_ALLOC(bytes);
        TRY(file_read(&file, offset + sizeof prefix, bytes, prefix.length, err));
        Bytes record = {bytes, prefix.length};
        if (checksum_of(record, graph_id, offset) != prefix.checksum)
            return corrupt_at(err, &file, offset, "a record fails its checksum");
        TRY(sink(context, record, err));
    }
    return ENTAIL_OK;
}

Status idle_file_remove(const Dir *dir, uint64_t graph_id, Error *err) {
    return dir_remove(dir, idle_name(graph_id).text, err);
}

typedef struct {
    Memory *memory;
    LIST(uint64_t) ids;
    bool out_of_memory;
} Leftovers;

static void note_leftover(void *context, const char *name) {
    Leftovers *found = context;
    uint64_t id = strtoull(name, NULL, 10);
    if (strcmp(name, idle_name(id).text) == 0 && !LIST_PUSH(found->memory, found->ids, id))
        found->out_of_memory = true;
}

Status idle_files_remove_all(Memory *memory, const Dir *dir, Error *err) {
    Leftovers found = {.memory = memory};
    Status status = dir_list(dir, note_leftover, &found, err);
    for (size_t i = 0; status == ENTAIL_OK && i < found.ids.count; i++)
        status = idle_file_remove(dir, found.ids.items[i], err);
    LIST_FREE(memory, found.ids);
    return status == ENTAIL_OK && found.out_of_memory ? ENTAIL_NO_MEMORY : status;
}
