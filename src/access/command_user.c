#include "access/handlers.h"
#include "base/scan.h"

enum { PASSWORD_CHARACTERS_MIN = 8, PASSWORD_BYTES_MAX = 1024 };

static Status no_such_user(CommandCall *call) {
    return error_set(call->err, ENTAIL_NOT_FOUND, "User not found.");
}

static Status check_password(CommandCall *call, const char *password) {
    if (count_characters(bytes_of(password)) < PASSWORD_CHARACTERS_MIN)
        return error_set(call->err, ENTAIL_VALIDATION, "A password needs at least %d characters.",
                         PASSWORD_CHARACTERS_MIN);
    if (strlen(password) <= PASSWORD_BYTES_MAX) return ENTAIL_OK;
    return error_set(call->err, ENTAIL_VALIDATION, "A password has at most %d bytes.", PASSWORD_BYTES_MAX);
}

static Status parse_role(CommandCall *call, const char *word, GlobalRole *out) {
    if (global_role_parse(word, out)) return ENTAIL_OK;
    return error_set(call->err, ENTAIL_VALIDATION, "A user's role is admin, editor or viewer.");
}

Status user_list(CommandCall *call) {
    static const char *const COLUMNS[] = {"username", "role"};
    Datum *cells;
    TRY(reply_table(call, COLUMNS, COUNT_OF(COLUMNS), call->access->registry.users.count, &cells));
    Datum *row = cells;
    MAP_EACH(user, &call->access->registry.users, const User) {
        TRY(reply_text(call, bytes_of(user->name), &row[0]));
        row[1] = datum_string(bytes_of(global_role_name(user->role)));
        row += COUNT_OF(COLUMNS);
    }
    reply_sort(call, cells);
    return ENTAIL_OK;
}

Status user_create(CommandCall *call) {
    const char *name = call->words[0], *password = call->words[1];
    GlobalRole role = GLOBAL_VIEWER;
    TRY(words_check_name(name, "A user name", call->err));
    TRY(check_password(call, password));
    TRY(parse_role(call, call->words[2], &role));
    if (registry_user(&call->access->registry, name) != NULL)
        return error_set(call->err, ENTAIL_CONFLICT, "A user of that name already exists.");
    TRY(REPLY_PRINTF(call, "User '%s' created with role '%s'.", name, global_role_name(role)));
    return change_create_user(call->access, name, role, password, NULL, call->err);
}

Status user_password(CommandCall *call) {
    User *user = registry_user(&call->access->registry, call->words[0]);
    if (user == NULL) return no_such_user(call);
    TRY(check_password(call, call->words[1]));
    TRY(REPLY_PRINTF(call, "Password updated for '%s'.", user->name));
    return change_password(call->access, user, call->words[1], call->err);
}

Status user_role(CommandCall *call) {
    User *user = registry_user(&call->access->registry, call->words[0]);
    if (user == NULL) return no_such_user(call);
    GlobalRole role = GLOBAL_VIEWER;
    TRY(parse_role(call, call->words[1], &role));
    if (role != GLOBAL_ADMIN && strcmp(user->name, ADMIN_USER) == 0)
        return error_set(call->err, ENTAIL_VALIDATION, "The built-in administrator must keep its role.");
    TRY(REPLY_PRINTF(call, "Role updated to '%s' for '%s'.", global_role_name(role), user->name));
    return change_role(call->access, user, role, call->err);
}

Status user_drop(CommandCall *call) {
    User *user = registry_user(&call->access->registry, call->words[0]);
    if (user == NULL) return no_such_user(call);
    if (strcmp(user->name, ADMIN_USER) == 0)
        return error_set(call->err, ENTAIL_VALIDATION, "The built-in administrator cannot be dropped.");
    TRY(REPLY_PRINTF(call, "User '%s' dropped.", user->name));
    return change_drop_user(call->access, user, call->err);
}
