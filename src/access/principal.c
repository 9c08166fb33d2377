#include "access/principal.h"

#include "access/internal.h"
#include "access/words.h"

/* What a statement asks of its caller. */
typedef struct {
    GlobalRole global;
    GraphRole role;    /* ROLE_NONE if it needs no graph. */
    const char *graph; /* Where it needs that role, if not on the current graph. */
    const char *what;  /* For the refusal. */
} Need;

static bool only_lists(const Statement *statement) {
    return statement->word_count == 0 || word_is(statement->words[0], "list");
}

/* The table gives the strictest need of each kind. Some commands name a graph, or have a form that needs
 * less. */
static Need need_of(const Statement *statement) {
    static const Need BY_AUDIENCE[] = {
        [FOR_ADMIN] = {.global = GLOBAL_ADMIN}, [FOR_GLOBAL_EDITOR] = {.global = GLOBAL_EDITOR},
        [FOR_ANYONE] = {.role = ROLE_NONE},     [FOR_VIEWER] = {.role = ROLE_VIEWER},
        [FOR_DECIDER] = {.role = ROLE_DECIDER}, [FOR_EDITOR] = {.role = ROLE_EDITOR},
        [FOR_OWNER] = {.role = ROLE_OWNER}};
    StatementKind kind = statement->kind;
    Need need = BY_AUDIENCE[STATEMENT_TRAITS[kind].audience];
    need.what = STATEMENT_TRAITS[kind].action;
    ASSERT(need.what != NULL);
    if (kind == COMMAND_KG_USE || kind == COMMAND_KG_DROP) need.graph = statement->name;
    if (kind == COMMAND_KG_ACL && statement->word_count > 1) need.graph = statement->words[1];
    if (kind == COMMAND_ONTOLOGY && !only_lists(statement)) need.global = GLOBAL_EDITOR;
    if ((kind == COMMAND_KG_ACL || kind == COMMAND_ONTOLOGY) && only_lists(statement))
        need.role = ROLE_VIEWER;
    if (kind == COMMAND_CLIENT && !word_is(statement->name, "load")) need.role = ROLE_NONE;
    return need;
}

Status deny_graph(const char *graph, Error *err) {
    if (strcmp(graph, INTERNAL_GRAPH) == 0)
        return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: the graph '%s' is reserved.", graph);
    return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: you have no access to the graph '%s'.",
                     graph);
}

static Status check_global(const Rights *rights, const Statement *statement, const Need *need, Error *err) {
    bool creates = statement->kind == COMMAND_KG_CREATE;
    if (creates && strcmp(statement->name, INTERNAL_GRAPH) == 0) return deny_graph(statement->name, err);
    if (rights->scoped && (creates || need->global == GLOBAL_ADMIN))
        return error_set(err, ENTAIL_ACCESS_DENIED,
                         "Permission denied: %s needs the global role '%s' and a key with no scope.",
                         need->what, global_role_name(need->global));
    if (rights->global >= need->global) return ENTAIL_OK;
    return error_set(err, ENTAIL_ACCESS_DENIED,
                     "Permission denied: %s needs the global role '%s', and yours is '%s'.", need->what,
                     global_role_name(need->global), global_role_name(rights->global));
}

static Status check_relation(const Rights *rights, const char *graph, const char *relation, Error *err) {
    if (relations_allow(rights->granted, relation) && relations_allow(rights->scope, relation))
        return ENTAIL_OK;
    return error_set(err, ENTAIL_ACCESS_DENIED,
                     "Permission denied: the relation '%s' is not among those that you may write on '%s'.",
                     relation, graph);
}

static Status check_on_graph(const Rights *rights, const char *graph, const Statement *statement,
                             const Need *need, Error *err) {
    if (need->role == ROLE_NONE) return ENTAIL_OK;
    if (rights->role == ROLE_NONE) return deny_graph(graph, err);
    if (rights->role < need->role)
        return error_set(err, ENTAIL_ACCESS_DENIED,
                         "Permission denied: %s needs the role %s on '%s', and yours is '%s'.", need->what,
                         need->role == ROLE_DECIDER  ? "'writer' or 'decider'"
                         : need->role == ROLE_EDITOR ? "'editor'"
                                                     : "'owner'",
                         graph, graph_role_name(rights->role));

    StatementKind kind = statement->kind;
    if (kind == STATEMENT_INSERT || kind == STATEMENT_DELETE || kind == STATEMENT_DELETE_IF)
        return check_relation(rights, graph, statement->name, err);
    for (uint32_t i = 0; kind == STATEMENT_UPDATE && i < statement->target_count; i++)
        TRY(check_relation(rights, graph, statement->targets[i].atom.relation, err));
    return ENTAIL_OK;
}

/* With the registry's lock. */
static void fill_cache(Principal *principal, const char *graph) {
    rights_release(&principal->rights);
    principal->rights =
        registry_rights(&principal->credential->access->registry, principal->credential, graph);
    bool fits = strlen(graph) < sizeof principal->graph;
    principal->changes = fits ? atomic_load(&principal->credential->access->registry.changes) : 0;
    if (fits && graph != principal->graph) COPY_NAME(principal->graph, graph);
}

