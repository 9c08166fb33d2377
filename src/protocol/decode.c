#include "protocol/decode.h"

typedef enum {
    FIELD_TYPE,
    FIELD_ID,
    FIELD_PROGRAM,
    FIELD_PARAMS,
    FIELD_TIMEOUT_MS,
    FIELD_EXPECT_REVISION,
    FIELD_EXPECT_RELATIONS,
    FIELD_EXPECT_DEFINITIONS,
    FIELD_EXPECT_EPOCH,
    FIELD_EXPECT_COLUMNS,
    FIELD_WAIT_FOR,
    FIELD_QUERIES,
    FIELD_SUBSCRIPTION,
    FIELD_TARGET,
    FIELD_USERNAME,
    FIELD_PASSWORD,
    FIELD_API_KEY,
    FIELD_TOKEN,
    FIELD_NAME,
    FIELD_QUERY,
    FIELD_RELATION,
    FIELD_REPLACE,
    FIELD_MODE,
    FIELD_ROWS,
    FIELD_SCHEMA,
    FIELD_DRY_RUN,
    FIELD_CHUNK_PROOFS,
    FIELD_REPORT_LAG,
    FIELD_TIMINGS,
    FIELD_COUNT,
} Field;

static const char *const field_names[FIELD_COUNT] = {"type",
                                                     "id",
                                                     "program",
                                                     "params",
                                                     "timeout_ms",
                                                     "expect_revision",
                                                     "expect_relations",
                                                     "expect_definitions",
                                                     "expect_epoch",
                                                     "expect_columns",
                                                     "wait_for",
                                                     "queries",
                                                     "subscription",
                                                     "target",
                                                     "username",
                                                     "password",
                                                     "api_key",
                                                     "token",
                                                     "name",
                                                     "query",
                                                     "relation",
                                                     "replace",
                                                     "mode",
                                                     "rows",
                                                     "schema",
                                                     "dry_run",
                                                     "chunk_proofs",
                                                     "report_lag",
                                                     "timings"};
static const char *const type_names[FRAME_UNKNOWN] = {
    "login", "authenticate", "execute",   "read",      "subscribe",   "cancel",
    "ping",  "load_begin",   "load_part", "load_rows", "load_commit", "load_abort"};

/* The members of one object that the protocol knows. NULL for those that it lacks. */
typedef struct {
    Arena *arena;
    Error *err;
    const Json *values[FIELD_COUNT];
    bool repeated[FIELD_COUNT], used[FIELD_COUNT];
    Bytes stray_condition; /* The name of a field that is unknown, and must not be ignored. */
} Fields;

Bytes client_excerpt(Bytes text) {
    enum { EXCERPT_BYTES = 80 };
    if (text.length <= EXCERPT_BYTES) return text;
    text.length = EXCERPT_BYTES;
    while (text.length > 0 && ((unsigned char)text.data[text.length] & 0xC0) == 0x80) text.length--;
    return text;
}

bool name_is_identifier(Bytes text) {
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        bool is_letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
        if (!is_letter && (i == 0 || byte < '0' || byte > '9')) return false;
    }
    return text.length > 0;
}

static size_t find_name(const char *const *names, size_t count, Bytes name) {
    size_t index = 0;
    while (index < count && !bytes_equal(name, bytes_of(names[index]))) index++;
    return index;
}

/* Any other unknown field is ignored. A write whose condition was ignored would commit without it. */
static bool looks_like_condition(Bytes name) {
    static const char *const STARTS[] = {"expect", "dry", "idempot"};
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (name.length >= strlen(STARTS[i]) && strncasecmp(name.data, STARTS[i], strlen(STARTS[i])) == 0)
            return true;
    return false;
}

static Status refuse_json(Error *err, const char *what, size_t offset) {
    return error_set(
        err, ENTAIL_INVALID_REQUEST,
        "Invalid message: %s must be one JSON object, nested at most %d deep; the fault is near byte %zu",
        what, JSON_DEPTH_MAX, offset);
}

