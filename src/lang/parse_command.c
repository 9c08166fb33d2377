/* Dot commands. */
#include "base/scan.h"
#include "lang/parser.h"
#include "lang/suggest.h"

enum { ANY = 1 << 30, SUBSCRIPTION_NAME_BYTES_MAX = 128 };

typedef struct {
    const char *path[3]; /* The words that pick this form. */
    StatementKind kind;
    uint32_t least, most; /* How many words follow them. */
    const char *usage;
} Form;

/* The first form whose path matches is taken, so a path comes before its prefixes. */
static const Form FORMS[] = {
    {{"kg", "list"}, COMMAND_KG_LIST, 0, 0, ".kg list"},
    {{"kg", "create"}, COMMAND_KG_CREATE, 1, 1, ".kg create <graph>"},
    {{"kg", "use"}, COMMAND_KG_USE, 1, 1, ".kg use <graph>"},
    {{"kg", "drop"}, COMMAND_KG_DROP, 1, 1, ".kg drop <graph>"},
    {{"kg", "acl", "list"}, COMMAND_KG_ACL, 0, 1, ".kg acl list [<graph>]"},
    {{"kg", "acl", "grant"},
     COMMAND_KG_ACL,
     3,
     ANY,
     ".kg acl grant <graph> <user> <role> [relations <relation>, ...]"},
    {{"kg", "acl", "revoke"}, COMMAND_KG_ACL, 2, 2, ".kg acl revoke <graph> <user>"},
    {{"kg", "acl"}, COMMAND_KG_ACL, ANY, 0, ".kg acl list | grant | revoke"},
    {{"kg"}, COMMAND_KG, 0, 0, ".kg [list | create <graph> | use <graph> | drop <graph> | acl ...]"},
    {{"rel", "drop"}, COMMAND_REL_DROP, 1, 1, ".rel drop <relation>"},
    {{"rel", "alter"},
     COMMAND_REL_ALTER,
     0,
     ANY,
     ".rel alter <relation> add <column>: <type> [= <value>] | drop <column> | rename <column> <name>"},
    {{"rel"}, COMMAND_REL_SHOW, 0, 1, ".rel [<relation> | drop <relation> | alter <relation> ...]"},
    {{"clear", "prefix"}, COMMAND_CLEAR_PREFIX, 1, 1, ".clear prefix <prefix>"},
    {{"clear"}, COMMAND_CLEAR_PREFIX, ANY, 0, ".clear prefix <prefix>"},
    {{"rule", "list"}, COMMAND_RULE_LIST, 0, 0, ".rule list"},
    {{"rule", "def"}, COMMAND_RULE_DEF, 1, 1, ".rule def <name>"},
    {{"rule", "drop", "prefix"}, COMMAND_RULE_DROP_PREFIX, 1, 1, ".rule drop prefix <prefix>"},
    {{"rule", "drop"}, COMMAND_RULE_DROP, 1, 1, ".rule drop <name>"},
    {{"rule", "remove"}, COMMAND_RULE_REMOVE, 2, 2, ".rule remove <name> <position>, counting from 1"},
    {{"rule", "clear"}, COMMAND_RULE_CLEAR, 1, 1, ".rule clear <name>"},
    {{"rule", "edit"}, COMMAND_RULE_EDIT, 3, ANY, ".rule edit <name> <position> <clause>, counting from 1"},
    {{"rule"},
     COMMAND_RULE_SHOW,
     0,
     1,
     ".rule [list | <name> | def <name> | drop <name> | remove <name> <position> | clear <name>]"},
    {{"session", "clear"}, COMMAND_SESSION_CLEAR, 0, 0, ".session clear"},
    {{"session", "drop"},
     COMMAND_SESSION_DROP,
     1,
     1,
     ".session drop <name>, or .session drop <position>, counting from 1"},
    {{"session"}, COMMAND_SESSION_LIST, 0, 0, ".session [clear | drop <name> | drop <position>]"},
    {{"key"},
     COMMAND_KEY,
     0,
     ANY,
     ".key [<relation>(<column>, ...) [version <column> [keep <time>]] | <relation> off]"},
    {{"expire"}, COMMAND_EXPIRE, 0, ANY, ".expire [<relation> <column> | <relation> off]"},
    {{"strict"}, COMMAND_STRICT, 0, 1, ".strict [on | off]"},
    {{"restore"}, COMMAND_RESTORE, 1, 1, ".restore on | off"},
    {{"type"}, COMMAND_TYPE_LIST, 0, 0, ".type"},
    {{"whatif"}, COMMAND_WHATIF, 1, ANY, ".whatif ?<query>"},
    {{"status"}, COMMAND_STATUS, 0, 0, ".status"},
    {{"catalog"}, COMMAND_CATALOG, 0, 0, ".catalog"},
    {{"rights"}, COMMAND_RIGHTS, 0, 0, ".rights"},
    {{"metrics"}, COMMAND_METRICS, 0, 0, ".metrics"},
    {{"profile"}, COMMAND_PROFILE, 0, 0, ".profile"},
    {{"compact"}, COMMAND_COMPACT, 0, 0, ".compact"},
    {{"backup", "status"}, COMMAND_BACKUP_STATUS, 0, 0, ".backup status"},
    {{"backup"}, COMMAND_BACKUP, 0, 1, ".backup [<name> | status]"},
    {{"debug"}, COMMAND_DEBUG, 1, ANY, ".debug ?<query>"},
    {{"subscribe"}, COMMAND_SUBSCRIBE, 2, ANY, ".subscribe <name> ?<query>"},
    {{"unsubscribe"}, COMMAND_UNSUBSCRIBE, 1, 1, ".unsubscribe <name>"},
    {{"agent"}, COMMAND_AGENT, 0, ANY, ".agent"},
    {{"index", "list"}, COMMAND_INDEX_SHOW, 0, 0, ".index list"},
    {{"index", "create"},
     COMMAND_INDEX,
     3,
     ANY,
     ".index create <name> on <relation>(<column>) [<option> <value>]..."},
    {{"index", "stats"}, COMMAND_INDEX_SHOW, 1, 1, ".index stats <name>"},
    {{"index", "rebuild"}, COMMAND_INDEX, 1, 1, ".index rebuild <name>"},
    {{"index", "drop"}, COMMAND_INDEX, 1, 1, ".index drop <name>"},
    {{"index"},
     COMMAND_INDEX_SHOW,
     0,
     0,
     ".index [list | create ... | stats <name> | rebuild <name> | drop <name>]"},
    {{"why", "full"}, COMMAND_PROOF, 1, ANY, ".why full ?<query>, or .why full <head> <- <body>"},
    {{"why"}, COMMAND_PROOF, 1, ANY, ".why [full] ?<query>, or .why [full] <head> <- <body>"},
    {{"why_not"}, COMMAND_PROOF, 1, ANY, ".why_not <relation>(<values>)"},
    {{"ontology", "install"}, COMMAND_ONTOLOGY, 1, 1, ".ontology install <name>[@<version>], or a path"},
    {{"ontology", "upgrade"}, COMMAND_ONTOLOGY, 1, 1, ".ontology upgrade <name>[@<version>], or a path"},
    {{"ontology", "remove"}, COMMAND_ONTOLOGY, 1, 2, ".ontology remove <name> [purge]"},
    {{"ontology", "list"}, COMMAND_ONTOLOGY, 0, 0, ".ontology list"},
    {{"ontology"},
     COMMAND_ONTOLOGY,
     ANY,
     0,
     ".ontology install <name> | upgrade <name> | remove <name> | list"},
    {{"source", "list"}, COMMAND_SOURCE, 0, 0, ".source list"},
    {{"source", "create"}, COMMAND_SOURCE, 5, ANY, SOURCE_CREATE_USAGE},
    {{"source", "alter"}, COMMAND_SOURCE, 2, ANY, SOURCE_ALTER_USAGE},
    {{"source", "drop"}, COMMAND_SOURCE, 1, 1, ".source drop <name>"},
    {{"source"}, COMMAND_SOURCE, ANY, 0, ".source list | create | alter | drop"},
    {{"user", "list"}, COMMAND_USER, 0, 0, ".user list"},
    {{"user", "create"}, COMMAND_USER, 3, 3, ".user create <name> <password> <role>"},
    {{"user", "drop"}, COMMAND_USER, 1, 1, ".user drop <name>"},
    {{"user", "password"}, COMMAND_USER, 2, 2, ".user password <name> <password>"},
    {{"user", "role"}, COMMAND_USER, 2, 2, ".user role <name> <role>"},
    {{"user"}, COMMAND_USER, ANY, 0, ".user list | create | drop | password | role"},
    {{"apikey", "list"}, COMMAND_APIKEY, 0, 0, ".apikey list"},
    {{"apikey", "create"},
     COMMAND_APIKEY,
     1,
     ANY,
     ".apikey create <label> [<ttl>] [for metrics | role <role> on <graph> [relations <relation>, ...] | "
     "on <graph> [reads <pattern>, ...] [writes <pattern>, ...]]"},
    {{"apikey", "expire"}, COMMAND_APIKEY, 2, 2, ".apikey expire <label> <ttl>"},
    {{"apikey", "revoke"}, COMMAND_APIKEY, 1, 1, ".apikey revoke <label>"},
    {{"apikey"}, COMMAND_APIKEY, ANY, 0, ".apikey list | create | expire | revoke"},
    {{"issuer", "list"}, COMMAND_ISSUER, 0, 0, ".issuer list"},
    {{"issuer", "create"},
     COMMAND_ISSUER,
     9,
     9,
     ".issuer create <name> issuer <iss> audience <aud> (keys <url> | secret <secret>) on <graph> "
     "[reads <pattern>, ...] [writes <pattern>, ...]"},
    {{"issuer", "drop"}, COMMAND_ISSUER, 1, 1, ".issuer drop <name>"},
    {{"issuer"}, COMMAND_ISSUER, ANY, 0, ".issuer list | create | drop"},
    {{"load"}, COMMAND_CLIENT, 1, ANY, ".load <file>"},
    {{"help"}, COMMAND_CLIENT, 0, ANY, ".help"},
    {{"quit"}, COMMAND_CLIENT, 0, ANY, ".quit"},
};

