#include "db/write_keyed.h"

#include <inttypes.h>

#include "base/threshold.h"
#include "db/tombstones.h"
#include "store/cursor.h"
#include "value/print.h"

/* A batch of many rows stores them a chunk at a time. No two have one key, so none can miss another. */
enum { FEWEST_ROWS_CHUNKED = THRESHOLD(16, 2), CHUNK_WORDS = THRESHOLD(256 * 1024, 8) };

typedef struct {
    Transaction *transaction;
    const Relation *relation;
    const Setting *version;
    Batch batch;
    Root stored;
    Orders orders;
    int64_t now_ms;
    uint64_t born_expired, kept_out;
    Tree tombstones;
    Written *written;
    Rows chunk;
    bool was_empty;
} Writing;

static Status writing_begin(Writing *writing, Transaction *transaction, const Relation *relation, Batch batch,
                            Written *written) {
    *writing = (Writing){
        transaction, relation,           relation_setting(relation, SETTING_VERSION),
        batch,       .written = written, .chunk = rows_make(&transaction->run->scratch, relation->arity)};
    TRY(transaction_open_table(transaction, relation->name, relation->arity, &writing->stored));
    writing->was_empty = writing->stored.tree.count == 0;
    return orders_open(&writing->orders, transaction->ledger, relation, &writing->stored);
}

static Status store_chunk(Writing *writing) {
    Status status = orders_insert_all(&writing->orders, &writing->chunk, &writing->written->inserted);
    writing->chunk.count = 0;
    return status;
}

static Status writing_end(Writing *writing, Status status) {
    if (status == ENTAIL_OK && writing->chunk.count > 0) status = store_chunk(writing);
    rows_free(&writing->chunk);
    orders_close(&writing->orders);
    ledger_close_table(writing->transaction->ledger, &writing->stored);
    return status;
}

static const Word *batch_row(Batch batch, size_t index) {
    return rows_at(batch.rows, index) + batch.first_column;
}

static int compare_versions(const Writing *writing, const Word *row, const Word *other) {
    if (writing->version == NULL) return 0;
    return version_compare(row[writing->version->columns[0]], other[writing->version->columns[0]]);
}

static Status note_version(const Writing *writing, const Word *row) {
    if (writing->version == NULL) return ENTAIL_OK;
    Word key[ARITY_MAX];
    orders_key_of(&writing->orders, row, key);
    return tombstones_note(writing->transaction, writing->relation, key, row[writing->version->columns[0]]);
}

static Status delete_row(Writing *writing, const Word *row) {
    uint64_t before = writing->written->deleted;
    TRY(orders_erase(&writing->orders, row, &writing->written->deleted));
    return writing->written->deleted > before ? note_version(writing, row) : ENTAIL_OK;
}

/* A row whose time has passed is never stored, so that nobody acts on it in the moment before it would go. */
static Status store_row(Writing *writing, const Word *row) {
    const Setting *expiry = writing->orders.expiry;
    int64_t time_ms = expiry != NULL ? expiry_time(row[expiry->columns[0]]) : EXPIRES_NEVER;
    if (time_ms <= writing->now_ms) {
        writing->born_expired++;
        return note_version(writing, row);
    }
    transaction_expect_expiry(writing->transaction, time_ms);
    if (writing->batch.rows->count < FEWEST_ROWS_CHUNKED)
        return orders_insert(&writing->orders, row, &writing->written->inserted);
    TRY(rows_append(&writing->chunk, row));
    return writing->chunk.count * writing->chunk.width < CHUNK_WORDS ? ENTAIL_OK : store_chunk(writing);
}

static Status fail_ambiguous(const Writing *writing, const Word *row, const Word *rival, Error *err) {
    Buffer text = buffer_make(&writing->transaction->run->db->memory);
    buffer_printf(&text, "Insert rejected for '%s': the body gives two rows with one key%s, ",
                  writing->relation->name, writing->version != NULL ? " and version" : "");
    bool row_is_first = compare_rows(writing->relation, row, rival) < 0;
    describe_row(&text, writing->relation, row_is_first ? row : rival);
    buffer_text(&text, " and ");
    describe_row(&text, writing->relation, row_is_first ? rival : row);
    buffer_text(&text, ". Make the body choose one, with a rule that uses min or max, say.");
    return fail_with_text(err, ENTAIL_CONFLICT, &text);
}

/* `rival`, if not NULL, is another row with as good a claim to the key. */
static Status replace_row(Writing *writing, const Word *key, const Word *row, const Word *rival, Error *err) {
    Word held[ARITY_MAX];
    bool taken = !writing->was_empty && orders_find(&writing->orders, key, held);
    if (taken && writing->version != NULL && compare_versions(writing, row, held) <= 0) return ENTAIL_OK;
    Value departed = 0;
    if (!taken && tombstone_find(&writing->tombstones, key, writing->now_ms, &departed)) {
        bool is_late = version_compare(row[writing->version->columns[0]], departed) <= 0;
        writing->kept_out += is_late;
        if (is_late) return ENTAIL_OK;
        TRY(note_version(writing, row));
    }
    if (rival != NULL) return fail_ambiguous(writing, row, rival, err);
    if (taken && words_equal(held, row, writing->relation->arity)) return ENTAIL_OK;
    if (taken) TRY(orders_erase(&writing->orders, held, &writing->written->deleted));
    return store_row(writing, row);
}

