#include "catalog/settings.h"

#include "lang/index.h"

/* One block: this, the numbers, the columns, the name. */
typedef struct {
    Setting setting;
    atomic_size_t holders;
    Memory *memory;
    size_t bytes;
    uint64_t numbers[];
} Kept;

static const char *or_empty(const char *name) { return name != NULL ? name : ""; }

static bool has_distinct_columns(const Setting *setting, uint32_t arity) {
    bool seen[ARITY_MAX] = {false};
    for (uint32_t i = 0; i < setting->column_count; i++) {
        if (setting->columns[i] >= arity || seen[setting->columns[i]]) return false;
        seen[setting->columns[i]] = true;
    }
    return true;
}

bool setting_is_well_formed(const Setting *setting, uint32_t arity) {
    size_t name_length = strlen(or_empty(setting->name));
    bool bare = name_length == 0 && setting->number_count == 0;
    if (!has_distinct_columns(setting, arity)) return false;
    switch (setting->kind) {
    case SETTING_KEY: return bare && setting->column_count > 0;
    case SETTING_VERSION: return name_length == 0 && setting->column_count == 1 && setting->number_count <= 1;
    case SETTING_EXPIRY: return bare && setting->column_count == 1;
    case SETTING_INDEX:
        return name_length > 0 && name_length <= SETTING_NAME_BYTES_MAX && setting->column_count == 1 &&
               setting->columns[0] > 0 && index_options_are_valid(setting->numbers, setting->number_count);
    case SETTING_ORIGIN:
        return name_length > 0 && name_length <= SETTING_NAME_BYTES_MAX && setting->column_count == 1 &&
               setting->number_count == 1;
    case SETTING_ALTERED:
        return name_length == 0 && arity > 0 && setting->column_count == 0 &&
               setting->number_count == ALTERED_NUMBERS;
    case SETTING_SOURCE:
        return name_length > 0 && name_length <= SETTING_NAME_BYTES_MAX && arity > 0 &&
               setting->column_count == 0 && setting->number_count == 0;
    case SETTING_LAYOUT:
        return name_length > 0 && name_length <= SETTING_NAME_BYTES_MAX && arity == 0 &&
               setting->number_count == LAYOUT_NUMBERS;
    case SETTING_STRICT: return bare && arity == 0;
    }
    return false;
}

static bool is_called(const Setting *setting, SettingKind kind, const char *name) {
    return setting->kind == kind && strcmp(or_empty(setting->name), or_empty(name)) == 0;
}

bool setting_equal(const Setting *a, const Setting *b) {
    if (a == NULL || b == NULL) return a == b;
    bool equal = is_called(a, b->kind, b->name) && a->column_count == b->column_count &&
                 a->number_count == b->number_count;
    for (uint32_t i = 0; equal && i < a->column_count; i++) equal = a->columns[i] == b->columns[i];
    for (uint32_t i = 0; equal && i < a->number_count; i++) equal = a->numbers[i] == b->numbers[i];
    return equal;
}

const Setting *setting_hold(const Setting *setting) {
    atomic_fetch_add(&((Kept *)setting)->holders, 1);
    return setting;
}

void setting_release(const Setting *setting) {
    Kept *kept = (Kept *)setting;
    if (kept != NULL && atomic_fetch_sub(&kept->holders, 1) == 1)
        memory_free(kept->memory, kept, kept->bytes);
}

static const Setting *setting_copy(Memory *memory, const Setting *original) {
    size_t name_bytes = strlen(or_empty(original->name)) + 1;
    size_t bytes = sizeof(Kept) + original->number_count * sizeof(uint64_t) +
                   original->column_count * sizeof(uint32_t) + name_bytes;
    Kept *kept = memory_zalloc(memory, bytes);
    if (kept == NULL) return NULL;
    uint32_t *columns = (uint32_t *)(kept->numbers + original->number_count);
    char *name = (char *)(columns + original->column_count);
    for (uint32_t i = 0; i < original->number_count; i++) kept->numbers[i] = original->numbers[i];
    for (uint32_t i = 0; i < original->column_count; i++) columns[i] = original->columns[i];
    memcpy(name, or_empty(original->name), name_bytes);
    kept->setting = (Setting){original->kind,         name,          columns,
                              original->column_count, kept->numbers, original->number_count};
    kept->holders = 1;
    kept->memory = memory;
    kept->bytes = bytes;
    return &kept->setting;
}

/* The count, if there is none. */
static size_t position_of(const Settings *settings, SettingKind kind, const char *name) {
    size_t position = 0;
    while (position < settings->count && !is_called(settings->items[position], kind, name)) position++;
    return position;
}

const Setting *settings_find(const Settings *settings, SettingKind kind, const char *name) {
    size_t position = position_of(settings, kind, name);
    return position < settings->count ? settings->items[position] : NULL;
}

Status settings_put(Memory *memory, Settings *settings, const Setting *setting) {
    TRY_ALLOC(LIST_RESERVE(memory, *settings, settings->count + 1));
    const Setting *copy = setting_copy(memory, setting);
    TRY_ALLOC(copy);
    size_t position = position_of(settings, copy->kind, copy->name);
    if (position < settings->count)
        setting_release(settings->items[position]);
    else
        settings->count++;
    settings->items[position] = copy;
    return ENTAIL_OK;
}

void settings_remove(Settings *settings, SettingKind kind, const char *name) {
    size_t position = position_of(settings, kind, name);
    if (position == settings->count) return;
    setting_release(settings->items[position]);
    for (settings->count--; position < settings->count; position++)
        settings->items[position] = settings->items[position + 1];
}

Status settings_share(Memory *memory, Settings *to, const Settings *from) {
    ASSERT(to->count == 0);
    TRY_ALLOC(LIST_RESERVE(memory, *to, from->count));
    for (; to->count < from->count; to->count++) to->items[to->count] = setting_hold(from->items[to->count]);
    return ENTAIL_OK;
}

void settings_free(Memory *memory, Settings *settings) {
    for (size_t i = 0; i < settings->count; i++) setting_release(settings->items[i]);
    LIST_FREE(memory, *settings);
}
