#include "cli/files/destination.h"

#include <inttypes.h>

#include "cli/files/pages.h"
#include "cli/inventory.h"

/* `.key` lists each key as "  order(shop, id) version ver". */
static Status read_key(CliLink *link, Arena *arena, Destination *out, Error *err) {
    Names lines;
    TRY(command_lines(link, arena, ".key", &lines, err));
    for (size_t i = 0; i < lines.count; i++) {
        Bytes line = bytes_of(lines.items[i]);
        if (!take_prefix(&line, "  ") || strncmp(line.data, out->name, strlen(out->name)) != 0 ||
            !take_prefix(&line, out->name) || !take_prefix(&line, "("))
            continue;
        const char *version = strstr(line.data, ") version ");
        if (version != NULL) out->version = version + strlen(") version ");
        TRY_ALLOC(out->key = arena_text(arena, (Bytes){line.data, strcspn(line.data, ")")}));
    }
    return ENTAIL_OK;
}

/* `.type` lists each as "  type Cents: int". They are read as columns that have the types' names. */
static Status read_types(CliLink *link, Arena *arena, Destination *out, Error *err) {
    Names lines;
    Status status = command_lines(link, arena, ".type", &lines, err);
    if (status == ENTAIL_VALIDATION) return ENTAIL_OK; /* A server of version 0.1 stores none. */
    TRY(status);
    for (size_t i = 0; i < lines.count; i++) {
        Bytes line = bytes_of(lines.items[i]);
        Column *type;
        if (!take_prefix(&line, "  type ")) continue;
        TRY(columns_parse(arena, line.data, &type, &(size_t){0}, err));
        TRY_ALLOC(ARENA_PUSH(arena, out->types, *type));
    }
    return ENTAIL_OK;
}

/* Gives a column of a named type what that stands for. If it leads to CENTS_TYPE, that is its `type_name`. */
static void resolve_type(const Destination *relation, Column *column) {
    for (const Column *type = column; type->type_name != NULL;) {
        if (strcmp(type->type_name, CENTS_TYPE) == 0) column->type_name = CENTS_TYPE;
        if ((type = destination_type(relation, type->type_name)) == NULL) return;
        column->type = type->type;
        column->dimension = type->dimension;
        column->nullable |= type->nullable;
    }
}

Status destination_read(CliLink *link, Arena *arena, const ImportRequest *request, Destination *out,
                        Error *err) {
    *out = (Destination){.name = request->relation};
    Inventory inventory;
    Status status = inventory_read(link, arena, &inventory, err);
    const RelationInfo *listed = status == ENTAIL_OK ? inventory_find(&inventory, out->name) : NULL;
    if (listed != NULL) status = read_key(link, arena, out, err);
    if (status == ENTAIL_OK) status = read_types(link, arena, out, err);
    if (status != ENTAIL_OK) return error_wrap(err, status, "cannot look up '%s'", out->name);
    if (request->key != NULL && out->version != NULL)
        return error_set(
            err, ENTAIL_VALIDATION,
            "'%s' has the key (%s) with the version %s, which --key would remove. Leave --key out", out->name,
            out->key, out->version);
    if (request->key != NULL) out->key = request->key;
    if (listed == NULL) return ENTAIL_OK;
    out->arity = listed->arity;
    out->has_rows = listed->facts > 0;
    if (listed->columns == NULL) return ENTAIL_OK;
    Column *columns;
    TRY(columns_parse(arena, listed->columns, &columns, &out->arity, err));
    for (size_t i = 0; i < out->arity; i++) resolve_type(out, &columns[i]);
    out->columns = columns;
    return ENTAIL_OK;
}

typedef struct {
    Converter *converter;
    const RowHashes *hashes;
    size_t field;
    bool replaces;
} Check;

static Status refuse_erasure(void *context, size_t query, const Json *columns, const Json *rows, Error *err) {
    (void)query, (void)columns;
    Check *check = context;
    Field *fields = check->converter->fields.items;
    const char *name = fields[check->field].column.name;
    JSON_EACH(row, rows) {
        if (row->count != check->converter->fields.count) return ENTAIL_INTERNAL;
        Field *field = fields;
        JSON_EACH(cell, row) field++->value = cell->text;
        if (check->replaces || row_hashes_lack(check->hashes, check->converter, check->field))
            return error_set(
                err, ENTAIL_VALIDATION,
                "the file lacks '%s', and would erase the value that is stored in the row %s. Add "
                "the column to the file, or add --erase %s to store null",
                name, quote(row->text).text, name);
    }
    return ENTAIL_OK;
}

