#include "server/gauge.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "server/allocator.h"

enum {
    /* A thread may take this share of the room without asking, and so many threads may do so at once. */
    UNASKED_SHARE = 256,
    UNASKED_BYTES_MAX = 2 << 20,
    UNMEASURED_BYTES_MAX = 256 * 1024,
    /* The share of a limit that has to have been freed, for a purge to be worth its cost. */
    PURGE_SHARE = 128,
    CAPS_PURGE_SHARE = 16,
    LEAST_CAPS_BYTES = 256 << 20, /* Tiny limits are no reason to refuse every subscription. */
    LEAST_PURGE_BYTES = 8 << 20,
};

static const int RESERVE_PERCENT[CLAIM_VITAL] = {
    [CLAIM_SPARE] = 20, [CLAIM_REQUEST] = 20, [CLAIM_FACTS] = 16,
    [CLAIM_DATA] = 12,  [CLAIM_NEWCOMER] = 9, [CLAIM_SERVICE] = 6};

#define NO_LIMIT (INT64_MAX / 4)

static int64_t as_limit(uint64_t bytes) { return bytes == 0 || bytes > NO_LIMIT ? NO_LIMIT : (int64_t)bytes; }

static int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }

/* The lock is held. With no /proc, it goes by the accounts alone. */
static void measure(Gauge *gauge) {
    enum { ADDRESSES, RESIDENT, OF_FILES, DATA = 5, FIELDS };
    char text[128] = {0};
    (void)!pread(gauge->statm, text, sizeof text - 1, 0);
    int64_t bytes[FIELDS];
    char *next = text;
    for (size_t i = 0; i < FIELDS; i++) bytes[i] = strtoll(next, &next, 10) * getpagesize();
    int64_t counted = gauge->counted =
        (int64_t)(memory_used(db_memory(gauge->db)) + memory_used(gauge->server));
    int64_t stored = (int64_t)db_stored_bytes(gauge->db);
    gauge->caps = (stored > gauge->graph_cap ? stored : gauge->graph_cap) + gauge->other_caps;
    gauge->resident = bytes[RESIDENT] - bytes[OF_FILES];
    /* A block is not resident until it is written, which it soon will be. */
    int64_t room = gauge->resident_limit - (gauge->resident > counted ? gauge->resident : counted);
    gauge->room =
        lesser(room, lesser(gauge->data_limit - bytes[DATA], gauge->address_limit - bytes[ADDRESSES]));
    gauge->waste = (gauge->room < room ? bytes[DATA] : gauge->resident) - counted;
    gauge->least_waste = lesser(gauge->least_waste, gauge->waste);
    gauge->unmeasured = 0;
}

static int64_t room_for(const Gauge *gauge, MemoryClaim claim) {
    int64_t room = gauge->room - gauge->reserves[claim];
    if (claim == CLAIM_SPARE)
        room =
            lesser(room, (gauge->caps > LEAST_CAPS_BYTES ? gauge->caps : LEAST_CAPS_BYTES) - gauge->counted);
    return room - gauge->unmeasured;
}

/* The lock is held, but not while the allocator works. */
static void purge_if_needed(Gauge *gauge, int64_t size) {
    int64_t freed = gauge->waste - gauge->least_waste;
    if ((room_for(gauge, CLAIM_REQUEST) >= size || freed < gauge->least_limit / PURGE_SHARE) &&
        (gauge->resident + size <= gauge->caps || freed < gauge->caps / CAPS_PURGE_SHARE) &&
        freed < gauge->most_freed)
        return;
    pthread_mutex_unlock(&gauge->lock);
    allocator_purge();
    pthread_mutex_lock(&gauge->lock);
    gauge->least_waste = INT64_MAX;
    if (gauge->db != NULL) measure(gauge);
}

