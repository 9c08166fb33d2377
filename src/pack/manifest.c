/* A pack's ontology.toml. The tables and keys that are not read here belong to other tools. */
#include "pack/files.h"
#include "toml/toml.h"

Status pack_check_name(const char *name, const char *what, Error *err) {
    size_t length = strspn(name, PACK_NAME_CHARACTERS);
    if (length > 0 && length <= PACK_NAME_BYTES_MAX && name[length] == '\0' && name[0] != '.')
        return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION,
                     "%s is 1 to %d of A-Z a-z 0-9 . _ - and does not start with a dot, unlike '%.200s'",
                     what, PACK_NAME_BYTES_MAX, name);
}

static Status read_rule_paths(Pack *pack, const TomlEntry *entry, Error *err) {
    if (entry->kind != TOML_LIST)
        return error_set(err, ENTAIL_VALIDATION,
                         "ontology.rules must be a list of paths, like [\"rules/main.iql\"]");
    for (size_t i = 0; i < entry->item_count; i++) {
        char *path = NULL;
        TRY(files_clean_path(&pack->arena, entry->items[i], &path, err));
        if (pack_file(pack, path) == NULL)
            return error_set(err, ENTAIL_VALIDATION,
                             "ontology.rules names '%s', which is no file of the pack", entry->items[i]);
        TRY_ALLOC(ARENA_PUSH(&pack->arena, pack->rules, (RuleFile){.path = path}));
    }
    return ENTAIL_OK;
}

static Status visit_entry(void *context, const TomlEntry *entry, Error *err) {
    Pack *pack = context;
    const struct {
        const char *key;
        const char **field;
        bool is_name;
    } texts[] = {
        {"ontology.name", &pack->name, true},          {"ontology.version", &pack->version, true},
        {"ontology.title", &pack->title, false},       {"ontology.description", &pack->description, false},
        {"ontology.engine", &pack->engine, false},     {"fixtures.golden", &pack->golden, false},
        {"fixtures.snapshot", &pack->snapshot, false},
    };
    if (strcmp(entry->key, "ontology.rules") == 0) return read_rule_paths(pack, entry, err);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (strcmp(entry->key, texts[i].key) != 0) continue;
        if (entry->kind != TOML_TEXT)
            return texts[i].is_name
                       ? error_set(err, ENTAIL_VALIDATION, "%s must be a text in quotes", entry->key)
                       : ENTAIL_OK;
        if (texts[i].is_name) TRY(pack_check_name(entry->text, entry->key, err));
        TRY_ALLOC(*texts[i].field = arena_text(&pack->arena, bytes_of(entry->text)));
    }
    return ENTAIL_OK;
}

Status pack_read_manifest(Pack *pack, Error *err) {
    const PackFile *file = pack_file(pack, PACK_MANIFEST);
    if (file == NULL)
        return error_set(err, ENTAIL_VALIDATION, "This is not a pack: it has no " PACK_MANIFEST);
    pack->title = pack->description = pack->engine = "";
    pack->golden = "fixtures/golden.iql";
    TRY(toml_parse(PACK_MANIFEST, file->content.data, file->content.length, visit_entry, pack, err));
    if (pack->snapshot == NULL)
        TRY_ALLOC(pack->snapshot = arena_printf(&pack->arena, "%s.out", pack->golden));
    if (pack->name == NULL || pack->version == NULL)
        return error_set(err, ENTAIL_VALIDATION, PACK_MANIFEST ": the table [ontology] needs a %s",
                         pack->name == NULL ? "name" : "version");
    if (pack->rules.count == 0)
        return error_set(err, ENTAIL_VALIDATION,
                         PACK_MANIFEST ": the table [ontology] needs rules, a list of at least one file");
    if (strcmp(pack->name, pack->folder) != 0)
        return error_set(err, ENTAIL_VALIDATION,
                         PACK_MANIFEST
                         ": the pack is named '%s' and its folder '%s', but the two must be the same",
                         pack->name, pack->folder);
    return ENTAIL_OK;
}
