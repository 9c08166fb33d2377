#include "access/throttle.h"

#include <sodium.h>

#define SECOND_US INT64_C(1000000)
#define LONGEST_DELAY_US (SECOND_US * 15 * 60)
#define KNOWN_PAIR_US (SECOND_US * 30 * 24 * 3600)

typedef struct {
    ThrottleId id;
    uint32_t count;
    int64_t touched_us;
    ListLink link;
} Entry;

static Bytes id_bytes(const ThrottleId *id) { return (Bytes){(const char *)id->bytes, sizeof id->bytes}; }

static ThrottleId id_of(Bytes text) {
    ThrottleId id;
    crypto_generichash(id.bytes, sizeof id.bytes, (const unsigned char *)text.data, text.length, NULL, 0);
    return id;
}

Attempt attempt_make(Bytes user, Bytes address) {
    ThrottleId both[] = {id_of(address), id_of(user)};
    return (Attempt){both[0], both[1], id_of((Bytes){(const char *)both, sizeof both})};
}

static Entry *oldest(const ThrottleTable *table) { return LIST_FRONT(&table->by_age, Entry, link); }

static void forget(ThrottleTable *table, Entry *entry) {
    list_remove(&entry->link);
    map_remove(&table->entries, id_bytes(&entry->id));
    MEMORY_DELETE(table->entries.memory, entry);
}

static Entry *find(ThrottleTable *table, const ThrottleId *id, int64_t now_us) {
    while (oldest(table) != NULL && now_us - oldest(table)->touched_us >= table->lifetime_us)
        forget(table, oldest(table));
    return map_get(&table->entries, id_bytes(id));
}

static Entry *add(ThrottleTable *table, const ThrottleId *id) {
    if (table->entries.count == THROTTLE_ENTRIES_MAX) forget(table, oldest(table));
    Entry *entry = MEMORY_NEW(table->entries.memory, Entry);
    if (entry == NULL) return NULL;
    entry->id = *id;
    if (map_put(&table->entries, id_bytes(&entry->id), entry) == ENTAIL_OK) return entry;
    MEMORY_DELETE(table->entries.memory, entry);
    return NULL;
}

/* With no memory for an entry the event goes uncounted. The hash, which needs 19 MiB, fails first. */
static void count_event(ThrottleTable *table, const ThrottleId *id, int64_t now_us) {
    Entry *entry = find(table, id, now_us);
    if (entry == NULL && (entry = add(table, id)) == NULL) return;
    entry->count += entry->count < UINT32_MAX;
    entry->touched_us = now_us;
    list_append(&table->by_age, &entry->link);
}

static int64_t wait_us(ThrottleTable *table, const ThrottleId *id, int64_t now_us) {
    const Entry *entry = find(table, id, now_us);
    if (entry == NULL || entry->count < THROTTLE_FREE_FAILURES) return 0;
    int64_t delay_us = SECOND_US;
    for (uint32_t n = THROTTLE_FREE_FAILURES; n < entry->count && delay_us < LONGEST_DELAY_US; n++)
        delay_us *= 2;
    if (delay_us > LONGEST_DELAY_US) delay_us = LONGEST_DELAY_US;
    int64_t left_us = entry->touched_us + delay_us - now_us;
    return left_us > 0 ? left_us : 0;
}

Throttle throttle_make(Memory *memory) {
    ThrottleTable failures = {.entries = map_make(memory), .lifetime_us = LONGEST_DELAY_US};
    return (Throttle){failures, failures, {.entries = map_make(memory), .lifetime_us = KNOWN_PAIR_US}};
}

static void free_table(ThrottleTable *table) {
    while (oldest(table) != NULL) forget(table, oldest(table));
    map_free(&table->entries);
}

void throttle_free(Throttle *throttle) {
    free_table(&throttle->by_address);
    free_table(&throttle->by_user);
    free_table(&throttle->known_pairs);
}

int64_t throttle_wait_us(Throttle *throttle, const Attempt *attempt, int64_t now_us) {
    int64_t for_address = wait_us(&throttle->by_address, &attempt->address, now_us);
    if (find(&throttle->known_pairs, &attempt->pair, now_us) != NULL) return for_address;
    int64_t for_user = wait_us(&throttle->by_user, &attempt->user, now_us);
    return for_address > for_user ? for_address : for_user;
}

void throttle_failed(Throttle *throttle, const Attempt *attempt, int64_t now_us) {
    count_event(&throttle->by_address, &attempt->address, now_us);
    count_event(&throttle->by_user, &attempt->user, now_us);
}

void throttle_succeeded(Throttle *throttle, const Attempt *attempt, int64_t now_us) {
    Entry *failures = find(&throttle->by_user, &attempt->user, now_us);
    if (failures != NULL) forget(&throttle->by_user, failures);
    count_event(&throttle->known_pairs, &attempt->pair, now_us);
}
