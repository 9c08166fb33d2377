/* The system calls of the simulated machine, and the faults in them. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "support/sim_internal.h"

enum { SIM_PROCESS_ID = 4242, MOST_BYTES_LEFT_WHEN_FULL = 100 };

/* A call in progress. It holds the mutex until `finish`. */
typedef struct {
    Sim *sim;
    int error;   /* What it must fail with, or 0. */
    bool faulty; /* It is the one call that fails, and may do a part of its work. */
} Call;

static uint64_t below(Sim *sim, uint64_t limit) { return sim_random(&sim->random) % limit; }

static Call start(FileSystem *files) {
    Sim *sim = CONTAINER_OF(files, Sim, files);
    pthread_mutex_lock(&sim->mutex);
    sim->file_calls++;
    Call call = {.sim = sim};
    Fault fault = atomic_load(&sim->fault);
    bool nth = (fault == FAULT_IO || fault == FAULT_DISK_FULL || fault == FAULT_STOP) && sim_count_down(sim);
    if (nth && fault == FAULT_DISK_FULL)
        sim->capacity = sim_disk_used(sim->disk.root) + below(sim, 2) * below(sim, MOST_BYTES_LEFT_WHEN_FULL);
    call.faulty = nth && fault == FAULT_IO;
    if (call.faulty || (fault == FAULT_STOP && sim_fault_fired(sim)))
        call.error = -EIO;
    else if (sim->quirks.short_transfers && below(sim, 4) == 0)
        call.error = -EINTR;
    return call;
}

static int64_t finish(const Call *call, int64_t result) {
    pthread_mutex_unlock(&call->sim->mutex);
    return result;
}

static int changed(const Call *call) {
    call->sim->changes++;
    return finish(call, 0);
}

static uint64_t room(const Sim *sim) {
    if (sim->capacity == UINT64_MAX) return UINT32_MAX;
    uint64_t used = sim_disk_used(sim->disk.root);
    return used < sim->capacity ? sim->capacity - used : 0;
}

static SimHandle *handle_at(Sim *sim, int handle) {
    ASSERT(handle >= 0 && handle < SIM_MAX_HANDLES && sim->handles[handle].node != NULL);
    return &sim->handles[handle];
}

static SimNode *node_at(const Call *call, int handle) { return handle_at(call->sim, handle)->node; }

static int open_handle(Sim *sim, SimNode *node, const char *name, bool writable) {
    for (int i = 0; i < SIM_MAX_HANDLES; i++) {
        if (sim->handles[i].node != NULL) continue;
        sim->handles[i] = (SimHandle){.node = node, .writable = writable};
        (void)snprintf(sim->handles[i].name, FILE_NAME_BYTES, "%s", name);
        return i;
    }
    return -EMFILE;
}

typedef struct {
    SimNode *parent; /* NULL if it is missing. */
    SimNode *node;
    char name[FILE_NAME_BYTES];
} Place;

static Place resolve(const Sim *sim, const char *path) {
    Place place = {.parent = sim->disk.root, .node = sim->disk.root};
    for (size_t length; *(path += strspn(path, "/")) != '\0'; path += length) {
        length = strcspn(path, "/");
        if (length == 1 && path[0] == '.') continue;
        if (place.node == NULL || !place.node->is_directory) return (Place){0};
        (void)snprintf(place.name, sizeof place.name, "%.*s", (int)length, path);
        place.parent = place.node;
        place.node = sim_disk_find(place.parent, place.name);
    }
    return place;
}

static int sim_make_directory(FileSystem *files, const char *path, unsigned mode) {
    (void)mode;
    Call call = start(files);
    if (call.error != 0) return finish(&call, call.error);
    Place place = resolve(call.sim, path);
    if (place.parent == NULL) return finish(&call, -ENOENT);
    if (place.node != NULL) return finish(&call, -EEXIST);
    if (room(call.sim) == 0) return finish(&call, -ENOSPC);
    sim_disk_create(&call.sim->disk, place.parent, place.name, true);
    return changed(&call);
}

static int sim_remove_directory(FileSystem *files, const char *path) {
    Call call = start(files);
    if (call.error != 0) return finish(&call, call.error);
    Place place = resolve(call.sim, path);
    if (place.node == NULL) return finish(&call, -ENOENT);
    if (place.node->entries.count > 0) return finish(&call, -ENOTEMPTY);
    sim_disk_move(place.parent, place.name, NULL);
    return changed(&call);
}

static int sim_open_directory(FileSystem *files, const char *path) {
    Call call = start(files);
    if (call.error != 0) return finish(&call, call.error);
    SimNode *node = resolve(call.sim, path).node;
    if (node == NULL) return finish(&call, -ENOENT);
    return finish(&call, node->is_directory ? open_handle(call.sim, node, path, false) : -ENOTDIR);
}

static int sim_sync_directory(FileSystem *files, int directory) {
    Call call = start(files);
    if (call.error == 0 && !call.sim->quirks.skip_directory_syncs) sim_disk_sync(node_at(&call, directory));
    return finish(&call, call.error);
}

static int sim_list(FileSystem *files, int directory, FileVisitor *visit, void *context) {
    Call call = start(files);
    if (call.error == -EIO) return finish(&call, call.error);
    const SimEntries *entries = &node_at(&call, directory)->entries;
    for (size_t i = entries->count; i-- > 0;) visit(context, entries->items[i].name);
    return finish(&call, 0);
}

