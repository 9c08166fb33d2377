#include "data.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "support/sim_disk.h"

enum { EVEN, ZIPF_SOURCES, ZIPF_TARGETS, ONE_HUB, ZIPF_BOTH, SKEWS };
enum { SMALL_CYCLES, LARGE_CYCLE, LONG_PATH, TREE, GIANT_CYCLE };
enum { CLUSTER_NODES = 10, MARKS = 10, SCATTER = 7919 /* A prime. */ };

/* The making of one row. Its number may be past the relation's count, for a row that is inserted later. */
typedef struct {
    Text *out;
    unsigned number, count;
    unsigned size, nodes;
    unsigned skew; /* The same for all rows of the relation. */
    uint64_t dice;
} Row;

static double share(Row *row) { return (double)(sim_random(&row->dice) >> 11) / 0x1p53; }
static unsigned below(Row *row, unsigned limit) { return (unsigned)(share(row) * limit); }
/* By Zipf's law. */
static unsigned popular_node(Row *row) { return (unsigned)pow(row->nodes + 1, share(row)) - 1; }
static unsigned node_or_hub(Row *row) { return share(row) < 0.3 ? 0 : below(row, row->nodes); }
/* Distinct multiples of 10, in no order. A later row has the greatest. */
static unsigned moment(const Row *row) {
    return 10 * (row->number < row->count ? (unsigned)((uint64_t)row->number * SCATTER % row->count)
                                          : row->number);
}

static const char *const EDGE_SKEWS[SKEWS] = {"even", "Zipf sources", "Zipf targets", "one hub",
                                              "Zipf at both ends"};

static unsigned source(Row *row) {
    if (row->skew == ZIPF_SOURCES || row->skew == ZIPF_BOTH) return popular_node(row);
    return row->skew == ONE_HUB ? node_or_hub(row) : below(row, row->nodes);
}

static void edge(Row *row) {
    unsigned from = source(row);
    unsigned to = row->skew == ZIPF_TARGETS || row->skew == ZIPF_BOTH
                      ? popular_node(row)
                      : below(row, row->skew == ONE_HUB ? row->size : row->nodes);
    text_add(row->out, "%u, %u", from, to);
}

static const char *const LINK_SKEWS[SKEWS] = {"small cycles", "one large cycle", "one long path", "a tree",
                                              "a fifth in one cycle"};

/* So many nodes have about twice as many pairs as the size, so that their closure grows as the input does. */
static unsigned large_part(const Row *row) {
    return (unsigned)(1.5 * sqrt(row->size)) / CLUSTER_NODES * CLUSTER_NODES;
}

/* Each node has two links: one to the next, which closes its cluster's cycle, and one at random. */
static void link_ends(Row *row) {
    unsigned node = row->number / 2 % row->nodes;
    unsigned large = row->skew == GIANT_CYCLE    ? row->nodes / 5
                     : row->skew == SMALL_CYCLES ? 0
                                                 : large_part(row);
    unsigned first = node < large ? 0 : large + (node - large) / CLUSTER_NODES * CLUSTER_NODES;
    unsigned width = node < large ? large : CLUSTER_NODES;
    unsigned next = first + (node - first + 1) % width;
    if (row->number % 2 == 1 || row->number >= row->count) next = first + below(row, width);
    if (row->skew == LONG_PATH && node < large) next = node + 1 + (row->number >= row->count ? 2 : 0);
    if (row->skew == TREE) next = row->number >= row->count ? node / 8 : node / 3;
    text_add(row->out, "%u, %u", node, next);
}

static void road(Row *row) {
    link_ends(row);
    text_add(row->out, ", %u", 1 + below(row, 5));
}

static void local_pair(Row *row) {
    unsigned node = below(row, row->nodes);
    text_add(row->out, "%u, %u", node, node - node % CLUSTER_NODES + below(row, CLUSTER_NODES));
}

