#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/machine.h"
#include "config/config_keys.h"

#define VARIABLES(...) ((const char *const[]){__VA_ARGS__, NULL})

static Memory memory;
static Config config;
static Error err;
static char manual[1 << 16], directory[32];

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

static int set_up(void **state) {
    (void)state;
    memory_init(&memory, env_posix(), 0);
    (void)snprintf(directory, sizeof directory, "/tmp/entail-config-XXXXXX");
    return mkdtemp(directory) != NULL ? chdir(directory) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int tear_down(void **state) {
    (void)state;
    config_free(&config);
    return memory_used(&memory) == 0 ? nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) : -1;
}

static Status load(ConfigSources sources) {
    config_free(&config);
    err = (Error){0};
    return config_load(&memory, &sources, &config, &err);
}

static Status load_text(const char *text) {
    write_file("given.toml", text);
    return load((ConfigSources){.file = "given.toml"});
}

static void test_later_sources_win(void **state) {
    (void)state;
    write_file("config.toml", "[http]\nport = 1\nhost = '::1'\ntrusted_proxies = ['10.0.0.1']\n");
    write_file("config.local.toml", "[http]\nport = 2\ntrusted_proxies = ['10.0.0.2']\n");
    assert_int_equal(load((ConfigSources){0}), ENTAIL_OK);
    assert_int_equal(config.port, 2);
    assert_string_equal(config.host, "::1");
    assert_int_equal(config.trusted_proxies.count, 1);
    assert_string_equal(config.trusted_proxies.items[0], "10.0.0.2");

    ConfigSources sources = {.environment = VARIABLES("INPUTLAYER_HTTP__PORT=3", "ENTAIL_HTTP__PORT=")};
    assert_int_equal(load(sources), ENTAIL_OK);
    assert_int_equal(config.port, 3);
    sources.environment = VARIABLES("ENTAIL_HTTP__PORT=4", "INPUTLAYER_HTTP__PORT=3");
    assert_int_equal(load(sources), ENTAIL_OK);
    assert_int_equal(config.port, 4);
    sources.flags = &(ConfigFlag){"--port", "http.port", "5"};
    sources.flag_count = 1;
    assert_int_equal(load(sources), ENTAIL_OK);
    assert_int_equal(config.port, 5);

    assert_int_equal(load_text(""), ENTAIL_OK);
    assert_int_equal(config.port, 8080);
    assert_string_equal(config.host, "127.0.0.1");
}

static void test_file_as_windows_saves_it_with_aliases(void **state) {
    (void)state;
    assert_int_equal(
        load_text("\xEF\xBB\xBF[storage]\r\ndefault_database = \"shop\"\r\nauto_create_databases = true\r\n"
                  "performance = { max_result_rows = 1_000, max_nesting_depth = 0 }\r\n"
                  "[logging]\r\nlevel = \"WARN\""),
        ENTAIL_OK);
    assert_string_equal(config.default_knowledge_graph, "shop");
    assert_true(config.auto_create_knowledge_graphs);
    assert_int_equal(config.max_result_rows, 1000);
    assert_int_equal(config.max_nesting_depth, 128);
    assert_int_equal(config.log_level, LEVEL_WARN);
}

