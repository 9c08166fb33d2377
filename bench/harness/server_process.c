#include "harness/server_process.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "harness/cores.h"

enum { START_PATIENCE_US = 60 * US_PER_SEC, START_POLL_US = 5000, LOG_TAIL_BYTES = 4000, KEY_BYTES = 32 };

/* A watcher sends nothing, however long the run. */
#define NO_IDLE_TIMEOUT "ENTAIL_HTTP__WS_IDLE_TIMEOUT_MS=0"
#define DURABILITY_VARIABLE "ENTAIL_STORAGE__PERSIST__DURABILITY_MODE"

static struct {
    pid_t pid;
    clockid_t cpu_clock;
    char directory[sizeof BUILD_DIR + 32], log_path[sizeof BUILD_DIR + 64];
    char url[128], api_key[2 * KEY_BYTES + 1], changed_settings[2048];
} server;

/* Copies what follows `prefix` on the first whole line that starts with it. */
static bool find_line(const char *path, const char *prefix, char *rest, size_t size) {
    FILE *file = fopen(path, "re");
    if (file == NULL) return false;
    char line[1024];
    bool found = false;
    while (!found && fgets(line, sizeof line, file) != NULL)
        found = strncmp(line, prefix, strlen(prefix)) == 0 && strchr(line, '\n') != NULL;
    fclose(file);
    if (found)
        snprintf(rest, size, "%.*s", (int)(strcspn(line, "\n") - strlen(prefix)), line + strlen(prefix));
    return found;
}

