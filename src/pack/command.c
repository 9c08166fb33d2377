#include "pack/command.h"

#include "access/principal.h"
#include "access/words.h"
#include "lang/text.h"
#include "pack/registry.h"

enum { FETCHING_THREADS = 4, LOCAL_THREADS = 2 };

struct Packs {
    Memory *memory;
    PacksOptions options;
    Pool *fetching; /* For install and upgrade. */
    Pool *local;    /* For the others, which thus never wait behind a slow registry. */
};

Status packs_open(Memory *memory, const PacksOptions *options, Packs **out) {
    Packs *packs = *out = MEMORY_NEW(memory, Packs);
    TRY_ALLOC(packs);
    *packs = (Packs){memory, *options, NULL, NULL};
    TRY(pool_open(memory, "entail-fetch", FETCHING_THREADS, &packs->fetching));
    return pool_open(memory, "entail-packs", LOCAL_THREADS, &packs->local);
}

void packs_close(Packs *packs) {
    if (packs == NULL) return;
    pool_close(packs->fetching);
    pool_close(packs->local);
    MEMORY_DELETE(packs->memory, packs);
}

/* The parser guarantees that the verb is one of the four, with the right number of words. */
static bool verb_is(const PackCommand *command, const char *verb) {
    return word_is(command->program->statements->words[0], verb);
}

/* The word after the verb, without the quotes and escapes that a path with blanks needs. */
static Status read_argument(PackCommand *command, char **out) {
    Arena *arena = &command->change.arena;
    const char *word = command->program->statements->words[1];
    if (word[0] != '"') {
        TRY_ALLOC(*out = arena_text(arena, bytes_of(word)));
        return ENTAIL_OK;
    }
    const char *fact = arena_printf(arena, "path(%s)", word);
    Program *program FREED_BY(program_release) = NULL;
    TRY_ALLOC(fact);
    TRY(program_parse(arena->memory, bytes_of(fact), NULL, &program));
    const Facts *facts =
        program->error_count == 0 && program->count == 1 ? &program->statements->facts : NULL;
    bool is_text = facts != NULL && facts->row_count == 1 && facts->arity == 1 &&
                   facts->values->type == TYPE_STRING &&
                   memchr(facts->values->text.data, '\0', facts->values->text.length) == NULL;
    *out = arena_text(arena, is_text ? facts->values->text : bytes_of(word));
    return *out != NULL ? ENTAIL_OK : ENTAIL_NO_MEMORY;
}

/* Rights may have been taken away while it waited or fetched. */
static Status authorize(const PackCommand *command, bool names_path, Error *err) {
    if (credential_state(command->credential) != CREDENTIAL_ALIVE)
        return error_set(err, ENTAIL_ACCESS_DENIED, "Access denied: the credential is no longer valid.");
    Principal principal = principal_make(credential_retain(command->credential));
    Status status =
        principal_authorize(&principal, session_graph(command->change.session), command->program, err);
    principal_free(&principal);
    if (status != ENTAIL_OK || !names_path || credential_is_admin(command->credential)) return status;
    return error_set(
        err, ENTAIL_ACCESS_DENIED,
        "Permission denied: naming a pack by its path on the server needs the global role 'admin' "
        "and a key with no scope.");
}

/* From here on it cannot be cancelled. */
static Status settle(PackCommand *command, bool names_path, Error *err) {
    TRY(authorize(command, names_path, err));
    return atomic_exchange(&command->settled, true) ? ENTAIL_CANCELLED : ENTAIL_OK;
}

