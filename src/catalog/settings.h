/* What has been declared of a stored relation, or of a graph, besides schemas and rules. Settings are part of
 * the catalog, so snapshots, rollback, the log and checkpoints carry them.
 *
 * Ownership   A setting never changes, and is counted. So while one is held, an equal address means that it
 *             was not removed or replaced in between.
 * Threads     As for the catalog. */
#pragma once

#include "base/memory.h"

/* These numbers are stored, and so never change. docs/records.md gives each kind's fields. */
typedef enum {
    SETTING_KEY = 1,     /* The key's columns. */
    SETTING_VERSION = 2, /* One column, beside a key; and perhaps a number, the milliseconds for which a
                            tombstone is kept. */
    SETTING_EXPIRY = 3,  /* One column. */
    SETTING_INDEX = 4,   /* A name, one column, and its options as numbers. */
    SETTING_STRICT = 5,  /* Of a graph. It is there or not. */
    SETTING_ORIGIN = 6,  /* One column that was renamed, the name that identifies it, and a number: when. */
    SETTING_ALTERED = 7, /* Two numbers: how often .rel alter ran, and when it last dropped a column. */
    SETTING_SOURCE = 8,  /* A name: that of the source which alone may change the relation. */
    SETTING_LAYOUT = 9,  /* Of a graph. A relation's name, a hash of its columns' names, and when a new schema
                            last changed those. */
} SettingKind;

enum { LAYOUT_HASH, LAYOUT_CHANGED_MS, LAYOUT_NUMBERS };
enum { ALTERED_COUNT, ALTERED_DROP_MS, ALTERED_NUMBERS };

enum { SETTING_NAME_BYTES_MAX = 256, SETTING_NUMBERS_MAX = 16 };

/* Its kind and name tell it from the others of its owner. */
typedef struct {
    SettingKind kind;
    const char *name;        /* NULL is the same as "". */
    const uint32_t *columns; /* From 0, and distinct. */
    uint32_t column_count;
    const uint64_t *numbers;
    uint32_t number_count;
} Setting;

/* In the order in which they were first put. */
typedef LIST(const Setting *) Settings;

/* Whether it has the form that its kind takes, for a relation of this arity or, with 0, for a graph. */
bool setting_is_well_formed(const Setting *setting, uint32_t arity);
/* Accepts NULL for either. */
bool setting_equal(const Setting *a, const Setting *b);
/* For those that a list gave. The second accepts NULL. */
const Setting *setting_hold(const Setting *setting);
void setting_release(const Setting *setting);

const Setting *settings_find(const Settings *settings, SettingKind kind, const char *name);
/* Adds a copy, in place of the one of that kind and name. */
MUST_USE Status settings_put(Memory *memory, Settings *settings, const Setting *setting);
void settings_remove(Settings *settings, SettingKind kind, const char *name);
/* `to` is empty. */
MUST_USE Status settings_share(Memory *memory, Settings *to, const Settings *from);
void settings_free(Memory *memory, Settings *settings);
