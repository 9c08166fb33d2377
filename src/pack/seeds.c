#include "pack/seeds.h"

#include <math.h>

#include "lang/resolve.h"
#include "value/print.h"

/* A relation that the pack inserts into, as it was before the change. */
typedef struct {
    uint32_t *key; /* The columns that tell its rows apart: all, unless it has a key. */
    uint32_t key_count, arity;
    bool exists;
    Map rows; /* From the text of a key to that of its row, as Bytes. */
} SeedTarget;

static Arena *arena_of(const Seeds *seeds) { return &seeds->transaction->record->arena; }

/* A column may store 1 as 1.0, or 2.50 as 2.5, and the seed must still be known. A decimal that no float
 * spells stays as it is, so that it is never taken for another. */
static Datum plainest_number(Datum value) {
    if (value.type == TYPE_DECIMAL) {
        Decimal exact = decimal_trim(decimal_in(value)), nearest;
        double real = decimal_to_float(exact);
        if (exact.scale == 0 || !decimal_of_float(real, &nearest) || decimal_compare(nearest, exact) != 0)
            return datum_decimal(exact);
        value = datum_float(real);
    }
    if (value.type == TYPE_FLOAT) value = datum_float(value.real); /* Without its written digits. */
    bool is_whole = value.type == TYPE_FLOAT && fabs(value.real) < 0x1p63 && value.real == trunc(value.real);
    return is_whole ? datum_int((int64_t)value.real) : value;
}

/* As in item("a", 1). `columns` picks `count` of the row's values; NULL picks the first. */
static Status fact_text(Seeds *seeds, const char *relation, const Datum *row, const uint32_t *columns,
                        uint32_t count, Bytes *out) {
    Buffer text = buffer_make(arena_of(seeds)->memory);
    buffer_printf(&text, "%s(", relation);
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0) buffer_text(&text, ", ");
        print_literal(&text, plainest_number(row[columns != NULL ? columns[i] : i]));
    }
    buffer_byte(&text, ')');
    *out = buffer_move(&text, arena_of(seeds));
    return out->data != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

/* The start of a fact's text that the maps know it by. A seed stays one when a column of nulls is added. */
static Bytes identity(Bytes fact) {
    fact.length -= bytes_end_with(fact, ")");
    while (bytes_end_with(fact, ", null")) fact.length -= strlen(", null");
    return fact;
}

Status seeds_begin(Seeds *seeds, PackTransaction *transaction, const char *name) {
    Memory *memory = transaction->record->arena.memory;
    *seeds = (Seeds){transaction, name, map_make(memory), map_make(memory), map_make(memory)};
    RecordRows *facts = &transaction->record->rows[RECORD_FACT];
    for (size_t i = 0; i < facts->count; i++) {
        RecordRow *row = &facts->items[i];
        TRY(map_put(bytes_equal(row->cells[0], bytes_of(name)) ? &seeds->own : &seeds->others,
                    identity(row->cells[2]), row));
    }
    return ENTAIL_OK;
}

void seeds_free(Seeds *seeds) {
    MAP_EACH(target, &seeds->targets, SeedTarget) map_free(&target->rows);
    map_free(&seeds->targets);
    map_free(&seeds->own);
    map_free(&seeds->others);
}

/* The key that the pack declares, or else the one that is there. Columns that do not fit are skipped,
 * since the commit refuses them. */
static void find_key(const Pack *pack, const Relation *relation, SeedTarget *target) {
    const Statement *key = pack_statement(pack, COMMAND_KEY, relation->name);
    const Setting *stored = key == NULL ? relation_setting(relation, SETTING_KEY) : NULL;
    for (uint32_t column = 0; column < target->arity; column++) {
        bool is_of_key = key != NULL ? key->off : stored == NULL;
        for (uint32_t i = 0; stored != NULL && i < stored->column_count; i++)
            is_of_key |= stored->columns[i] == column;
        for (uint32_t i = 0; key != NULL && i < key->key_count; i++)
            is_of_key |= pack_names_column(pack, relation->name, key->key[i], column);
        if (is_of_key) target->key[target->key_count++] = column;
    }
}

static Status index_rows(Seeds *seeds, const Relation *relation, SeedTarget *target, Error *err) {
    Facts stored;
    TRY(record_read_facts(seeds->transaction->record, relation, &stored, err));
    for (size_t i = 0; i < stored.row_count; i++) {
        Datum row[ARITY_MAX];
        for (uint32_t j = 0; j < target->arity; j++)
            row[j] = j < stored.arity ? stored.values[i * stored.arity + j] : datum_null();
        Bytes key, *whole = ARENA_NEW(arena_of(seeds), Bytes);
        TRY_ALLOC(whole);
        TRY(fact_text(seeds, relation->name, row, NULL, target->arity, whole));
        *whole = identity(*whole);
        TRY(fact_text(seeds, relation->name, row, target->key, target->key_count, &key));
        TRY(map_put(&target->rows, key, whole));
    }
    return ENTAIL_OK;
}

