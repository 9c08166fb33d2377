/* Writes to relations that have a key or an expiry. */
#include <inttypes.h>

#include "base/threshold.h"

#include "txn/tombstones.h"
#include "txn/version_order.h"
#include "txn/writes.h"
#include "value/print.h"

/* Many rows are stored a chunk at a time. Their keys differ, so no lookup needs a buffered row. */
enum { CHUNK_WORDS = THRESHOLD(256 * 1024, 8) };

typedef struct {
    Transaction *transaction;
    const Relation *relation;
    const Setting *version;
    const Rows *rows;
    RowOrder order;
    StoredRelation stored;
    int64_t now_ms;
    uint64_t born_expired, kept_out, tied;
    Tree tombstones;
    Effect *effect;
    Rows chunk;
    bool was_empty;
} Writing;

static Status writing_begin(Writing *writing, Transaction *transaction, const Relation *relation,
                            Effect *effect, Error *err) {
    *writing = (Writing){transaction, relation, relation_setting(relation, SETTING_VERSION), .effect = effect,
                         .chunk = rows_make(transaction_scratch(transaction), relation->arity)};
    TRY(transaction_open(transaction, relation, &writing->stored, err));
    writing->was_empty = writing->stored.rows.tree.count == 0;
    return ENTAIL_OK;
}

static Status store_chunk(Writing *writing) {
    Status status = stored_apply(&writing->stored, &writing->chunk, true, &writing->effect->inserted);
    writing->chunk.count = 0;
    return status;
}

static Status writing_end(Writing *writing, Status status) {
    if (status == ENTAIL_OK && writing->chunk.count > 0) status = store_chunk(writing);
    rows_free(&writing->chunk);
    stored_close(&writing->stored);
    return status;
}

static int compare_versions(const Writing *writing, const Word *row, const Word *other) {
    if (writing->version == NULL) return 0;
    return version_compare(row[writing->version->columns[0]], other[writing->version->columns[0]]);
}

static Status note_version(const Writing *writing, const Word *row) {
    if (writing->version == NULL) return ENTAIL_OK;
    Word key[ARITY_MAX];
    stored_key_of(&writing->stored, row, key);
    return tombstones_note(writing->transaction, writing->relation, key, row[writing->version->columns[0]]);
}

static Status delete_row(Writing *writing, const Word *row) {
    uint64_t before = writing->effect->deleted;
    TRY(stored_apply_row(&writing->stored, row, false, &writing->effect->deleted));
    return writing->effect->deleted > before ? note_version(writing, row) : ENTAIL_OK;
}

/* A row whose time has passed is never stored, so that nobody acts on it in the moment before it would go. */
static Status store_row(Writing *writing, const Word *row) {
    const Setting *expiry = writing->stored.expiry;
    int64_t time_ms = expiry != NULL ? expiry_time(row[expiry->columns[0]]) : EXPIRES_NEVER;
    if (time_ms <= writing->now_ms) {
        writing->born_expired++;
        return note_version(writing, row);
    }
    transaction_expect_expiry(writing->transaction, time_ms);
    if (writing->rows->count == 1)
        return stored_apply_row(&writing->stored, row, true, &writing->effect->inserted);
    TRY(rows_append(&writing->chunk, row));
    return writing->chunk.count * writing->chunk.width < CHUNK_WORDS ? ENTAIL_OK : store_chunk(writing);
}

static Status fail_ambiguous(const Writing *writing, const Word *row, const Word *rival, Error *err) {
    Buffer text = buffer_make(transaction_memory(writing->transaction));
    buffer_printf(&text, "Insert rejected for '%s': the body gives two rows with one key%s, ",
                  writing->relation->name, writing->version != NULL ? " and version" : "");
    bool row_is_first = values_compare(row, rival, writing->relation->arity) < 0;
    describe_row(&text, writing->relation, row_is_first ? row : rival);
    buffer_text(&text, " and ");
    describe_row(&text, writing->relation, row_is_first ? rival : row);
    buffer_text(&text, ". Make the body choose one, with a rule that uses min or max, say.");
    return fail_with_text(err, ENTAIL_CONFLICT, &text);
}

