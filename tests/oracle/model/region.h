/* Memory that is freed all at once, and text built in it. The oracle stops if memory runs out. */
#pragma once

#include "base/status.h"

/* Start it zeroed. */
typedef struct {
    struct RegionBlock *blocks;
    char *next;
    size_t room;
} Region;

/* Zeroed, and never NULL. */
void *region_alloc(Region *region, size_t size);
/* A new block of `size` bytes that starts with the `kept` bytes at `old`. */
void *region_copy(Region *region, const void *old, size_t kept, size_t size);
char *region_text(Region *region, const char *text, size_t length);
char *region_printf(Region *region, const char *format, ...) PRINTF_LIKE(2, 3);
void region_free(Region *region);

#define NEW(region, Type, count) ((Type *)region_alloc(region, sizeof(Type) * (count)))

/* A growing array in a region. Start it zeroed. Growing leaves the old items where they were. */
#define ARRAY(Type)                                                                                          \
    struct {                                                                                                 \
        Type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

void region_make_room(Region *region, void *items, size_t count, size_t *capacity, size_t item_size);
#define APPEND(region, array, ...)                                                                           \
    (region_make_room(region, (void *)&(array).items, (array).count, &(array).capacity,                      \
                      sizeof(__typeof__(*(array).items))),                                                   \
     (array).items[(array).count] = (__VA_ARGS__), (void)(array).count++)

typedef struct {
    Region *region;
    char *data; /* Ends in a zero. */
    size_t length, capacity;
} Text;

Text text_make(Region *region);
void text_add(Text *text, const char *format, ...) PRINTF_LIKE(2, 3);
