#include "model/versions.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

#include "model/schema.h"

bool same_key(const Relation *relation, const Cell *a, const Cell *b) {
    for (uint32_t i = 0; i < relation->key_count; i++)
        if (!cell_same(a[relation->key[i] - 1], b[relation->key[i] - 1])) return false;
    return relation->key_count > 0;
}

typedef struct {
    int64_t seconds;
    double fraction;
} Instant;

/* It reads a date, alone or with a time to the second and perhaps a fraction and a zone. */
static bool read_instant(Context *context, Cell cell, Instant *out) {
    if (cell.type != TYPE_STRING || strspn(cell.content->data, "0123456789") < 4) return false;
    struct tm fields = {0};
    const char *rest = strptime(cell.content->data, "%Y-%m-%d", &fields);
    if (rest != NULL && (*rest == 'T' || *rest == ' ')) rest = strptime(rest + 1, "%H:%M:%S", &fields);
    *out = (Instant){0};
    if (rest != NULL && *rest == '.' && isdigit(rest[1])) {
        char *end = NULL;
        out->fraction = strtod(rest, &end);
        rest = end;
    }
    if (rest != NULL && *rest != '\0') rest = strptime(rest, "%z", &fields);
    if (rest == NULL || *rest != '\0')
        context_give_up(context, "a version that may be a time in a rare form");
    int64_t offset = fields.tm_gmtoff;
    out->seconds = timegm(&fields) - offset;
    return true;
}

bool is_newer(Context *context, const Relation *relation, const Cell *row, const Cell *other) {
    if (relation->version == 0) return false;
    Cell a = row[relation->version - 1], b = other[relation->version - 1];
    if (cell_is_number(a) && cell_is_number(b)) return cell_test(a, COMPARE_GREATER, b, WITH_LITERAL);
    Instant x, y;
    if (read_instant(context, a, &x) && read_instant(context, b, &y))
        return x.seconds != y.seconds ? x.seconds > y.seconds : x.fraction > y.fraction;
    bool is_later = cell_order(a, b) > 0;
    if (a.type == TYPE_STRING && b.type == TYPE_STRING &&
        is_later != (strverscmp(a.content->data, b.content->data) > 0))
        context_give_up(context, "versions whose digits may compare as numbers");
    return is_later;
}

bool is_late(Context *context, const Relation *relation, const Cell *row, int64_t now_ms) {
    for (const Tombstone *tombstone = relation->tombstones; tombstone != NULL; tombstone = tombstone->earlier)
        if (tombstone->until_ms > now_ms && same_key(relation, row, tombstone->row) &&
            !is_newer(context, relation, row, tombstone->row))
            return true;
    return false;
}

void versions_depart(Region *region, Relation *relation, const RowSet *rows) {
    if (relation->version == 0 || rows->count == 0) return;
    RowSet *all = rowset_copy(region, rows);
    if (relation->departed != NULL) rowset_add_all(all, relation->departed);
    relation->departed = all;
}

void versions_forget(Relation *relation) {
    relation->departed = NULL;
    relation->tombstones = NULL;
}

static bool is_alive(const Relation *relation, const Cell *row) {
    for (size_t i = 0; relation->facts != NULL && i < relation->facts->count; i++)
        if (same_key(relation, row, rowset_row(relation->facts, i))) return true;
    return false;
}

static void add_tombstone(Region *region, Relation *relation, const Cell *row, int64_t until_ms) {
    Tombstone *tombstone = NEW(region, Tombstone, 1);
    *tombstone = (Tombstone){row, until_ms, relation->tombstones};
    relation->tombstones = tombstone;
}

/* A key has one tombstone, that of its greatest version. */
static void bury(Context *context, Relation *relation, const Cell *row, int64_t now_ms, int64_t until_ms) {
    if (until_ms <= now_ms || is_late(context, relation, row, now_ms)) return;
    const Tombstone *former = relation->tombstones;
    for (relation->tombstones = NULL; former != NULL; former = former->earlier)
        if (!same_key(relation, row, former->row))
            add_tombstone(context->region, relation, former->row, former->until_ms);
    add_tombstone(context->region, relation, row, until_ms);
}

/* The row as the columns would now hold its numbers. */
static const Cell *retyped(Region *region, const Statement *schema, const Cell *former) {
    if (schema == NULL) return former;
    Cell *row = NEW(region, Cell, schema->arity);
    for (uint32_t i = 0; i < schema->arity; i++) {
        row[i] = cell_in_column(schema, i, former[i]);
        ColumnType type = schema->columns[i].type;
        if ((type == COLUMN_INT || type == COLUMN_TIMESTAMP) && row[i].type == TYPE_FLOAT &&
            row[i].real >= -0x1p63 && row[i].real < 0x1p63 && (double)(int64_t)row[i].real == row[i].real)
            row[i] = cell_int((int64_t)row[i].real);
    }
    return row;
}

static bool is_comparable(const Relation *relation, const Cell *row) {
    for (uint32_t i = 0; relation->schema != NULL && i <= relation->key_count; i++) {
        uint32_t column = (i < relation->key_count ? relation->key[i] : relation->version) - 1;
        Types type = cell_is_number(row[column]) ? MAY_NUMERIC : 1U << row[column].type;
        if (type != MAY_NULL && !(type & types_of_column(&relation->schema->columns[column]))) return false;
    }
    return true;
}

bool has_tombstones(const Relation *relation, int64_t now_ms, bool only_misfits) {
    for (const Tombstone *tombstone = relation->tombstones; tombstone != NULL; tombstone = tombstone->earlier)
        if (tombstone->until_ms > now_ms && !(only_misfits && is_comparable(relation, tombstone->row)))
            return true;
    return false;
}

void versions_follow_schema(Context *context, Relation *relation, int64_t now_ms) {
    for (const Tombstone *former = relation->tombstones; former != NULL; former = former->earlier) {
        const Cell *row = retyped(context->region, relation->schema, former->row);
        bury(context, relation, row, now_ms, former->until_ms);
    }
}

void versions_settle(Context *context, World *world) {
    for (Relation *held = world->relations; held < world->relations + context->name_count; held++) {
        const Tombstone *former = held->tombstones;
        const RowSet *departed = held->departed;
        versions_forget(held);
        for (; former != NULL; former = former->earlier)
            if (!is_alive(held, former->row) && former->until_ms > world->now_ms)
                add_tombstone(context->region, held, former->row, former->until_ms);
        if (departed != NULL && held->facts == NULL)
            world_set_facts(world, (unsigned)(held - world->relations),
                            rowset_new(context->region, departed->arity));
        for (size_t i = 0; departed != NULL && i < departed->count; i++) {
            const Cell *row = rowset_row(departed, i);
            const Cell *forms[] = {row, retyped(context->region, held->schema, row)};
            for (size_t j = 0; j < COUNT_OF(forms) && is_comparable(held, row); j++)
                if (!is_alive(held, forms[j]))
                    bury(context, held, forms[j], world->now_ms, world->now_ms + held->keep_ms);
        }
    }
}