/* Trees with three children to a node. A later row gives a node a second parent. */
static void parent(Row *row) {
    unsigned width = 2 * large_part(row), node = row->number % row->count, place = node % width;
    if (row->number >= row->count)
        text_add(row->out, "%u, %u", node + 20, node + 1);
    else
        text_add(row->out, "%u, %u", node, place == 0 ? row->size + node : node - place + (place - 1) / 3);
}

static void member(Row *row) {
    unsigned node = row->number % row->count + 1;
    text_add(row->out, "%u, %u", row->number >= row->count ? node + 100 : node, (node - 1) / 6);
}

static void grant(Row *row) {
    unsigned group = row->number < 2 ? row->number : below(row, row->nodes / 3);
    text_add(row->out, "%u, %u", group, row->number < 2 ? 1 + 6 * row->number : below(row, row->nodes));
}

static void mark(Row *row) { text_add(row->out, "%u", 3 + 11 * row->number); }
static void at(Row *row) { text_add(row->out, "%u, %u", row->number, moment(row)); }
static void event(Row *row) { text_add(row->out, "%u, %u", source(row), moment(row)); }
static void level(Row *row) { text_add(row->out, "%u", 200 + 20 * row->number); }

static void seen(Row *row) {
    int64_t age_ms = row->number < row->count ? 100 * (int64_t)moment(row) : 0;
    text_add(row->out, "%u, %" PRId64, row->number % row->count, NOW_MS - age_ms);
}

/* A few cover a fixed share of all time, so that no one length bounds a search. */
static void span(Row *row) {
    unsigned start = below(row, 10 * row->size);
    unsigned length = row->number == 3 || row->number == 4 ? 3 * row->size : 10U << below(row, 4);
    text_add(row->out, "%u, %u, %u", row->number, start, start + length);
}

static void name(Row *row) { text_add(row->out, "%u, \"User%05u\"", row->number, moment(row) / 10); }
static void alias(Row *row) { text_add(row->out, "%u, \"uSER%05u\"", row->number, below(row, row->size)); }
static void stem(Row *row) {
    text_add(row->out, "%u, \"User%04u\"", row->number, below(row, row->size / 10));
}

static void shelf(Row *row) {
    unsigned start = below(row, row->size);
    text_add(row->out, "%u, \"User%05u\", \"User%05u\"", row->number, start, start + below(row, 8));
}

static void wide(Row *row) {
    unsigned owner = source(row), kind = below(row, 20);
    text_add(row->out, "%u, %u, %u, %u, \"note %u\", %u", row->number, owner, kind, moment(row), row->number,
             below(row, 50));
}

static const struct {
    const char *name;
    void (*make)(Row *row);
    unsigned divisor, fixed_count; /* It has size / divisor rows, or else the fixed count. */
    const char *const *skews;
} RELATIONS[] = {
    {"e", edge, 1, 0, EDGE_SKEWS},     {"f", edge, 1, 0, EDGE_SKEWS},
    {"h", edge, 1, 0, EDGE_SKEWS},     {"event", event, 1, 0, EDGE_SKEWS},
    {"wide", wide, 1, 0, EDGE_SKEWS},  {"link", link_ends, 2, 0, LINK_SKEWS},
    {"road", road, 2, 0, LINK_SKEWS},  {"address", local_pair, 16, 0, NULL},
    {"load", local_pair, 32, 0, NULL}, {"store", local_pair, 32, 0, NULL},
    {"parent", parent, 4, 0, NULL},    {"member", member, 4, 0, NULL},
    {"grant", grant, 32, 0, NULL},     {"mark", mark, 0, MARKS, NULL},
    {"level", level, 0, 1, NULL},      {"at", at, 1, 0, NULL},
    {"seen", seen, 1, 0, NULL},        {"span", span, 4, 0, NULL},
    {"name", name, 1, 0, NULL},        {"alias", alias, 1, 0, NULL},
    {"stem", stem, 10, 0, NULL},       {"shelf", shelf, 4, 0, NULL},
};