static const struct {
    const char *alias, *command;
} ALIASES[] = {{"relation", "rel"}, {"idx", "index"}, {"rules", "session"},
               {"?", "help"},       {"exit", "quit"}, {"q", "quit"}};

/* The first is the command itself, without its dot. */
typedef LIST(Bytes) Words;

static const char *command_word_end(const char *at, const char *end) {
    return at < end && *at == '?' ? at + 1 : word_end(at, end);
}

/* In free text a '$' is a parameter only if one of that name was given: a password may start with it. */
static bool starts_parameter(const Parser *parser, Bytes rest, bool free_text) {
    if (rest.data[0] != '$') return false;
    Bytes name = text_between(rest.data + 1, word_end(rest.data + 1, text_end(rest)));
    if (free_text) return map_get(&parser->arguments_by_name, name) != NULL;
    return name.length > 0 && !is_digit(name.data[0]);
}

/* Whether the command may hold parameters, in its query or as a secret. */
static bool takes_parameters(Bytes command) {
    return word_matches(command, "subscribe") || word_matches(command, "whatif") ||
           word_matches(command, "why") || word_matches(command, "why_not") ||
           word_matches(command, "user") || word_matches(command, "source") ||
           word_matches(command, "issuer");
}

static Status find_word_end(Parser *parser, bool free_text, const char **at) {
    const char *end = text_end(parser->piece.text);
    for (; *at < end && !is_blank(**at) && !is_line_break(**at); ++*at) {
        if (**at == '\0') return parser_fail(parser, *at, "A command cannot hold the character U+0000");
        if (parser->refuses_parameters && starts_parameter(parser, text_between(*at, end), free_text))
            return fail_parameter_in_command(parser, *at);
        if (free_text) continue;
        if (starts_comment(*at, end)) break;
        if (**at == '"') (void)skip_string(at, end);
    }
    return ENTAIL_OK;
}

