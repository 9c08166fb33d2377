/* A point query over HTTP against the same over the WebSocket. They take turns one by one. */
#include <stdio.h>

#include "harness/post.h"
#include "harness/server_process.h"
#include "harness/shop.h"
#include "socket/figures.h"
#include "socket/measures.h"

bool measure_http(const Sizes *sizes) {
    printf("A point query over HTTP, among %u stored rows\n", sizes->rows);
    server_start((const char *const[]){NULL});
    Exchange asker;
    exchange_open(&asker);
    Shop shop;
    shop_open(&shop, &asker, sizes->rows);
    Poster poster;
    poster_open(&poster);

    Series frames = {0}, posts = {0};
    for (uint32_t round = 0; round <= sizes->rounds; round++) {
        for (uint32_t i = 0; i < sizes->requests; i++) {
            series_add(&frames, shop_ask_purchase(&shop, &asker));
            series_add(&posts, shop_ask_purchase(&shop, &poster.exchange));
        }
        series_end_round(&frames, round > 0);
        series_end_round(&posts, round > 0);
    }
    poster_close(&poster);
    shop_free(&shop);
    exchange_close(&asker);
    connections_await_closed();
    server_stop();

    series_finish(&frames, "WebSocket");
    series_finish(&posts, "HTTP");
    return judge_rounds("HTTP / WebSocket", posts.medians_ns, frames.medians_ns, sizes->rounds, 1.5);
}
