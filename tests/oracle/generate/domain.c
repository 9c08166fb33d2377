/* The dice, and the few values that one history is made of. */
#include <inttypes.h>

#include "generate/generator.h"

unsigned roll(Generator *generator, size_t sides) {
    ASSERT(sides > 0);
    uint64_t mixed = generator->dice += UINT64_C(0x9E3779B97F4A7C15);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94D049BB133111EB);
    return (unsigned)((mixed ^ mixed >> 31) % sides);
}

bool chance(Generator *generator, unsigned percent) { return roll(generator, 100) < percent; }

const char *one_of(Generator *generator, const char *choices) {
    size_t count = 1;
    for (const char *at = choices; *at != '\0'; at++) count += *at == '|';
    for (unsigned skipped = roll(generator, count); skipped > 0; skipped--)
        choices += strcspn(choices, "|") + 1;
    return region_text(generator->region, choices, strcspn(choices, "|"));
}

/* Their order as times is not their order as text. */
static const char TIMES[] =
    "\"2026-05-04T10:00:07Z\"|\"2026-05-04T10:00:07.250Z\"|\"2026-05-04T11:00:06+01:00\"|"
    "\"2026-05-04T10:00:07.2501Z\"|\"2026-05-04T05:00:07-05:00\"|\"2026-05-04\"";

static const char JSON_TEXTS[] = "\"[1, 2, 1.0]\"|\"[\\\"a\\\", null, [0], 2.5]\"|\"[]\"|\"[1\"|\"2\"|"
                                 "\"{\\\"a\\\": [0, 3], \\\"b\\\": true}\"";

/* Values that are easily taken for one another, or that go wrong together, stand in one entry. */
static const char *const KINDRED[] = {
    "1|2|3|null",
    "2|2.0",
    "1|1.0|true|\"1\"",
    "0|0.0|-0.0",
    "0|false|\"\"|null",
    "null|1|\"null\"",
    "-1|-2.5|2.5|10|9",
    "\"a\"|\"b\"|\"ab\"|\"é\"|\"a\\\"b\"",
    "true|false",
    "0.1|0.2|0.3|0.30000000000000004",
    "1|1.00000000001|2.00000000001|1e-11",
    "2251799813685246|2251799813685247|2251799813685247.0|-2251799813685249",
    "9007199254740992|9007199254740993|9007199254740992.0",
    "9223372036854775807|-9223372036854775808|9223372036854775808.0",
    "1e308|-1e308|1.7e308|5e-324|1e16",
    "[1.0, 2.0]|[0.1]|[]|[0.0]|[-0.0]",
    "\"Åsa\"|\"å\"|\"s\"",
    "\"e\u0301\"|\"é\"|\"e\"|\"Åß\"",
    TIMES,
    JSON_TEXTS,
};

static const char NUMBERS[] =
    "0|1|2|3|4|1|2|0.0|-0.0|1.0|2.0|0.5|1.5|-3|-7|9007199254740993|9007199254740992.0|"
    "9223372036854775807";

static const char AMOUNTS[] =
    "0|1|2|2|1.0|1.00|2.0|0.5|0.50|1.5|1.50|1.500|-2.25|0.10|0.20|0.3|12345.67|0.00";

static void add_distinct(Generator *generator, Script *domain, const char *value) {
    for (size_t i = 0; i < domain->count; i++)
        if (strcmp(domain->items[i], value) == 0) return;
    APPEND(generator->region, *domain, value);
}

static Script choose_domain(Generator *generator, size_t size, bool mixed) {
    Script domain = {0};
    while (domain.count < size) {
        if (!mixed || chance(generator, 30)) {
            add_distinct(generator, &domain, region_printf(generator->region, "%u", roll(generator, size)));
            continue;
        }
        const char *kindred = generator->has_decimals ? AMOUNTS
                              : generator->is_numeric
                                  ? NUMBERS
                                  : KINDRED[roll(generator, chance(generator, 40) ? 4 : COUNT_OF(KINDRED))];
        for (int i = 0; i < 3 && domain.count < size; i++)
            add_distinct(generator, &domain, one_of(generator, kindred));
    }
    return domain;
}

/* Each is ascending. Large numbers lie where ints leave a word, where floats skip ints, and where ints end.
 */
