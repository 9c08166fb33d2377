/* The file `address` in a data directory: the URL of the server that has it open, so that the command line
 * can find that server. The server holds a lock on it, and a file that is left from a crash counts as
 * missing.
 *
 * Threads     Any. */
#pragma once

#include <stdbool.h>

enum { ADDRESS_FILE_BYTES = 320 };

/* Returns the descriptor that holds the lock, or -1. The server works without the file, so a failure is not
 * an error. */
int address_file_write(const char *data_dir, const char *url);
/* Accepts -1. */
void address_file_remove(const char *data_dir, int descriptor);
/* Returns false unless a running server wrote it. */
bool address_file_read(const char *data_dir, char url[ADDRESS_FILE_BYTES]);
