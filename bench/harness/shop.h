/* Purchases and their customers, with rules that add them up, and a plain model that knows every answer.
 *
 *   purchase(Id, Customer, Amount)   customer(Customer, Region)   blocked(Customer)
 *   spent(Customer, Sum)             regional(Region, Sum), of the customers that are not blocked */
#pragma once

#include "harness/exchange.h"

enum { SHOP_REGIONS = 64, SHOP_LEAST_PURCHASES = 1000, SHOP_TEXT_BYTES = 128 };

typedef struct {
    uint32_t purchase_count, customer_count, random;
    int64_t *amounts, *spent;
    int64_t regional[SHOP_REGIONS];
} Shop;

/* A write, and the rows of the delta that it causes in `regional`. */
typedef struct {
    char program[SHOP_TEXT_BYTES], inserted[SHOP_TEXT_BYTES], retracted[SHOP_TEXT_BYTES];
} ShopChange;

/* Stores the facts and rules in the connection's graph. A customer has ten purchases. */
void shop_open(Shop *shop, Exchange *writer, uint32_t purchase_count);
void shop_free(Shop *shop);

/* Subscribes to all of `regional`, which keeps `spent` warm too, and checks the first answer. */
void shop_watch(const Shop *shop, Exchange *watcher);

/* Each asks for a random row by its key, checks it, and returns the round trip in nanoseconds. */
int64_t shop_ask_purchase(Shop *shop, Exchange *asker);
int64_t shop_ask_spent(Shop *shop, Exchange *asker);

/* Raises the amount of a random purchase, in the model only. */
ShopChange shop_change(Shop *shop);
