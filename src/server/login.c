/* A login: first the credential, then the right to the graph, then the session. The renewal of a token is a
 * barrier in its pipeline, so no request runs while the credential is replaced. */
#include <inttypes.h>

#include "db/replica.h"
#include "server/connection.h"
#include "server/job.h"

enum { REFUSED_LOGINS_MAX = 3 };

/* An `auth_error` has only the codes that say whether to try again. */
static void write_refusal(Job *job, ErrorCode code, const char *message) {
    bool is_told = !job->login.is_refused &&
                   (code == CODE_ACCESS_DENIED || code == CODE_RATE_LIMITED || code == CODE_OVERLOADED);
    if (job->connection->http.given)
        job_fail(job, code, message);
    else
        encode_error(&job->reply, "auth_error", job->frame.id, is_told ? code : CODE_NONE, message);
}

static void refuse(Job *job, ErrorCode code, const char *message, bool close) {
    write_refusal(job, code, message);
    if (close) connection_close(job->connection, NOTICE_NONE);
}

static void open_session(Job *job) {
    const Connection *connection = job->connection;
    Error err = {0};
    void *origin = (void *)(uintptr_t)connection->number;
    Status status = session_open(job->server->db, connection->graph, origin, &job->login.session, &err);
    if (status == ENTAIL_OK) return;
    job->login.session = NULL;
    write_refusal(job, code_of_status(status), error_message(&err, status));
}

static void open_session_on_pool(Task *task) {
    Job *job = CONTAINER_OF(task, Job, operation.task);
    open_session(job);
    job_return(job);
}

static void welcome(Job *job) {
    Connection *connection = job->connection;
    const Credential *credential = connection->principal.credential;
    connection_logged_in(connection);
    if (connection->http.given) return;
    Buffer *out = &job->reply;
    size_t start = encode_open(out, "authenticated", "", job->frame.id);
    encode_session_id(out, job->server, connection->number);
    encode_text(out, "knowledge_graph", connection->graph);
    encode_text(out, "version", ENTAIL_VERSION);
    encode_text(out, "role", credential_role(credential));
    encode_number(out, "protocol_version", PROTOCOL_VERSION);
    encode_text(out, "stream_epoch", job->server->epoch);
    if (credential_is_token(credential)) { /* Not a time of day, since the client's clock may be wrong. */
        int64_t left_ms = credential_expiry_ms(credential) - job->server->env->wall_ms(job->server->env);
        encode_number(out, "expires_in_ms", left_ms > 0 ? (uint64_t)left_ms : 0);
    }
    encode_close(out, start);
}

static void accept_login(Job *job) {
    Connection *connection = job->connection;
    connection->session = job->login.session;
    if (job->login.session == NULL) connection_close(connection, NOTICE_NONE);
    if (connection->closing) return;
    if (recipient_start(connection) != ENTAIL_OK) {
        refuse(job, CODE_RESOURCE_EXHAUSTED, error_message(NULL, ENTAIL_NO_MEMORY), true);
        return;
    }
    LOG_DEBUG("Connection %" PRIu64 " logged in as '%s' on graph '%s'", connection->number,
              credential_user(connection->principal.credential), connection->graph);
    welcome(job);
}

static void enter_graph(Job *job) { job_continue(job, open_session_on_pool, accept_login); }

static void refuse_credential(Job *job, const LoginResult *result) {
    Connection *connection = job->connection;
    char address[IP_TEXT_BYTES];
    ip_print(&connection->address, address);
    LOG_INFO("A login from %s was refused: %s", address, result->message);
    job->login.is_refused = result->outcome != LOGIN_BUSY;
    connection->refused_logins += job->login.is_refused;
    refuse(job, job->login.is_refused ? CODE_ACCESS_DENIED : CODE_OVERLOADED, result->message,
           connection->refused_logins == REFUSED_LOGINS_MAX);
}

/* Its subscriptions were checked against the former token's patterns. */
static void renew(Job *job, Credential *credential) {
    Principal *principal = &job->connection->principal;
    if (!credential_renews(credential, principal->credential)) {
        credential_release(credential);
        refuse(job, CODE_ACCESS_DENIED,
               "Permission denied: only a token of the same user, with the same rights, renews a login. Open "
               "another connection.",
               false);
        return;
    }
    principal_free(principal);
    *principal = principal_make(credential);
    welcome(job);
}

/* False if it has refused the login. */
static bool admit(Job *job) {
    Connection *connection = job->connection;
    const Credential *credential = connection->principal.credential;
    Error err = {0};
    Status status = principal_use_graph(&connection->principal, connection->graph, &err);
    if (status == ENTAIL_OK && connection->http.needs_token && !credential_is_token(credential))
        status =
            error_set(&err, ENTAIL_ACCESS_DENIED,
                      "Permission denied: URLs are logged, so 'access_token' takes no API key. Send that as "
                      "'Authorization: Bearer <key>'.");
    if (status == ENTAIL_OK && credential_is_restricted(credential))
        status = identity_join(&job->server->identities, credential, &connection->identity, &err);
    if (status == ENTAIL_OK) return true;
    refuse(job, status == ENTAIL_OVERLOADED ? CODE_RATE_LIMITED : code_of_status(status),
           error_message(&err, status), true);
    return false;
}

static void credential_checked(Job *job) {
    Connection *connection = job->connection;
    const LoginResult *result = &job->login.attempt->result;
    if (connection->closing) {
        credential_release(result->credential);
        return;
    }
    if (result->outcome != LOGIN_OK) {
        refuse_credential(job, result);
        return;
    }
    if (job->login.renews) {
        renew(job, result->credential);
        return;
    }
    connection->principal = principal_make(result->credential);
    if (!admit(job)) return;
    if (job->server->config->auto_create_knowledge_graphs) { /* Making the graph waits for a commit. */
        Db *db = job->server->db;
        if (!db_is_following(db) || db_has_graph(db, connection->graph) ||
            job->server->forwarder->create_graph(job, enter_graph) != ENTAIL_OK)
            enter_graph(job);
    } else {
        open_session(job);
        accept_login(job);
    }
}

static void login_checked(Login *login) { job_return(login->context); }

static void refuse_for_memory(Job *job) {
    refuse(job, CODE_RESOURCE_EXHAUSTED, error_message(NULL, ENTAIL_NO_MEMORY), false);
}

static void check_credential(Job *job) {
    const Connection *connection = job->connection;
    Access *access = job->server->access;
    Login *login = job->login.attempt = ARENA_NEW(&job->arena, Login);
    job->operation.then = login != NULL ? credential_checked : refuse_for_memory;
    if (login == NULL) {
        job_return(job);
        return;
    }
    login->username = job->frame.username;
    login->password = job->frame.password;
    login->address = (Bytes){(const char *)connection->address.bytes, IP_BYTES};
    login->token = job->frame.api_key;
    login->graph = connection->graph;
    login->done = login_checked;
    login->context = job;
    if (job->frame.type == FRAME_LOGIN) {
        login_with_password(access, login);
    } else if (!job->server->is_private) {
        login_with_bearer(access, login);
    } else {
        login->result = login_as_local_admin(access);
        job_return(job);
    }
}

void job_log_in(Job *job) {
    if (job->server->cluster == NULL) {
        check_credential(job);
    } else if (job->server->forwarder->catch_up(job, check_credential) != ENTAIL_OK) {
        job->operation.then = refuse_for_memory;
        job_return(job);
    }
}