static bool grant(Gauge *gauge, int64_t size, MemoryClaim claim, size_t *unasked) {
    /* With little room every block comes here, and not each is worth a system call. */
    if (room_for(gauge, CLAIM_SPARE) > 0 || gauge->unmeasured + size > UNMEASURED_BYTES_MAX ||
        (claim != CLAIM_VITAL && room_for(gauge, claim) < size)) {
        measure(gauge);
        purge_if_needed(gauge, size);
    }
    bool granted = claim == CLAIM_VITAL || room_for(gauge, claim) >= size;
    if (granted) gauge->unmeasured += size;
    int64_t spare = room_for(gauge, CLAIM_SPARE);
    *unasked = granted && spare > 0 ? (size_t)lesser(spare / UNASKED_SHARE, UNASKED_BYTES_MAX) : 0;
    return granted;
}

static bool has_room(Env *env, size_t size, MemoryClaim claim, size_t *unasked) {
    Gauge *gauge = CONTAINER_OF(env, Gauge, env);
    pthread_mutex_lock(&gauge->lock);
    bool granted = gauge->db == NULL || grant(gauge, (int64_t)size, claim, unasked);
    pthread_mutex_unlock(&gauge->lock);
    return granted;
}

void gauge_init(Gauge *gauge, const Config *config) {
    *gauge = (Gauge){*env_posix(),
                     open("/proc/self/statm", O_RDONLY | O_CLOEXEC),
                     as_limit(config->max_memory_bytes),
                     as_limit(config_resource_limit(RLIMIT_DATA)),
                     as_limit(config_resource_limit(RLIMIT_AS)),
                     .least_waste = INT64_MAX};
    gauge->env.has_room = has_room;
    gauge->least_limit = lesser(gauge->resident_limit, lesser(gauge->data_limit, gauge->address_limit));
    gauge->graph_cap =
        lesser(as_limit(config->max_graph_memory_bytes), as_limit(config->max_total_graph_memory_bytes));
    gauge->other_caps =
        as_limit(config->max_view_memory_bytes) + as_limit(config->max_total_query_memory_bytes);
    /* Each thread's arena keeps what it has freed, so work that takes turns under one cap would add up. */
    gauge->most_freed =
        LEAST_PURGE_BYTES +
        lesser(as_limit(config->max_view_memory_bytes), as_limit(config->max_total_query_memory_bytes)) / 2;
    pthread_mutex_init(&gauge->lock, NULL);
}

void gauge_close(Gauge *gauge) {
    if (gauge->statm >= 0) (void)close(gauge->statm);
    pthread_mutex_destroy(&gauge->lock);
}

void gauge_start(Gauge *gauge, Db *db, const Memory *server) {
    /* libsodium maps the second for each password that it checks, without asking. */
    enum { LEAST_SERVICE_BYTES = 16 << 20, LOGIN_BYTES = 20 << 20 };
    allocator_purge();
    pthread_mutex_lock(&gauge->lock);
    gauge->db = db;
    gauge->server = server;
    measure(gauge);
    int64_t percent = gauge->least_limit / 100;
    int64_t extra = -lesser(percent * RESERVE_PERCENT[CLAIM_SERVICE] - LOGIN_BYTES, 0);
    for (size_t i = 0; i < COUNT_OF(gauge->reserves); i++)
        gauge->reserves[i] = percent * RESERVE_PERCENT[i] + extra;
    /* Even if the data has taken everything, somebody must be able to connect and delete. */
    int64_t service = gauge->reserves[CLAIM_DATA] - gauge->reserves[CLAIM_SERVICE];
    if (service < LEAST_SERVICE_BYTES) service = LEAST_SERVICE_BYTES;
    gauge->reserves[CLAIM_SERVICE] = lesser(gauge->reserves[CLAIM_SERVICE], gauge->room - service);
    gauge->reserves[CLAIM_NEWCOMER] = lesser(gauge->reserves[CLAIM_NEWCOMER], gauge->room - service / 2);
    pthread_mutex_unlock(&gauge->lock);
}

void gauge_stop(Gauge *gauge) {
    pthread_mutex_lock(&gauge->lock);
    gauge->db = NULL;
    pthread_mutex_unlock(&gauge->lock);
}
