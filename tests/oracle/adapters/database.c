#include "adapters/database.h"

static atomic_int_least64_t clock_ms;

void databases_set_clock(int64_t now_ms) { atomic_store(&clock_ms, now_ms); }

static int64_t read_clock(Env *env) {
    (void)env;
    return atomic_load(&clock_ms);
}

static bool start(Database *database, Verdict *verdict) {
    DbOptions options = db_default_options();
    options.encoding = JSON_ROWS;
    database->real_machine = *env_posix();
    options.env = database->sim != NULL ? sim_env(database->sim) : &database->real_machine;
    options.env->wall_ms = read_clock;
    options.data_dir = database->sim != NULL ? "data" : NULL;
    options.sync_each_commit = true;
    options.methods_off = database->kind.methods_off;
    options.clock_tick_ms = 0; /* The replay asks for each tick, and is never refused as too early. */
    options.commit_budget = database->kind.commit_budget;
    Error err = {0};
    database->db = NULL;
    Status status = db_open(&options, &database->db, &err);
    if (status != ENTAIL_OK) DIVERGE(verdict, "the database did not open: %s", error_message(&err, status));
    return status == ENTAIL_OK;
}

bool database_open(Database *database, DatabaseKind kind, uint64_t seed, Verdict *verdict) {
    *database = (Database){.kind = kind, .sim = kind.on_disk ? sim_new(seed) : NULL, .seed = seed};
    return start(database, verdict);
}

bool database_restart(Database *database, Verdict *verdict, bool power_loss) {
    Sim *survivor = power_loss ? sim_after_power_loss(database->sim, database->seed + verdict->step) : NULL;
    db_close(database->db);
    if (survivor != NULL) {
        sim_free(database->sim);
        database->sim = survivor;
    }
    return start(database, verdict);
}

void database_close(Database *database) {
    db_close(database->db);
    sim_free(database->sim);
    *database = (Database){0};
}