static void test_errors_name_the_key_and_the_line(void **state) {
    (void)state;
    static const struct {
        const char *text, *want;
    } CASES[] = {
        {"[http]\n\nprot = 1", "given.toml:3: unknown key http.prot"},
        {"port = 1", "given.toml:1: unknown key port; did you mean http.port?"},
        {"\n[htp]", "given.toml:2: unknown section htp"},
        {"[http]\nport = 65536", "given.toml:2: http.port must be a whole number from 0 to 65535"},
        {"[http]\nport = -1", "http.port must be a whole number"},
        {"[http]\nport = 80.5", "http.port must be a whole number"},
        {"[http.port]", "http.port must be a whole number"},
        {"[http]\nport = ", "given.toml:2:"},
        {"[http]\nport = 1\nport = 2", "given.toml:3:"},
        {"storage.max_knowledge_graphs = '99999999999999999999'",
         "max_knowledge_graphs must be a whole number"},
        {"http.host = 1", "http.host must be a text in quotes"},
        {"http.host = \"a\\u0000b\"", "http.host must be a text in quotes"},
        {"storage.data_dir = ' '", "storage.data_dir must be a text that is not blank"},
        {"http.cors_allow_all = 'yes'", "http.cors_allow_all must be true or false"},
        {"logging.format = 'xml'", "logging.format must be one of text, json"},
        {"http.cors_origins = 'https://a'", "http.cors_origins must be a list"},
        {"http.cors_origins = ['https://a', 1]", "http.cors_origins must be a list"},
        {"http.cors_origins = ['https://a/']", "http.cors_origins has 'https://a/'"},
        {"http.cors_origins = ['*']", "http.cors_allow_all"},
        {"http.trusted_proxies = ['10.0.0.0/33']", "http.trusted_proxies has '10.0.0.0/33'"},
        {"http.trusted_proxies = ['proxy.local']", "http.trusted_proxies has 'proxy.local'"},
        {"storage.default_knowledge_graph = '_internal'", "storage.default_knowledge_graph has '_internal'"},
        {"http.rate_limit.subscription_coalesce_ms = 101", "from 0 to 100"},
        {"http.rate_limit.notification_buffer_size = 100001", "from 0 to 100000"},
        {"storage.performance.max_nesting_depth = 1025", "from 0 to 1024"},
        {"subscriptions.clock_tick_ms = 0", "from 1 to"},
        {"http.tls.cert_file = 'a.pem'", "http.tls.key_file must be set together"},
        {"replication.role = 'follower'", "replication.role has 'follower'"},
        {"\xFF\xFE[", "save it as UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        if (load_text(CASES[i].text) != ENTAIL_VALIDATION || strstr(err.message, CASES[i].want) == NULL)
            fail_msg("%s\ngave: %s", CASES[i].text, err.message);
    }
    assert_int_equal(load((ConfigSources){.file = "missing.toml"}), ENTAIL_NOT_FOUND);
    assert_string_equal(err.message, "missing.toml: No such file or directory");
    assert_int_equal(load((ConfigSources){.file = "."}), ENTAIL_IO);
    assert_int_equal(load((ConfigSources){.environment = VARIABLES("ENTAIL_HTTP__PORT=x")}),
                     ENTAIL_VALIDATION);
    assert_string_equal(err.message, "ENTAIL_HTTP__PORT: http.port must be a whole number from 0 to 65535");
}

static void test_lists_in_variables_take_both_spellings(void **state) {
    (void)state;
    static const char *const SPELLINGS[] = {
        "ENTAIL_HTTP__CORS_ORIGINS=https://a.example,http://[::1]",
        "ENTAIL_HTTP__CORS_ORIGINS=[https://a.example, http://[::1]] ",
        "ENTAIL_HTTP__CORS_ORIGINS=[\"https://a.example\", 'http://[::1]']"};
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++) {
        assert_int_equal(load((ConfigSources){.environment = VARIABLES(SPELLINGS[i])}), ENTAIL_OK);
        assert_int_equal(config.cors_origins.count, 2);
        assert_string_equal(config.cors_origins.items[0], "https://a.example");
        assert_string_equal(config.cors_origins.items[1], "http://[::1]");
    }
}

static void test_ignored_keys_are_listed_and_others_variables_pass(void **state) {
    (void)state;
    write_file("config.toml", "storage.persistence.enable_wal = false\nreplication.role = 'standalone'");
    assert_int_equal(
        load((ConfigSources){.environment = VARIABLES("INPUTLAYER_STORAGE__PERSISTENCE__ENABLE_WAL=false",
                                                      "ENTAIL_HTTP__PROT=", "ENTAIL_URL=x",
                                                      "ENTAIL_HTTP_PORT=tcp://a:1")}),
        ENTAIL_OK);
    assert_int_equal(config.ignored.count, 2);
    assert_int_equal(config.durability_mode, DURABILITY_IMMEDIATE);
}

static void test_engine_gets_its_options(void **state) {
    (void)state;
    DbOptions options;
    assert_int_equal(load((ConfigSources){.machine_bytes = 1000000}), ENTAIL_OK);
    config_db_options(&config, &options);
    assert_int_equal(options.max_total_query_bytes, 600000);
    assert_int_equal(options.max_view_bytes, 250000);
    assert_int_equal(options.max_total_graph_bytes, 500000);
    assert_int_equal(options.commit_budget, db_default_options().commit_budget);
    assert_true(options.sync_each_commit);

    write_file("config.toml", "[storage.performance]\nquery_timeout_ms = 7\ncommit_work_budget = 0\n"
                              "max_view_memory_bytes = 0\nadmission.write.max_queued = 9\n"
                              "max_memory_bytes = 2000\n[storage.persist]\ndurability_mode = 'async'");
    assert_int_equal(load((ConfigSources){.machine_bytes = 1000000}), ENTAIL_OK);
    config_db_options(&config, &options);
    assert_int_equal(options.view_timeout_ms, 7);
    assert_int_equal(options.commit_budget, 0);
    assert_int_equal(options.max_view_bytes, 0);
    assert_int_equal(options.max_total_graph_bytes, 1000);
    assert_int_equal(options.max_queued_writes, 9);
    assert_int_equal(options.max_queued_reads, 4096);
    assert_false(options.sync_each_commit);
}