/* `rival`, if not NULL, is another row with as good a claim to the key. */
static Status replace_row(Writing *writing, const Word *key, const Word *row, const Word *rival, Error *err) {
    Word held[ARITY_MAX];
    bool taken = !writing->was_empty && stored_find(&writing->stored, key, held);
    bool needs_greater = taken && writing->version != NULL && writing->order != ROWS_REPLACING;
    int order = needs_greater ? compare_versions(writing, row, held) : 1;
    writing->tied += order == 0 && !words_equal(held, row, writing->relation->arity);
    if (order <= 0) return ENTAIL_OK;
    Value departed = 0;
    if (!taken && tombstone_find(&writing->tombstones, key, writing->now_ms, &departed)) {
        ASSERT(writing->version != NULL); /* Only versioned relations have tombstones. */
        bool is_late = version_compare(row[writing->version->columns[0]], departed) <= 0;
        writing->kept_out += is_late;
        if (is_late) return ENTAIL_OK;
        TRY(note_version(writing, row));
    }
    if (rival != NULL) return fail_ambiguous(writing, row, rival, err);
    if (taken && words_equal(held, row, writing->relation->arity)) return ENTAIL_OK;
    if (taken) TRY(stored_apply_row(&writing->stored, held, false, &writing->effect->deleted));
    return store_row(writing, row);
}

/* `claims` are sorted, and each is a key and then the number of its row in the batch. Of those with the key
 * at `*next`, the row goes in that would be left if they were written one by one. */
static Status settle_key(Writing *writing, const Rows *claims, size_t *next, Error *err) {
    size_t key_width = claims->width - 1;
    const Word *key = rows_at(claims, *next);
    const Word *best = rows_at(writing->rows, key[key_width]);
    const Word *rival = NULL;
    bool listed = writing->order != ROWS_UNORDERED;
    uint64_t tied = 0;
    while (++*next < claims->count && words_equal(rows_at(claims, *next), key, key_width)) {
        const Word *row = rows_at(writing->rows, rows_at(claims, *next)[key_width]);
        int order = compare_versions(writing, row, best);
        if (order > 0 || (writing->version == NULL && listed)) {
            best = row;
            rival = NULL;
            tied = 0;
        } else if (order == 0 && !words_equal(row, best, writing->relation->arity)) {
            rival = listed ? NULL : row;
            tied += listed;
        }
    }
    writing->tied += tied;
    return replace_row(writing, key, best, rival, err);
}

static Status insert_by_key(Writing *writing, Error *err) {
    size_t key_width = writing->stored.key->column_count;
    Rows claims FREED_BY(rows_free) = rows_make(transaction_scratch(writing->transaction), key_width + 1);
    TRY_ALLOC(rows_reserve(&claims, writing->rows->count));
    for (; claims.count < writing->rows->count; claims.count++) {
        Word *claim = rows_at(&claims, claims.count);
        stored_key_of(&writing->stored, rows_at(writing->rows, claims.count), claim);
        claim[key_width] = claims.count;
    }
    TRY(rows_sort(&claims, claims.width));
    for (size_t next = 0; next < claims.count;) TRY(settle_key(writing, &claims, &next, err));
    return ENTAIL_OK;
}

static Status insert_each(Writing *writing) {
    for (size_t i = 0; i < writing->rows->count; i++) TRY(store_row(writing, rows_at(writing->rows, i)));
    return ENTAIL_OK;
}

/* As milliseconds, the first range lies from 1970 to 1973, and the others over 30,000 years ahead. */
const char *expiry_fault(Value value) {
    if (!value_is_int(value)) return value == VALUE_NULL ? NULL : "";
    double time = (double)value_datum(value).integer;
    if (time >= 1e9 && time <= 1e11) return ", which has seconds. Multiply such times by 1000";
    if (time >= 1e15 && time <= 4e15) return ", which has microseconds. Divide such times by 1000";
    return time >= 1e18 && time <= 4e18 ? ", which has nanoseconds. Divide such times by 1000000" : NULL;
}

static Status check_times(Transaction *transaction, const Relation *relation, const Setting *expiry,
                          const Rows *rows, Error *err) {
    for (size_t i = 0; i < rows->count; i++) {
        Value time = rows_at(rows, i)[expiry->columns[0]];
        if (expiry_fault(time) == NULL) continue;
        transaction->failed_row = i + 1;
        Buffer text = buffer_make(transaction_memory(transaction));
        buffer_printf(&text, "Insert rejected for '%s': its rows expire by column '", relation->name);
        describe_column(&text, relation, expiry->columns[0]);
        buffer_printf(&text, "', which takes an int of milliseconds since 1970, but got %s in ",
                      value_is_int(time) ? "an unlikely time" : type_name(value_datum(time).type));
        describe_row(&text, relation, rows_at(rows, i));
        buffer_text(&text, expiry_fault(time));
        return fail_with_text(err, ENTAIL_VALIDATION, &text);
    }
    return ENTAIL_OK;
}