static const char *const POINT_POOLS[] = {
    [POINTS_NUMBERS] = "-3|-2.5|-1|-1.0|-0.5|0|0.0|0.1|0.30000000000000004|1|1.0|1.5|2|2.0|3|3.0|4|4.5|6",
    [POINTS_LARGE] =
        "-1e308|-9223372036854775808|-9007199254740993|-2251799813685249|-2251799813685248|-1|0|2|"
        "2251799813685246|2251799813685247|2251799813685247.5|2251799813685248|9007199254740992|"
        "9007199254740992.0|9007199254740993|9007199254740994.0|9223372036854775806|"
        "9223372036854775807|9223372036854775808.0|1.7e308",
    [POINTS_STRINGS] =
        "\"\"|\"A\"|\"AB\"|\"Ab\"|\"a\"|\"a b\"|\"aB\"|\"ab\"|\"abc\"|\"abcdefgh\"|\"abcdefghi\"|"
        "\"ac\"|\"aé\"|\"b\"|\"ba\"|\"É\"|\"é\"|\"éa\"|\"ê\"",
};

static void choose_points(Generator *generator) {
    Region *region = generator->region;
    PointKind kind = generator->point_kind;
    unsigned percent = generator->is_crowded ? 100 : kind == POINTS_TIMES ? 40 : 50;
    const char *pool = kind < COUNT_OF(POINT_POOLS) ? POINT_POOLS[kind] : NULL;
    int64_t first = kind == POINTS_TIMES ? CLOCK_START_MS - 6 : -2;
    int64_t end = first + (kind == POINTS_TIMES || generator->is_crowded ? 32 : 14);
    for (int64_t point = first; pool == NULL && point < end; point++)
        if (point == first || chance(generator, percent))
            APPEND(region, generator->points, region_printf(region, "%" PRId64, point));
    for (const char *at = pool; at != NULL && *at != '\0'; at += *at == '|') {
        size_t length = strcspn(at, "|");
        if (at == pool || chance(generator, percent))
            APPEND(region, generator->points, region_text(region, at, length));
        at += length;
    }
    for (int i = 0; i < 3 && chance(generator, 50); i++)
        add_distinct(
            generator, &generator->points,
            one_of(generator, kind == POINTS_TIMES
                                  ? "null|1800000000004.0|1800000000007.5|\"a\"|0|9223372036854775807"
                                  : "null|null|true|\"a\"|2.0|2.5|3|9007199254740993|[1.0]"));
}

void choose_domains(Generator *generator) {
    generator->is_numeric = chance(generator, 40);
    generator->has_decimals = generator->is_numeric && chance(generator, 35);
    size_t size = 3 + roll(generator, chance(generator, 10) ? 6 : 3);
    generator->nodes = choose_domain(generator, size, chance(generator, 55));
    size = 4 + roll(generator, 4);
    generator->values = choose_domain(generator, size, chance(generator, 85));
    if (chance(generator, 30)) add_distinct(generator, &generator->values, "null");
    generator->has_logic = chance(generator, 45);
    generator->has_names = chance(generator, 35);
    for (int i = 0; i < 2 && generator->has_logic && !generator->is_numeric && chance(generator, 40); i++)
        add_distinct(generator, &generator->values, one_of(generator, JSON_TEXTS));
    generator->has_points = chance(generator, 55);
    generator->is_crowded = generator->has_points && chance(generator, 4);
    generator->point_kind = !generator->has_points  ? POINTS_NUMBERS
                            : chance(generator, 28) ? POINTS_TIMES
                                                    : roll(generator, POINTS_TIMES);
    choose_points(generator);
}

static const char *constant(Generator *generator, char kind) {
    if (kind == 'c') return one_of(generator, "0|1|1|2|2|3|5|2.0|0.5|0.0");
    if (kind == 't') return one_of(generator, TIMES);
    if (kind == 'j') return one_of(generator, JSON_TEXTS);
    if (kind == 'i') return one_of(generator, "0|1|2|3");
    if (kind == 'p')
        return one_of(generator, "\"a\"|\"a\"|\"ab\"|\"ab\"|\"\"|\"A\"|\"b\"|\"é\"|\"abcdefgh\"|\"c\"");
    if (kind == 'l' || kind == 'h') {
        size_t count = generator->points.count, inward = roll(generator, count / 2 + 2) % count;
        return generator->points.items[kind == 'l' ? inward : count - 1 - inward];
    }
    const Script *domain = kind == 'n'   ? &generator->nodes
                           : kind == 'x' ? &generator->points
                                         : &generator->values;
    return domain->items[roll(generator, domain->count)];
}

const char *fill_constants(Generator *generator, const char *text) {
    Text filled = text_make(generator->region);
    for (const char *mark; (mark = strchr(text, '@')) != NULL; text = mark + 2)
        text_add(&filled, "%.*s%s", (int)(mark - text), text, constant(generator, mark[1]));
    text_add(&filled, "%s", text);
    return filled.data;
}
