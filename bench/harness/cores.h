/* Pinning to cores. A list is like "0" or "0,2-3"; an empty one leaves the choice to the kernel. */
#pragma once

/* Pins this process, and notes where its servers go. Call it before the first server starts. */
void cores_choose(const char *own_list, const char *server_list);
/* For a process that is about to become a server. */
void cores_pin_server(void);
