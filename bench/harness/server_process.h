/* A fresh server in a process of its own, on loopback, that syncs every commit. It is the `entail` of this
 * build, or $ENTAIL_BINARY. There is one at a time; if the benchmark fails, it is killed and its data
 * removed. */
#pragma once

#include "harness/bench.h"

/* `settings` are "ENTAIL_KEY=value" texts that end with NULL. They go on top of this process's environment.
 */
void server_start(const char *const *settings);
/* Prints those of its settings that are not the default, unless they were the last to be printed. `notify` is
 * what its connections ask for. */
void server_print_settings(const char *notify);
/* Fails the run unless it exits cleanly. */
void server_stop(void);
/* Between these, none of its threads runs. */
void server_freeze(void);
void server_thaw(void);

const char *server_url(void);
const char *server_api_key(void);
/* On the disk that holds its data. It is removed when the server stops. */
const char *server_directory(void);

/* Of all its threads, in the kernel too. */
int64_t server_cpu_us(void);
/* Resident memory, which leaves out the kernel's socket buffers. */
double server_memory_mb(void);
double server_peak_memory_mb(void);
