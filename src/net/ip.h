/* IP addresses, and blocks of them. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "base/bytes.h"

enum { IP_BYTES = 16, IP_TEXT_BYTES = 48 };

/* An IPv4 address is in its IPv6 form, ::ffff:a.b.c.d. */
typedef struct {
    uint8_t bytes[IP_BYTES];
} Ip;

typedef struct {
    Ip ip;
    unsigned bits;
} IpBlock;

bool ip_parse(Bytes text, Ip *out);
void ip_print(const Ip *ip, char out[IP_TEXT_BYTES]);
Ip ip_of(const struct sockaddr_storage *peer);
bool ip_is_v4(const Ip *ip);
/* Whether it belongs to the internet, and not to this machine or a private network. */
bool ip_is_public(const Ip *ip);

/* The text is valid: an address, perhaps with a /length that fits it. */
IpBlock ip_block_parse(const char *text);
bool ip_block_holds(const IpBlock *block, const Ip *ip);