/* `claims` are sorted, and each is a key and then the number of its row in the batch. Of those with the key
 * at `*next`, the row goes in that would be left if they were written one by one. */
static Status settle_key(Writing *writing, const Rows *claims, size_t *next, Error *err) {
    size_t key_width = claims->width - 1;
    const Word *key = rows_at(claims, *next);
    const Word *best = batch_row(writing->batch, key[key_width]);
    const Word *rival = NULL;
    while (++*next < claims->count && words_equal(rows_at(claims, *next), key, key_width)) {
        const Word *row = batch_row(writing->batch, rows_at(claims, *next)[key_width]);
        int order = compare_versions(writing, row, best);
        if (order > 0 || (writing->version == NULL && writing->batch.listed)) {
            best = row;
            rival = NULL;
        } else if (order == 0 && !writing->batch.listed &&
                   !words_equal(row, best, writing->relation->arity)) {
            rival = row;
        }
    }
    return replace_row(writing, key, best, rival, err);
}

static Status insert_by_key(Writing *writing, Error *err) {
    size_t key_width = writing->orders.key->column_count;
    Rows claims = rows_make(&writing->transaction->run->scratch, key_width + 1);
    TRY_ALLOC(rows_reserve(&claims, writing->batch.rows->count));
    for (; claims.count < writing->batch.rows->count; claims.count++) {
        Word *claim = rows_at(&claims, claims.count);
        orders_key_of(&writing->orders, batch_row(writing->batch, claims.count), claim);
        claim[key_width] = claims.count;
    }
    Status status = rows_sort(&claims, claims.width);
    for (size_t next = 0; status == ENTAIL_OK && next < claims.count;)
        status = settle_key(writing, &claims, &next, err);
    rows_free(&claims);
    return status;
}

static Status insert_each(Writing *writing) {
    for (size_t i = 0; i < writing->batch.rows->count; i++)
        TRY(store_row(writing, batch_row(writing->batch, i)));
    return ENTAIL_OK;
}

static Status check_times(Run *run, const Relation *relation, const Setting *expiry, Batch batch,
                          Error *err) {
    for (size_t i = 0; i < batch.rows->count; i++) {
        Value time = batch_row(batch, i)[expiry->columns[0]];
        if (value_is_expiry(time) && !expiry_is_in_seconds(time)) continue;
        run->request.reply.failed_row = i + 1;
        Buffer text = buffer_make(&run->db->memory);
        buffer_printf(&text, "Insert rejected for '%s': its rows expire by column '", relation->name);
        describe_column(&text, relation, expiry->columns[0]);
        buffer_printf(&text, "', which takes an int of milliseconds since 1970, but got %s in ",
                      value_is_int(time) ? "what can only be seconds" : type_name(value_datum(time).type));
        describe_row(&text, relation, batch_row(batch, i));
        if (value_is_int(time)) buffer_text(&text, ". Multiply it by 1000");
        return fail_with_text(err, ENTAIL_VALIDATION, &text);
    }
    return ENTAIL_OK;
}

static Status warn_of_rows(const Writing *writing, uint64_t count, const char *fate) {
    Run *run = writing->transaction->run;
    if (count == 0) return ENTAIL_OK;
    const char *warning =
        arena_printf(&run->arena, "%" PRIu64 " row(s) for '%s' %s", count, writing->relation->name, fate);
    TRY_ALLOC(warning && ARENA_PUSH(&run->arena, run->request.reply.warnings, warning));
    return ENTAIL_OK;
}

Status keyed_insert(Transaction *transaction, const Relation *relation, Batch batch, Written *written,
                    Error *err) {
    const Setting *expiry = relation_setting(relation, SETTING_EXPIRY);
    if (expiry != NULL) TRY(check_times(transaction->run, relation, expiry, batch, err));
    Writing writing;
    TRY(writing_begin(&writing, transaction, relation, batch, written));
    if (writing.version != NULL) writing.tombstones = tombstones_of(transaction, relation);
    if (expiry != NULL || writing.tombstones.count > 0) writing.now_ms = db_wall_ms(transaction->run->db);
    TRY(writing_end(&writing,
                    writing.orders.key != NULL ? insert_by_key(&writing, err) : insert_each(&writing)));
    TRY(warn_of_rows(
        &writing, writing.kept_out,
        "were kept out: a row with that key and the same or a later version was deleted or has expired."));
    return warn_of_rows(&writing, writing.born_expired,
                        "had already expired, and were not stored. Times are milliseconds since 1970.");
}

Status keyed_delete(Transaction *transaction, const Relation *relation, Batch batch, Written *written) {
    Writing writing;
    TRY(writing_begin(&writing, transaction, relation, batch, written));
    Status status = ENTAIL_OK;
    for (size_t i = 0; status == ENTAIL_OK && i < batch.rows->count; i++)
        status = delete_row(&writing, batch_row(batch, i));
    return writing_end(&writing, status);
}

Status delete_expired(Transaction *transaction, const Relation *relation, int64_t now_ms, uint64_t most,
                      Written *written) {
    if (relation_next_expiry(transaction->ledger, relation) > now_ms) return ENTAIL_OK;
    Writing writing;
    TRY(writing_begin(&writing, transaction, relation, (Batch){0}, written));
    Word row[ARITY_MAX];
    Status status = ENTAIL_OK;
    for (; status == ENTAIL_OK && most > 0 && orders_soonest(&writing.orders, row) <= now_ms; most--)
        status = delete_row(&writing, row);
    return writing_end(&writing, status);
}
