#include "source/pgoutput.h"

#include "base/scan.h"

enum { CELLS_MAX = 1600, NOT_FOLLOWED = UINT8_MAX };

typedef struct {
    const SourceTable *table;
    size_t cell_count; /* 0 until a Relation message has come. */
    uint8_t columns[CELLS_MAX];
} CellLayout;

static Bytes oid_key(const uint32_t *oid) { return (Bytes){(const char *)oid, sizeof *oid}; }

Status decoder_init(Decoder *decoder, Memory *memory, const SourceTables *tables) {
    *decoder = (Decoder){tables, arena_make(memory), .layouts = map_make(memory)};
    EACH_ITEM(table, tables->tables, const SourceTable) {
        CellLayout *layout = ARENA_NEW(&decoder->arena, CellLayout);
        TRY_ALLOC(layout);
        layout->table = table;
        TRY(map_put(&decoder->layouts, oid_key(&table->oid), layout));
    }
    return ENTAIL_OK;
}

void decoder_free(Decoder *decoder) {
    LIST_FREE(decoder->arena.memory, decoder->transactions);
    map_free(&decoder->layouts);
    arena_free(&decoder->arena);
}

/* NULL for a table that the publication has and the source does not. */
static CellLayout *read_table(const Decoder *decoder, WireReader *message) {
    uint32_t oid = (uint32_t)wire_number(message, 4);
    return map_get(&decoder->layouts, oid_key(&oid));
}

static Status not_understood(Error *err) {
    return error_set(err, ENTAIL_UNSUPPORTED, "Postgres sent a message that is not understood");
}

static Status take_relation(const Decoder *decoder, WireReader *message, Error *err) {
    CellLayout *layout = read_table(decoder, message);
    if (layout == NULL) return ENTAIL_OK;
    const SourceTable *table = layout->table;
    take_until(&message->rest, '\0'); /* Its schema, name and replica identity. */
    take_until(&message->rest, '\0');
    wire_bytes(message, 1);
    size_t count = wire_number(message, 2), found = 0;
    if (count > CELLS_MAX) return not_understood(err);
    for (layout->cell_count = 0; layout->cell_count < count; layout->cell_count++) {
        wire_bytes(message, 1); /* Under REPLICA IDENTITY FULL, this would call every column a key. */
        Bytes name = take_until(&message->rest, '\0');
        uint64_t type = wire_number(message, 8) >> 32;
        size_t i = 0;
        while (i < table->columns.count && !bytes_equal(name, bytes_of(table->columns.items[i].name))) i++;
        bool is_followed = i < table->columns.count && table->columns.items[i].type == type;
        layout->columns[layout->cell_count] = is_followed ? (uint8_t)i : NOT_FOLLOWED;
        found += is_followed;
    }
    return found == table->columns.count
               ? ENTAIL_OK
               : error_set(err, SOURCE_CHANGED, "the columns of %s have changed", table->quoted);
}

static Word *add_row(const Decoder *decoder, const CellLayout *layout, Batch *batch, RowOperation operation) {
    return batch_add(batch, (size_t)(layout->table - decoder->tables->tables.items), operation);
}

static Status read_row(const Decoder *decoder, const CellLayout *layout, WireReader *message, Batch *batch,
                       RowOperation operation, Error *err) {
    const SourceTable *table = layout->table;
    bool only_key = operation == ROW_OLD_KEY || operation == ROW_DELETE;
    if (layout->cell_count == 0 || wire_number(message, 2) != layout->cell_count) return not_understood(err);
    Word *row = add_row(decoder, layout, batch, operation);
    TRY_ALLOC(row);
    for (size_t cell = 0; cell < layout->cell_count; cell++) {
        uint64_t kind = wire_number(message, 1);
        Bytes text = kind == 't' ? wire_bytes(message, wire_number(message, 4)) : (Bytes){0};
        uint8_t i = layout->columns[cell];
        if (message->failed || (kind != 't' && kind != 'n' && kind != 'u')) return not_understood(err);
        if (i == NOT_FOLLOWED || kind == 'n' || (only_key && !table->columns.items[i].is_key)) continue;
        if (kind == 'u')
            row[i] = VALUE_UNCHANGED;
        else
            TRY(batch_convert(batch, table, &table->columns.items[i], text, &row[i], err));
    }
    return ENTAIL_OK;
}

static Status take_change(const Decoder *decoder, WireReader *message, Batch *batch, RowOperation operation,
                          Error *err) {
    const CellLayout *layout = read_table(decoder, message);
    if (layout == NULL) return ENTAIL_OK;
    bool is_old = wire_number(message, 1) != 'N';
    if (is_old && operation == ROW_UPDATE) {
        TRY(read_row(decoder, layout, message, batch, ROW_OLD_KEY, err));
        wire_bytes(message, 1);
    }
    return read_row(decoder, layout, message, batch, operation, err);
}

static Status take_truncate(const Decoder *decoder, WireReader *message, Batch *batch) {
    uint64_t count = wire_number(message, 4);
    for (wire_bytes(message, 1); count > 0 && !message->failed; count--) {
        const CellLayout *layout = read_table(decoder, message);
        if (layout != NULL) TRY_ALLOC(add_row(decoder, layout, batch, ROW_TRUNCATE));
    }
    return ENTAIL_OK;
}

Status decoder_take(Decoder *decoder, WireReader *message, Batch *batch, Error *err) {
    switch (wire_number(message, 1)) {
    case 'B':
        wire_bytes(message, 16); /* The commit's position and time. */
        decoder->in_transaction = true;
        TRY_ALLOC(LIST_PUSH(decoder->arena.memory, decoder->transactions, (uint32_t)wire_number(message, 4)));
        break;
    case 'C':
        wire_bytes(message, 9); /* Flags, and where the commit starts. */
        decoder->in_transaction = false;
        decoder->committed = wire_number(message, 8);
        decoder->committed_at_us = (int64_t)wire_number(message, 8);
        break;
    case 'R': TRY(take_relation(decoder, message, err)); break;
    case 'I': TRY(take_change(decoder, message, batch, ROW_INSERT, err)); break;
    case 'U': TRY(take_change(decoder, message, batch, ROW_UPDATE, err)); break;
    case 'D': TRY(take_change(decoder, message, batch, ROW_DELETE, err)); break;
    case 'T': TRY(take_truncate(decoder, message, batch)); break;
    case 'Y': /* A type, an origin or an application's message. */
    case 'O':
    case 'M': break;
    default: return not_understood(err);
    }
    return message->failed ? not_understood(err) : ENTAIL_OK;
}