static Status split_words(Parser *parser, Words *words) {
    bool free_text = takes_free_text(parser->piece.text);
    const char *end = text_end(parser->piece.text);
    const char *at = command_word_end(parser->piece.text.data + 1, end);
    TRY_ALLOC(ARENA_PUSH(parser->arena, *words, text_between(parser->piece.text.data + 1, at)));
    parser->refuses_parameters = !takes_parameters(words->items[0]);
    while (at < end) {
        const char *start = at;
        if (is_blank(*at) || is_line_break(*at)) {
            at++;
        } else if (starts_comment(at, end)) {
            at = comment_end(at, end);
            if (at == NULL)
                return parser_fail(parser, start, "This comment is never closed: add '*/' (comments nest)");
        } else {
            TRY(find_word_end(parser, free_text, &at));
            TRY_ALLOC(ARENA_PUSH(parser->arena, *words, text_between(start, at)));
            if (words->count == 2 && word_matches(words->items[0], "rel") &&
                word_matches(words->items[1], "alter"))
                parser->refuses_parameters = false;
        }
    }
    return ENTAIL_OK;
}

static const Form *find_form(const Words *words, size_t *path_length) {
    Bytes command = words->items[0];
    for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
        if (word_matches(command, ALIASES[i].alias)) command = bytes_of(ALIASES[i].command);
    EACH(form, FORMS, COUNT_OF(FORMS), const Form) {
        if (!word_matches(command, form->path[0])) continue;
        size_t length = 1;
        while (length < COUNT_OF(form->path) && form->path[length] != NULL && length < words->count &&
               word_matches(words->items[length], form->path[length]))
            length++;
        *path_length = length;
        if (length == COUNT_OF(form->path) || form->path[length] == NULL) return form;
    }
    return NULL;
}

