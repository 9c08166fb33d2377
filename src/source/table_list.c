#include "source/table_list.h"

#include "base/buffer.h"
#include "base/scan.h"
#include "lang/parse.h"
#include "lang/text.h"

typedef struct {
    Arena *arena;
    Bytes rest;
    Error *err;
} ListReader;

static Status fail_expected(const ListReader *reader, const char *wanted) {
    if (reader->rest.length == 0)
        return error_set(reader->err, ENTAIL_VALIDATION, "The list of tables ends where %s should come",
                         wanted);
    return error_set(reader->err, ENTAIL_VALIDATION, "In the list of tables, expected %s at '%.*s'", wanted,
                     BYTES_ARG(excerpt(reader->rest)));
}

static bool take_mark(ListReader *reader, const char *mark) {
    reader->rest = trim_bytes(reader->rest, " ");
    return take_one_of(&reader->rest, mark) != '\0';
}

static Bytes take_word(ListReader *reader) {
    Bytes *rest = &reader->rest;
    size_t length = 0;
    *rest = trim_bytes(*rest, " ");
    while (length < rest->length &&
           (is_word_byte(rest->data[length]) || (unsigned char)rest->data[length] > 127))
        length++;
    return take_bytes(rest, length);
}

static bool take_keyword(ListReader *reader, const char *keyword) {
    ListReader ahead = *reader;
    bool matches = find_word(take_word(&ahead), (const char *const[]){keyword, NULL}) == 0;
    if (matches) *reader = ahead;
    return matches;
}

static Status read_name(ListReader *reader, const char *wanted, const char **out) {
    Buffer name FREED_BY(buffer_free) = buffer_make(reader->arena->memory);
    if (take_mark(reader, "\"")) {
        for (bool goes_on = true; goes_on;) {
            if (memchr(reader->rest.data, '"', reader->rest.length) == NULL)
                return fail_expected(reader, "a name with a closing quote");
            Bytes part = take_until(&reader->rest, '"');
            goes_on = take_one_of(&reader->rest, "\"") != '\0';
            buffer_append(&name, part.data, part.length + goes_on);
        }
    } else {
        Bytes word = take_word(reader);
        EACH(letter, word.data, word.length, const char)
            buffer_byte(&name, (char)(is_upper(*letter) ? *letter | 0x20 : *letter));
    }
    TRY(buffer_status(&name));
    if (name.length == 0) return fail_expected(reader, wanted);
    TRY_ALLOC(*out = arena_text(reader->arena, buffer_bytes(&name)));
    return ENTAIL_OK;
}

static Status read_columns(ListReader *reader, ListedTable *table) {
    do {
        ListedColumn column = {0};
        TRY(read_name(reader, "a column", &column.name));
        column.as_text = take_keyword(reader, "as");
        if (column.as_text && !take_keyword(reader, "text")) return fail_expected(reader, "'text'");
        TRY_ALLOC(ARENA_PUSH(reader->arena, table->columns, column));
    } while (take_mark(reader, ","));
    return take_mark(reader, ")") ? ENTAIL_OK : fail_expected(reader, "',' or ')'");
}

char *name_as_word(Arena *arena, const char *name) {
    char *word = arena_printf(arena, "%s%s", is_digit(name[0]) ? "_" : "", name);
    size_t length = 0;
    for (const char *at = word; at != NULL && *at != '\0'; at++)
        if (!is_continuation_byte(*at)) word[length++] = (char)(is_word_byte(*at) ? *at : '_');
    if (word != NULL) word[length] = '\0';
    return word;
}

static Status read_relation(ListReader *reader, ListedTable *table) {
    bool is_given = take_keyword(reader, "as");
    char *relation =
        is_given ? arena_text(reader->arena, take_word(reader)) : name_as_word(reader->arena, table->name);
    TRY_ALLOC(table->relation = relation);
    if (!is_given && is_upper(relation[0])) relation[0] |= 0x20;
    Bytes name = bytes_of(relation);
    if (is_lower(relation[0]) && word_end(relation, text_end(name)) == text_end(name) &&
        name.length <= RELATION_NAME_BYTES_MAX && !name_is_built_in(name))
        return ENTAIL_OK;
    return error_set(
        reader->err, ENTAIL_VALIDATION,
        "'%.*s' cannot name a relation. After the table %s, write 'as' and a name that starts with a "
        "lower-case letter",
        BYTES_ARG(excerpt(name)), table->name);
}

static Status read_table(ListReader *reader, ListedTable *table) {
    TRY(read_name(reader, "a table", &table->name));
    if (take_mark(reader, ".")) {
        table->schema = table->name;
        TRY(read_name(reader, "a table", &table->name));
    }
    if (take_mark(reader, "(")) TRY(read_columns(reader, table));
    return read_relation(reader, table);
}

Status table_list_parse(Arena *arena, Bytes *text, TableList *out, Error *err) {
    ListReader reader = {arena, *text, err};
    do {
        ListedTable table = {.schema = "public", .name = ""};
        if (out->count == SOURCE_TABLES_MAX)
            return error_set(err, ENTAIL_VALIDATION, "A source may have at most %d tables",
                             SOURCE_TABLES_MAX);
        TRY(read_table(&reader, &table));
        EACH_ITEM(other, *out, const ListedTable) {
            if (strcmp(other->name, table.name) == 0 && strcmp(other->schema, table.schema) == 0)
                return error_set(err, ENTAIL_VALIDATION, "The table %s is listed twice", table.name);
            if (strcmp(other->relation, table.relation) == 0)
                return error_set(err, ENTAIL_VALIDATION,
                                 "Two tables would be the relation '%s'. Give one another name with 'as'",
                                 table.relation);
        }
        TRY_ALLOC(ARENA_PUSH(arena, *out, table));
    } while (take_mark(&reader, ","));
    *text = reader.rest;
    return ENTAIL_OK;
}
