#include "cluster/broker_auth.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "net/ip.h"
#include "net/listener.h"
#include "toml/toml.h"

/* The library frees what these two give. */
static natsStatus give_token(char **token, char **failure, void *auth) {
    (void)failure;
    *token = strdup(((const BrokerAuth *)auth)->token);
    return *token != NULL ? NATS_OK : NATS_NO_MEMORY;
}

/* libnats 3.4 leaves out a signature whose first byte is zero, and NATS then refuses the login. Failing here
 * makes the node connect again instead, and so get another nonce. */
static natsStatus sign(char **failure, unsigned char **signature, int *length, const char *nonce,
                       void *auth) {
    natsStatus status = nats_Sign(((const BrokerAuth *)auth)->seed, nonce, signature, length);
    if (status != NATS_OK || (*signature)[0] != 0) return status;
    free(*signature);
    *signature = NULL;
    *failure = strdup("the client library cannot send this login's signature, so another is needed");
    return NATS_ERR;
}

/* A token is JSON in base64, and a user's seed is marked by its first two letters. */
static Status find_secrets(void *context, char *text) {
    BrokerAuth *auth = context;
    static const char SPACES[] = " \t\r\n";
    for (char *rest = NULL, *word = strtok_r(text, SPACES, &rest); word != NULL;
         word = strtok_r(NULL, SPACES, &rest)) {
        if (auth->token == NULL && strncmp(word, "eyJ", 3) == 0) TRY_ALLOC(auth->token = strdup(word));
        if (auth->seed == NULL && strncmp(word, "SU", 2) == 0) TRY_ALLOC(auth->seed = strdup(word));
    }
    return ENTAIL_OK;
}

/* The library's own reader takes a carriage return for part of the seed, and finds a file missing only as it
 * connects, where that looks like a passing fault. */
static Status read_credentials(BrokerAuth *auth, const char *path, natsOptions *settings, Error *err) {
    Status status = settings_file_read(path, find_secrets, auth, err);
    if (status != ENTAIL_OK) return error_wrap(err, status, "cluster.credentials_file");
    if (auth->token == NULL || auth->seed == NULL)
        return error_set(err, ENTAIL_VALIDATION, "cluster.credentials_file: %s holds no %s of a NATS user",
                         path, auth->token == NULL ? "JWT" : "seed");
    TRY_ALLOC(natsOptions_SetUserCredentialsCallbacks(settings, give_token, auth, sign, auth) == NATS_OK);
    return ENTAIL_OK;
}

/* The library neither percent-decodes a login nor escapes it, but pastes it into JSON. So each character that
 * means something to a URL or to JSON is handed over as a JSON escape. Returns the end of what it wrote. */
static char *write_userinfo(const char *from, const char *end, char *out) {
    for (; from < end; from++) {
        unsigned byte = (unsigned char)*from;
        bool is_encoded = byte == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2]);
        if (is_encoded) {
            byte = (unsigned)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
        if (byte < 0x80 && (is_encoded || strchr("%\"\\", (int)byte) != NULL))
            out += sprintf(out, "\\u%04x", byte);
        else
            *out++ = (char)byte;
    }
    return out;
}

static bool is_loopback(const char *host, size_t length) {
    char name[INET6_ADDRSTRLEN];
    struct in_addr address;
    (void)snprintf(name, sizeof name, "%.*s", (int)length, host);
    if (inet_pton(AF_INET, name, &address) == 1) return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return strcasecmp(name, "localhost") == 0 || strcmp(name, "[::1]") == 0;
}

/* A name that cannot be found now is judged when the node next tries to join. */
static bool is_on_internet(const char *host, size_t length) {
    char name[NI_MAXHOST];
    struct sockaddr_storage address = {0};
    size_t brackets = host[0] == '[' && length >= 2;
    (void)snprintf(name, sizeof name, "%.*s", (int)(length - 2 * brackets), host + brackets);
    if (address_resolve(name, 0, &address, &(Error){{0}}) != ENTAIL_OK) return false;
    Ip ip = ip_of(&address);
    return ip_is_public(&ip);
}

