/* How the server sets up jemalloc and its threads' stacks. A build with a sanitizer has another allocator,
 * and then only the stacks are set.
 *
 * Threads     Any. */
#pragma once

/* Before the server starts a thread. From then on freed pages go back to the system, even while it is idle.
 */
void allocator_prepare(void);
/* Gives back all freed pages now. */
void allocator_purge(void);