typedef struct {
    const Case *drawn;
    size_t relation;
    Row first;
} Table;

/* Inserts or deletes every `stride`th row from `start` up to `end`. */
static const char *statement(const Table *table, char sign, unsigned start, unsigned end, unsigned stride) {
    Text text = text_make(table->drawn->region);
    text_add(&text, "%c%s[", sign, RELATIONS[table->relation].name);
    for (unsigned number = start; number < end; number += stride) {
        Row row = table->first;
        row.out = &text;
        row.number = number;
        /* Later rows are numbered from the count, and are drawn alike at each size. */
        row.dice +=
            (number < row.count ? number : UINT32_MAX - (number - row.count)) * UINT64_C(0xD1342543DE82EF95);
        text_add(&text, "%s(", number > start ? ", " : "");
        RELATIONS[table->relation].make(&row);
        text_add(&text, ")");
    }
    text_add(&text, "]");
    return text.data;
}

static const char *one_row(const Table *table, char sign, unsigned number) {
    return statement(table, sign, number, number + 1, 1);
}

static void add_writes(Data *data, const Table *table) {
    Region *region = table->drawn->region;
    const char *relation = RELATIONS[table->relation].name;
    unsigned count = table->first.count;
    if (count == 1) {
        const char *raise = region_printf(region, "%s\n%s", one_row(table, '-', 0), one_row(table, '+', 1));
        const char *lower = region_printf(region, "%s\n%s", one_row(table, '-', 1), one_row(table, '+', 0));
        APPEND(region, data->writes, (Write){relation, raise, lower, false});
        return;
    }
    APPEND(region, data->writes,
           (Write){relation, one_row(table, '+', count), one_row(table, '-', count), false});
    for (unsigned number = 0; number < MARKS; number += 7)
        APPEND(region, data->writes,
               (Write){relation, one_row(table, '-', number), one_row(table, '+', number), false});
    if (RELATIONS[table->relation].divisor != 0)
        APPEND(region, data->writes,
               (Write){relation, statement(table, '-', 0, count, 20), statement(table, '+', 0, count, 20),
                       true});
}

static bool is_read(const Case *drawn, const char *relation) {
    Region *region = drawn->region;
    const char *text = region_printf(region, "%s%s", drawn->rules, drawn->query);
    return strstr(text, region_printf(region, " %s(", relation)) != NULL ||
           strstr(text, region_printf(region, "!%s(", relation)) != NULL;
}

Data data_make(const Case *drawn, unsigned size) {
    Region *region = drawn->region;
    Data data = {0};
    Text facts = text_make(region), skews = text_make(region);
    /* Joins suffer most where the same nodes are busy in every relation. */
    uint64_t case_dice = ~drawn->seed, shared_skew = sim_random(&case_dice);
    bool shares_skew = sim_random(&case_dice) % 2 == 0;
    for (size_t i = 0; i < COUNT_OF(RELATIONS); i++) {
        if (!is_read(drawn, RELATIONS[i].name)) continue;
        uint64_t dice = drawn->seed * COUNT_OF(RELATIONS) + i;
        unsigned count = RELATIONS[i].divisor != 0 ? size / RELATIONS[i].divisor : RELATIONS[i].fixed_count;
        Table table = {drawn, i, {.count = count, .size = size, .nodes = size / 4}};
        table.first.dice = sim_random(&dice);
        table.first.skew = (shares_skew ? shared_skew : sim_random(&dice)) % SKEWS;
        text_add(&facts, "%s\n", statement(&table, '+', 0, count, 1));
        if (RELATIONS[i].skews != NULL)
            text_add(&skews, "%s%s: %s", skews.length > 0 ? "; " : "", RELATIONS[i].name,
                     RELATIONS[i].skews[table.first.skew]);
        data.rows += count;
        add_writes(&data, &table);
    }
    data.facts = facts.data;
    data.skews = skews.data;
    return data;
}
