#include "access/patterns.h"

#include "catalog/catalog.h"
#include "lang/text.h"
#include "lang/unparse.h"

Status patterns_parse(Memory *memory, const char *text, int64_t made_ms, Patterns **out) {
    static const char start[] = ".issuer create name issuer i audience a keys k on graph ";
    const char *keyword = bytes_start_with(bytes_of(text), "writes ") ? "" : "reads ";
    Program *program = NULL;
    Buffer command FREED_BY(buffer_free) = buffer_make(memory);
    buffer_printf(&command, "%s%s%s", start, keyword, text);
    TRY(buffer_status(&command));
    TRY(program_parse(memory, buffer_bytes(&command), NULL, &program));
    Patterns *patterns = ARENA_NEW(&program->arena, Patterns);
    Bytes listed = {text, strcspn(text, "\n")};
    const char *clauses = arena_printf(&program->arena, "%s%.*s", keyword, BYTES_ARG(listed));
    const char *stored = arena_text(&program->arena, bytes_of(text));
    bool sound = program->error_count == 0 && program->count > 0;
    for (size_t i = 1; sound && i < program->count; i++)
        sound = program->statements[i].kind == STATEMENT_SCHEMA;
    if (!sound || patterns == NULL || clauses == NULL || stored == NULL) {
        program_free(program);
        return sound ? ENTAIL_NO_MEMORY : ENTAIL_CORRUPT;
    }
    *patterns = (Patterns){program, program->statements, clauses, clauses + strlen(keyword), stored, made_ms};
    *out = patterns;
    return ENTAIL_OK;
}

static Status fill_claim(const Json *claims, Term *term, Error *err) {
    const Json *value = claims;
    for (uint32_t i = 0; i < term->operand_count; i++)
        value = json_member(value, term->operands[i].constant.text);
    Bytes name = term->operands[term->operand_count - 1].constant.text, text;
    JsonNumber number;
    *term = (Term){.kind = TERM_CONSTANT};
    if (json_read_string(value, &text))
        term->constant = datum_string(text);
    else if (json_shape(value->text) == SHAPE_BOOL)
        term->constant = datum_bool(value->text.data[0] == 't');
    else if (json_read_number(value->text, &number) && number.fits)
        term->constant = datum_int(number.integer);
    else
        return error_set(err, ENTAIL_ACCESS_DENIED,
                         "it needs the claim '%.*s', as a string, an int or a bool",
                         BYTES_ARG(excerpt(name)));
    return ENTAIL_OK;
}

/* With no `claims`, a claim is printed as it was written. */
static Status print_pattern(Buffer *out, const Statement *command, Atom atom, const Json *claims,
                            Error *err) {
    Term terms[ARITY_MAX];
    for (uint32_t i = 0; i < atom.term_count; i++) {
        terms[i] = atom.terms[i];
        if (claims != NULL && terms[i].kind == TERM_CLAIM) TRY(fill_claim(claims, &terms[i], err));
    }
    atom.terms = terms;
    unparse_literal(out, command, &(Literal){.kind = LITERAL_ATOM, .atom = atom});
    return ENTAIL_OK;
}

static Status print_patterns(Buffer *out, const Statement *command, const Json *claims, Error *err) {
    for (uint32_t i = 0; i < command->body_count; i++) {
        if (i > 0) buffer_text(out, ", ");
        TRY(print_pattern(out, command, command->body[i].atom, claims, err));
    }
    for (uint32_t i = 0; i < command->target_count; i++) {
        buffer_text(out, i > 0 ? ", " : command->body_count > 0 ? " writes " : "writes ");
        TRY(print_pattern(out, command, command->targets[i].atom, claims, err));
    }
    return ENTAIL_OK;
}

/* By way of the stored text, so that a key means the same before a restart and after. */
static Status parse_printed(Buffer *text, int64_t made_ms, Patterns **out) {
    buffer_byte(text, '\0');
    return text->failed ? ENTAIL_NO_MEMORY : patterns_parse(text->memory, text->data, made_ms, out);
}

typedef struct {
    const Statement *command;
    Buffer *text;
} Drafting;

static void add_schema(Buffer *text, const Atom *pattern, const Catalog *catalog) {
    const Relation *relation = catalog_find(catalog, pattern->relation);
    if (pattern->named == NULL && relation != NULL && relation->schema != NULL)
        buffer_printf(text, "\n+%.*s", BYTES_ARG(relation->schema->text));
}

static void add_schemas(void *context, const Catalog *catalog) {
    const Drafting *drafting = context;
    EACH_LITERAL(literal, drafting->command) add_schema(drafting->text, &literal->atom, catalog);
    EACH(target, drafting->command->targets, drafting->command->target_count, const Target)
        add_schema(drafting->text, &target->atom, catalog);
}

Status patterns_of_command(Db *db, Memory *memory, const char *graph, const Statement *command,
                           int64_t made_ms, Patterns **out) {
    Buffer text FREED_BY(buffer_free) = buffer_make(memory);
    TRY(print_patterns(&text, command, NULL, NULL));
    TRY(db_visit_catalog(db, graph, add_schemas, &(Drafting){command, &text}));
    return parse_printed(&text, made_ms, out);
}

Status patterns_fill(Memory *memory, const Patterns *patterns, const Json *claims, Patterns **out,
                     Error *err) {
    Buffer text FREED_BY(buffer_free) = buffer_make(memory);
    TRY(print_patterns(&text, patterns->command, claims, err));
    buffer_text(&text, patterns->stored_text + strlen(patterns->text));
    return parse_printed(&text, patterns->made_ms, out);
}

void patterns_free(Patterns *patterns) {
    if (patterns != NULL) program_free(patterns->program);
}
