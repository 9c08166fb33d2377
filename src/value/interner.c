#include "value/interner.h"

#include <pthread.h>
#include <xxhash.h>

#include "base/threshold.h"
#include "value/interned.h"

/* Shards keep the pause of growing or sweeping one table short. */
enum { SHARD_BITS = 6, SHARDS = 1 << SHARD_BITS, SWEEP_SLICE_BUCKETS = 1024 };
/* A table below CACHED_BYTES needs no prefetching. Few hash chains are longer than LINKS_FETCHED. */
enum { CACHED_BYTES = THRESHOLD(256 * 1024, 0), LINKS_FETCHED = 3 };
/* Values up to this size are mostly names and states, which many rows share. */
enum { SHORT_BYTES = 64 };

typedef struct {
    pthread_mutex_t lock;
    Interned **buckets;
    size_t count, capacity;
} Shard;

struct Interner {
    Memory memory;
    uint64_t seed;
    atomic_uint epoch;
    atomic_size_t kept_bytes, lost_bytes;
    size_t bytes_at_epoch; /* The collector's. */
    Shard shards[SHARDS];
};

Status interner_open(Memory *memory, Interner **out) {
    Interner *interner = MEMORY_NEW(memory, Interner);
    TRY_ALLOC(interner);
    memory_init_child(&interner->memory, memory, 0);
    memory->env->random(memory->env, &interner->seed, sizeof interner->seed);
    for (size_t i = 0; i < SHARDS; i++) pthread_mutex_init(&interner->shards[i].lock, NULL);
    *out = interner;
    return ENTAIL_OK;
}

static void free_interned(Interner *interner, Interned *interned) {
    memory_free(&interner->memory, interned, sizeof *interned + interned->length);
}

static void free_buckets(Interner *interner, Shard *shard) {
    memory_free(&interner->memory, (void *)shard->buckets, shard->capacity * sizeof(Interned *));
}

void interner_close(Interner *interner) {
    if (interner == NULL) return;
    EACH(shard, interner->shards, SHARDS, Shard) {
        for (size_t i = 0; i < shard->capacity; i++) {
            for (Interned *interned = shard->buckets[i], *next; interned != NULL; interned = next) {
                next = interned->next;
                free_interned(interner, interned);
            }
        }
        free_buckets(interner, shard);
        pthread_mutex_destroy(&shard->lock);
    }
    MEMORY_DELETE(interner->memory.parent, interner);
}

static Status resize(Interner *interner, Shard *shard, size_t capacity) {
    Interned **buckets = (Interned **)memory_zalloc(&interner->memory, capacity * sizeof(Interned *));
    TRY_ALLOC(buckets);
    for (size_t i = 0; i < shard->capacity; i++) {
        for (Interned *interned = shard->buckets[i], *next; interned != NULL; interned = next) {
            next = interned->next;
            interned->next = buckets[interned->hash & (capacity - 1)];
            buckets[interned->hash & (capacity - 1)] = interned;
        }
    }
    free_buckets(interner, shard);
    shard->buckets = buckets;
    shard->capacity = capacity;
    return ENTAIL_OK;
}

static Interned *find_or_add(Interner *interner, Shard *shard, uint32_t tag, uint32_t hash, Bytes content,
                             size_t *new_bytes) {
    Interned *interned = shard->capacity == 0 ? NULL : shard->buckets[hash & (shard->capacity - 1)];
    for (; interned != NULL; interned = interned->next)
        if (interned->hash == hash && interned->tag == tag &&
            bytes_equal((Bytes){interned->content, interned->length}, content))
            return interned;

    if (shard->count >= shard->capacity &&
        resize(interner, shard, shard->capacity == 0 ? 4 : shard->capacity * 2) != ENTAIL_OK)
        return NULL;
    size_t size = sizeof *interned + content.length;
    interned = content.length > UINT32_MAX ? NULL : memory_alloc(&interner->memory, size);
    if (interned == NULL) return NULL;
    ASSERT((uintptr_t)interned <= VALUE_ADDRESS_MASK);
    Interned **bucket = &shard->buckets[hash & (shard->capacity - 1)];
    *interned = (Interned){.next = *bucket, .hash = hash, .length = (uint32_t)content.length, .tag = tag};
    if (content.length > 0) memcpy(interned->content, content.data, content.length);
    *bucket = interned;
    shard->count++;
    if (new_bytes != NULL) *new_bytes += size;
    return interned;
}

static void mark(Interner *interner, Interned *interned) {
    unsigned epoch = atomic_load(&interner->epoch);
    if (atomic_load_explicit(&interned->mark, memory_order_relaxed) != epoch)
        atomic_store_explicit(&interned->mark, epoch, memory_order_relaxed);
}