static Status warn_of_rows(const Writing *writing, uint64_t count, const char *fate) {
    Findings *findings = writing->transaction->caller.findings;
    if (count == 0) return ENTAIL_OK;
    const char *warning =
        arena_printf(findings->arena, "%" PRIu64 " row(s) for '%s' %s", count, writing->relation->name, fate);
    TRY_ALLOC(warning && ARENA_PUSH(findings->arena, *findings->warnings, warning));
    return ENTAIL_OK;
}

Status keyed_insert(Transaction *transaction, const Relation *relation, const Rows *rows, RowOrder order,
                    Effect *effect, Error *err) {
    const Setting *expiry = relation_setting(relation, SETTING_EXPIRY);
    if (expiry != NULL) TRY(check_times(transaction, relation, expiry, rows, err));
    Writing writing;
    TRY(writing_begin(&writing, transaction, relation, effect, err));
    writing.rows = rows;
    writing.order = order;
    if (writing.version != NULL) writing.tombstones = tombstones_of(transaction, relation);
    if (expiry != NULL || writing.tombstones.count > 0) writing.now_ms = transaction_now_ms(transaction);
    TRY(writing_end(&writing,
                    writing.stored.key != NULL ? insert_by_key(&writing, err) : insert_each(&writing)));
    TRY(warn_of_rows(
        &writing, writing.kept_out,
        "were kept out: a row with that key and the same or a later version was deleted or has expired."));
    TRY(warn_of_rows(&writing, writing.tied,
                     "were kept out: a row with that key and the same version, but other values, came first. "
                     "Give each change a greater version."));
    return warn_of_rows(&writing, writing.born_expired,
                        "had already expired, and were not stored. Times are milliseconds since 1970.");
}

static bool fits_schema(const Relation *relation, const Word *row) {
    for (uint32_t i = 0; relation->schema != NULL && i < relation->arity; i++)
        if (!column_takes(&relation->schema->statement->columns[i], value_datum(row[i]))) return false;
    return true;
}

/* A delete may arrive before the insert of its row. It then does what the two would have done in order: an
 * older row goes, and the version is left behind. */
static Status delete_versioned(Writing *writing, const Word *row) {
    Word key[ARITY_MAX], held[ARITY_MAX];
    stored_key_of(&writing->stored, row, key);
    bool taken = stored_find(&writing->stored, key, held);
    if (taken && words_equal(held, row, writing->relation->arity)) return delete_row(writing, row);
    if (!fits_schema(writing->relation, row) || (taken && compare_versions(writing, row, held) <= 0))
        return ENTAIL_OK;
    if (taken) TRY(stored_apply_row(&writing->stored, held, false, &writing->effect->deleted));
    return note_version(writing, row);
}

Status keyed_delete(Transaction *transaction, const Relation *relation, const Rows *rows, Effect *effect,
                    Error *err) {
    Writing writing;
    TRY(writing_begin(&writing, transaction, relation, effect, err));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < rows->count; i++)
        status = delete_versioned(&writing, rows_at(rows, i));
    return writing_end(&writing, status);
}

Status delete_expired(Transaction *transaction, const Relation *relation, int64_t now_ms, uint64_t most,
                      Effect *effect, Error *err) {
    if (relation_next_expiry(transaction->working, relation) > now_ms) return ENTAIL_OK;
    Writing writing;
    TRY(writing_begin(&writing, transaction, relation, effect, err));
    Word row[ARITY_MAX];
    Status status = ENTAIL_OK;
    for (; status == ENTAIL_OK && most > 0 && stored_soonest(&writing.stored, row) <= now_ms; most--)
        status = delete_row(&writing, row);
    return writing_end(&writing, status);
}

/* The limit is split evenly, so that many expired rows in one relation do not delay the others. */
Status transaction_expire(Transaction *transaction, uint64_t most, Error *err) {
    const Catalog *catalog = transaction->catalog;
    int64_t now_ms = transaction_now_ms(transaction);
    uint64_t sharers = 0;
    for (size_t i = 0; i < catalog->relations.count; i++)
        sharers += relation_next_expiry(transaction->working, catalog->relations.items[i]) <= now_ms;
    for (size_t i = 0; sharers > 0 && i < catalog->relations.count; i++)
        TRY(delete_expired(transaction, catalog->relations.items[i], now_ms, most / sharers + 1, &(Effect){0},
                           err));
    return ENTAIL_OK;
}
