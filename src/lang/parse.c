#include "lang/parse.h"

#include "lang/parser.h"
#include "lang/resolve.h"
#include "lang/unparse.h"

enum { DEFAULT_DEPTH = 128 };

typedef LIST(ParseError) ParseErrors;

static Status index_parameters(Parser *parser) {
    const ParseOptions *options = &parser->options;
    if (options->parameter_count == 0) return ENTAIL_OK;
    parser->arguments = ARENA_ARRAY(parser->arena, Argument, options->parameter_count);
    TRY_ALLOC(parser->arguments);
    for (size_t i = 0; i < options->parameter_count; i++) {
        const Parameter *given = &options->parameters[i];
        Argument *argument = &parser->arguments[i];
        *argument =
            (Argument){bytes_of(given->name), given->value, given->list, .is_only_list = given->is_only_list};
        TRY(map_put(&parser->arguments_by_name, argument->name, argument));
    }
    return ENTAIL_OK;
}

static Status report_unused_parameter(Parser *parser, ParseErrors *errors) {
    for (size_t i = 0; i < parser->options.parameter_count; i++) {
        if (parser->arguments[i].used) continue;
        const char *message = arena_printf(parser->arena, "Parameter $%.*s was given but is not used",
                                           BYTES_ARG(excerpt(parser->arguments[i].name)));
        TRY_ALLOC(message);
        TRY_ALLOC(ARENA_PUSH(parser->arena, *errors, (ParseError){{1, 1}, 0, message}));
        break;
    }
    return ENTAIL_OK;
}

static Status parse_piece(Parser *parser, Statement *statement) {
    Bytes text = parser->piece.text;
    *statement = (Statement){.place = parser_place(parser, text.data), .source = text};
    parser->start = parser->cursor;
    parser->variables.items = NULL;
    parser->variables.count = parser->variables.capacity = 0;
    if (parser->late_variables.count > 0) map_free(&parser->late_variables);
    parser->open_terms = parser->open_groups = 0;
    parser->refuses_parameters = parser->names_columns = false;
    parser->slashes = (Place){0};

    const char *invalid = find_invalid_utf8(text);
    if (invalid != NULL)
        return parser_fail(parser, invalid, "This is not valid UTF-8: save the text in that encoding");
    if (text.data[0] == '.') return parse_command(parser, statement);
    parser->lexer = lexer_make(text);
    return parse_statement(parser, statement);
}

static Status check_is_last(Parser *parser, Splitter rest) {
    Piece next;
    if (!splitter_next(&rest, &next)) return ENTAIL_OK;
    return parser_fail(parser, parser->start.at, ".whatif must be the last statement of its program");
}

static Status parse_program(Parser *parser, Bytes text, Program *program) {
    TRY_ALLOC(text.data = arena_text(parser->arena, text));
    program->text = text;
    parser->end = text_end(text);
    TRY(index_parameters(parser));
    Splitter splitter = splitter_make(text);
    parser->cursor = (TextCursor){splitter.at, {1, 1}};
    ParseErrors errors = {0};
    for (size_t index = 0; errors.count < PARSE_ERRORS_MAX && splitter_next(&splitter, &parser->piece);
         index++) {
        Statement statement;
        Status status = parse_piece(parser, &statement);
        if (status == ENTAIL_OK && statement.kind == COMMAND_WHATIF) status = check_is_last(parser, splitter);
        if (status == ENTAIL_VALIDATION) {
            parser->error.statement = index;
            TRY_ALLOC(ARENA_PUSH(parser->arena, errors, parser->error));
            parser->stack->length = program->count * sizeof statement;
            continue;
        }
        TRY(status);
        TRY(stack_push(parser, &statement, sizeof statement));
        program->count++;
    }
    /* A statement that did not parse may be the one that uses it. */
    if (errors.count == 0) TRY(report_unused_parameter(parser, &errors));
    program->errors = errors.items;
    program->error_count = errors.count;
    program->statements = stack_take(parser, 0);
    TRY_ALLOC(program->statements);
    return ENTAIL_OK;
}

Status program_parse(Memory *memory, Bytes text, const ParseOptions *options, Program **out) {
    *out = NULL;
    Arena arena = arena_make(memory);
    Program *program = ARENA_NEW(&arena, Program);
    TRY_ALLOC(program);
    program->arena = arena;

    Stack stack; /* Not zeroed, which would cost as much as parsing a fact. */
    stack.data = stack.inline_room;
    stack.length = 0;
    stack.capacity = sizeof stack.inline_room;
    Parser parser = {.arena = &program->arena,
                     .stack = &stack,
                     .arguments_by_name = map_make(memory),
                     .late_variables = map_make(memory)};
    if (options != NULL) parser.options = *options;
    if (parser.options.max_depth == 0) parser.options.max_depth = DEFAULT_DEPTH;
    if (parser.options.max_depth > TERM_DEPTH_MAX) parser.options.max_depth = TERM_DEPTH_MAX;

    Status status = parse_program(&parser, text, program);
    if (stack.data != stack.inline_room) memory_free(memory, stack.data, stack.capacity);
    map_free(&parser.arguments_by_name);
    map_free(&parser.late_variables);
    if (status == ENTAIL_OK)
        *out = program;
    else
        program_free(program);
    return status;
}

Status program_reparse(Memory *memory, Bytes text, Program **out) {
    Bytes code = without_headings(text);
    TRY(program_parse(memory, code, &(ParseOptions){.max_depth = TERM_DEPTH_MAX}, out));
    Program *program = *out;
    if (code.length == text.length || program->error_count > 0 || program->count != 1) return ENTAIL_OK;
    program->text = (Bytes){arena_text(&program->arena, text), text.length};
    Status status = program->text.data == NULL
                        ? ENTAIL_NO_MEMORY
                        : resolve_as_written(&program->arena, program->text, &program->statements);
    if (status == ENTAIL_OK) return ENTAIL_OK;
    program_free(program);
    *out = NULL;
    return status;
}

Status statement_copy(Memory *memory, const Statement *statement, Program **out) {
    Buffer text FREED_BY(buffer_free) = buffer_make(memory);
    unparse_statement(&text, statement);
    unparse_headings(&text, statement);
    return text.failed ? ENTAIL_NO_MEMORY : program_reparse(memory, buffer_bytes(&text), out);
}

void program_free(Program *program) {
    if (program != NULL) arena_free(&program->arena);
}

bool program_has_writes(const Program *program) {
    for (size_t i = 0; i < program->count; i++)
        if (statement_class(&program->statements[i]) == CLASS_WRITE) return true;
    return false;
}

bool program_is_only_queries(Bytes text) {
    Splitter splitter = splitter_make(text);
    Piece piece;
    bool any = false;
    while (splitter_next(&splitter, &piece)) {
        if (piece.text.data[0] != '?') return false;
        any = true;
    }
    return any;
}