static Status gather(Fields *fields, const Json *object, const char *what) {
    if (json_shape(object->text) != SHAPE_OBJECT) return refuse_json(fields->err, what, 0);
    JSON_EACH_KEY(key, object) {
        const Json *value = json_next(key);
        Bytes name;
        bool is_named = json_read_string(key, &name);
        size_t field = is_named ? find_name(field_names, FIELD_COUNT, name) : FIELD_COUNT;
        if (field < FIELD_COUNT) {
            fields->repeated[field] = fields->values[field] != NULL;
            fields->values[field] = value;
        } else if (!is_named || json_find_invalid(value) != NULL) {
            return refuse_json(fields->err, what, (size_t)(value->text.data - object->text.data));
        } else if (looks_like_condition(name) && json_shape(value->text) != SHAPE_NULL) {
            fields->stray_condition = name;
        }
    }
    return ENTAIL_OK;
}

static Status refuse(Fields *fields, Field field, const char *fault) {
    return error_set(fields->err, ENTAIL_INVALID_REQUEST, "Invalid message: '%s' %s", field_names[field],
                     fault);
}

/* A field that this type of frame has no use for is ignored, as long as it is JSON. */
static Status check_unused(Fields *fields) {
    for (Field field = 0; field < FIELD_COUNT; field++)
        if (fields->values[field] != NULL && !fields->used[field] &&
            json_find_invalid(fields->values[field]) != NULL)
            return refuse(fields, field, "is not valid JSON");
    return ENTAIL_OK;
}

/* An optional field that is null is taken as absent. */
static bool has(const Fields *fields, Field field) {
    const Json *value = fields->values[field];
    return value != NULL && (fields->repeated[field] || json_shape(value->text) != SHAPE_NULL);
}

static Status take(Fields *fields, Field field, const Json **value) {
    *value = fields->values[field] != NULL ? fields->values[field] : &JSON_ABSENT;
    fields->used[field] = true;
    if (*value == &JSON_ABSENT) return refuse(fields, field, "is missing");
    return fields->repeated[field] ? refuse(fields, field, "is given twice") : ENTAIL_OK;
}

static Status borrow_string(Fields *fields, Field field, Bytes *out) {
    const Json *value;
    TRY(take(fields, field, &value));
    Status status = json_keep_string(fields->arena, value, out);
    return status == ENTAIL_INVALID_REQUEST ? refuse(fields, field, "must be a valid JSON string") : status;
}

static Status copy_string(Fields *fields, Field field, Bytes *out) {
    Bytes text;
    TRY(borrow_string(fields, field, &text));
    TRY_ALLOC(text.data = arena_text(fields->arena, text));
    *out = text;
    return ENTAIL_OK;
}

static Status copy_id(Fields *fields, Field field, Bytes *out) {
    Bytes id;
    TRY(copy_string(fields, field, &id));
    if (id.length == 0 || id.length > REQUEST_ID_BYTES_MAX)
        return refuse(fields, field, "must have 1 to 64 bytes");
    *out = id;
    return ENTAIL_OK;
}

static Status read_count(Fields *fields, Field field, uint64_t *out) {
    const Json *value;
    JsonNumber number;
    TRY(take(fields, field, &value));
    if (!json_read_number(value->text, &number) || !number.is_whole_text || number.real < 0 ||
        number.real > 0x1p64)
        return refuse(fields, field, "must be an integer of 0 or more");
    *out = number.fits ? (uint64_t)number.integer : INT64_MAX;
    return ENTAIL_OK;
}

static Status read_switch(Fields *fields, Field field, bool *out) {
    if (!has(fields, field)) return ENTAIL_OK;
    const Json *value;
    TRY(take(fields, field, &value));
    *out = value->text.data[0] == 't';
    return json_shape(value->text) == SHAPE_BOOL ? ENTAIL_OK : refuse(fields, field, "must be true or false");
}

static Status decode_timeout(Fields *fields, ClientFrame *out) {
    out->has_timeout = has(fields, FIELD_TIMEOUT_MS);
    return out->has_timeout ? read_count(fields, FIELD_TIMEOUT_MS, &out->timeout_ms) : ENTAIL_OK;
}

/* ENTAIL_INVALID_REQUEST, with no message, if it is no name. */
static Status copy_name(Arena *arena, const Json *value, const char **out) {
    Bytes name;
    if (!json_read_string(value, &name) || name.length == 0 || memchr(name.data, 0, name.length) != NULL)
        return ENTAIL_INVALID_REQUEST;
    TRY_ALLOC(*out = arena_text(arena, name));
    return ENTAIL_OK;
}

