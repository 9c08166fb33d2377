#include "access/first_start.h"

#include <libgen.h>
#include <stdio.h>

#include "access/changes.h"
#include "access/secret.h"
#include "base/file.h"
#include "base/scan.h"

enum { SECRET_CHARACTERS_MIN = 12, FILE_SECRET_BYTES_MAX = 1024 };

typedef struct {
    const char *file_key;
    const char *value;
    bool in_file, generated; /* A generated one belongs in the file too. */
    char storage[FILE_SECRET_BYTES_MAX + 1];
} Choice;

static bool is_set(const char *value) { return value != NULL && value[strspn(value, " \t\r\n")] != '\0'; }

static bool is_short(const char *value) { return count_characters(bytes_of(value)) < SECRET_CHARACTERS_MIN; }

static Status choose(Access *access, const AccessOptions *options, Secret given, const char *path,
                     Choice *choice, Error *err) {
    if (is_set(given.value)) {
        choice->value = given.value;
        if (!is_short(given.value)) return ENTAIL_OK;
        return error_set(err, ENTAIL_VALIDATION, "%s must have at least %d characters", given.source,
                         SECRET_CHARACTERS_MIN);
    }
    choice->value = choice->storage;
    choice->in_file = true;
    if (path != NULL && options->read_secret != NULL)
        TRY(options->read_secret(path, choice->file_key, choice->storage, sizeof choice->storage, err));
    if (!is_set(choice->storage)) {
        if (path == NULL) return error_set(err, ENTAIL_VALIDATION, "there is no file for a generated secret");
        choice->generated = true;
        secret_generate(access->env, choice->storage);
    }
    if (!is_short(choice->storage)) return ENTAIL_OK;
    return error_set(err, ENTAIL_VALIDATION, "%s in %s must have at least %d characters", choice->file_key,
                     path, SECRET_CHARACTERS_MIN);
}

static void print_choice(Buffer *out, const Choice *choice) {
    if (choice == NULL || !choice->in_file) return;
    buffer_printf(out, "%s = \"", choice->file_key);
    for (const unsigned char *at = (const unsigned char *)choice->value; *at != '\0'; at++) {
        bool escaped = *at < ' ' || *at == 0x7F || *at == '"' || *at == '\\';
        buffer_printf(out, escaped ? "\\u%04X" : "%c", *at);
    }
    buffer_text(out, "\"\n");
}

/* The temporary name is random, since the folder may be one that others can write to. */
static Status replace_file(const char *path, Bytes text, Error *err) {
    char folder[PATH_BYTES], temporary[SECRET_DIGITS + 1];
    ASSERT(path != NULL); /* No secret is generated without a file for it. */
    const char *slash = strrchr(path, '/');
    (void)snprintf(folder, sizeof folder, "%s", path);
    secret_generate(env_posix(), temporary);
    Dir dir FREED_BY(dir_close) = {0};
    File file FREED_BY(file_close) = {0};
    TRY(dir_open(env_posix(), dirname(folder), &dir, err));
    Status status = file_open(&dir, temporary, FILE_CREATE, MODE_PRIVATE_FILE, &file, err);
    if (status == ENTAIL_OK) status = file_write(&file, 0, text.data, text.length, err);
    if (status == ENTAIL_OK) status = file_install(&file, slash != NULL ? slash + 1 : path, err);
    if (status != ENTAIL_OK) (void)!dir_remove(&dir, temporary, &(Error){0});
    return status;
}

static Status write_file(Memory *memory, const char *path, const Choice *password, const Choice *key,
                         Error *err) {
    Buffer text FREED_BY(buffer_free) = buffer_make(memory);
    buffer_text(&text, "# The first secrets of the user admin. Later changes are not written here.\n");
    print_choice(&text, password);
    print_choice(&text, key);
    Status status = text.failed ? ENTAIL_NO_MEMORY : replace_file(path, buffer_bytes(&text), err);
    return status == ENTAIL_OK ? status
                               : error_wrap(err, ENTAIL_IO, "cannot write the credentials file %s", path);
}

static Status make_admin(Access *access, const AccessOptions *options, const char *path, Error *err) {
    Choice password = {.file_key = "admin_password"}, key = {.file_key = "api_key"};
    TRY(choose(access, options, options->admin_password, path, &password, err));
    TRY(choose(access, options, options->api_key, path, &key, err));

    /* The password goes to the file before the commit, so that no crash can lock everyone out, and a file
     * that cannot be written stops the start while nothing is stored. The key is written there only after the
     * commit. */
    if (password.generated || key.generated)
        TRY(write_file(access->memory, path, &password, key.generated ? NULL : &key, err));
    NewKey bootstrap = {.label = "bootstrap", .secret = key.value};
    TRY(change_create_user(access, ADMIN_USER, GLOBAL_ADMIN, password.value, &bootstrap, err));
    if (key.generated) TRY(write_file(access->memory, path, &password, &key, err));

    if (password.in_file || key.in_file)
        access_log(access, access->listener.inform, "Created the user 'admin'. Its %s in %s",
                   !key.in_file        ? "password is"
                   : !password.in_file ? "API key is"
                                       : "password and API key are",
                   path);
    else
        access_log(access, access->listener.inform,
                   "Created the user 'admin', with the password and API key that were given");
    return ENTAIL_OK;
}

static void warn_if_short(Access *access, Secret secret) {
    if (is_set(secret.value) && is_short(secret.value))
        access_log(access, access->listener.warn,
                   "%s has fewer than %d characters. It is used only at a first start, which it would stop",
                   secret.source, SECRET_CHARACTERS_MIN);
}

Status first_start(Access *access, const AccessOptions *options, Error *err) {
    if (registry_user(&access->registry, ADMIN_USER) != NULL) {
        warn_if_short(access, options->admin_password);
        warn_if_short(access, options->api_key);
        return ENTAIL_OK;
    }
    if (options->credentials_file != NULL || options->data_dir == NULL)
        return make_admin(access, options, options->credentials_file, err);
    Arena arena FREED_BY(arena_free) = arena_make(access->memory);
    const char *path = arena_printf(&arena, "%s/credentials.toml", options->data_dir);
    return path != NULL ? make_admin(access, options, path, err) : ENTAIL_NO_MEMORY;
}