static int sim_rename(FileSystem *files, int directory, const char *from, const char *to) {
    Call call = start(files);
    if (call.error != 0) return finish(&call, call.error);
    if (sim_disk_find(node_at(&call, directory), from) == NULL) return finish(&call, -ENOENT);
    sim_disk_move(node_at(&call, directory), from, to);
    return changed(&call);
}

static int sim_remove(FileSystem *files, int directory, const char *name) {
    return sim_rename(files, directory, name, NULL);
}

static int sim_open(FileSystem *files, int directory, const char *name, FileAccess access, unsigned mode) {
    (void)mode;
    Call call = start(files);
    if (call.error != 0) return finish(&call, call.error);
    SimNode *node = sim_disk_find(node_at(&call, directory), name);
    if (node == NULL) {
        if (access == FILE_READ || access == FILE_UPDATE) return finish(&call, -ENOENT);
        if (room(call.sim) == 0) return finish(&call, -ENOSPC);
        node = sim_disk_create(&call.sim->disk, node_at(&call, directory), name, false);
        call.sim->changes++;
    } else if (node->is_directory) {
        return finish(&call, -EISDIR);
    } else if (access == FILE_CREATE) {
        sim_disk_truncate(node, 0);
        call.sim->changes++;
    }
    return finish(&call, open_handle(call.sim, node, name, access != FILE_READ));
}

static void sim_close(FileSystem *files, int handle) {
    Sim *sim = CONTAINER_OF(files, Sim, files);
    pthread_mutex_lock(&sim->mutex);
    handle_at(sim, handle)->node = NULL;
    pthread_mutex_unlock(&sim->mutex);
}

static size_t shorten(Sim *sim, size_t size) {
    return sim->quirks.short_transfers && size > 0 ? 1 + below(sim, size) : size;
}

static int64_t sim_read(FileSystem *files, int file, uint64_t offset, void *out, size_t size) {
    Call call = start(files);
    if (call.error != 0) return finish(&call, call.error);
    SimBytes bytes = node_at(&call, file)->bytes;
    if (offset >= bytes.size) return finish(&call, 0);
    size = shorten(call.sim, size < bytes.size - offset ? size : bytes.size - offset);
    memcpy(out, bytes.data + offset, size);
    return finish(&call, (int64_t)size);
}

static int64_t sim_write(FileSystem *files, int file, uint64_t offset, const void *data, size_t size) {
    Call call = start(files);
    Sim *sim = call.sim;
    SimNode *node = node_at(&call, file);
    ASSERT(handle_at(sim, file)->writable);
    if (call.faulty) sim_disk_write(node, offset, data, below(sim, 2) == 0 ? size : below(sim, size + 1));
    if (call.error != 0) return finish(&call, call.error);
    uint64_t limit = node->bytes.size + room(sim);
    if (offset >= limit) return finish(&call, -ENOSPC);
    size = shorten(sim, size < limit - offset ? size : limit - offset);
    sim_disk_write(node, offset, data, size);
    sim->writes++;
    sim->changes++;
    return finish(&call, (int64_t)size);
}

static int64_t sim_size(FileSystem *files, int file) {
    Call call = start(files);
    return finish(&call, call.error != 0 ? call.error : (int64_t)node_at(&call, file)->bytes.size);
}

static int sim_truncate(FileSystem *files, int file, uint64_t size) {
    Call call = start(files);
    ASSERT(handle_at(call.sim, file)->writable);
    if (call.error != 0) return finish(&call, call.error);
    sim_disk_truncate(node_at(&call, file), size);
    return changed(&call);
}

static int sim_sync(FileSystem *files, int file) {
    Sim *sim = CONTAINER_OF(files, Sim, files);
    if (sim->before_sync != NULL) sim->before_sync(sim->watch_context, sim->handles[file].name);
    Call call = start(files);
    if (call.faulty || (call.error == 0 && atomic_load(&sim->fault) == FAULT_SYNC && sim_count_down(sim))) {
        sim_disk_fail_sync(node_at(&call, file), sim_random(&sim->random));
        return finish(&call, -EIO);
    }
    if (call.error != 0) return finish(&call, call.error);
    if (!sim->quirks.skip_file_syncs) sim_disk_sync(node_at(&call, file));
    sim->syncs++;
    return finish(&call, 0);
}

static int sim_lock(FileSystem *files, int file, bool exclusive) {
    Call call = start(files);
    if (call.error != 0) return finish(&call, call.error);
    SimHandle *handle = handle_at(call.sim, file);
    for (size_t i = 0; i < SIM_MAX_HANDLES; i++) {
        const SimHandle *other = &call.sim->handles[i];
        if (other == handle || other->node != handle->node || other->lock == UNLOCKED) continue;
        if (exclusive || other->lock == LOCKED_EXCLUSIVE) return finish(&call, -EWOULDBLOCK);
    }
    handle->lock = exclusive ? LOCKED_EXCLUSIVE : LOCKED_SHARED;
    return finish(&call, 0);
}

static int sim_process_id(FileSystem *files) {
    (void)files;
    return SIM_PROCESS_ID;
}

FileSystem sim_file_system(void) {
    return (FileSystem){
        .make_directory = sim_make_directory,
        .remove_directory = sim_remove_directory,
        .open_directory = sim_open_directory,
        .sync_directory = sim_sync_directory,
        .list = sim_list,
        .rename = sim_rename,
        .remove = sim_remove,
        .open = sim_open,
        .close = sim_close,
        .read = sim_read,
        .write = sim_write,
        .size = sim_size,
        .truncate = sim_truncate,
        .sync = sim_sync,
        .lock = sim_lock,
        .process_id = sim_process_id,
    };
}
