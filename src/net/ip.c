#include "net/ip.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "base/status.h"

enum { IPV4_AT = 12, IP_BITS = 128, IPV4_BITS = 32 };

static const Ip IPV4_PREFIX = {{[10] = 0xFF, [11] = 0xFF}};

bool ip_is_v4(const Ip *ip) { return memcmp(ip->bytes, IPV4_PREFIX.bytes, IPV4_AT) == 0; }

bool ip_parse(Bytes text, Ip *out) {
    char copy[IP_TEXT_BYTES] = {0};
    if (text.length == 0 || text.length >= sizeof copy) return false;
    memcpy(copy, text.data, text.length);
    *out = IPV4_PREFIX;
    return inet_pton(AF_INET, copy, out->bytes + IPV4_AT) == 1 || inet_pton(AF_INET6, copy, out->bytes) == 1;
}

void ip_print(const Ip *ip, char out[IP_TEXT_BYTES]) {
    inet_ntop(ip_is_v4(ip) ? AF_INET : AF_INET6, ip->bytes + (ip_is_v4(ip) ? IPV4_AT : 0), out,
              IP_TEXT_BYTES);
}

Ip ip_of(const struct sockaddr_storage *peer) {
    Ip ip = IPV4_PREFIX;
    if (peer->ss_family == AF_INET)
        memcpy(ip.bytes + IPV4_AT, &((const struct sockaddr_in *)peer)->sin_addr, IP_BYTES - IPV4_AT);
    else
        memcpy(ip.bytes, &((const struct sockaddr_in6 *)peer)->sin6_addr, IP_BYTES);
    return ip;
}

IpBlock ip_block_parse(const char *text) {
    IpBlock block = {.bits = IP_BITS};
    const char *slash = strchrnul(text, '/');
    bool parsed = ip_parse((Bytes){text, (size_t)(slash - text)}, &block.ip);
    ASSERT(parsed);
    if (*slash == '/')
        block.bits =
            (unsigned)strtoul(slash + 1, NULL, 10) + (strchr(text, ':') != NULL ? 0 : IP_BITS - IPV4_BITS);
    return block;
}

bool ip_block_holds(const IpBlock *block, const Ip *ip) {
    unsigned whole = block->bits / 8, rest = block->bits % 8;
    return memcmp(block->ip.bytes, ip->bytes, whole) == 0 &&
           (rest == 0 || (block->ip.bytes[whole] ^ ip->bytes[whole]) >> (8 - rest) == 0);
}

bool ip_is_public(const Ip *ip) {
    static const char *const PRIVATE[] = {
        "127.0.0.0/8",   "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16",
        "100.64.0.0/10", "0.0.0.0/8",  "::/127",        "fc00::/7",       "fe80::/10"};
    for (size_t i = 0; i < COUNT_OF(PRIVATE); i++) {
        IpBlock block = ip_block_parse(PRIVATE[i]);
        if (ip_block_holds(&block, ip)) return false;
    }
    return true;
}
