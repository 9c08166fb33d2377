#include "server/allocator.h"

#include <pthread.h>
#include <sys/resource.h>

#include "config/config.h"

/* The deepest program that the limits allow needs under half of this. */
enum { SMALL_STACK_BYTES = 2 << 20 };

/* These two are jemalloc's. */
__attribute__((weak)) int mallctl(const char *name, void *old, size_t *old_size, void *value, size_t size);
__attribute__((used, visibility("default"))) const char *malloc_conf;

static bool addresses_are_limited(void) {
    return config_resource_limit(RLIMIT_DATA) != UINT64_MAX || config_resource_limit(RLIMIT_AS) != UINT64_MAX;
}

#define ALLOCATOR_OPTIONS "dirty_decay_ms:4000,max_background_threads:1"

/* jemalloc keeps the addresses of the pages that it gives back, each arena for itself. That is faster, but a
 * limit on addresses would stay used up. */
static void choose_options(void) {
    malloc_conf = addresses_are_limited() ? ALLOCATOR_OPTIONS ",retain:false" : ALLOCATOR_OPTIONS;
}

/* The options are read at the first allocation, which a library's constructor makes. */
__attribute__((used, section(".preinit_array"))) static void (*const BEFORE_LIBRARIES)(void) = choose_options;

void allocator_prepare(void) {
    pthread_attr_t attributes;
    /* Such a limit counts all of a stack, used or not. */
    if (addresses_are_limited() && pthread_attr_init(&attributes) == 0) {
        (void)pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
        (void)pthread_setattr_default_np(&attributes);
        (void)pthread_attr_destroy(&attributes);
    }
    bool on = true;
    if (mallctl != NULL) (void)mallctl("background_thread", NULL, NULL, &on, sizeof on);
}

void allocator_purge(void) {
    if (mallctl != NULL) (void)mallctl("arena.4096.purge", NULL, NULL, NULL, 0); /* 4096 means all. */
}