static uint64_t hash_of(const Interner *interner, Bytes content) {
    return XXH3_64bits_withSeed(content.data, content.length, interner->seed);
}

static Shard *shard_of(Interner *interner, uint64_t hash) {
    return &interner->shards[hash >> (64 - SHARD_BITS)];
}

static Status intern_content(Interner *interner, Value tag, Bytes content, Value *out, size_t *new_bytes) {
    uint64_t hash = hash_of(interner, content);
    Shard *shard = shard_of(interner, hash);
    pthread_mutex_lock(&shard->lock);
    Interned *interned =
        find_or_add(interner, shard, (uint32_t)(tag >> 48), (uint32_t)hash, content, new_bytes);
    if (interned != NULL) mark(interner, interned);
    pthread_mutex_unlock(&shard->lock);
    TRY_ALLOC(interned);
    *out = tag | (uintptr_t)interned;
    return ENTAIL_OK;
}

static Status intern_decimal(Interner *interner, Decimal decimal, Value *out, size_t *new_bytes) {
    Decimal trimmed = decimal_trim(decimal);
    int64_t narrow = (int64_t)trimmed.coefficient;
    if (narrow == trimmed.coefficient && value_of_narrow_decimal(narrow, trimmed.scale, out)) {
        *out = (*out & ~VALUE_SCALE_MASK) | decimal.scale;
        return ENTAIL_OK;
    }
    PackedDecimal packed = {trimmed.coefficient, (uint8_t)trimmed.scale};
    TRY(intern_content(interner, VALUE_TAG_DECIMAL, (Bytes){(const char *)&packed, sizeof packed}, out,
                       new_bytes));
    ASSERT(*out % (1 << ADDRESS_ZERO_BITS) == 0);
    *out = VALUE_TAG_DECIMAL | (*out & VALUE_ADDRESS_MASK) >> ADDRESS_ZERO_BITS << SHOWN_SCALE_BITS |
           decimal.scale;
    return ENTAIL_OK;
}

Status intern_verbatim(Interner *interner, Datum datum, Value *out, size_t *new_bytes) {
    switch (datum.type) {
    case TYPE_NULL: *out = VALUE_NULL; break;
    case TYPE_BOOL: *out = value_of_bool(datum.truth); break;
    case TYPE_FLOAT: *out = value_of_float(datum.real); break;
    case TYPE_INT:
        if (!int_is_small(datum.integer)) {
            Bytes content = {(const char *)&datum.integer, sizeof datum.integer};
            return intern_content(interner, VALUE_TAG_LARGE_INT, content, out, new_bytes);
        }
        *out = value_of_small_int(datum.integer);
        break;
    case TYPE_DECIMAL: return intern_decimal(interner, decimal_in(datum), out, new_bytes);
    case TYPE_STRING: return intern_content(interner, VALUE_TAG_STRING, datum.text, out, new_bytes);
    case TYPE_VECTOR: return intern_content(interner, VALUE_TAG_VECTOR, datum_content(datum), out, new_bytes);
    case TYPE_QVECTOR:
        return intern_content(interner, VALUE_TAG_QVECTOR, datum_content(datum), out, new_bytes);
    }
    return ENTAIL_OK;
}

static Status intern_with_plain_zeros(Interner *interner, Datum vector, Value *out, size_t *new_bytes) {
    size_t size = datum_content(vector).length;
    float *items = memory_alloc(interner->memory.parent, size);
    TRY_ALLOC(items);
    for (size_t i = 0; i < vector.vector.count; i++) items[i] = vector.vector.items[i] + 0.0F;
    Status status = intern_verbatim(interner, datum_vector(items, vector.vector.count), out, new_bytes);
    memory_free(interner->memory.parent, items, size);
    return status;
}

Status intern(Interner *interner, Datum datum, Value *out, size_t *new_bytes) {
    if (!datum_has_negative_zero(datum)) return intern_verbatim(interner, datum, out, new_bytes);
    return datum.type == TYPE_FLOAT ? intern_verbatim(interner, datum_float(0), out, new_bytes)
                                    : intern_with_plain_zeros(interner, datum, out, new_bytes);
}

