#include "server/address.h"

enum { NETWORK_BYTES = 8, WINDOW_MS = 1000 };

/* Some proxies add the port: 192.0.2.1:443, or [2001:db8::1]:443. */
static bool hop_parse(Bytes text, Ip *out) {
    if (ip_parse(text, out)) return true;
    bool bracketed = text.length > 0 && text.data[0] == '[';
    const char *end = text.length == 0 ? NULL : memchr(text.data, bracketed ? ']' : ':', text.length);
    const char *start = text.data + bracketed;
    return end != NULL && ip_parse((Bytes){start, (size_t)(end - start)}, out);
}

static bool is_proxy(const Addresses *addresses, const Ip *ip) {
    for (size_t i = 0; i < addresses->proxies.count; i++)
        if (ip_block_holds(&addresses->proxies.items[i], ip)) return true;
    return false;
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
    Ip client = ip_of(peer), real;
    if (!is_proxy(addresses, &client)) return client;
    if (http_header(head, forwarded).data == NULL)
        return hop_parse(http_header(head, "X-Real-IP"), &real) ? real : client;
    for (size_t i = head->header_count; i-- > 0;)
        if (http_equals_ignoring_case(head->headers[i].name, forwarded) &&
            !skip_proxies(addresses, head->headers[i].value, &client))
            break;
    return client;
}

bool addresses_are_exposed(const Addresses *addresses, const struct sockaddr_storage *peer,
                           const HttpHead *head, bool has_tls) {
    Ip direct = ip_of(peer), client = client_ip(addresses, peer, head);
    if (!is_proxy(addresses, &direct)) return !has_tls && ip_is_public(&direct);
    return http_equals_ignoring_case(http_header(head, "X-Forwarded-Proto"), "http") && ip_is_public(&client);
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
    if (!ip_is_v4(&wanted.key)) memset(wanted.key.bytes + NETWORK_BYTES, 0, IP_BYTES - NETWORK_BYTES);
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

Status addresses_open(Addresses *addresses, uv_loop_t *loop, Memory *memory, const Names *proxies) {
    addresses->known = map_make(memory);
    timeout_queue_init(&addresses->windows, loop, WINDOW_MS, window_ended);
    for (size_t i = 0; i < proxies->count; i++)
        TRY_ALLOC(LIST_PUSH(memory, addresses->proxies, ip_block_parse(proxies->items[i])));
    return ENTAIL_OK;
}

void addresses_close(Addresses *addresses) {
    Memory *memory = addresses->known.memory;
    timeout_queue_close(&addresses->windows);
    MAP_EACH(address, &addresses->known, Address) MEMORY_DELETE(memory, address);
    map_free(&addresses->known);
    LIST_FREE(memory, addresses->proxies);
}
