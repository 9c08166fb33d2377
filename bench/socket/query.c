/* A point query against a ping. They take turns one by one, so that both meet the same machine. */
#include <stdio.h>

#include "harness/server_process.h"
#include "harness/shop.h"
#include "socket/figures.h"
#include "socket/measures.h"

bool measure_query(const Sizes *sizes) {
    printf("A point query, among %u stored rows\n", sizes->rows);
    server_start((const char *const[]){NULL});
    server_print_settings("none");
    Exchange asker, watcher;
    exchange_open(&asker);
    exchange_open(&watcher);
    Shop shop;
    shop_open(&shop, &asker, sizes->rows);
    shop_watch(&shop, &watcher);

    Series ping = {0}, stored = {0}, warm = {0};
    for (uint32_t round = 0; round <= sizes->rounds; round++) {
        for (uint32_t i = 0; i < sizes->requests; i++) {
            series_add(&ping, exchange_ping(&asker));
            series_add(&stored, shop_ask_purchase(&shop, &asker));
            series_add(&warm, shop_ask_spent(&shop, &asker));
        }
        series_end_round(&ping, round > 0);
        series_end_round(&stored, round > 0);
        series_end_round(&warm, round > 0);
    }
    shop_free(&shop);
    exchange_close(&asker);
    exchange_close(&watcher);
    connections_await_closed();
    server_stop();

    series_finish(&ping, "ping");
    series_finish(&stored, "stored relation");
    series_finish(&warm, "warm relation");
    bool holds = judge_rounds("stored / ping", stored.medians_ns, ping.medians_ns, sizes->rounds, 1.5);
    return judge_rounds("warm / ping", warm.medians_ns, ping.medians_ns, sizes->rounds, 1.5) && holds;
}