/* The registry comes first, so that a pack which a later release builds in never hides one of its own. */
static Status find_by_name(PackCommand *command, const char *name, const char *version, Pack *pack,
                           Error *err) {
    const PacksOptions *options = &command->packs->options;
    PackRegistry registry = {options->registry, options->token, command->change.deadline_us,
                             &command->cancelled};
    TRY(pack_check_name(name, "A pack's name", err));
    if (version != NULL) TRY(pack_check_name(version, "A version", err));
    bool is_unlisted = false;
    Status status = pack_from_registry(&registry, name, version, pack, &is_unlisted, err);
    /* An unreachable registry may have a pack of this name that differs from the built-in one. */
    if (!is_unlisted) return status == ENTAIL_IO ? ENTAIL_NOT_FOUND : status;

    Error cause = *err;
    pack_free(pack);
    status = pack_from_builtins(name, version, pack, err);
    if (status == ENTAIL_OK) return ENTAIL_OK;
    Error second = *err;
    return error_set(err, status, "%s. %s", cause.message, error_message(&second, status));
}

static Status find(PackCommand *command, const char *argument, Pack *pack, Error *err) {
    /* Outside quotes, the // of a URL starts a comment. */
    if (strstr(argument, "://") != NULL || word_is(argument, "http:") || word_is(argument, "https:"))
        return error_set(err, ENTAIL_VALIDATION,
                         "Packs are downloaded only from the server's packs.registry");
    if (strchr(argument, '/') != NULL) {
        TRY(pack_read_path(pack, argument, err));
        return pack_read_manifest(pack, err);
    }
    const char *at = strchrnul(argument, '@');
    const char *name = arena_text(&command->change.arena, text_between(argument, at));
    TRY_ALLOC(name);
    return find_by_name(command, name, *at == '@' ? at + 1 : NULL, pack, err);
}

static Status install(PackCommand *command, const char *argument, Error *err) {
    Pack pack FREED_BY(pack_free) = pack_make(command->packs->memory);
    bool names_path = strchr(argument, '/') != NULL;
    if (atomic_load(&command->cancelled)) return ENTAIL_CANCELLED;
    TRY(authorize(command, names_path, err));
    TRY(find(command, argument, &pack, err));
    *err = (Error){0};
    TRY(pack_check_rules(&pack, &command->packs->options.limits, err));
    TRY(settle(command, names_path, err));
    return (verb_is(command, "install") ? pack_install : pack_upgrade)(&command->change, &pack, err);
}

static Status change_pack(PackCommand *command, const char *argument, Error *err) {
    if (!verb_is(command, "remove")) return install(command, argument, err);
    TRY(pack_check_name(argument, "A pack's name", err));
    TRY(settle(command, false, err));
    command->change.purge = command->program->statements->word_count > 2;
    return pack_remove(&command->change, argument, err);
}

static Status dispatch(PackCommand *command, Error *err) {
    if (verb_is(command, "list")) {
        TRY(settle(command, false, err));
        return pack_list(&command->change, err);
    }
    char *argument = NULL;
    TRY(read_argument(command, &argument));
    Status status = change_pack(command, argument, err);
    if (status == ENTAIL_OK || status == ENTAIL_ACCESS_DENIED) return status;
    return error_wrap(err, status, "Pack '%.200s'", argument);
}

/* Names of files, and what other servers say, may be any bytes. */
static void make_utf8(char *text) {
    for (const char *bad = NULL; (bad = find_invalid_utf8(bytes_of(text))) != NULL;) text[bad - text] = '?';
}

static void run_command(Task *task) {
    PackCommand *command = CONTAINER_OF(task, PackCommand, task);
    command->status = dispatch(command, &command->error);
    make_utf8(command->error.message);
    command->done(command);
}

void pack_command_start(Packs *packs, PackCommand *command) {
    command->packs = packs;
    command->change.arena = arena_make(packs->memory);
    command->task.run = run_command;
    bool fetches = verb_is(command, "install") || verb_is(command, "upgrade");
    pool_submit(fetches ? packs->fetching : packs->local, &command->task);
}

bool pack_command_cancel(PackCommand *command) {
    if (!atomic_exchange(&command->settled, true)) atomic_store(&command->cancelled, true);
    return atomic_load(&command->cancelled);
}

void pack_command_free(PackCommand *command) { arena_free(&command->change.arena); }
