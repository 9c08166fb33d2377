/* The one table of keys, which drives files, the environment and flags. */
#pragma once

#include "config/config.h"

typedef enum {
    KEY_NUMBER, /* A uint64_t or an int64_t. */
    KEY_BOOL,
    KEY_TEXT,
    KEY_CHOICE, /* An enum, numbered as `choices`. */
    KEY_LIST,   /* A list of texts, as Names. */
    KEY_IGNORED,
} KeyType;

typedef struct {
    const char *name;
    KeyType type;
    size_t offset;        /* Of its field in Config. */
    const char *fallback; /* The default. NULL if it is unset, or comes from the engine or the machine. */
    const char *alias;
    uint64_t least, most; /* A `most` of 0 is INT64_MAX. */
    bool zero_is_default;
    const char *const *choices; /* Ended by NULL. */
    /* For a text, each item of a list, or an ignored key: returns NULL if the value is valid, or else a
     * description of valid values. */
    const char *(*check)(const char *value);
} ConfigKey;

extern const ConfigKey CONFIG_KEYS[];
extern const size_t CONFIG_KEY_COUNT;

/* By name or alias. Everything in the section `engine` is one ignored key. NULL if there is none. */
const ConfigKey *config_key_find(const char *name);
/* Whether some key's name starts with `name` and a dot. */
bool config_is_section(const char *name);
/* The key that `name` spells if dots and underscores are left out of both. Leading sections may be left out
 * too if `name` has several words, as data_dir has. NULL if none. */
const ConfigKey *config_key_spelt_as(const char *name);
/* The key whose last word is that of `name`, as when a key is put in the wrong section. NULL if none. */
const ConfigKey *config_key_like(const char *name);
