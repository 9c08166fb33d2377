#include "record/record.h"

#include "lang/text.h"
#include "relation/vector_entries.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "floats are stored as they lie in memory");

void record_number(Buffer *out, uint64_t number) {
    enum { NUMBER_BYTES_MAX = 10 };
    if (out->capacity - out->length < NUMBER_BYTES_MAX && buffer_reserve(out, NUMBER_BYTES_MAX) == NULL)
        return;
    char *end = out->data + out->length;
    for (; number >= 0x80; number >>= 7) *end++ = (char)(number | 0x80);
    *end++ = (char)number;
    out->length = (size_t)(end - out->data);
}

void record_text(Buffer *out, Bytes text) {
    record_number(out, text.length);
    buffer_append(out, text.data, text.length);
}

void record_reserve(Buffer *out, uint64_t last_revision) {
    record_number(out, RECORD_RESERVE);
    record_number(out, last_revision);
}

void record_checkpoint(Buffer *out, uint64_t last_graph_id) {
    record_number(out, RECORD_CHECKPOINT);
    record_number(out, last_graph_id);
}

void record_graph(Buffer *out, uint64_t id, uint64_t revision, const char *name) {
    record_number(out, RECORD_GRAPH);
    record_number(out, id);
    record_number(out, revision);
    record_text(out, bytes_of(name));
}

void record_drop_graph(Buffer *out, uint64_t id) {
    record_number(out, RECORD_DROP_GRAPH);
    record_number(out, id);
}

void record_commit(Buffer *out, uint64_t graph_id, uint64_t revision) {
    record_number(out, RECORD_COMMIT);
    record_number(out, graph_id);
    record_number(out, revision);
}

static void put_settings(Buffer *out, const Settings *settings) {
    record_number(out, settings->count);
    for (size_t i = 0; i < settings->count; i++) {
        const Setting *setting = settings->items[i];
        record_number(out, setting->kind);
        record_text(out, bytes_of(setting->name));
        record_number(out, setting->column_count);
        for (uint32_t j = 0; j < setting->column_count; j++) record_number(out, setting->columns[j]);
        record_number(out, setting->number_count);
        for (uint32_t j = 0; j < setting->number_count; j++) record_number(out, setting->numbers[j]);
    }
}

void record_graph_settings(Buffer *out, const Catalog *catalog) {
    record_number(out, ENTRY_GRAPH_SETTINGS);
    put_settings(out, &catalog->settings);
}

void record_declarations(Buffer *out, const Declarations *declarations) {
    record_number(out, declarations->count);
    for (size_t i = 0; i < declarations->count; i++) record_text(out, declarations->items[i]->program->text);
}

void record_types(Buffer *out, const Catalog *catalog) {
    record_number(out, ENTRY_TYPES);
    record_declarations(out, &catalog->types);
}

void record_relation(Buffer *out, const Relation *relation) {
    record_number(out, ENTRY_RELATION);
    record_text(out, bytes_of(relation->name));
    record_number(out, relation->arity);
    record_number(out, (relation->has_facts ? RELATION_HAS_FACTS : 0U) |
                           (relation->is_rule ? RELATION_IS_RULE : 0U));
    record_text(out, relation->schema != NULL ? relation->schema->text : bytes_of(""));
    record_declarations(out, &relation->clauses);
    if (relation->settings.count == 0) return;
    record_number(out, ENTRY_SETTINGS);
    record_text(out, bytes_of(relation->name));
    put_settings(out, &relation->settings);
}

void record_drop_relation(Buffer *out, const char *name) {
    record_number(out, ENTRY_DROP_RELATION);
    record_text(out, bytes_of(name));
}

/* Its scale, doubled and with 1 added if it is negative, and then the low and the high half of its size. */
static void record_decimal(Buffer *out, Datum datum) {
    Wide coefficient = decimal_in(datum).coefficient;
    Wide size = coefficient < 0 ? -coefficient : coefficient;
    record_number(out, 2 * datum.scale + (coefficient < 0));
    record_number(out, (uint64_t)size);
    record_number(out, (uint64_t)(size >> 64));
}

void record_value(Buffer *out, Datum datum) {
    switch (datum.type) {
    case TYPE_NULL: record_number(out, STORED_NULL); return;
    case TYPE_BOOL: record_number(out, datum.truth ? STORED_TRUE : STORED_FALSE); return;
    case TYPE_INT:
        record_number(out, STORED_INT);
        record_number(out,
                      datum.integer < 0 ? ~((uint64_t)datum.integer << 1) : (uint64_t)datum.integer << 1);
        return;
    case TYPE_FLOAT:
        record_number(out, datum.digits != NULL ? STORED_DIGITS : STORED_FLOAT);
        buffer_append(out, &datum.real, sizeof datum.real);
        if (datum.digits != NULL) record_text(out, (Bytes){datum.digits, strlen(datum.digits) + 1});
        return;
    case TYPE_DECIMAL:
        record_number(out, STORED_DECIMAL);
        record_decimal(out, datum);
        return;
    case TYPE_STRING: record_number(out, STORED_STRING); break;
    case TYPE_VECTOR: record_number(out, STORED_VECTOR); break;
    case TYPE_QVECTOR: record_number(out, STORED_QVECTOR); break;
    }
    record_text(out, datum_content(datum));
}