static Status find_target(Seeds *seeds, const Pack *pack, const char *name, SeedTarget **out, Error *err) {
    if ((*out = map_get(&seeds->targets, bytes_of(name))) != NULL) return ENTAIL_OK;
    Arena *arena = arena_of(seeds);
    SeedTarget *target = *out = ARENA_NEW(arena, SeedTarget);
    TRY_ALLOC(target);
    target->rows = map_make(arena->memory);
    TRY(map_put(&seeds->targets, bytes_of(name), target));
    const Relation *relation = catalog_find(seeds->transaction->record->catalog, name);
    target->exists = relation_is_stored(relation);
    if (!target->exists) return pack_transaction_expect(seeds->transaction, name);
    const Statement *schema = pack_statement(pack, STATEMENT_SCHEMA, name); /* It may add columns. */
    target->arity = schema != NULL && schema->arity > relation->arity ? schema->arity : relation->arity;
    TRY_ALLOC(target->key = ARENA_ARRAY(arena, uint32_t, target->arity));
    find_key(pack, relation, target);
    if (target->key_count < target->arity) TRY(pack_transaction_expect(seeds->transaction, name));
    return index_rows(seeds, relation, target, err);
}

/* The row that holds the same key, or NULL. */
static Status find_holder(Seeds *seeds, const SeedTarget *target, const Statement *insert, const Datum *row,
                          const Bytes **out) {
    *out = NULL;
    if (target->arity != insert->facts.arity) return ENTAIL_OK;
    Bytes key;
    TRY(fact_text(seeds, insert->name, row, target->key, target->key_count, &key));
    *out = map_get(&target->rows, key);
    return ENTAIL_OK;
}

/* A row with a computed value has no text before it runs, so it is not recorded and counts as the user's. */
static Status admit(Seeds *seeds, const SeedTarget *target, const Statement *insert, const Datum *row,
                    bool is_computed, bool *inserts) {
    const Bytes *holder;
    Bytes text;
    TRY(find_holder(seeds, target, insert, row, &holder));
    TRY(fact_text(seeds, insert->name, row, NULL, insert->facts.arity, &text));
    if (holder != NULL)
        *inserts = map_remove(&seeds->own, *holder) != NULL || map_get(&seeds->others, *holder) != NULL;
    else
        *inserts = !target->exists || is_computed || map_get(&seeds->own, identity(text)) == NULL;
    if (!*inserts || is_computed) return ENTAIL_OK;
    RecordRow *recorded = ARENA_NEW(arena_of(seeds), RecordRow);
    TRY_ALLOC(recorded);
    *recorded = (RecordRow){{bytes_of(seeds->name), bytes_of(insert->name), text}};
    return map_put(&seeds->own, identity(text), recorded);
}

static Status heading_in_pack(const void *context, Arena *arena, const char *relation, const Heading **out) {
    const Pack *pack = context;
    *out = NULL;
    EACH_ITEM(file, pack->rules, const RuleFile)
        EACH(schema, file->program->statements, file->program->count, const Statement)
            if (schema->kind == STATEMENT_SCHEMA && strcmp(schema->name, relation) == 0)
                return heading_of_schema(arena, schema, (Heading **)out);
    return ENTAIL_OK;
}

Status seeds_insert(Seeds *seeds, const Pack *pack, const Statement *insert, const char *file, Error *err) {
    TRY(statement_resolve(arena_of(seeds), &(Headings){heading_in_pack, pack, false}, insert, &insert, err));
    const Facts *all = &insert->facts;
    if (all->uneven_row != 0 || all->row_count == 0)
        return pack_transaction_add(seeds->transaction, insert, file);
    SeedTarget *target = NULL;
    TRY(find_target(seeds, pack, insert->name, &target, err));
    Statement kept = *insert;
    Facts *facts = &kept.facts;
    *facts = (Facts){.arity = all->arity, .listed = all->listed};
    TRY_ALLOC(facts->values = ARENA_ARRAY(arena_of(seeds), Datum, all->row_count * all->arity));
    for (size_t i = 0, next = 0; i < all->row_count; i++) {
        size_t first = next, start = i * all->arity, kept_start = facts->row_count * all->arity;
        while (next < all->computed.count && all->computed.items[next].index < start + all->arity) next++;
        bool inserts = false;
        TRY(admit(seeds, target, insert, all->values + start, next > first, &inserts));
        if (!inserts) continue;
        memcpy(facts->values + kept_start, all->values + start, all->arity * sizeof(Datum));
        facts->row_count++;
        for (; first < next; first++) {
            ComputedValue computed = all->computed.items[first];
            computed.index -= start - kept_start;
            TRY_ALLOC(ARENA_PUSH(arena_of(seeds), facts->computed, computed));
        }
    }
    return facts->row_count > 0 ? pack_transaction_add(seeds->transaction, &kept, file) : ENTAIL_OK;
}

Status seeds_list(Seeds *seeds, RecordRows *out) {
    MAP_EACH(row, &seeds->own, const RecordRow) TRY_ALLOC(ARENA_PUSH(arena_of(seeds), *out, *row));
    return ENTAIL_OK;
}

Status seeds_find(Seeds *seeds, const Relation *relation, Statement *delete, size_t *other_rows, Error *err) {
    Facts facts;
    TRY(record_read_facts(seeds->transaction->record, relation, &facts, err));
    size_t count = 0;
    for (size_t i = 0; seeds->own.count > 0 && i < facts.row_count; i++) {
        const Datum *row = facts.values + i * facts.arity;
        Bytes text;
        TRY(fact_text(seeds, relation->name, row, NULL, facts.arity, &text));
        text = identity(text);
        if (map_get(&seeds->own, text) != NULL && map_get(&seeds->others, text) == NULL)
            memmove(facts.values + count++ * facts.arity, row, facts.arity * sizeof(Datum));
    }
    *other_rows = facts.row_count - count;
    facts.row_count = count;
    *delete = (Statement){STATEMENT_DELETE, .source = bytes_of(""), .name = relation->name, .facts = facts};
    return ENTAIL_OK;
}