/* Likewise, if it is not a list of 1 to `most` names. */
static Status copy_names(Arena *arena, const Json *list, size_t most, Names *out) {
    if (json_shape(list->text) != SHAPE_ARRAY || list->count == 0 || list->count > most)
        return ENTAIL_INVALID_REQUEST;
    JSON_EACH(item, list) {
        const char *name = NULL;
        TRY(copy_name(arena, item, &name));
        TRY_ALLOC(ARENA_PUSH(arena, *out, name));
    }
    return ENTAIL_OK;
}

static Status decode_relations(Fields *fields, Precondition *out) {
    Names names = {0};
    const Json *list;
    TRY(take(fields, FIELD_EXPECT_RELATIONS, &list));
    Status status = copy_names(fields->arena, list, EXPECTED_RELATIONS_MAX, &names);
    if (status == ENTAIL_INVALID_REQUEST)
        return refuse(fields, FIELD_EXPECT_RELATIONS, "must be a list of 1 to 4096 relation names");
    out->relations = names.items;
    out->relation_count = names.count;
    return status;
}

static Status copy_columns(Arena *arena, const Json *object, ClientFrame *out) {
    if (json_shape(object->text) != SHAPE_OBJECT) return ENTAIL_INVALID_REQUEST;
    size_t room = EXPECTED_COLUMNS_MAX;
    JSON_EACH_KEY(key, object) {
        ExpectedColumns expected = {0};
        TRY(copy_name(arena, key, &expected.relation));
        TRY(copy_names(arena, json_next(key), room, &expected.names));
        room -= expected.names.count;
        TRY_ALLOC(ARENA_PUSH(arena, out->expected_columns, expected));
    }
    return ENTAIL_OK;
}

static Status decode_columns(Fields *fields, ClientFrame *out) {
    static const char fault[] = "must give each relation a list of its columns' names, at most 16384 in all";
    if (!has(fields, FIELD_EXPECT_COLUMNS)) return ENTAIL_OK;
    const Json *object;
    TRY(take(fields, FIELD_EXPECT_COLUMNS, &object));
    Status status = copy_columns(fields->arena, object, out);
    return status == ENTAIL_INVALID_REQUEST ? refuse(fields, FIELD_EXPECT_COLUMNS, fault) : status;
}

static Status copy_positions(Arena *arena, const Json *object, ClientFrame *out) {
    if (json_shape(object->text) != SHAPE_OBJECT) return ENTAIL_INVALID_REQUEST;
    JSON_EACH_KEY(key, object) {
        AwaitedPosition awaited = {0};
        Bytes text;
        TRY(copy_name(arena, key, &awaited.source));
        if (!json_read_string(json_next(key), &text) || !lsn_parse(text, &awaited.position) ||
            out->wait_for.count == AWAITED_SOURCES_MAX)
            return ENTAIL_INVALID_REQUEST;
        TRY_ALLOC(ARENA_PUSH(arena, out->wait_for, awaited));
    }
    return ENTAIL_OK;
}

static Status decode_wait_for(Fields *fields, ClientFrame *out) {
    static const char fault[] =
        "must give each of up to 256 sources a position, as in {\"app\": \"0/16B3748\"}";
    if (!has(fields, FIELD_WAIT_FOR)) return ENTAIL_OK;
    const Json *object;
    TRY(take(fields, FIELD_WAIT_FOR, &object));
    Status status = copy_positions(fields->arena, object, out);
    return status == ENTAIL_INVALID_REQUEST ? refuse(fields, FIELD_WAIT_FOR, fault) : status;
}

static Status decode_precondition(Fields *fields, ClientFrame *out) {
    if (fields->stray_condition.length > 0)
        return error_set(
            fields->err, ENTAIL_INVALID_REQUEST,
            "Invalid message: '%.*s' is none of expect_revision, expect_relations, expect_definitions, "
            "expect_epoch, expect_columns and dry_run. An Idempotency-Key is a header of HTTP",
            BYTES_ARG(client_excerpt(fields->stray_condition)));
    TRY(decode_columns(fields, out));
    TRY(decode_wait_for(fields, out));
    if (!has(fields, FIELD_EXPECT_REVISION)) {
        Field stray = has(fields, FIELD_EXPECT_RELATIONS)     ? FIELD_EXPECT_RELATIONS
                      : has(fields, FIELD_EXPECT_DEFINITIONS) ? FIELD_EXPECT_DEFINITIONS
                                                              : FIELD_EXPECT_EPOCH;
        return has(fields, stray) ? refuse(fields, stray, "needs 'expect_revision'") : ENTAIL_OK;
    }
    out->precondition.given = true;
    TRY(read_count(fields, FIELD_EXPECT_REVISION, &out->precondition.revision));
    TRY(read_switch(fields, FIELD_EXPECT_DEFINITIONS, &out->precondition.of_definitions));
    if (has(fields, FIELD_EXPECT_RELATIONS)) TRY(decode_relations(fields, &out->precondition));
    return has(fields, FIELD_EXPECT_EPOCH) ? copy_string(fields, FIELD_EXPECT_EPOCH, &out->expect_epoch)
                                           : ENTAIL_OK;
}

