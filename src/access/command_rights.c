/* .rights: what the caller may do, so that a tool need not offer what would be refused. */
#include "access/handlers.h"

typedef struct {
    Arena *arena;
    LIST(const char *) names;
    bool failed;
} Graphs;

static void note_graph(void *context, const GraphStats *graph) {
    Graphs *graphs = context;
    const char *name = arena_text(graphs->arena, bytes_of(graph->name));
    graphs->failed |= name == NULL || !ARENA_PUSH(graphs->arena, graphs->names, name);
}

static Status writable_cell(CommandCall *call, const Rights *rights, Datum *cell) {
    *cell = datum_null();
    if (rights->role >= ROLE_DECIDER && rights->granted == NULL && rights->scope == NULL) return ENTAIL_OK;
    Buffer text FREED_BY(buffer_free) = buffer_make(call->access->memory);
    if (rights->role >= ROLE_DECIDER) rights_print_writable(rights, " ", &text);
    return text.failed ? ENTAIL_NO_MEMORY : reply_text(call, buffer_bytes(&text), cell);
}

Status rights_list(CommandCall *call) {
    static const char *const COLUMNS[] = {"graph", "role", "writes", "user", "global_role", "scoped"};
    const Credential *credential = call->command->credential;
    Graphs graphs = {.arena = &call->command->arena};
    DbStats totals;
    db_stats(call->access->db, &totals, note_graph, &graphs);
    TRY_ALLOC(!graphs.failed);
    Datum *row;
    TRY(reply_table(call, COLUMNS, COUNT_OF(COLUMNS), graphs.names.count + 1, &row));
    call->command->row_count = 0;
    for (size_t i = 0; i < graphs.names.count; i++) {
        Rights rights = registry_rights(&credential->access->registry, credential, graphs.names.items[i]);
        if (rights.role == ROLE_NONE) continue;
        row[0] = datum_string(bytes_of(graphs.names.items[i]));
        row[1] = datum_string(bytes_of(graph_role_name(rights.role)));
        Status status = writable_cell(call, &rights, &row[2]);
        row[3] = datum_string(bytes_of(credential->user));
        row[4] = datum_string(bytes_of(global_role_name(rights.global)));
        row[5] = datum_bool(rights.scoped);
        rights_release(&rights);
        TRY(status);
        row += COUNT_OF(COLUMNS);
        call->command->row_count++;
    }
    return ENTAIL_OK;
}