static void test_tightest_control_group_is_the_limit(void **state) {
    (void)state;
    static const char *const GROUPS[] = {"a", "a/b", "memory", "cpu"};
    const ControlGroups groups = {"groups", "."};
    for (size_t i = 0; i < COUNT_OF(GROUPS); i++) assert_int_equal(mkdir(GROUPS[i], 0700), 0);
    write_file("a/memory.max", "500\n");
    write_file("a/b/memory.max", "max\n");
    write_file("memory/memory.limit_in_bytes", "300\n");
    assert_int_equal(cgroup_bytes(groups, 1000), 1000);
    write_file("groups", "0::/a/b\n");
    assert_int_equal(cgroup_bytes(groups, 1000), 500);
    assert_int_equal(cgroup_bytes(groups, 400), 400);
    write_file("groups", "5:cpu:/a\n4:memory:/not/visible\n");
    assert_int_equal(cgroup_bytes(groups, 1000), 300);

    write_file("a/cpu.max", "250000 100000\n");
    write_file("a/b/cpu.max", "max 100000\n");
    write_file("cpu/cpu.cfs_period_us", "100000\n");
    write_file("cpu/cpu.cfs_quota_us", "-1\n");
    write_file("groups", "3:cpu,cpuacct:/not/visible\n");
    assert_int_equal(cgroup_cores(groups, 8), 8);
    write_file("cpu/cpu.cfs_quota_us", "50000\n");
    assert_int_equal(cgroup_cores(groups, 8), 1);
    write_file("groups", "2:cpuset:/\n0::/a/b\n");
    assert_int_equal(cgroup_cores(groups, 8), 3);
    assert_int_equal(cgroup_cores(groups, 2), 2);
}

static void test_running_out_of_memory_is_an_error(void **state) {
    (void)state;
    memory.limit = 1;
    assert_int_equal(load((ConfigSources){0}), ENTAIL_NO_MEMORY);
}

static void require_in_manual(const char *text) {
    if (strstr(manual, text) == NULL) fail_msg("docs/configuration.md lacks: %s", text);
}

static void test_manual_has_every_key_with_its_default(void **state) {
    (void)state;
    assert_int_equal(load((ConfigSources){0}), ENTAIL_OK);
    for (const ConfigKey *key = CONFIG_KEYS; key < CONFIG_KEYS + CONFIG_KEY_COUNT; key++) {
        const char *fallback = key->fallback;
        if (key->offset == offsetof(Config, commit_work_budget))
            fallback = arena_printf(&config.arena, "%" PRIu64, config.commit_work_budget);
        if (key->offset == offsetof(Config, clock_tick_ms))
            fallback = arena_printf(&config.arena, "%" PRIu64, config.clock_tick_ms);
        require_in_manual(
            key->type == KEY_IGNORED  ? arena_printf(&config.arena, "`%s`", key->name)
            : fallback != NULL        ? arena_printf(&config.arena, "| `%s` | `%s` |", key->name, fallback)
            : key->type == KEY_NUMBER ? arena_printf(&config.arena, "| `%s` | ", key->name)
                                      : arena_printf(&config.arena, "| `%s` | unset |", key->name));
        if (key->alias != NULL) require_in_manual(key->alias);
    }
}

static void test_manual_has_no_other_key_and_its_examples_load(void **state) {
    (void)state;
    size_t rows = 0, examples = 0;
    assert_int_equal(load((ConfigSources){0}), ENTAIL_OK);
    for (const char *at = manual; (at = strstr(at, "\n| `")) != NULL; rows++) {
        at += strlen("\n| `");
        const char *name = arena_text(&config.arena, (Bytes){at, strcspn(at, "`")});
        if (name[0] != '-' && config_key_find(name) == NULL) fail_msg("there is no key %s", name);
    }
    for (const char *at = manual; (at = strstr(at, "```toml\n")) != NULL; examples++) {
        at += strlen("```toml\n");
        if (load_text(arena_text(&config.arena, (Bytes){at, strcspn(at, "`")})) != ENTAIL_OK)
            fail_msg("%s", err.message);
    }
    assert_true(rows > 0 && examples > 0);
}

static int read_manual(void **state) {
    (void)state;
    FILE *file = fopen("docs/configuration.md", "re");
    if (file == NULL) return -1;
    size_t length = fread(manual, 1, sizeof manual - 1, file);
    return fclose(file) == 0 && length < sizeof manual - 1 ? 0 : -1;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_later_sources_win),
        TEST(test_file_as_windows_saves_it_with_aliases),
        TEST(test_errors_name_the_key_and_the_line),
        TEST(test_lists_in_variables_take_both_spellings),
        TEST(test_ignored_keys_are_listed_and_others_variables_pass),
        TEST(test_engine_gets_its_options),
        TEST(test_tightest_control_group_is_the_limit),
        TEST(test_running_out_of_memory_is_an_error),
        TEST(test_manual_has_every_key_with_its_default),
        TEST(test_manual_has_no_other_key_and_its_examples_load),
    };
    return cmocka_run_group_tests(tests, read_manual, NULL);
}