static Status decode_parameters(Fields *fields, ClientFrame *out) {
    if (!has(fields, FIELD_PARAMS)) return ENTAIL_OK;
    const Json *value;
    TRY(take(fields, FIELD_PARAMS, &value));
    return parameters_decode(fields->arena, value, out, fields->err);
}

static Status decode_execute(Fields *fields, ClientFrame *out) {
    bool dry_run = false;
    TRY(read_switch(fields, FIELD_DRY_RUN, &dry_run));
    if (dry_run) return refuse(fields, FIELD_DRY_RUN, "is only for a load; end the program with .whatif");
    TRY(borrow_string(fields, FIELD_PROGRAM, &out->program));
    TRY(decode_timeout(fields, out));
    TRY(decode_precondition(fields, out));
    TRY(read_switch(fields, FIELD_CHUNK_PROOFS, &out->chunk_proofs));
    TRY(read_switch(fields, FIELD_REPORT_LAG, &out->report_lag));
    TRY(read_switch(fields, FIELD_TIMINGS, &out->timings));
    return decode_parameters(fields, out);
}

static Status decode_load_part(Fields *fields, ClientFrame *out) {
    static const char *const MODES[] = {
        [LOAD_INSERT] = "insert", [LOAD_REPLACE] = "replace", [LOAD_DELETE] = "delete"};
    bool replace = false;
    TRY(read_switch(fields, FIELD_REPLACE, &replace));
    Bytes name = bytes_of(MODES[replace ? LOAD_REPLACE : LOAD_INSERT]);
    if (has(fields, FIELD_MODE)) TRY(borrow_string(fields, FIELD_MODE, &name));
    size_t mode = find_name(MODES, COUNT_OF(MODES), name);
    if (mode == COUNT_OF(MODES)) return refuse(fields, FIELD_MODE, "must be insert, delete or replace");
    if (replace && mode != LOAD_REPLACE) return refuse(fields, FIELD_MODE, "contradicts 'replace'");
    out->mode = (LoadMode)mode;
    if (out->type == FRAME_LOAD_BEGIN && mode == LOAD_INSERT && !has(fields, FIELD_RELATION))
        return ENTAIL_OK;
    return copy_string(fields, FIELD_RELATION, &out->relation);
}

static Status decode_load_commit(Fields *fields, ClientFrame *out) {
    TRY(decode_timeout(fields, out));
    TRY(decode_precondition(fields, out));
    TRY(read_switch(fields, FIELD_DRY_RUN, &out->dry_run));
    TRY(read_switch(fields, FIELD_TIMINGS, &out->timings));
    return has(fields, FIELD_SCHEMA) ? copy_string(fields, FIELD_SCHEMA, &out->schema) : ENTAIL_OK;
}

static Status decode_query(Fields *outer, const Json *object, ClientFrame *out) {
    Fields fields = {.arena = outer->arena, .err = outer->err};
    NamedQuery query = {.first_parameter = out->parameters.count};
    TRY(gather(&fields, object, "each of 'queries'"));
    TRY(copy_string(&fields, FIELD_NAME, &query.name));
    TRY(borrow_string(&fields, FIELD_QUERY, &query.text));
    TRY(decode_parameters(&fields, out));
    query.parameter_count = out->parameters.count - query.first_parameter;
    TRY(check_unused(&fields));
    if (query.name.length == 0 || query.name.length > QUERY_NAME_BYTES_MAX)
        return refuse(&fields, FIELD_NAME, "of a query must have 1 to 256 bytes");
    for (size_t i = 0; i < out->queries.count; i++)
        if (bytes_equal(out->queries.items[i].name, query.name))
            return error_set(outer->err, ENTAIL_INVALID_REQUEST,
                             "Invalid message: two queries are named '%.*s'", BYTES_ARG(query.name));
    TRY_ALLOC(ARENA_PUSH(outer->arena, out->queries, query));
    return ENTAIL_OK;
}

