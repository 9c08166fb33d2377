#include <stdlib.h>

#include "access/handlers.h"

static Status check_graph(CommandCall *call, const char *graph) {
    if (db_has_graph(call->access->db, graph)) return ENTAIL_OK;
    return error_set(call->err, ENTAIL_NOT_FOUND, "Knowledge graph '%s' not found.", graph);
}

static Status no_such_user(CommandCall *call) {
    return error_set(call->err, ENTAIL_NOT_FOUND, "User '%s' not found.", call->words[1]);
}

typedef struct {
    const char *user;
    Permission permission;
} Entry;

static int compare_entries(const void *a, const void *b) {
    return strcmp(((const Entry *)a)->user, ((const Entry *)b)->user);
}

Status acl_list(CommandCall *call) {
    Arena *arena = &call->command->arena;
    const char *graph = call->count > 0 ? call->words[0] : call->command->graph;
    TRY(check_graph(call, graph));
    LIST(Entry) entries = {0};
    MAP_EACH(user, &call->access->registry.users, const User) {
        const Grant *grant = map_get(&user->grants, bytes_of(graph));
        if (grant != NULL && grant->in_force)
            TRY_ALLOC(ARENA_PUSH(arena, entries, (Entry){user->name, grant->permission}));
    }
    if (entries.count == 0)
        return REPLY_PRINTF(call, "No ACL entries for '%s'. Admins have implicit owner access.", graph);

    qsort(entries.items, entries.count, sizeof(Entry), compare_entries);
    Buffer text = buffer_make(call->access->memory);
    buffer_printf(&text, "ACL entries for '%s':", graph);
    for (size_t i = 0; i < entries.count; i++) {
        buffer_printf(&text, "\n  %s: %s", entries.items[i].user,
                      graph_role_name(entries.items[i].permission.role));
        print_relations_note(entries.items[i].permission.relations, &text);
    }
    return reply_message(call, buffer_move(&text, arena).data);
}

Status acl_grant(CommandCall *call) {
    const char *graph = call->words[0];
    TRY(check_graph(call, graph));
    User *user = registry_user(&call->access->registry, call->words[1]);
    if (user == NULL) return no_such_user(call);
    Permission permission;
    TRY(words_permission(call->access->memory, call->words[2], call->words + 3, call->count - 3, &permission,
                         call->err));
    Status status = REPLY_PRINTF(call, "Granted '%s' access on '%s' to '%s'.",
                                 graph_role_name(permission.role), graph, user->name);
    if (status == ENTAIL_OK) status = change_grant(call->access, user, graph, permission, call->err);
    relations_release(permission.relations);
    return status;
}

Status acl_revoke(CommandCall *call) {
    const char *graph = call->words[0];
    TRY(check_graph(call, graph));
    User *user = registry_user(&call->access->registry, call->words[1]);
    if (user == NULL) return no_such_user(call);
    Grant *grant = map_get(&user->grants, bytes_of(graph));
    if (grant == NULL)
        return error_set(call->err, ENTAIL_NOT_FOUND, "User '%s' has no grant on '%s'.", user->name, graph);
    TRY(REPLY_PRINTF(call, "Revoked access on '%s' from '%s'.", graph, user->name));
    return change_revoke_grant(call->access, user, grant, call->err);
}
