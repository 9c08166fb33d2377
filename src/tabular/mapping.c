#include "tabular/mapping.h"

#include "lang/parse.h"
#include "tabular/numbers.h"

typedef struct {
    Bytes heading;
    const char *name; /* The heading as a column's name. */
    const char *label;
    bool is_ignored, is_renamed, is_used;
} FileColumn;

typedef struct {
    Arena *arena;
    const FileOptions *options;
    const Destination *relation;
    FileColumn *columns;
    size_t count;
    bool has_headings, has_rows;
    Converter *out;
    Error *err;
} Mapping;

Status columns_parse(Arena *arena, const char *text, Column **out, size_t *count, Error *err) {
    const char *schema = arena_printf(arena, "+r(%s)", text);
    Program *program FREED_BY(program_release) = NULL;
    TRY_ALLOC(schema);
    TRY(program_parse(arena->memory, bytes_of(schema), NULL, &program));
    const Statement *statement = program->statements;
    if (program->error_count > 0 || program->count != 1 || statement->kind != STATEMENT_SCHEMA) {
        error_set(err, ENTAIL_VALIDATION,
                  "%s is not a column with a type: int, float, string, bool, timestamp, vector or any",
                  quote(bytes_of(text)).text);
        return ENTAIL_VALIDATION;
    }
    Column *columns = arena_copy(arena, statement->columns, statement->arity * sizeof *columns);
    TRY_ALLOC(*out = columns);
    *count = statement->arity;
    for (size_t i = 0; i < *count; i++) {
        TRY_ALLOC(columns[i].name = arena_text(arena, bytes_of(columns[i].name)));
        TRY_ALLOC(columns[i].type_text = arena_text(arena, bytes_of(columns[i].type_text)));
        if (columns[i].type_name != NULL)
            TRY_ALLOC(columns[i].type_name = arena_text(arena, bytes_of(columns[i].type_name)));
    }
    return ENTAIL_OK;
}

const Column *destination_type(const Destination *relation, const char *name) {
    for (size_t i = 0; i < relation->types.count; i++)
        if (strcmp(relation->types.items[i].name, name) == 0) return &relation->types.items[i];
    return NULL;
}

static Status list_columns(Mapping *mapping, const TableFile *table, const FileStats *all_stats) {
    Arena *arena = mapping->arena;
    TRY_ALLOC(mapping->columns = ARENA_ARRAY(arena, FileColumn, mapping->count));
    for (size_t i = 0; i < mapping->count; i++) {
        FileColumn *column = &mapping->columns[i];
        column->heading = i < table->headings.count ? trimmed(table->headings.items[i]) : bytes_of("");
        TRY_ALLOC(column->name = column_name_of(arena, column->heading));
        if (column->name[0] == '\0') TRY_ALLOC(column->name = arena_printf(arena, "column%zu", i + 1));
        TRY_ALLOC(column->label = column->heading.length > 0
                                      ? arena_printf(arena, "%s", quote(column->heading).text)
                                      : arena_printf(arena, "%zu", i + 1));
        /* The margins of a spreadsheet. Where position counts, only those beyond the relation's columns. */
        const ColumnStats *stats = &all_stats->items[i];
        column->is_ignored = column->heading.length == 0 && stats->filled + stats->missing.count == 0 &&
                             (mapping->has_headings || i >= mapping->relation->arity);
    }
    return ENTAIL_OK;
}

/* By its heading as written, by its position, or by its heading in another spelling. */
static Status find_column(Mapping *mapping, const char *flag, const char *text, FileColumn **out) {
    FileColumn *end = mapping->columns + mapping->count;
    for (*out = mapping->columns; *out < end; ++*out)
        if (bytes_equal((*out)->heading, bytes_of(text))) return ENTAIL_OK;
    int64_t position;
    if (scan_plain_int(bytes_of(text), &position) && position >= 1 && (uint64_t)position <= mapping->count) {
        *out = &mapping->columns[position - 1];
        return ENTAIL_OK;
    }
    const char *name = column_name_of(mapping->arena, bytes_of(text));
    for (*out = mapping->columns; name != NULL && *out < end; ++*out)
        if (names_match((*out)->name, name)) return ENTAIL_OK;
    return error_set(mapping->err, ENTAIL_VALIDATION, "%s: the file has no column %s", flag,
                     quote(bytes_of(text)).text);
}

