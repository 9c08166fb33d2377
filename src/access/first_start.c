#include "access/first_start.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "access/changes.h"
#include "access/secret.h"

enum { SECRET_CHARACTERS_MIN = 12, FILE_SECRET_BYTES_MAX = 1024 };

typedef struct {
    const char *file_key;
    const char *value;
    bool in_file, generated; /* A generated one belongs in the file too. */
    char storage[FILE_SECRET_BYTES_MAX + 1];
} Choice;

static bool is_set(const char *value) { return value != NULL && value[strspn(value, " \t\r\n")] != '\0'; }

static bool is_short(const char *value) {
    size_t characters = 0;
    for (; *value != '\0'; value++) characters += ((unsigned char)*value & 0xC0) != 0x80;
    return characters < SECRET_CHARACTERS_MIN;
}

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

static void print_choice(FILE *file, const Choice *choice) {
    if (choice == NULL || !choice->in_file) return;
    (void)fprintf(file, "%s = \"", choice->file_key);
    for (const unsigned char *at = (const unsigned char *)choice->value; *at != '\0'; at++) {
        bool escaped = *at < ' ' || *at == 0x7F || *at == '"' || *at == '\\';
        (void)fprintf(file, escaped ? "\\u%04X" : "%c", *at);
    }
    (void)fputs("\"\n", file);
}

/* These return 0 or an errno. */

static int fill_file(int descriptor, const Choice *password, const Choice *key) {
    FILE *file = fdopen(descriptor, "w");
    if (file == NULL) {
        int cause = errno;
        close(descriptor);
        return cause;
    }
    (void)fputs("# The first secrets of the user admin. Later changes are not written here.\n", file);
    print_choice(file, password);
    print_choice(file, key);
    int cause = fflush(file) != 0 || fsync(descriptor) != 0 ? errno : 0;
    return fclose(file) != 0 && cause == 0 ? errno : cause;
}

static int sync_directory_of(char *path) {
    int directory = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return errno;
    int cause = fsync(directory) != 0 ? errno : 0;
    close(directory);
    return cause;
}

static int replace_file(const char *path, const Choice *password, const Choice *key) {
    char temporary[PATH_MAX];
    if (snprintf(temporary, sizeof temporary, "%s.XXXXXX", path) >= (int)sizeof temporary)
        return ENAMETOOLONG;
    int descriptor = mkostemp(temporary, O_CLOEXEC); /* With mode 0600. */
    if (descriptor < 0) return errno;
    int cause = fill_file(descriptor, password, key);
    if (cause == 0 && rename(temporary, path) != 0) cause = errno;
    if (cause == 0) return sync_directory_of(temporary);
    unlink(temporary);
    return cause;
}

static Status write_file(const char *path, const Choice *password, const Choice *key, Error *err) {
    int cause = replace_file(path, password, key);
    if (cause == 0) return ENTAIL_OK;
    return error_set(err, ENTAIL_IO, "cannot write the credentials file %s: %s", path, strerror(cause));
}

static Status make_admin(Access *access, const AccessOptions *options, const char *path, Error *err) {
    Choice password = {.file_key = "admin_password"}, key = {.file_key = "api_key"};
    TRY(choose(access, options, options->admin_password, path, &password, err));
    TRY(choose(access, options, options->api_key, path, &key, err));

    /* The password goes to the file before the commit, so that no crash can lock everyone out, and a file
     * that cannot be written stops the start while nothing is stored. The key is written there only after the
     * commit. */
    if (password.generated || key.generated)
        TRY(write_file(path, &password, key.generated ? NULL : &key, err));
    NewKey bootstrap = {.label = "bootstrap", .secret = key.value};
    TRY(change_create_user(access, ADMIN_USER, GLOBAL_ADMIN, password.value, &bootstrap, err));
    if (key.generated) TRY(write_file(path, &password, &key, err));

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
    Arena arena = arena_make(access->memory);
    const char *path = arena_printf(&arena, "%s/credentials.toml", options->data_dir);
    Status status = path != NULL ? make_admin(access, options, path, err) : ENTAIL_NO_MEMORY;
    arena_free(&arena);
    return status;
}
