#include "model/region.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 64 * 1024, ALIGNMENT = 16 };

struct RegionBlock {
    struct RegionBlock *next;
    _Alignas(ALIGNMENT) char bytes[];
};

void *region_alloc(Region *region, size_t size) {
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (region->next == NULL || size > region->room) {
        size_t room = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        struct RegionBlock *block = malloc(sizeof *block + room);
        ASSERT(block != NULL);
        block->next = region->blocks;
        *region = (Region){block, block->bytes, room};
    }
    void *start = region->next;
    ASSERT(start != NULL);
    region->next += size;
    region->room -= size;
    return memset(start, 0, size);
}

void *region_copy(Region *region, const void *old, size_t kept, size_t size) {
    void *copy = region_alloc(region, size);
    if (kept > 0) memcpy(copy, old, kept);
    return copy;
}

char *region_text(Region *region, const char *text, size_t length) {
    return region_copy(region, text, length, length + 1);
}

void region_free(Region *region) {
    while (region->blocks != NULL) {
        struct RegionBlock *block = region->blocks;
        region->blocks = block->next;
        free(block);
    }
    *region = (Region){0};
}

void region_make_room(Region *region, void *items, size_t count, size_t *capacity, size_t item_size) {
    if (count < *capacity) return;
    void *start;
    memcpy((void *)&start, items, sizeof start);
    *capacity = 2 * count + 4;
    start = region_copy(region, start, count * item_size, *capacity * item_size);
    memcpy(items, (void *)&start, sizeof start);
}

Text text_make(Region *region) {
    enum { FIRST_BYTES = 96 };
    return (Text){.region = region, .data = region_alloc(region, FIRST_BYTES), .capacity = FIRST_BYTES};
}

static void text_add_list(Text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int added = vsnprintf(text->data + text->length, text->capacity - text->length, format, arguments);
    ASSERT(added >= 0);
    size_t length = text->length + (size_t)added;
    if (length >= text->capacity) {
        text->capacity = 2 * length;
        text->data = region_copy(text->region, text->data, text->length, text->capacity);
        (void)vsnprintf(text->data + text->length, text->capacity - text->length, format, again);
    }
    text->length = length;
    va_end(again);
}

void text_add(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

char *region_printf(Region *region, const char *format, ...) {
    Text text = text_make(region);
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    return text.data;
}