/* Prefetches the entry `depth` links down the hash's chain. Depth 0 is the bucket itself. */
static void fetch_link(Interner *interner, uint64_t hash, unsigned depth) {
    Shard *shard = shard_of(interner, hash);
    pthread_mutex_lock(&shard->lock);
    if (shard->capacity > 0) {
        Interned **bucket = &shard->buckets[hash & (shard->capacity - 1)];
        const Interned *interned = depth > 0 ? *bucket : NULL;
        for (; depth > 1 && interned != NULL; depth--)
            interned = interned->hash != (uint32_t)hash ? interned->next : NULL;
        __builtin_prefetch((const void *)bucket);
        if (interned != NULL) value_prefetch(VALUE_TAG_STRING | (uintptr_t)interned);
    }
    pthread_mutex_unlock(&shard->lock);
}

Status intern_all(Interner *interner, const Datum *datums, size_t count, Value *out) {
    ASSERT(count <= INTERN_ALL_MAX);
    uint64_t hashes[INTERN_ALL_MAX];
    size_t strings = 0;
    for (size_t i = 0; i < count && interner_bytes(interner) > CACHED_BYTES; i++)
        if (datums[i].type == TYPE_STRING) hashes[strings++] = hash_of(interner, datums[i].text);
    for (unsigned depth = 0; depth < LINKS_FETCHED; depth++)
        for (size_t i = 0; i < strings; i++) fetch_link(interner, hashes[i], depth);
    for (size_t i = 0; i < count; i++) TRY(intern(interner, datums[i], &out[i], NULL));
    return ENTAIL_OK;
}

size_t interner_bytes(const Interner *interner) { return memory_used(&interner->memory); }

void interner_note_lost(Interner *interner, const Value *values, size_t count, uint64_t times) {
    for (size_t i = 0; i < count; i++) {
        if (!value_is_interned(values[i])) continue;
        size_t length = value_interned(values[i])->length;
        atomic_fetch_add_explicit(&interner->lost_bytes, times * (length > SHORT_BYTES ? length : 1),
                                  memory_order_relaxed);
    }
}

InternerGarbage interner_garbage(const Interner *interner) {
    size_t bytes = interner_bytes(interner);
    size_t kept = atomic_load_explicit(&interner->kept_bytes, memory_order_relaxed);
    size_t lost = atomic_load_explicit(&interner->lost_bytes, memory_order_relaxed);
    return (InternerGarbage){kept, bytes > kept ? bytes - kept : 0, lost < bytes ? lost : bytes};
}

void interner_begin_epoch(Interner *interner) {
    interner->bytes_at_epoch = interner_bytes(interner);
    atomic_store_explicit(&interner->lost_bytes, 0, memory_order_relaxed);
    atomic_fetch_add(&interner->epoch, 1);
    /* A thread that read the previous epoch did so under a shard's lock. Wait for those threads, or a late
     * store of theirs could undo a mark of this epoch. */
    EACH(shard, interner->shards, SHARDS, Shard) {
        pthread_mutex_lock(&shard->lock);
        pthread_mutex_unlock(&shard->lock);
    }
}

void interner_mark(Interner *interner, const Value *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (value_is_interned(values[i])) mark(interner, value_interned(values[i]));
}

/* Returns the bytes that it freed. */
static size_t sweep_bucket(Interner *interner, Shard *shard, Interned **link) {
    size_t freed = 0;
    unsigned epoch = atomic_load(&interner->epoch);
    while (*link != NULL) {
        Interned *interned = *link;
        if (atomic_load_explicit(&interned->mark, memory_order_relaxed) == epoch) {
            link = &interned->next;
            continue;
        }
        *link = interned->next;
        shard->count--;
        freed += sizeof *interned + interned->length;
        free_interned(interner, interned);
    }
    return freed;
}

void interner_sweep(Interner *interner) {
    size_t freed = 0;
    EACH(shard, interner->shards, SHARDS, Shard) {
        pthread_mutex_lock(&shard->lock);
        /* Growing between slices moves entries to the same bucket or a later one, so none is missed. */
        for (size_t i = 0; i < shard->capacity; i++) {
            freed += sweep_bucket(interner, shard, &shard->buckets[i]);
            if ((i + 1) % SWEEP_SLICE_BUCKETS != 0) continue;
            pthread_mutex_unlock(&shard->lock);
            pthread_mutex_lock(&shard->lock);
        }
        size_t capacity = shard->capacity;
        while (capacity > 4 && shard->count * 8 < capacity) capacity /= 2;
        if (capacity != shard->capacity) (void)resize(interner, shard, capacity); /* Only saves memory. */
        pthread_mutex_unlock(&shard->lock);
    }
    /* What has come since the epoch began is not known to be in use. */
    size_t kept = interner->bytes_at_epoch - freed, bytes = interner_bytes(interner);
    atomic_store_explicit(&interner->kept_bytes, kept < bytes ? kept : bytes, memory_order_relaxed);
}
