/* An exchange whose programs are POSTs on one socket that is kept alive. It takes no ping and no
 * subscription. */
#pragma once

#include "harness/exchange.h"
#include "net/stream.h"

/* It must not move while it is open. */
typedef struct {
    Exchange exchange;
    Stream *stream;
    Buffer body, request, response;
} Poster;

void poster_open(Poster *poster);
void poster_close(Poster *poster);