/* A misspelt .user is followed by a password, so the line is not shown. */
static Status fail_unknown_command(Parser *parser, Bytes command) {
    Suggestion suggestion = {.wanted = arena_text(parser->arena, excerpt(command))};
    TRY_ALLOC(suggestion.wanted);
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) suggestion_offer(&suggestion, FORMS[i].path[0]);
    parser->piece.text.length = 0;
    if (suggestion.best == NULL)
        return parser_fail(parser, parser->start.at, "Unknown meta command: .%s", suggestion.wanted);
    return parser_fail(parser, parser->start.at, "Unknown meta command: .%s. Did you mean .%s?",
                       suggestion.wanted, suggestion.best);
}

Status fail_usage(Parser *parser, const char *at) {
    return parser_fail(parser, at, "Usage: %s", parser->usage);
}

/* False if the word is not all digits. */
static bool read_position(Bytes word, uint64_t *out) {
    uint64_t position = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (!is_digit(word.data[i])) return false;
        position =
            position > (UINT64_MAX - 9) / 10 ? UINT64_MAX : position * 10 + (uint64_t)(word.data[i] - '0');
    }
    *out = position;
    return true;
}

static Status check_subscription_name(Parser *parser, Bytes name) {
    if (name.length <= SUBSCRIPTION_NAME_BYTES_MAX && is_label(name)) return ENTAIL_OK;
    return parser_fail(parser, name.data,
                       "Usage: .subscribe <name> ?<query>, where a name is 1 to %d of A-Z a-z 0-9 _ . : -",
                       SUBSCRIPTION_NAME_BYTES_MAX);
}

Status begin_inner(Parser *parser, const char *start, Statement *command, Statement **inner) {
    TRY_ALLOC(command->inner = *inner = ARENA_NEW(parser->arena, Statement));
    (*inner)->place = parser_place(parser, start);
    (*inner)->source = text_between(start, text_end(parser->piece.text));
    parser->lexer = lexer_make((*inner)->source);
    return ENTAIL_OK;
}

static Status parse_inner_query(Parser *parser, const char *start, Statement *statement) {
    if (*start != '?') return fail_usage(parser, start);
    Statement *query = NULL;
    TRY(begin_inner(parser, start, statement, &query));
    TRY(parse_statement(parser, query));
    statement->refusal = query->refusal;
    statement->refusal_status = query->refusal_status;
    return ENTAIL_OK;
}

