#include "relation/describe.h"

#include <stdio.h>

#include "lang/number.h"
#include "value/print.h"

enum { SHOWN_ROW_BYTES_MAX = 240 };

const char *column_name(const Relation *relation, uint32_t column, char plain[PLAIN_NAME_BYTES]) {
    if (relation->schema != NULL) return relation->schema->statement->columns[column].name;
    (void)snprintf(plain, PLAIN_NAME_BYTES, "col%u", column);
    return plain;
}

void describe_column(Buffer *out, const Relation *relation, uint32_t column) {
    char plain[PLAIN_NAME_BYTES];
    buffer_text(out, column_name(relation, column, plain));
}

void describe_row(Buffer *out, const Relation *relation, const Word *row) {
    buffer_printf(out, "%s(", relation->name);
    size_t end = out->length + SHOWN_ROW_BYTES_MAX;
    for (uint32_t i = 0; i < relation->arity && out->length <= end; i++) {
        if (i > 0) buffer_text(out, ", ");
        print_literal(out, value_datum(row[i]));
    }
    if (out->length > end) {
        while (((unsigned char)out->data[end] & 0xC0) == 0x80) end--; /* Not inside a character. */
        out->length = end;
        buffer_text(out, "...");
    }
    buffer_byte(out, ')');
}

Status fail_with_text(Error *err, Status status, Buffer *text) {
    if (!text->failed) error_set(err, status, "%.*s", BYTES_ARG(buffer_bytes(text)));
    buffer_free(text);
    return status;
}

void describe_key(Buffer *out, const Relation *relation) {
    buffer_text(out, relation->name);
    const Setting *key = relation_setting(relation, SETTING_KEY);
    const Setting *version = relation_setting(relation, SETTING_VERSION);
    for (uint32_t i = 0; i < key->column_count; i++) {
        buffer_text(out, i > 0 ? ", " : "(");
        describe_column(out, relation, key->columns[i]);
    }
    buffer_text(out, version != NULL ? ") version " : ")");
    if (version != NULL) describe_column(out, relation, version->columns[0]);
    if (version == NULL || version->number_count == 0) return;
    buffer_text(out, " keep ");
    print_duration(out, version->numbers[0]);
}

void describe_expiry(Buffer *out, const Relation *relation) {
    buffer_printf(out, "%s ", relation->name);
    describe_column(out, relation, relation_setting(relation, SETTING_EXPIRY)->columns[0]);
}
