/* Who a request comes from, behind any trusted proxies, and the limits that go by address.
 *
 * Threads     The loop's thread. */
#pragma once

#include "base/map.h"
#include "config/config.h"
#include "net/http.h"
#include "net/ip.h"
#include "net/reactor.h"

typedef struct Addresses Addresses;

/* One IPv4 address, or one IPv6 /64. A pointer to it is valid for this iteration of the loop, and for as long
 * as it has sockets that have not logged in. */
typedef struct {
    Ip key;
    Addresses *addresses;
    Timeout window; /* The second in which `requests` are counted. */
    uint64_t requests, anonymous;
} Address;

struct Addresses {
    Map known;
    TimeoutQueue windows;
    LIST(IpBlock) proxies;
    size_t anonymous; /* Sockets that have not logged in. */
};

/* Call addresses_close even if it fails. */
MUST_USE Status addresses_open(Addresses *addresses, uv_loop_t *loop, Memory *memory, const Names *proxies);
void addresses_close(Addresses *addresses);

/* Counts one request. NULL when memory runs out. */
Address *addresses_count_request(Addresses *addresses, const struct sockaddr_storage *peer,
                                 const HttpHead *head);

/* Whether the request has crossed the internet unencrypted. A trusted proxy is believed about its own side.
 */
bool addresses_are_exposed(const Addresses *addresses, const struct sockaddr_storage *peer,
                           const HttpHead *head, bool has_tls);

void address_add_anonymous(Address *address);
/* The address may be gone after this. */
void address_remove_anonymous(Address *address);

static inline Bytes address_key(const Address *address) {
    return (Bytes){(const char *)address->key.bytes, IP_BYTES};
}
