/* hnswlib, behind a C interface. It is compiled for this very CPU, and measures squared Euclidean distance.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Peer Peer;

Peer *peer_open(size_t dimension, size_t capacity, size_t links, size_t ef_construction);
void peer_close(Peer *peer);
void peer_insert(Peer *peer, int64_t id, const float *vector);
/* Gives the number of ids, which is at most k. */
size_t peer_search(Peer *peer, const float *vector, size_t k, size_t ef, int64_t *ids);

#ifdef __cplusplus
}
#endif