static void print_log_tail(void) {
    FILE *file = fopen(server.log_path, "re");
    if (file == NULL) return;
    if (fseek(file, -LOG_TAIL_BYTES, SEEK_END) != 0) rewind(file);
    char tail[LOG_TAIL_BYTES];
    size_t length = fread(tail, 1, sizeof tail, file);
    fclose(file);
    fprintf(stderr, "The server's log ends:\n%.*s", (int)length, tail);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_directory(void) {
    nftw(server.directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    server.directory[0] = '\0';
}

static void abandon(void) {
    if (server.directory[0] == '\0') return;
    if (server.pid > 0) {
        kill(server.pid, SIGKILL);
        waitpid(server.pid, NULL, 0);
    }
    print_log_tail();
    remove_directory();
}

__attribute__((noreturn)) static void become_server(const char *binary, const char *const *settings) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    cores_pin_server();
    int log = open(server.log_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (log >= 0 && dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
        chdir(server.directory) == 0) {
        setenv("ENTAIL_BOOTSTRAP_API_KEY", server.api_key, 1);
        setenv(DURABILITY_VARIABLE, "immediate", 1);
        putenv((char *)NO_IDLE_TIMEOUT);
        for (; *settings != NULL; settings++) putenv((char *)*settings);
        execl(binary, binary, "serve", "--host", "127.0.0.1", "--port", "0", "--data-dir", "data",
              (char *)NULL);
    }
    perror(binary);
    _exit(EXIT_FAILURE);
}

static void await_listening(void) {
    int64_t give_up_us = now_us() + START_PATIENCE_US;
    while (!find_line(server.log_path, "Listening on ", server.url, sizeof server.url)) {
        if (waitpid(server.pid, NULL, WNOHANG) == server.pid) server.pid = 0;
        if (server.pid == 0 || now_us() > give_up_us) bench_fail("the server did not start");
        usleep(START_POLL_US);
    }
}

static void note_setting(const char *setting) {
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(setting, "="), setting);
    if (strncmp(name, "ENTAIL_", strlen("ENTAIL_")) != 0 || strstr(name, "__") == NULL) return;
    bool may_be_secret = strstr(name, "PASSWORD") || strstr(name, "TOKEN") || strstr(name, "URL");
    size_t used = strlen(server.changed_settings);
    snprintf(server.changed_settings + used, sizeof server.changed_settings - used, ", %s",
             may_be_secret ? name : setting);
}

static void note_settings(const char *const *settings) {
    snprintf(server.changed_settings, sizeof server.changed_settings, "%s", NO_IDLE_TIMEOUT);
    for (char **inherited = environ; *inherited != NULL; inherited++)
        if (strstr(*inherited, DURABILITY_VARIABLE) != *inherited) note_setting(*inherited);
    for (; *settings != NULL; settings++) note_setting(*settings);
}

void server_print_settings(const char *notify) {
    static char printed[sizeof server.changed_settings];
    if (strcmp(printed, server.changed_settings) == 0) return;
    memcpy(printed, server.changed_settings, sizeof printed);
    bool filters = strcmp(notify, "all") != 0;
    printf("  Settings that are not the default: %s%s%s\n", printed, filters ? ", notify=" : "",
           filters ? notify : "");
}

void server_start(const char *const *settings) {
    note_settings(settings);
    static bool cleans_up_at_exit;
    if (!cleans_up_at_exit) cleans_up_at_exit = atexit(abandon) == 0;

    const char *given = getenv("ENTAIL_BINARY");
    if (given == NULL) given = BUILD_DIR "/entail";
    char binary[PATH_MAX];
    if (realpath(given, binary) == NULL) bench_fail("%s: %s", given, strerror(errno));
    snprintf(server.directory, sizeof server.directory, "%s/bench-data-XXXXXX", BUILD_DIR);
    if (mkdtemp(server.directory) == NULL) bench_fail("making %s: %s", server.directory, strerror(errno));
    snprintf(server.log_path, sizeof server.log_path, "%s/server.log", server.directory);

    unsigned char key[KEY_BYTES];
    env_posix()->random(env_posix(), key, sizeof key);
    for (size_t i = 0; i < sizeof key; i++) snprintf(&server.api_key[2 * i], 3, "%02x", key[i]);
    const char *known_key =
        getenv("ENTAIL_BOOTSTRAP_API_KEY"); /* As of a cluster that the server is to join. */
    if (known_key != NULL) snprintf(server.api_key, sizeof server.api_key, "%s", known_key);

    server.pid = fork();
    if (server.pid < 0) bench_fail("starting the server: %s", strerror(errno));
    if (server.pid == 0) become_server(binary, settings);
    await_listening();
    if (clock_getcpuclockid(server.pid, &server.cpu_clock) != 0) bench_fail("the server has no CPU clock");
}

void server_stop(void) {
    int status = 0;
    kill(server.pid, SIGTERM);
    waitpid(server.pid, &status, 0);
    server.pid = 0;
    if (WIFSIGNALED(status)) bench_fail("the server died of signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status) != 0) bench_fail("the server exited with status %d", WEXITSTATUS(status));
    remove_directory();
}

void server_freeze(void) {
    int status = 0;
    kill(server.pid, SIGSTOP);
    if (waitpid(server.pid, &status, WUNTRACED) == server.pid && WIFSTOPPED(status)) return;
    server.pid = 0;
    bench_fail("the server is gone");
}

void server_thaw(void) { kill(server.pid, SIGCONT); }

const char *server_url(void) { return server.url; }

const char *server_directory(void) { return server.directory; }

const char *server_api_key(void) { return server.api_key; }

int64_t server_cpu_us(void) {
    struct timespec used;
    if (clock_gettime(server.cpu_clock, &used) != 0) bench_fail("the server is gone");
    return (int64_t)used.tv_sec * US_PER_SEC + used.tv_nsec / 1000;
}

static double status_field_mb(const char *field) {
    char path[64], kilobytes[64];
    snprintf(path, sizeof path, "/proc/%d/status", (int)server.pid);
    if (!find_line(path, field, kilobytes, sizeof kilobytes)) bench_fail("the server is gone");
    return strtod(kilobytes, NULL) / 1024;
}

double server_memory_mb(void) { return status_field_mb("VmRSS:"); }

double server_peak_memory_mb(void) { return status_field_mb("VmHWM:"); }