static Status rename_column(Mapping *mapping, const char *pair) {
    const char *equals = strchr(pair, '=');
    FileColumn *column;
    Column *parsed;
    size_t count;
    TRY(find_column(mapping, "--column", equals + 1, &column));
    const char *declaration = arena_printf(mapping->arena, "%.*s: any", (int)(equals - pair), pair);
    TRY_ALLOC(declaration);
    Status status = columns_parse(mapping->arena, declaration, &parsed, &count, mapping->err);
    if (status != ENTAIL_OK || count != 1)
        return error_set(mapping->err, ENTAIL_VALIDATION,
                         "--column %s: a column's name has only letters, digits and _",
                         quote(bytes_of(pair)).text);
    column->name = parsed->name;
    column->is_renamed = true;
    column->is_ignored = false;
    return ENTAIL_OK;
}

static Status add_field(Mapping *mapping, Column column, FileColumn *from) {
    Field field = {column, NO_CELL, .label = column.name};
    if (from != NULL) {
        field = (Field){column, (size_t)(from - mapping->columns), .label = from->label};
        from->is_used = true;
    }
    TRY_ALLOC(ARENA_PUSH(mapping->arena, mapping->out->fields, field));
    return ENTAIL_OK;
}

static Field *field_named(const Mapping *mapping, const char *name) {
    for (size_t i = 0; i < mapping->out->fields.count; i++)
        if (strcmp(mapping->out->fields.items[i].column.name, name) == 0)
            return &mapping->out->fields.items[i];
    return NULL;
}

static bool is_number_column(const Mapping *mapping, const char *name) {
    return mapping->options->number_column != NULL && strcmp(name, mapping->options->number_column) == 0;
}

static Status add_number_field(Mapping *mapping, Column column) {
    if (column.type != COLUMN_INT && column.type != COLUMN_ANY)
        return error_set(mapping->err, ENTAIL_VALIDATION,
                         "--number-rows: the schema gives '%s' the type %s, not int", column.name,
                         column.type_text);
    TRY(add_field(mapping, column, NULL));
    mapping->out->fields.items[mapping->out->fields.count - 1].cell = ROW_NUMBER;
    return ENTAIL_OK;
}

static Status check_number_column(Mapping *mapping) {
    const Destination *relation = mapping->relation;
    const char *name = mapping->options->number_column;
    EACH(column, mapping->columns, mapping->count, const FileColumn)
        if (!column->is_ignored && names_match(column->name, name))
            return error_set(mapping->err, ENTAIL_VALIDATION,
                             "--number-rows: the file has a column %s already. Choose another name",
                             column->label);
    for (size_t i = 0; i < relation->arity; i++)
        if (relation->columns == NULL || is_number_column(mapping, relation->columns[i].name))
            return ENTAIL_OK;
    return relation->arity == 0
               ? ENTAIL_OK
               : error_set(
                     mapping->err, ENTAIL_VALIDATION,
                     "--number-rows: '%s' has no column '%s'. Import into a new relation, or one that has it",
                     relation->name, name);
}

static Status map_by_position(Mapping *mapping) {
    const Destination *relation = mapping->relation;
    size_t kept = mapping->options->number_column != NULL;
    for (size_t i = 0; i < mapping->count; i++) kept += !mapping->columns[i].is_ignored;
    if (relation->arity != 0 && kept != relation->arity)
        return error_set(mapping->err, ENTAIL_VALIDATION,
                         "the file has %zu column(s), and '%s' has %zu. Leave one out with --ignore", kept,
                         relation->name, relation->arity);
    if (kept == 0 || kept > ARITY_MAX)
        return error_set(mapping->err, ENTAIL_VALIDATION,
                         "the file has %zu columns, and a relation has 1 to %d. --ignore leaves one out",
                         kept, ARITY_MAX);
    FileColumn *from = mapping->columns;
    for (size_t i = 0; i < kept; i++) {
        Column column = {.name = mapping->options->number_column, .type = COLUMN_INT, .type_text = "int"};
        if (relation->columns != NULL) column = relation->columns[i];
        if (relation->columns != NULL ? is_number_column(mapping, column.name)
                                      : i == 0 && column.name != NULL) {
            TRY(add_number_field(mapping, column));
            continue;
        }
        while (from->is_ignored) from++;
        if (relation->columns == NULL) column = (Column){.name = from->name};
        for (unsigned number = 2; field_named(mapping, column.name) != NULL; number++)
            TRY_ALLOC(column.name = arena_printf(mapping->arena, "%s_%u", from->name, number));
        TRY(add_field(mapping, column, from++));
    }
    return ENTAIL_OK;
}