static Status keep_words(Parser *parser, const Words *words, size_t first, Statement *statement) {
    statement->word_count = (uint32_t)(words->count - first);
    statement->words = ARENA_ARRAY(parser->arena, const char *, statement->word_count);
    TRY_ALLOC(statement->words);
    for (size_t i = first; i < words->count; i++) {
        statement->words[i - first] = arena_text(parser->arena, words->items[i]);
        TRY_ALLOC(statement->words[i - first]);
    }
    return ENTAIL_OK;
}

/* Reads a word that is a parameter or a quoted string. `what` is "password", say. */
static Status read_text_word(Parser *parser, Bytes word, const char *what, const char **out) {
    if (word.data[0] == '$' && !starts_parameter(parser, word, true))
        return parser_fail(parser, word.data, "The %s names a parameter that was not given", what);
    Datum text = datum_null();
    parser->lexer = lexer_make(word);
    if (starts_constant(parser)) TRY(parse_constant(parser, &text));
    if (current(parser) != TOKEN_END)
        return parser_fail(parser, word.data, "The %s is not one word: pass it as a parameter", what);
    if (text.type != TYPE_STRING || memchr(text.text.data, '\0', text.text.length) != NULL)
        return parser_fail(parser, word.data, "The %s must be a string without the character U+0000", what);
    TRY_ALLOC(*out = arena_text(parser->arena, text.text));
    return ENTAIL_OK;
}

static bool has_form_of_parameter(const Parser *parser, Bytes word) {
    return starts_parameter(parser, word, false) && word_end(word.data + 1, text_end(word)) == text_end(word);
}

/* Only one word, the `secret`, may be a parameter. Any other word that starts with '$' is a secret as it
 * stands, so one that has the form of a parameter is refused: a forgotten value would make that the secret.
 */
static Status parse_secret_words(Parser *parser, const Words *words, size_t position, const char *secret,
                                 Statement *statement) {
    TRY(keep_words(parser, words, 1, statement));
    for (size_t i = 2; i < words->count; i++) {
        Bytes word = words->items[i];
        if (i != position) {
            if (starts_parameter(parser, word, true))
                return parser_fail(parser, word.data, "In .%s, only the %s can be a parameter",
                                   statement->kind == COMMAND_USER ? "user" : "source", secret);
        } else if (has_form_of_parameter(parser, word)) {
            TRY(read_text_word(parser, word, secret, &statement->words[i - 1]));
        }
    }
    return ENTAIL_OK;
}

/* The value of each setting is a bare word, a quoted one or a parameter. */
static Status parse_issuer_words(Parser *parser, const Words *words, Statement *statement) {
    enum { NAME_WORD = 2, FIRST_SETTING = 3 };
    static const char *const KEYWORDS[][3] = {{"issuer"}, {"audience"}, {"keys", "secret"}, {"on"}};
    TRY(keep_words(parser, words, 1, statement));
    if (words->count > NAME_WORD && has_form_of_parameter(parser, words->items[NAME_WORD]))
        return parser_fail(parser, words->items[NAME_WORD].data, "An issuer's name cannot be a parameter");
    for (size_t i = FIRST_SETTING; i < words->count; i += 2) {
        if (find_word(words->items[i], KEYWORDS[(i - FIRST_SETTING) / 2]) < 0)
            return fail_usage(parser, words->items[i].data);
        Bytes value = words->items[i + 1];
        if (value.data[0] == '"' || has_form_of_parameter(parser, value))
            TRY(read_text_word(parser, value, "value of a setting", &statement->words[i]));
    }
    return ENTAIL_OK;
}

/* Where the secret stands, after the command's own word; or 0. */
static size_t secret_position(const Words *words, StatementKind kind) {
    enum { PASSWORD_WORD = 3, URL_WORD = 4 };
    if (kind == COMMAND_USER) return word_matches(words->items[1], "role") ? 0 : PASSWORD_WORD;
    return words->count > URL_WORD && !word_matches(words->items[URL_WORD - 1], "tables") ? URL_WORD : 0;
}

