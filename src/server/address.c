#include "server/address.h"

#include <stdlib.h>

enum { IPV4_AT = 12, IP_BITS = 128, IPV4_BITS = 32, NETWORK_BYTES = 8, WINDOW_MS = 1000 };

static const Ip IPV4_PREFIX = {{[10] = 0xFF, [11] = 0xFF}};

static bool is_ipv4(const Ip *ip) { return memcmp(ip->bytes, IPV4_PREFIX.bytes, IPV4_AT) == 0; }

static bool ip_parse(Bytes text, Ip *out) {
    char copy[ADDRESS_TEXT_BYTES] = {0};
    if (text.length == 0 || text.length >= sizeof copy) return false;
    memcpy(copy, text.data, text.length);
    *out = IPV4_PREFIX;
    return inet_pton(AF_INET, copy, out->bytes + IPV4_AT) == 1 || inet_pton(AF_INET6, copy, out->bytes) == 1;
}

/* Some proxies add the port: 192.0.2.1:443, or [2001:db8::1]:443. */
static bool hop_parse(Bytes text, Ip *out) {
    if (ip_parse(text, out)) return true;
    bool bracketed = text.length > 0 && text.data[0] == '[';
    const char *end = text.length == 0 ? NULL : memchr(text.data, bracketed ? ']' : ':', text.length);
    const char *start = text.data + bracketed;
    return end != NULL && ip_parse((Bytes){start, (size_t)(end - start)}, out);
}

/* The configuration has checked the text. */
static IpBlock block_parse(const char *text) {
    IpBlock block = {.bits = IP_BITS};
    const char *slash = strchrnul(text, '/');
    bool parsed = ip_parse((Bytes){text, (size_t)(slash - text)}, &block.ip);
    ASSERT(parsed);
    if (*slash == '/')
        block.bits =
            (unsigned)strtoul(slash + 1, NULL, 10) + (strchr(text, ':') != NULL ? 0 : IP_BITS - IPV4_BITS);
    return block;
}

static bool block_holds(const IpBlock *block, const Ip *ip) {
    unsigned whole = block->bits / 8, rest = block->bits % 8;
    return memcmp(block->ip.bytes, ip->bytes, whole) == 0 &&
           (rest == 0 || (block->ip.bytes[whole] ^ ip->bytes[whole]) >> (8 - rest) == 0);
}

static bool is_proxy(const Addresses *addresses, const Ip *ip) {
    for (size_t i = 0; i < addresses->proxies.count; i++)
        if (block_holds(&addresses->proxies.items[i], ip)) return true;
    return false;
}

static Ip peer_ip(const struct sockaddr_storage *peer) {
    Ip ip = IPV4_PREFIX;
    if (peer->ss_family == AF_INET)
        memcpy(ip.bytes + IPV4_AT, &((const struct sockaddr_in *)peer)->sin_addr, IP_BYTES - IPV4_AT);
    else
        memcpy(ip.bytes, &((const struct sockaddr_in6 *)peer)->sin6_addr, IP_BYTES);
    return ip;
}

/* Reads one header from the right. False once the client has been found, or a hop does not parse. */
static bool skip_proxies(const Addresses *addresses, Bytes hops, Ip *client) {
    for (size_t end = hops.length;; end--) {
        size_t start = end;
        while (start > 0 && hops.data[start - 1] != ',') start--;
        Bytes untrimmed = {hops.data + start, end - start}, text;
        Ip hop;
        if (!http_next_item(&untrimmed, ',', &text) || !hop_parse(text, &hop)) return false;
        *client = hop;
        if (!is_proxy(addresses, client)) return false;
        if (start == 0) return true;
        end = start;
    }
}

static Ip client_ip(const Addresses *addresses, const struct sockaddr_storage *peer, const HttpHead *head) {
    static const char forwarded[] = "X-Forwarded-For";
    Ip client = peer_ip(peer), real;
    if (!is_proxy(addresses, &client)) return client;
    if (http_header(head, forwarded).data == NULL)
        return hop_parse(http_header(head, "X-Real-IP"), &real) ? real : client;
    for (size_t i = head->header_count; i-- > 0;)
        if (http_equals_ignoring_case(head->headers[i].name, forwarded) &&
            !skip_proxies(addresses, head->headers[i].value, &client))
            break;
    return client;
}

static void forget_if_unused(Address *address) {
    if (address->anonymous > 0 || timeout_is_running(&address->window)) return;
    Map *known = &address->addresses->known;
    map_remove(known, address_key(address));
    MEMORY_DELETE(known->memory, address);
}

static void window_ended(Timeout *timeout) {
    Address *address = CONTAINER_OF(timeout, Address, window);
    address->requests = 0;
    forget_if_unused(address);
}

Address *addresses_count_request(Addresses *addresses, const struct sockaddr_storage *peer,
                                 const HttpHead *head) {
    Address wanted = {.key = client_ip(addresses, peer, head), .addresses = addresses};
    if (!is_ipv4(&wanted.key)) memset(wanted.key.bytes + NETWORK_BYTES, 0, IP_BYTES - NETWORK_BYTES);
    Address *address = map_get(&addresses->known, address_key(&wanted));
    if (address == NULL) {
        address = MEMORY_NEW(addresses->known.memory, Address);
        if (address == NULL) return NULL;
        *address = wanted;
        if (map_put(&addresses->known, address_key(address), address) != ENTAIL_OK) {
            MEMORY_DELETE(addresses->known.memory, address);
            return NULL;
        }
    }
    if (address->requests++ == 0) timeout_start(&addresses->windows, &address->window);
    return address;
}

void address_add_anonymous(Address *address) {
    address->anonymous++;
    address->addresses->anonymous++;
}

void address_remove_anonymous(Address *address) {
    ASSERT(address->anonymous > 0);
    address->anonymous--;
    address->addresses->anonymous--;
    forget_if_unused(address);
}

void address_print(const Address *address, char out[ADDRESS_TEXT_BYTES]) {
    bool short_form = is_ipv4(&address->key);
    inet_ntop(short_form ? AF_INET : AF_INET6, address->key.bytes + (short_form ? IPV4_AT : 0), out,
              ADDRESS_TEXT_BYTES);
}

Status addresses_open(Addresses *addresses, uv_loop_t *loop, Memory *memory, const Names *proxies) {
    addresses->known = map_make(memory);
    timeout_queue_init(&addresses->windows, loop, WINDOW_MS, window_ended);
    for (size_t i = 0; i < proxies->count; i++)
        TRY_ALLOC(LIST_PUSH(memory, addresses->proxies, block_parse(proxies->items[i])));
    return ENTAIL_OK;
}

void addresses_close(Addresses *addresses) {
    Memory *memory = addresses->known.memory;
    timeout_queue_close(&addresses->windows);
    MAP_EACH(address, &addresses->known, Address) MEMORY_DELETE(memory, address);
    map_free(&addresses->known);
    LIST_FREE(memory, addresses->proxies);
}