/* --column wins over an exact heading, and that over another spelling. A tie is an error. */
static Status find_match(Mapping *mapping, const char *name, FileColumn **out) {
    int best = 0;
    FileColumn *rival = *out = NULL;
    EACH(column, mapping->columns, mapping->count, FileColumn) {
        if (column->is_ignored || !names_match(column->name, name)) continue;
        int closeness = column->is_renamed ? 3 : bytes_equal(column->heading, bytes_of(name)) ? 2 : 1;
        if (closeness == best) rival = column;
        if (closeness <= best) continue;
        best = closeness;
        *out = column;
        rival = NULL;
    }
    if (rival == NULL) return ENTAIL_OK;
    return error_set(mapping->err, ENTAIL_VALIDATION,
                     "columns %td and %td of the file could both be '%s'. Choose one, as in --column %s=%td",
                     *out - mapping->columns + 1, rival - mapping->columns + 1, name, name,
                     *out - mapping->columns + 1);
}

static FileColumn *first_unused(const Mapping *mapping) {
    EACH(column, mapping->columns, mapping->count, FileColumn)
        if (!column->is_ignored && !column->is_used) return column;
    return NULL;
}

static Status check_unfilled(const Mapping *mapping, const Column *column) {
    const FileColumn *spare = first_unused(mapping);
    if (spare != NULL)
        return error_set(
            mapping->err, ENTAIL_VALIDATION,
            "the file has no column '%s', and '%s' has no column %s. Pair them with --column %s=%s, "
            "leave one out with --ignore, or add --no-header if the first line is a row",
            column->name, mapping->relation->name, spare->label, column->name, spare->label);
    if (!column->nullable && column->type != COLUMN_ANY && mapping->has_rows)
        return error_set(mapping->err, ENTAIL_VALIDATION, "the file has no column '%s', which '%s' needs",
                         column->name, mapping->relation->name);
    if (mapping->has_rows)
        mapping->options->note("The file has no column '%s', so that is null.", column->name);
    return ENTAIL_OK;
}

static Status map_by_name(Mapping *mapping) {
    const Destination *relation = mapping->relation;
    for (size_t i = 0; i < relation->arity; i++) {
        FileColumn *from;
        TRY(find_match(mapping, relation->columns[i].name, &from));
        TRY(is_number_column(mapping, relation->columns[i].name)
                ? add_number_field(mapping, relation->columns[i])
                : add_field(mapping, relation->columns[i], from));
    }
    for (size_t i = 0; i < relation->arity; i++)
        if (mapping->out->fields.items[i].cell == NO_CELL)
            TRY(check_unfilled(mapping, &relation->columns[i]));
    for (FileColumn *spare; (spare = first_unused(mapping)) != NULL; spare->is_ignored = true) {
        if (spare->is_renamed)
            return error_set(mapping->err, ENTAIL_VALIDATION, "--column: '%s' has no column '%s'",
                             relation->name, spare->name);
        mapping->options->note("Column %s is left out: '%s' has none of that name.", spare->label,
                               relation->name);
    }
    return ENTAIL_OK;
}

/* By its name in the relation, or else in the file. */
static Status find_field(Mapping *mapping, const char *flag, const char *text, Field **out) {
    if ((*out = field_named(mapping, text)) != NULL) return ENTAIL_OK;
    FileColumn *column;
    TRY(find_column(mapping, flag, text, &column));
    for (*out = mapping->out->fields.items; *out < mapping->out->fields.items + mapping->out->fields.count;
         ++*out)
        if ((*out)->cell == (size_t)(column - mapping->columns)) return ENTAIL_OK;
    return error_set(mapping->err, ENTAIL_VALIDATION, "%s: column %s is not imported", flag, column->label);
}

static Status set_type(Mapping *mapping, const char *flag, const char *name, const char *type, Field **out) {
    Column *parsed;
    size_t count;
    TRY(find_field(mapping, flag, name, out));
    Field *field = *out;
    const char *declaration = arena_printf(mapping->arena, "%s: %s", field->column.name, type);
    TRY_ALLOC(declaration);
    Status status = columns_parse(mapping->arena, declaration, &parsed, &count, mapping->err);
    if (status != ENTAIL_OK) return error_wrap(mapping->err, status, "%s", flag);
    if (field->cell == ROW_NUMBER)
        return error_set(mapping->err, ENTAIL_VALIDATION, "%s: '%s' numbers the rows", flag, name);
    field->reads = parsed->type;
    field->is_stated = true;
    if (mapping->relation->columns == NULL) field->column = *parsed;
    if (field->column.type == parsed->type || field->column.type == COLUMN_ANY) return ENTAIL_OK;
    return error_set(mapping->err, ENTAIL_VALIDATION, "%s: the schema gives '%s' the type %s, not %s", flag,
                     field->column.name, field->column.type_text, type);
}

