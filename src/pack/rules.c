/* What a pack's rule files may hold. Each is parsed by itself, so that its errors have its own lines. */
#include "pack/record.h"

const char *kind_outside_packs(const Statement *statement) {
    if (statement_has(statement, IN_PACKS)) return NULL;
    if (is_guard(statement)) return "a guard";
    if (is_conditional_insert(statement)) return "a conditional insert";
    const char *noun = STATEMENT_TRAITS[statement->kind].noun;
    return noun != NULL ? noun : "a command other than .key and .expire";
}

/* `declared` has the relations whose schemas came before. */
static Status check_statement(const Statement *statement, Map *declared, Error *err) {
    const char *forbidden = kind_outside_packs(statement);
    if (forbidden != NULL) return error_set(err, ENTAIL_VALIDATION, "A pack may not hold %s", forbidden);
    TRY(statement_refusal(statement, err));
    if (record_reserves(statement->name))
        return error_set(err, ENTAIL_VALIDATION, "A pack may not define or write '%s', which is reserved",
                         statement->name);
    if (statement->kind == STATEMENT_SCHEMA) return map_put(declared, bytes_of(statement->name), declared);
    bool is_setting = statement->kind == COMMAND_KEY || statement->kind == COMMAND_EXPIRE;
    if (!is_setting || map_get(declared, bytes_of(statement->name)) != NULL) return ENTAIL_OK;
    return error_set(
        err, ENTAIL_VALIDATION,
        "A pack sets keys and expiry only on its own relations: declare the schema of '%s' first",
        statement->name);
}

static Status check_file(Pack *pack, RuleFile *file, const ParseOptions *options, Map *declared, Error *err) {
    TRY(program_parse(pack->arena.memory, pack_file(pack, file->path)->content, options, &file->program));
    const Program *program = file->program;
    if (program->error_count > 0)
        return error_set(err, ENTAIL_VALIDATION, "%s:%u: %s", file->path, program->errors->place.line,
                         program->errors->message);
    for (size_t i = 0; i < program->count; i++) {
        Status status = check_statement(&program->statements[i], declared, err);
        if (status != ENTAIL_OK)
            return error_wrap(err, status, "%s:%u", file->path, program->statements[i].place.line);
    }
    pack->statement_count += program->count;
    return ENTAIL_OK;
}

Status pack_check_rules(Pack *pack, const ParseOptions *options, Error *err) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < pack->rules.count; i++)
        bytes += pack_file(pack, pack->rules.items[i].path)->content.length;
    if (bytes > PACK_RULE_BYTES_MAX || pack->rules.count > PACK_ENTRIES_MAX)
        return error_set(err, ENTAIL_VALIDATION, "The pack is too large: its rules pass %d MiB or %d files",
                         PACK_RULE_BYTES_MAX >> 20, PACK_ENTRIES_MAX);
    Map declared FREED_BY(map_free) = map_make(pack->arena.memory);
    for (size_t i = 0; i < pack->rules.count; i++)
        TRY(check_file(pack, &pack->rules.items[i], options, &declared, err));
    return ENTAIL_OK;
}

const Statement *pack_statement(const Pack *pack, StatementKind kind, const char *relation) {
    const Statement *found = NULL;
    for (size_t i = 0; i < pack->rules.count; i++) {
        const Program *program = pack->rules.items[i].program;
        for (size_t j = 0; j < program->count; j++)
            if (program->statements[j].kind == kind && strcmp(program->statements[j].name, relation) == 0)
                found = &program->statements[j];
    }
    return found;
}

bool pack_names_column(const Pack *pack, const char *relation, ColumnName name, uint32_t column) {
    if (name.name == NULL) return name.position == column + 1;
    const Statement *schema = pack_statement(pack, STATEMENT_SCHEMA, relation);
    return schema != NULL && column < schema->arity && strcmp(name.name, schema->columns[column].name) == 0;
}