void record_values(Buffer *out, const Value *row, size_t width) {
    for (size_t i = 0; i < width; i++) record_value(out, value_datum(row[i]));
}

void record_chosen_rows_of(Buffer *out, const Store *store, const Tree *roots, const Relation *relation,
                           const Tree *rows, Value id) {
    for (size_t i = 0; i < relation->settings.count; i++) {
        const Setting *index = relation->settings.items[i];
        const Word *row =
            index->kind == SETTING_INDEX ? index_chosen_row(store, roots, index, rows, id) : NULL;
        if (row == NULL) continue;
        record_number(out, ENTRY_CHOSEN_ROW);
        record_text(out, bytes_of(relation->name));
        record_text(out, bytes_of(index->name));
        record_values(out, row, relation->arity);
    }
}

void record_rows_begin(RowRecorder *recorder, Buffer *out, const char *name, size_t arity) {
    recorder->out = out;
    recorder->arity = arity;
    recorder->inserted = recorder->deleted = 0;
    record_number(out, ENTRY_ROWS);
    record_text(out, bytes_of(name));
}

static void put_waiting_row(const RowRecorder *recorder, uint64_t nth) {
    const Value *row = recorder->waiting[nth % ROWS_WAITING].row;
    record_number(recorder->out, recorder->waiting[nth % ROWS_WAITING].inserted ? ROW_INSERTED : ROW_DELETED);
    for (size_t i = 0; i < recorder->arity; i++) record_value(recorder->out, value_datum(row[i]));
}

void record_row(RowRecorder *recorder, const Value *row, bool inserted) {
    uint64_t nth = recorder->inserted + recorder->deleted;
    values_prefetch(row, recorder->arity);
    if (nth >= ROWS_WAITING) put_waiting_row(recorder, nth - ROWS_WAITING);
    recorder->waiting[nth % ROWS_WAITING].row = row;
    recorder->waiting[nth % ROWS_WAITING].inserted = inserted;
    *(inserted ? &recorder->inserted : &recorder->deleted) += 1;
}

void record_rows_end(RowRecorder *recorder) {
    uint64_t count = recorder->inserted + recorder->deleted;
    for (uint64_t nth = count > ROWS_WAITING ? count - ROWS_WAITING : 0; nth < count; nth++)
        put_waiting_row(recorder, nth);
    record_number(recorder->out, ROWS_END);
}

void record_notices(Buffer *out, const void *origin, bool rules_changed, const Change *changes,
                    size_t count) {
    record_number(out, ENTRY_NOTICES);
    record_number(out, (uintptr_t)origin);
    record_number(out, rules_changed);
    record_number(out, count);
    EACH(change, changes, count, const Change) {
        record_number(out, change->kind);
        record_text(out, bytes_of(change->operation));
        record_text(out, bytes_of(change->subject));
        record_number(out, change->count);
    }
}

static Bytes take(RecordReader *reader, uint64_t length) {
    reader->failed |= length > reader->rest.length;
    if (reader->failed) return bytes_of("");
    Bytes taken = {reader->rest.data, length};
    reader->rest = (Bytes){taken.data + length, reader->rest.length - length};
    return taken;
}

uint64_t read_number(RecordReader *reader) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        unsigned char byte = (unsigned char)take(reader, 1).data[0];
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) return reader->failed ? 0 : number;
    }
    reader->failed = true;
    return 0;
}

Bytes read_bytes(RecordReader *reader) { return take(reader, read_number(reader)); }

Bytes read_text(RecordReader *reader) {
    Bytes text = read_bytes(reader);
    reader->failed |= find_invalid_utf8(text) != NULL;
    return reader->failed ? bytes_of("") : text;
}

static void read_name_or_empty(RecordReader *reader, char *name, size_t max_length) {
    Bytes text = read_text(reader);
    reader->failed |= text.length > max_length || memchr(text.data, 0, text.length) != NULL;
    size_t length = reader->failed ? 0 : text.length;
    memcpy(name, text.data, length);
    name[length] = '\0';
}

void read_name(RecordReader *reader, char *name, size_t max_length) {
    read_name_or_empty(reader, name, max_length);
    reader->failed |= name[0] == '\0';
}

static uint32_t read_at_most(RecordReader *reader, uint32_t limit) {
    uint64_t number = read_number(reader);
    reader->failed |= number > limit;
    return reader->failed ? 0 : (uint32_t)number;
}

