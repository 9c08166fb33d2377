#include "harness/shop.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { PURCHASES_PER_CUSTOMER = 10, BLOCKED_EVERY = 97, ROWS_PER_WRITE = 10000, MAX_AMOUNT = 1000 };

static uint32_t customer_of(const Shop *shop, uint32_t purchase) { return purchase % shop->customer_count; }

static uint32_t region_of(uint32_t customer) { return customer % SHOP_REGIONS; }

static bool is_blocked(uint32_t customer) { return customer % BLOCKED_EVERY == 0; }

static void add_amount(Shop *shop, uint32_t purchase, int64_t amount) {
    uint32_t customer = customer_of(shop, purchase);
    shop->amounts[purchase] += amount;
    shop->spent[customer] += amount;
    if (!is_blocked(customer)) shop->regional[region_of(customer)] += amount;
}

typedef void RowWriter(const Shop *shop, uint32_t row, Buffer *program);

static void write_purchase(const Shop *shop, uint32_t row, Buffer *program) {
    buffer_printf(program, "(%u,%u,%" PRId64 ")", row, customer_of(shop, row), shop->amounts[row]);
}

static void write_customer(const Shop *shop, uint32_t row, Buffer *program) {
    (void)shop;
    buffer_printf(program, "(%u,%u)", row, region_of(row));
}

static void write_blocked(const Shop *shop, uint32_t row, Buffer *program) {
    (void)shop;
    buffer_printf(program, "(%u,)", row * BLOCKED_EVERY);
}

static void store(const Shop *shop, Exchange *writer, const char *relation, RowWriter *write,
                  uint32_t count) {
    Buffer program = buffer_make(bench_memory());
    for (uint32_t first = 0; first < count; first += ROWS_PER_WRITE) {
        uint32_t end = count - first < ROWS_PER_WRITE ? count : first + ROWS_PER_WRITE;
        buffer_clear(&program);
        buffer_printf(&program, "+%s[", relation);
        for (uint32_t row = first; row < end; row++) {
            write(shop, row, &program);
            buffer_byte(&program, row + 1 < end ? ',' : ']');
        }
        exchange_call(writer, bench_text(&program));
        exchange_expect_inserted(writer, end - first);
    }
    buffer_free(&program);
}

void shop_open(Shop *shop, Exchange *writer, uint32_t purchase_count) {
    ASSERT(purchase_count >= SHOP_LEAST_PURCHASES);
    uint32_t customer_count = purchase_count / PURCHASES_PER_CUSTOMER;
    *shop = (Shop){.purchase_count = purchase_count,
                   .customer_count = customer_count,
                   .random = 1,
                   .amounts = bench_array(purchase_count, sizeof(int64_t)),
                   .spent = bench_array(customer_count, sizeof(int64_t))};
    for (uint32_t i = 0; i < purchase_count; i++)
        add_amount(shop, i, 1 + random_next(&shop->random) % MAX_AMOUNT);
    store(shop, writer, "purchase", write_purchase, purchase_count);
    store(shop, writer, "customer", write_customer, customer_count);
    store(shop, writer, "blocked", write_blocked, (customer_count + BLOCKED_EVERY - 1) / BLOCKED_EVERY);
    exchange_call(writer, "+spent(C, sum<Amount>) <- purchase(Id, C, Amount)\n"
                          "+regional(Region, sum<Sum>) <- spent(C, Sum), customer(C, Region), !blocked(C)");
}

void shop_free(Shop *shop) {
    free(shop->amounts);
    free(shop->spent);
}

void shop_watch(const Shop *shop, Exchange *watcher) {
    exchange_call(watcher, ".subscribe regions ?regional(Region, Sum)");
    Bytes reply = buffer_bytes(&watcher->reply);
    int64_t rows = 0;
    for (uint32_t region = 0; region < SHOP_REGIONS; region++) {
        if (shop->regional[region] == 0) continue;
        char row[SHOP_TEXT_BYTES];
        snprintf(row, sizeof row, "[%u,%" PRId64 "]", region, shop->regional[region]);
        frame_after(reply, row);
        rows++;
    }
    if (frame_number(reply, "\"row_count\":") != rows)
        bench_fail("expected %" PRId64 " regions in %.*s", rows, BYTES_ARG(excerpt(reply)));
}

int64_t shop_ask_purchase(Shop *shop, Exchange *asker) {
    uint32_t purchase = random_next(&shop->random) % shop->purchase_count;
    char query[SHOP_TEXT_BYTES];
    snprintf(query, sizeof query, "?purchase(%u, Customer, Amount)", purchase);
    int64_t took_ns = exchange_call(asker, query);
    exchange_expect_rows(asker, "[[%u,%u,%" PRId64 "]]", purchase, customer_of(shop, purchase),
                         shop->amounts[purchase]);
    return took_ns;
}

int64_t shop_ask_spent(Shop *shop, Exchange *asker) {
    uint32_t customer = random_next(&shop->random) % shop->customer_count;
    char query[SHOP_TEXT_BYTES];
    snprintf(query, sizeof query, "?spent(%u, Sum)", customer);
    int64_t took_ns = exchange_call(asker, query);
    exchange_expect_rows(asker, "[[%u,%" PRId64 "]]", customer, shop->spent[customer]);
    return took_ns;
}

ShopChange shop_change(Shop *shop) {
    uint32_t purchase, customer;
    do {
        purchase = random_next(&shop->random) % shop->purchase_count;
        customer = customer_of(shop, purchase);
    } while (is_blocked(customer));
    uint32_t region = region_of(customer);
    int64_t amount = shop->amounts[purchase], sum = shop->regional[region];
    add_amount(shop, purchase, 1);

    ShopChange change;
    snprintf(change.program, SHOP_TEXT_BYTES,
             "-purchase(%u, %u, %" PRId64 ")\n+purchase(%u, %u, %" PRId64 ")", purchase, customer, amount,
             purchase, customer, amount + 1);
    snprintf(change.inserted, SHOP_TEXT_BYTES, "[[%u,%" PRId64 "]]", region, sum + 1);
    snprintf(change.retracted, SHOP_TEXT_BYTES, "[[%u,%" PRId64 "]]", region, sum);
    return change;
}
