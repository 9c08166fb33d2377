#include "access/rights.h"

#include <stdlib.h>

#include "base/scan.h"

static const char *const GLOBAL_ROLE_NAMES[] = {"viewer", "editor", "admin", NULL};
static const char *const GRAPH_ROLE_NAMES[] = {"none",   "reader", "viewer", "decider",
                                               "writer", "editor", "owner",  NULL};

const char *global_role_name(GlobalRole role) { return GLOBAL_ROLE_NAMES[role]; }
const char *graph_role_name(GraphRole role) { return GRAPH_ROLE_NAMES[role]; }

bool global_role_parse(const char *word, GlobalRole *out) {
    int role = find_word(bytes_of(word), GLOBAL_ROLE_NAMES);
    if (role >= 0) *out = (GlobalRole)role;
    return role >= 0;
}

bool graph_role_parse(const char *word, GraphRole *out) {
    int role = find_word(bytes_of(word), GRAPH_ROLE_NAMES);
    if (role >= ROLE_VIEWER) *out = (GraphRole)role;
    return role >= ROLE_VIEWER;
}

/* One block: this, the names, and then their bytes. */
struct Relations {
    Memory *memory;
    atomic_size_t holders;
    size_t size, count;
    Bytes names[];
};

static int compare_names(const void *a, const void *b) {
    return bytes_compare(*(const Bytes *)a, *(const Bytes *)b);
}

Relations *relations_new(Memory *memory, const Bytes *names, size_t count) {
    size_t size = sizeof(Relations) + count * sizeof(Bytes);
    for (size_t i = 0; i < count; i++) size += names[i].length;
    Relations *relations = memory_zalloc(memory, size);
    if (relations == NULL) return NULL;
    relations->memory = memory;
    relations->size = size;
    atomic_init(&relations->holders, 1);

    char *next = (char *)&relations->names[count];
    for (size_t i = 0; i < count; i++) {
        memcpy(next, names[i].data, names[i].length);
        relations->names[i] = (Bytes){next, names[i].length};
        next += names[i].length;
    }
    qsort(relations->names, count, sizeof(Bytes), compare_names);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !bytes_equal(relations->names[i], relations->names[relations->count - 1]))
            relations->names[relations->count++] = relations->names[i];
    }
    return relations;
}

Relations *relations_retain(Relations *relations) {
    if (relations != NULL) atomic_fetch_add_explicit(&relations->holders, 1, memory_order_relaxed);
    return relations;
}

void relations_release(Relations *relations) {
    if (relations != NULL && atomic_fetch_sub(&relations->holders, 1) == 1)
        memory_free(relations->memory, relations, relations->size);
}

static bool allows(const Relations *relations, Bytes name) {
    return relations == NULL ||
           bsearch(&name, relations->names, relations->count, sizeof(Bytes), compare_names) != NULL;
}

bool relations_allow(const Relations *relations, const char *name) {
    return relations == NULL || allows(relations, bytes_of(name));
}

void relations_print(const Relations *relations, const char *separator, Buffer *out) {
    for (size_t i = 0; i < relations->count; i++) {
        if (i > 0) buffer_text(out, separator);
        buffer_append(out, relations->names[i].data, relations->names[i].length);
    }
}

void rights_print_writable(const Rights *rights, const char *separator, Buffer *out) {
    const Relations *listed = rights->granted != NULL ? rights->granted : rights->scope;
    for (size_t i = 0, printed = 0; i < listed->count; i++) {
        if (!allows(rights->scope, listed->names[i])) continue;
        if (printed++ > 0) buffer_text(out, separator);
        buffer_append(out, listed->names[i].data, listed->names[i].length);
    }
}

void rights_release(Rights *rights) {
    relations_release(rights->granted);
    relations_release(rights->scope);
    *rights = (Rights){0};
}