typedef struct {
    const char *urls[CLUSTER_URLS_MAX];
    int count;
    bool has_tls, has_login, has_remote_host, has_public_host;
} Servers;

/* Writes the URL, as the library must get it, at `*out`, and moves that on. */
static Status add_server(Servers *servers, const char *url, char **out, Error *err) {
    const char *scheme_end = strstr(url, "://"), *at = strrchr(url, '@');
    ASSERT(scheme_end != NULL && servers->count < CLUSTER_URLS_MAX); /* The settings have been checked. */
    const char *userinfo = scheme_end + strlen("://"), *host = at != NULL ? at + 1 : userinfo;
    const char *port = strchr(host + (host[0] == '[' ? strcspn(host, "]") : 0), ':');
    /* The library would quote it, and it is a password if the host was left out. */
    if (port != NULL && strspn(port + 1, "0123456789") != strcspn(port + 1, "/"))
        return error_set(err, ENTAIL_VALIDATION, "cluster.url: the port of URL %d is not a number",
                         servers->count + 1);
    servers->has_tls |= strncmp(url, "tls:", strlen("tls:")) == 0;
    servers->has_login |= at != NULL && at != userinfo;
    size_t host_length = port != NULL ? (size_t)(port - host) : strlen(host);
    servers->has_remote_host |= !is_loopback(host, host_length);
    servers->has_public_host |= !servers->has_tls && is_on_internet(host, host_length);
    servers->urls[servers->count++] = *out;
    *out = stpcpy(write_userinfo(url, host, *out), host) + 1;
    return ENTAIL_OK;
}

static Status set_servers(const ClusterOptions *options, char *list, char *out, natsOptions *settings,
                          Error *err) {
    Servers servers = {.has_tls = options->ca_file != NULL || options->cert_file != NULL,
                       .has_login = options->credentials_file != NULL || options->cert_file != NULL};
    for (char *rest = NULL, *url = strtok_r(list, ", ", &rest); url != NULL;
         url = strtok_r(NULL, ", ", &rest))
        TRY(add_server(&servers, url, &out, err));
    if (servers.has_remote_host && !servers.has_login && !options->allow_anonymous)
        return error_set(
            err, ENTAIL_VALIDATION,
            "cluster.url names a NATS server on the network but no login, so whoever can reach that "
            "server could read and change all data. Give NATS a user, and name it in cluster.url or "
            "cluster.credentials_file; or accept the risk with cluster.allow_anonymous = true");
    if (servers.has_public_host && !servers.has_tls && !options->allow_plaintext)
        return error_set(
            err, ENTAIL_VALIDATION,
            "cluster.url names a NATS server on the internet with nats://, which would send its login "
            "and all data unencrypted. Use tls://, or accept the risk with cluster.allow_plaintext = true");
    TRY_ALLOC(natsOptions_SetServers(settings, servers.urls, servers.count) == NATS_OK);
    TRY_ALLOC(!servers.has_tls || natsOptions_SetSecure(settings, true) == NATS_OK);
    return ENTAIL_OK;
}

Status broker_auth_configure(BrokerAuth *auth, const ClusterOptions *options, natsOptions *settings,
                             Error *err) {
    char *list = strdup(options->urls), *escaped = calloc(strlen(options->urls) + 1, sizeof "\\u0000");
    Status status = list != NULL && escaped != NULL ? set_servers(options, list, escaped, settings, err)
                                                    : ENTAIL_NO_MEMORY;
    free(list);
    free(escaped);
    if (status != ENTAIL_OK || options->credentials_file == NULL) return status;
    return read_credentials(auth, options->credentials_file, settings, err);
}

void broker_auth_free(BrokerAuth *auth) {
    if (auth->seed != NULL) explicit_bzero(auth->seed, strlen(auth->seed));
    free(auth->seed);
    free(auth->token);
    *auth = (BrokerAuth){0};
}