static const Rights *rights_on(Principal *principal, const char *graph) {
    Access *access = principal->credential->access;
    if (principal->changes != atomic_load(&access->registry.changes) ||
        strcmp(graph, principal->graph) != 0) {
        pthread_mutex_lock(&access->registry.lock);
        fill_cache(principal, graph);
        pthread_mutex_unlock(&access->registry.lock);
    }
    return &principal->rights;
}

void principal_free(Principal *principal) {
    rights_release(&principal->rights);
    credential_release(principal->credential);
    *principal = (Principal){0};
}

bool principal_is_admin(Principal *principal) {
    return rights_on(principal, principal->graph)->global == GLOBAL_ADMIN;
}

bool principal_may_read(Principal *principal, const char *graph) {
    return rights_on(principal, graph)->role != ROLE_NONE;
}

Status principal_use_graph(Principal *principal, const char *graph, Error *err) {
    return principal_may_read(principal, graph) ? ENTAIL_OK : deny_graph(graph, err);
}

Status principal_authorize_queries(Principal *principal, const char *graph, const Statement *const *queries,
                                   size_t count, size_t *refused, Error *err) {
    const Patterns *patterns = principal->credential->patterns;
    *refused = SIZE_MAX;
    TRY(principal_use_graph(principal, graph, err));
    for (size_t i = 0; patterns != NULL && i < count; i++) {
        if (patterns_check_query(patterns, queries[i], err) == ENTAIL_OK) continue;
        *refused = i;
        return ENTAIL_ACCESS_DENIED;
    }
    return ENTAIL_OK;
}

/* A graph that the program may be on, since any switch before it may fail. */
typedef struct {
    const char *graph;
    Rights rights;
} Stop;

typedef LIST(Stop) Stops;

/* Only the graph with the weakest role can refuse a statement, or one with a list of relations. Keeping no
 * others makes a program of many switches cheap to check. */
static Status add_stop(Memory *memory, Stops *stops, const char *graph, Rights *rights) {
    bool listed = rights->granted != NULL || rights->scope != NULL;
    for (size_t i = 0; i < stops->count; i++) {
        const Stop *stop = &stops->items[i];
        if (listed ? strcmp(stop->graph, graph) == 0 : stop->rights.role <= rights->role) return ENTAIL_OK;
    }
    TRY_ALLOC(LIST_PUSH(memory, *stops, (Stop){graph, *rights}));
    *rights = (Rights){0};
    return ENTAIL_OK;
}

static Status check_at_stops(const Credential *credential, Stops *stops, const Statement *statement,
                             Error *err) {
    Need need = need_of(statement);
    TRY(check_global(&stops->items[0].rights, statement, &need, err));
    if (need.graph == NULL) {
        /* A graph that the program creates adds no stop: its creator owns it. */
        for (size_t i = 0; i < stops->count; i++)
            TRY(check_on_graph(&stops->items[i].rights, stops->items[i].graph, statement, &need, err));
        return ENTAIL_OK;
    }
    Rights rights = registry_rights(&credential->access->registry, credential, need.graph);
    Status status = check_on_graph(&rights, need.graph, statement, &need, err);
    if (status == ENTAIL_OK && statement->kind == COMMAND_KG_USE)
        status = add_stop(credential->memory, stops, need.graph, &rights);
    rights_release(&rights);
    return status;
}

Status authorize_statements(const Credential *credential, const char *graph, const Statement *statements,
                            size_t count, Error *err) {
    Stops stops = {0};
    pthread_mutex_lock(&credential->access->registry.lock);
    Rights start = registry_rights(&credential->access->registry, credential, graph);
    Status status = add_stop(credential->memory, &stops, graph, &start);
    for (size_t i = 0; i < count && status == ENTAIL_OK; i++)
        status = check_at_stops(credential, &stops, &statements[i], err);
    pthread_mutex_unlock(&credential->access->registry.lock);

    rights_release(&start);
    for (size_t i = 0; i < stops.count; i++) rights_release(&stops.items[i].rights);
    LIST_FREE(credential->memory, stops);
    return status;
}

Status principal_authorize(Principal *principal, const char *graph, const Program *program, Error *err) {
    if (program->error_count > 0) return principal_use_graph(principal, graph, err);
    if (principal->credential->patterns != NULL) {
        TRY(principal_use_graph(principal, graph, err));
        return patterns_check_program(principal->credential->patterns, program, err);
    }
    const Rights *rights = rights_on(principal, graph);
    for (size_t i = 0; i < program->count; i++) {
        const Statement *statement = &program->statements[i];
        /* What a .whatif program writes or declares is thrown away. */
        StatementClass class = statement_class(statement);
        bool discarded = program_is_whatif(program) && (class == CLASS_WRITE || class == CLASS_LOCAL);
        if (discarded) statement = &program->statements[program->count - 1];
        Need need = need_of(statement);
        /* The cache knows one graph. Start again, so that the whole program meets one view of the rights. */
        if (need.graph != NULL)
            return authorize_statements(principal->credential, graph, program->statements, program->count,
                                        err);
        TRY(check_global(rights, statement, &need, err));
        TRY(check_on_graph(rights, graph, statement, &need, err));
    }
    return ENTAIL_OK;
}
