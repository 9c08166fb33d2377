#include "vectors/peer.h"

#include <hnswlib/hnswlib.h>

struct Peer {
    hnswlib::L2Space space;
    hnswlib::HierarchicalNSW<float> index;

    Peer(size_t dimension, size_t capacity, size_t links, size_t ef_construction)
        : space(dimension), index(&space, capacity, links, ef_construction) {}
};

Peer *peer_open(size_t dimension, size_t capacity, size_t links, size_t ef_construction) {
    return new Peer(dimension, capacity, links, ef_construction);
}

void peer_close(Peer *peer) { delete peer; }

void peer_insert(Peer *peer, int64_t id, const float *vector) {
    peer->index.addPoint(vector, static_cast<hnswlib::labeltype>(id));
}

size_t peer_search(Peer *peer, const float *vector, size_t k, size_t ef, int64_t *ids) {
    peer->index.setEf(ef);
    auto found = peer->index.searchKnn(vector, k);
    size_t count = 0;
    for (; !found.empty(); found.pop()) ids[count++] = static_cast<int64_t>(found.top().second);
    return count;
}