Status read_settings(RecordReader *reader, Memory *memory, uint32_t arity, Settings *settings) {
    for (uint64_t count = read_number(reader); count > 0 && !reader->failed; count--) {
        char name[SETTING_NAME_BYTES_MAX + 1];
        uint32_t columns[ARITY_MAX];
        uint64_t numbers[SETTING_NUMBERS_MAX];
        Setting setting = {(SettingKind)read_at_most(reader, UINT8_MAX), name, columns, .numbers = numbers};
        read_name_or_empty(reader, name, SETTING_NAME_BYTES_MAX);
        setting.column_count = read_at_most(reader, ARITY_MAX);
        for (uint32_t i = 0; i < setting.column_count; i++) columns[i] = read_at_most(reader, ARITY_MAX);
        setting.number_count = read_at_most(reader, SETTING_NUMBERS_MAX);
        for (uint32_t i = 0; i < setting.number_count; i++) numbers[i] = read_number(reader);
        reader->failed |= !setting_is_well_formed(&setting, arity);
        if (!reader->failed) TRY(settings_put(memory, settings, &setting));
    }
    return ENTAIL_OK;
}

Status read_declarations(RecordReader *reader, Memory *memory, const Catalog *catalog, Declarations *list,
                         Error *err) {
    for (uint64_t count = read_number(reader); count > 0 && !reader->failed; count--) {
        TRY_ALLOC(LIST_RESERVE(memory, *list, list->count + 1));
        TRY(declaration_parse(memory, catalog, read_text(reader), &list->items[list->count], err));
        list->count++;
    }
    return ENTAIL_OK;
}

static Datum read_vector(RecordReader *reader, Buffer *scratch) {
    Bytes content = read_bytes(reader);
    reader->failed |= content.length % sizeof(float) != 0;
    scratch->length = 0;
    buffer_append(scratch, content.data, content.length); /* For its alignment. */
    return datum_vector((const float *)(const void *)scratch->data, scratch->length / sizeof(float));
}

static Datum read_decimal(RecordReader *reader) {
    uint32_t head = read_at_most(reader, 2 * DECIMAL_DIGITS_MAX + 1);
    Wide size = read_number(reader);
    uint64_t high = read_number(reader);
    size |= (Wide)(high & INT64_MAX) << 64;
    Decimal decimal = {head % 2 != 0 ? -size : size, head / 2};
    reader->failed |= high > INT64_MAX || !decimal_is_valid(decimal);
    return reader->failed ? datum_null() : datum_decimal(decimal);
}

static Datum read_digits(RecordReader *reader, double real) {
    Bytes text = read_text(reader);
    reader->failed |= text.length == 0 || text.data[text.length - 1] != '\0';
    return (Datum){TYPE_FLOAT, .real = real, .digits = reader->failed ? NULL : text.data};
}

Datum read_value(RecordReader *reader, Buffer *scratch) {
    uint64_t type = read_number(reader);
    uint64_t bits = 0;
    double real = 0;
    Bytes content;
    switch (type) {
    case STORED_NULL: return datum_null();
    case STORED_FALSE:
    case STORED_TRUE: return datum_bool(type == STORED_TRUE);
    case STORED_INT:
        bits = read_number(reader);
        return datum_int((int64_t)((bits & 1) != 0 ? ~(bits >> 1) : bits >> 1));
    case STORED_DECIMAL: return read_decimal(reader);
    case STORED_DIGITS:
    case STORED_FLOAT:
        content = take(reader, sizeof real);
        if (content.length == sizeof real) memcpy(&real, content.data, sizeof real);
        return type == STORED_DIGITS ? read_digits(reader, real) : datum_float(real);
    case STORED_STRING: return datum_string(read_text(reader));
    case STORED_VECTOR: return read_vector(reader, scratch);
    case STORED_QVECTOR:
        content = read_bytes(reader);
        return datum_qvector((const int8_t *)content.data, content.length);
    default: reader->failed = true; return datum_null();
    }
}

RecordedNotice read_notice(RecordReader *reader) {
    RecordedNotice notice = {.kind = (ChangeKind)read_at_most(reader, CHANGE_SCHEMA)};
    notice.operation = read_text(reader);
    notice.subject = read_text(reader);
    notice.count = read_number(reader);
    return notice;
}

RecordedNotices read_notices(RecordReader *reader) {
    RecordedNotices notices = {.origin = read_number(reader)};
    notices.rules_changed = read_at_most(reader, 1) != 0;
    notices.count = read_number(reader);
    notices.list = *reader;
    for (uint64_t i = 0; i < notices.count && !reader->failed; i++) (void)read_notice(reader);
    return reader->failed ? (RecordedNotices){0} : notices;
}
