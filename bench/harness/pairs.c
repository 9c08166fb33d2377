#include "harness/pairs.h"

#include <inttypes.h>
#include <stdio.h>

int64_t pair_key(KeyOrder order, uint32_t index) {
    if (order == KEYS_ORDERED) return index;
    /* Each step can be undone, so no key comes twice. */
    uint32_t key = index * 0x9E3779B1U;
    key = (key ^ key >> 15) * 0x2C1B3C6DU;
    return key ^ key >> 13;
}

int64_t pairs_insert(Exchange *writer, const char *relation, KeyOrder order, uint32_t first, uint32_t count) {
    static Buffer program;
    if (program.memory == NULL) program = buffer_make(bench_memory());
    int64_t began_ns = now_ns();
    buffer_clear(&program);
    buffer_byte(&program, '+');
    buffer_text(&program, relation);
    for (uint32_t index = first; index < first + count; index++) {
        if (count > 1) buffer_byte(&program, index == first ? '[' : ',');
        buffer_byte(&program, '(');
        buffer_decimal(&program, pair_key(order, index));
        buffer_byte(&program, ',');
        buffer_decimal(&program, index);
        buffer_byte(&program, ')');
    }
    if (count > 1) buffer_byte(&program, ']');
    exchange_call(writer, bench_text(&program));
    exchange_expect_inserted(writer, count);
    return writer->replied_ns - began_ns;
}

int64_t pairs_key_sum(KeyOrder order, uint32_t count) {
    int64_t sum = 0;
    for (uint32_t index = 0; index < count; index++) sum += pair_key(order, index);
    return sum;
}

void pairs_check(Exchange *asker, const char *relation, KeyOrder order, uint32_t count) {
    char program[256];
    snprintf(program, sizeof program,
             "+%s_totals(count<Index>, sum<Key>) <- %s(Key, Index)\n?%s_totals(N, Sum)", relation, relation,
             relation);
    exchange_call(asker, program);
    exchange_expect_rows(asker, "[[%u,%" PRId64 "]]", count, pairs_key_sum(order, count));
}