static Status refuse_numbering(void *context, size_t query, const Json *columns, const Json *rows,
                               Error *err) {
    (void)query, (void)columns;
    const Check *check = context;
    if (rows->count == 0) return ENTAIL_OK;
    Bytes cell = json_at(json_at(rows, 0), check->field)->text;
    JsonNumber last;
    const char *name = check->converter->options->number_column;
    return error_set(err, ENTAIL_VALIDATION,
                     "the relation has numbered rows already. To add the file's rows after them, give "
                     "--number-rows %s=%" PRIu64 "; to leave only the file's rows, add --replace",
                     name, json_read_number(cell, &last) && last.fits ? (uint64_t)last.integer + 1 : 1);
}

static Status refuse_swap(void *context, size_t query, const Json *columns, const Json *rows, Error *err) {
    (void)query, (void)columns;
    const Converter *converter = ((const Check *)context)->converter;
    const Field *misplaced[2] = {NULL, NULL}; /* One that has no text, and one that has. */
    const Json *row = json_at(rows, 0);
    for (size_t i = 0; rows->count > 0 && i < row->count && i < converter->fields.count; i++) {
        const Field *field = &converter->fields.items[i];
        const Json *stored = json_at(row, i);
        bool is_text = field->reads == COLUMN_STRING;
        if (!field->is_stated && field->reads != COLUMN_ANY && json_shape(stored->text) != SHAPE_NULL &&
            is_text != (json_shape(stored->text) == SHAPE_STRING))
            misplaced[is_text] = field;
    }
    if (misplaced[0] == NULL || misplaced[1] == NULL) return ENTAIL_OK;
    return error_set(
        err, ENTAIL_VALIDATION,
        "the relation has no schema, so columns go by position, and %s and %s seem to have changed "
        "places: a stored row is %s. Put them in that order, or declare a schema, or add --type %s=string",
        misplaced[0]->label, misplaced[1]->label, quote(row->text).text, misplaced[1]->column.name);
}

/* The stored rows that have a value in that column, which is sorted downward if `only_first`. */
static const char *query_of_values(Arena *arena, const Destination *relation, size_t column,
                                   bool only_first) {
    const char *query = arena_printf(arena, "?%s", relation->name);
    for (size_t i = 0; query != NULL && i < relation->arity; i++)
        query = arena_printf(arena, "%s%sC%zu%s", query, i == 0 ? "(" : ", ", i,
                             only_first && i == column ? ":desc" : "");
    return query ? arena_printf(arena, "%s), C%zu != null%s", query, column, only_first ? ", limit(1)" : "")
                 : NULL;
}

Status destination_check(CliLink *link, Arena *arena, const ImportRequest *request,
                         const Destination *relation, Converter *converter, const RowHashes *hashes,
                         Error *err) {
    if (relation->has_rows && relation->columns == NULL && relation->arity > 1) {
        const char *query = query_of_values(arena, relation, 0, true);
        TRY_ALLOC(query);
        Check check = {.converter = converter};
        TRY(pages_read(link, &(Pages){&query, 1, true, 1, .sink = refuse_swap, .context = &check}, err));
    }
    for (size_t i = 0; relation->has_rows && i < converter->fields.count; i++) {
        const Field *field = &converter->fields.items[i];
        bool numbers = field->cell == ROW_NUMBER && !request->replace && !request->file.has_first_number;
        /* A file that replaces all rows may leave out the nulls of a column that it has. */
        bool erases = field->was_absent && (request->replace ? field->cell == NO_CELL : converter->has_key);
        if (!numbers && !erases) continue;
        bool only_first = numbers || request->replace;
        const char *query = query_of_values(arena, relation, i, only_first);
        TRY_ALLOC(query);
        Check check = {converter, hashes, i, request->replace};
        Pages pages = {
            &query, 1, only_first, 1, .sink = numbers ? refuse_numbering : refuse_erasure, .context = &check};
        TRY(pages_read(link, &pages, err));
    }
    return ENTAIL_OK;
}
