/* Batched inserts over the socket against SQLite's prepared inserts in this process. Both sync each batch. */
#include <limits.h>
#include <sqlite3.h>
#include <stdio.h>

#include "harness/pairs.h"
#include "harness/server_process.h"
#include "socket/figures.h"
#include "socket/measures.h"

typedef struct {
    sqlite3 *db;
    sqlite3_stmt *begin, *insert, *commit;
} Sqlite;

static void require(const Sqlite *sqlite, int status, int wanted) {
    if (status != wanted) bench_fail("SQLite: %s", sqlite3_errmsg(sqlite->db));
}

static sqlite3_stmt *prepare(const Sqlite *sqlite, const char *sql) {
    sqlite3_stmt *statement = NULL;
    require(sqlite, sqlite3_prepare_v2(sqlite->db, sql, -1, &statement, NULL), SQLITE_OK);
    return statement;
}

static void run(const Sqlite *sqlite, sqlite3_stmt *statement) {
    require(sqlite, sqlite3_step(statement), SQLITE_DONE);
    sqlite3_reset(statement);
}

/* Set up for speed, short of giving up the sync: one tree, no locking, and a cache that holds all of it. */
static Sqlite sqlite_open(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sqlite.db", server_directory());
    Sqlite sqlite = {0};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
    require(&sqlite, sqlite3_open_v2(path, &sqlite.db, flags, NULL), SQLITE_OK);
    const char *setup = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                        "PRAGMA synchronous = FULL; PRAGMA cache_size = -2000000;"
                        "CREATE TABLE pair(a INTEGER, b INTEGER, PRIMARY KEY(a, b)) WITHOUT ROWID";
    require(&sqlite, sqlite3_exec(sqlite.db, setup, NULL, NULL, NULL), SQLITE_OK);
    sqlite.begin = prepare(&sqlite, "BEGIN");
    sqlite.insert = prepare(&sqlite, "INSERT OR IGNORE INTO pair VALUES(?, ?)");
    sqlite.commit = prepare(&sqlite, "COMMIT");
    return sqlite;
}

static int64_t sqlite_insert(const Sqlite *sqlite, KeyOrder order, uint32_t first, uint32_t count) {
    int64_t began_ns = now_ns();
    run(sqlite, sqlite->begin);
    for (uint32_t index = first; index < first + count; index++) {
        sqlite3_bind_int64(sqlite->insert, 1, pair_key(order, index));
        sqlite3_bind_int64(sqlite->insert, 2, index);
        run(sqlite, sqlite->insert);
    }
    run(sqlite, sqlite->commit);
    return now_ns() - began_ns;
}

static void sqlite_check_and_close(Sqlite *sqlite, KeyOrder order, uint32_t count) {
    sqlite3_stmt *totals = prepare(sqlite, "SELECT count(*), sum(a) FROM pair");
    require(sqlite, sqlite3_step(totals), SQLITE_ROW);
    if (sqlite3_column_int64(totals, 0) != count ||
        sqlite3_column_int64(totals, 1) != pairs_key_sum(order, count))
        bench_fail("SQLite's table does not hold the rows that were inserted");
    sqlite3_finalize(totals);
    sqlite3_finalize(sqlite->begin);
    sqlite3_finalize(sqlite->insert);
    sqlite3_finalize(sqlite->commit);
    require(sqlite, sqlite3_close(sqlite->db), SQLITE_OK);
}

static double print_rate(const char *side, const char *keys, uint32_t rows, int64_t took_ns) {
    char label[64];
    snprintf(label, sizeof label, "%s, %s keys", side, keys);
    double rate = (double)rows * NS_PER_US * US_PER_SEC / (double)took_ns;
    printf("  %-36s %.0f rows a second\n", label, rate);
    return rate;
}

/* Whole times are compared, and not medians, so that each side's checkpoints count. */
static bool race(const Sizes *sizes, KeyOrder order, const char *keys) {
    server_start((const char *const[]){NULL});
    server_print_settings("none");
    Exchange writer;
    exchange_open(&writer);
    Sqlite sqlite = sqlite_open();

    uint32_t batches = (sizes->rows + sizes->batch - 1) / sizes->batch, rows = batches * sizes->batch;
    int64_t entail_ns = 0, sqlite_ns = 0, cpu_us = server_cpu_us();
    for (uint64_t round = 0; round < sizes->rounds; round++) {
        uint32_t from = (uint32_t)(batches * round / sizes->rounds);
        uint32_t to = (uint32_t)(batches * (round + 1) / sizes->rounds);
        for (uint32_t i = from; i < to; i++)
            entail_ns += pairs_insert(&writer, "pair", order, i * sizes->batch, sizes->batch);
        for (uint32_t i = from; i < to; i++)
            sqlite_ns += sqlite_insert(&sqlite, order, i * sizes->batch, sizes->batch);
    }
    cpu_us = server_cpu_us() - cpu_us;
    pairs_check(&writer, "pair", order, rows);
    sqlite_check_and_close(&sqlite, order, rows);
    exchange_close(&writer);
    connections_await_closed();
    server_stop();

    double sqlite_rate = print_rate("SQLite", keys, rows, sqlite_ns);
    double entail_rate = print_rate("Entail", keys, rows, entail_ns);
    printf("  %-36s %.0f ns a row\n", "server CPU", (double)cpu_us * NS_PER_US / rows);
    char label[64];
    snprintf(label, sizeof label, "Entail / SQLite, %s keys", keys);
    return judge_at_least(label, entail_rate / sqlite_rate, 1);
}

bool measure_batch(const Sizes *sizes) {
    printf("%u rows in durable batches of %u, beside SQLite %s\n", sizes->rows, sizes->batch,
           sqlite3_libversion());
    bool holds = race(sizes, KEYS_ORDERED, "ordered");
    return race(sizes, KEYS_RANDOM, "random") && holds;
}