static Status read_arguments(Parser *parser, const Form *form, const Words *words, size_t first,
                             Statement *statement) {
    const Bytes *arguments = words->items + first;
    switch (form->kind) {
    case COMMAND_PROOF:
        statement->name = form->path[0];
        statement->proof = form->path[1] != NULL ? PROOF_WHY_FULL : PROOF_WHY;
        if (strcmp(form->path[0], "why_not") == 0) statement->proof = PROOF_WHY_NOT;
        return parse_proof_command(parser, arguments[0].data, statement);
    case COMMAND_CLIENT: statement->name = form->path[0]; return keep_words(parser, words, 1, statement);
    case COMMAND_ONTOLOGY:
        if (words->count > first + 1 && !word_matches(arguments[1], "purge"))
            return fail_usage(parser, arguments[1].data);
        return keep_words(parser, words, 1, statement);
    case COMMAND_AGENT:
    case COMMAND_INDEX:
    case COMMAND_INDEX_SHOW:
    case COMMAND_APIKEY: return keep_words(parser, words, 1, statement);
    case COMMAND_USER:
    case COMMAND_SOURCE:
        return parse_secret_words(parser, words, secret_position(words, form->kind),
                                  form->kind == COMMAND_USER ? "password" : "URL", statement);
    case COMMAND_ISSUER: return parse_issuer_words(parser, words, statement);
    case COMMAND_KG_ACL: return keep_words(parser, words, 2, statement);
    case COMMAND_KEY:
    case COMMAND_EXPIRE:
    case COMMAND_RESTORE:
    case COMMAND_STRICT:
        if (first < words->count) return parse_setting_command(parser, arguments[0].data, statement);
        statement->kind = form->kind == COMMAND_KEY      ? COMMAND_KEY_LIST
                          : form->kind == COMMAND_EXPIRE ? COMMAND_EXPIRE_LIST
                                                         : COMMAND_STRICT_SHOW;
        return ENTAIL_OK;
    case COMMAND_REL_ALTER:
        if (first < words->count) return parse_alteration(parser, arguments[0].data, statement);
        statement->kind = COMMAND_REL_SHOW; /* Of a relation with that name. */
        statement->name = "alter";
        return ENTAIL_OK;
    case COMMAND_WHATIF:
    case COMMAND_DEBUG: return parse_inner_query(parser, arguments[0].data, statement);
    case COMMAND_SUBSCRIBE:
        TRY(check_subscription_name(parser, arguments[0]));
        TRY(parse_inner_query(parser, arguments[1].data, statement));
        break;
    case COMMAND_RULE_REMOVE:
    case COMMAND_RULE_EDIT:
        if (!read_position(arguments[1], &statement->position) || statement->position == 0)
            return fail_usage(parser, arguments[1].data);
        break;
    case COMMAND_SESSION_DROP:
        if (read_position(arguments[0], &statement->position) && statement->position == 0)
            return fail_usage(parser, arguments[0].data);
        break;
    default: break;
    }
    bool is_named = first < words->count;
    if (is_named) TRY_ALLOC(statement->name = arena_text(parser->arena, arguments[0]));
    if (!is_named && form->kind == COMMAND_REL_SHOW) statement->kind = COMMAND_REL_LIST;
    if (!is_named && form->kind == COMMAND_RULE_SHOW) statement->kind = COMMAND_RULE_LIST;
    return ENTAIL_OK;
}

static Status parse_words(Parser *parser, Statement *statement) {
    Words words = {0};
    TRY(split_words(parser, &words));
    size_t path_length = 0;
    const Form *form = find_form(&words, &path_length);
    if (form == NULL) return fail_unknown_command(parser, words.items[0]);
    parser->usage = form->usage;
    size_t count = words.count - path_length;
    if (count > form->most) return fail_usage(parser, words.items[path_length + form->most].data);
    if (count < form->least) return fail_usage(parser, text_end(parser->piece.text));
    statement->kind = form->kind;
    return read_arguments(parser, form, &words, path_length, statement);
}

Status parse_command(Parser *parser, Statement *statement) {
    Bytes whole = parser->piece.text;
    const char *patterns = patterns_start(whole);
    if (patterns == NULL) return parse_words(parser, statement);
    parser->piece.text = text_between(whole.data, patterns);
    TRY(parse_words(parser, statement));
    parser->piece.text = whole;
    parser->takes_claims = statement->kind == COMMAND_ISSUER;
    Status status = parse_patterns(parser, patterns, statement);
    parser->takes_claims = false;
    return status;
}
