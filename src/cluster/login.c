#include "cluster/login.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FILE_BYTES_MAX = 1024 * 1024 };

/* The library frees what these two give. */
static natsStatus give_token(char **token, char **failure, void *login) {
    (void)failure;
    *token = strdup(((const Login *)login)->token);
    return *token != NULL ? NATS_OK : NATS_NO_MEMORY;
}

static natsStatus sign(char **failure, unsigned char **signature, int *length, const char *nonce,
                       void *login) {
    (void)failure;
    return nats_Sign(((const Login *)login)->seed, nonce, signature, length);
}

/* A token is JSON in base64, and a user's seed is marked by its first two letters. */
static Status find_secrets(Login *login, char *text) {
    static const char SPACES[] = " \t\r\n";
    for (char *rest = NULL, *word = strtok_r(text, SPACES, &rest); word != NULL;
         word = strtok_r(NULL, SPACES, &rest)) {
        if (login->token == NULL && strncmp(word, "eyJ", 3) == 0) TRY_ALLOC(login->token = strdup(word));
        if (login->seed == NULL && strncmp(word, "SU", 2) == 0) TRY_ALLOC(login->seed = strdup(word));
    }
    return ENTAIL_OK;
}

Status login_read(Login *login, const char *path, natsOptions *settings, Error *err) {
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return error_set(err, ENTAIL_VALIDATION, "cluster.credentials_file: cannot open %s: %s", path,
                         strerror(errno));
    char *text = calloc(FILE_BYTES_MAX + 1, 1);
    size_t length = text != NULL ? fread(text, 1, FILE_BYTES_MAX, file) : 0;
    (void)fclose(file);
    TRY_ALLOC(text);
    Status status = find_secrets(login, text);
    explicit_bzero(text, length);
    free(text);
    TRY(status);
    if (login->token == NULL || login->seed == NULL)
        return error_set(err, ENTAIL_VALIDATION, "cluster.credentials_file: %s holds no %s of a NATS user",
                         path, login->token == NULL ? "JWT" : "seed");
    TRY_ALLOC(natsOptions_SetUserCredentialsCallbacks(settings, give_token, login, sign, login) == NATS_OK);
    return ENTAIL_OK;
}

void login_free(Login *login) {
    if (login->seed != NULL) explicit_bzero(login->seed, strlen(login->seed));
    free(login->seed);
    free(login->token);
    *login = (Login){0};
}
