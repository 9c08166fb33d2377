#include "pack/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* NULL, or why it failed. */
static const char *load(const Library *library) {
    void *handle = dlopen(library->file, RTLD_LAZY | RTLD_LOCAL);
    if (handle == NULL) return dlerror();
    for (size_t i = 0; i < library->symbol_count; i++) {
        void *address = dlsym(handle, library->symbols[i].name);
        if (address == NULL) return dlerror();
        memcpy(library->symbols[i].pointer, (const void *)&address, sizeof address);
    }
    return library->start == NULL || library->start() ? NULL : "it failed to start";
}

Status library_load(Library *library, Error *err) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    const char *cause = library->loaded ? NULL : load(library);
    library->loaded = cause == NULL;
    pthread_mutex_unlock(&lock);
    if (cause == NULL) return ENTAIL_OK;
    return error_set(err, ENTAIL_UNSUPPORTED, "This needs %s (Debian's package %s): %s", library->file,
                     library->package, cause);
}