static Status set_types(Mapping *mapping) {
    const FileOptions *options = mapping->options;
    Field *field;
    for (size_t i = 0; i < options->types.count; i++) {
        const char *pair = options->types.items[i], *equals = strrchr(pair, '=');
        const char *name = arena_text(mapping->arena, (Bytes){pair, (size_t)(equals - pair)});
        TRY_ALLOC(name);
        TRY(set_type(mapping, "--type", name, equals + 1, &field));
    }
    for (size_t i = 0; i < options->cents.count; i++) {
        TRY(set_type(mapping, "--cents", options->cents.items[i], "int", &field));
        field->in_cents = true;
        if (mapping->relation->columns == NULL) field->column.type_text = NULL; /* It may need a ?. */
    }
    return ENTAIL_OK;
}

/* Nothing in a file shows whether its 5 means 5 cents or 500. */
static Status check_cents_are_stated(const Mapping *mapping) {
    EACH_ITEM(field, mapping->out->fields, const Field) {
        const Column *column = &field->column;
        if (mapping->has_rows && !field->is_stated && field->cell < mapping->count &&
            column->type == COLUMN_INT && column->type_name != NULL &&
            strcmp(column->type_name, CENTS_TYPE) == 0)
            return error_set(
                mapping->err, ENTAIL_VALIDATION,
                "'%s' holds cents, and column %s could have cents or whole units. Add --cents %s "
                "to store 5 as 500, or --type %s=int if the file has cents",
                column->name, field->label, column->name, column->name);
    }
    return ENTAIL_OK;
}

/* By its name, its position, or the name that `.rel` gives it where there is no schema. */
static Status set_roles(Mapping *mapping, const char *names, Role role) {
    const Destination *relation = mapping->relation;
    char *rest = names != NULL ? arena_text(mapping->arena, bytes_of(names)) : NULL;
    TRY_ALLOC(names == NULL || rest != NULL);
    for (const char *name; (name = strsep(&rest, ", ")) != NULL;) {
        if (name[0] == '\0') continue;
        Bytes text = bytes_of(name);
        bool is_unnamed = relation->arity > 0 && relation->columns == NULL,
             from_zero = is_unnamed && take_prefix(&text, "col");
        Field *field = is_unnamed ? NULL : field_named(mapping, name);
        int64_t position;
        if (scan_plain_int(text, &position) && (uint64_t)(position - !from_zero) < mapping->out->fields.count)
            field = &mapping->out->fields.items[position - !from_zero];
        if (field == NULL)
            return error_set(mapping->err, ENTAIL_VALIDATION, "--key: '%s' has no column %s", relation->name,
                             quote(bytes_of(name)).text);
        field->role = role;
    }
    return ENTAIL_OK;
}

Status mapping_make(const TableFile *table, const FileStats *all_stats, const Destination *relation,
                    Converter *out, Error *err) {
    const FileOptions *options = table->options;
    ASSERT(all_stats->count >= table->headings.count && out->fields.count == 0);
    Mapping mapping = {
        table->arena,         options, relation, NULL, all_stats->count, table->headings.count > 0,
        table->row_count > 0, out,     err};
    if (!mapping.has_rows && !mapping.has_headings && relation->arity > 0) return ENTAIL_OK;
    TRY(list_columns(&mapping, table, all_stats));
    for (size_t i = 0; i < options->ignored.count; i++) {
        FileColumn *column;
        TRY(find_column(&mapping, "--ignore", options->ignored.items[i], &column));
        column->is_ignored = true;
    }
    for (size_t i = 0; i < options->columns.count; i++)
        TRY(rename_column(&mapping, options->columns.items[i]));
    if (options->number_column != NULL) TRY(check_number_column(&mapping));
    if (relation->arity > 0 && relation->columns == NULL && table->layout.is_all_text &&
        options->header == HEADER_UNKNOWN)
        return fail_at_line(
            err, table->layout.dialect.first_line,
            " could be a header or a row, and '%s' has no schema to tell. Add --header or --no-header",
            relation->name);
    bool has_names = mapping.has_headings || options->columns.count > 0;
    TRY(relation->columns != NULL && has_names ? map_by_name(&mapping) : map_by_position(&mapping));
    for (size_t i = 0; i < out->fields.count; i++)
        out->fields.items[i].reads = out->fields.items[i].column.type;
    for (size_t i = 0; i < options->erased.count; i++) {
        Field *field;
        TRY(find_field(&mapping, "--erase", options->erased.items[i], &field));
        field->may_erase = true;
    }
    out->has_key = relation->key != NULL;
    out->is_json = table_file_is_json(table);
    TRY(set_roles(&mapping, relation->version, ROLE_VERSION));
    TRY(set_roles(&mapping, relation->key, ROLE_KEY));
    TRY(set_types(&mapping));
    return check_cents_are_stated(&mapping);
}