static Status decode_queries(Fields *fields, ClientFrame *out) {
    static const char fault[] = "must be a list of 1 to 1024 objects, each with a 'name' and a 'query'";
    const Json *list;
    TRY(take(fields, FIELD_QUERIES, &list));
    if (list->count == 0 || list->count > FRAME_QUERIES_MAX) return refuse(fields, FIELD_QUERIES, fault);
    JSON_EACH(item, list) TRY(decode_query(fields, item, out));
    TRY(read_switch(fields, FIELD_TIMINGS, &out->timings));
    TRY(decode_wait_for(fields, out));
    return decode_columns(fields, out);
}

static Status decode_body(Fields *fields, Bytes type, ClientFrame *out) {
    switch (out->type) {
    case FRAME_LOGIN:
        TRY(copy_string(fields, FIELD_USERNAME, &out->username));
        return copy_string(fields, FIELD_PASSWORD, &out->password);
    case FRAME_AUTHENTICATE:
        return copy_string(
            fields, has(fields, FIELD_TOKEN) && !has(fields, FIELD_API_KEY) ? FIELD_TOKEN : FIELD_API_KEY,
            &out->api_key);
    case FRAME_EXECUTE: return decode_execute(fields, out);
    case FRAME_READ: TRY(decode_timeout(fields, out)); return decode_queries(fields, out);
    case FRAME_SUBSCRIBE:
        TRY(copy_string(fields, FIELD_SUBSCRIPTION, &out->subscription));
        TRY(read_switch(fields, FIELD_REPORT_LAG, &out->report_lag));
        return decode_queries(fields, out);
    case FRAME_CANCEL: return copy_id(fields, FIELD_TARGET, &out->target);
    case FRAME_LOAD_BEGIN:
    case FRAME_LOAD_PART: return decode_load_part(fields, out);
    case FRAME_LOAD_ROWS: return take(fields, FIELD_ROWS, &out->rows);
    case FRAME_LOAD_COMMIT: return decode_load_commit(fields, out);
    case FRAME_LOAD_ABORT:
    case FRAME_PING: return ENTAIL_OK;
    default:
        return error_set(
            fields->err, ENTAIL_INVALID_REQUEST,
            "Invalid message: unknown type '%.*s'; the types are login, authenticate, execute, read, "
            "subscribe, cancel, ping, load_begin, load_part, load_rows, load_commit and load_abort",
            BYTES_ARG(client_excerpt(type)));
    }
}

Status client_body_decode(Arena *arena, JsonDocument *document, Bytes message, FrameType implied,
                          ClientFrame *out, Error *err) {
    Fields fields = {.arena = arena, .err = err};
    const char *what = implied == FRAME_UNKNOWN ? "a frame" : "the body";
    Bytes type = bytes_of(implied == FRAME_UNKNOWN ? "" : type_names[implied]);
    out->type = FRAME_UNKNOWN;
    Status status = json_parse(document, message, JSON_DEPTH_MAX);
    TRY(status == ENTAIL_INVALID_REQUEST ? refuse_json(err, what, document->fault_offset) : status);
    TRY(gather(&fields, document->root, what));
    if (has(&fields, FIELD_ID)) TRY(copy_id(&fields, FIELD_ID, &out->id));
    if (implied == FRAME_UNKNOWN || has(&fields, FIELD_TYPE)) TRY(borrow_string(&fields, FIELD_TYPE, &type));
    out->type = (FrameType)find_name(type_names, FRAME_UNKNOWN, type);
    if (implied != FRAME_UNKNOWN && out->type != implied)
        return refuse(&fields, FIELD_TYPE, "is not that of this route");
    TRY(decode_body(&fields, type, out));
    return check_unused(&fields);
}

Status client_frame_decode(Arena *arena, JsonDocument *document, Bytes message, ClientFrame *out,
                           Error *err) {
    return client_body_decode(arena, document, message, FRAME_UNKNOWN, out, err);
}
