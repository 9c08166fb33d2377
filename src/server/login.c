/* A login: first the credential, then the right to the graph, then the session. */
#include <inttypes.h>

#include "db/replica.h"
#include "server/connection.h"
#include "server/job.h"

enum { REFUSED_LOGINS_MAX = 3 };

static void refuse(Job *job, ErrorCode code, const char *message, bool close) {
    encode_error(&job->reply, "auth_error", job->frame.id, code, message);
    if (close) connection_close(job->connection, NOTICE_NONE);
}

static void open_session(Job *job) {
    const Connection *connection = job->connection;
    Error err = {0};
    void *origin = (void *)(uintptr_t)connection->number;
    Status status = session_open(job->server->db, connection->graph, origin, &job->login.session, &err);
    if (status == ENTAIL_OK) return;
    job->login.session = NULL;
    ErrorCode code = status == ENTAIL_ACCESS_DENIED ? CODE_ACCESS_DENIED : CODE_NONE;
    encode_error(&job->reply, "auth_error", job->frame.id, code, error_message(&err, status));
}

static void open_session_on_pool(Task *task) {
    Job *job = CONTAINER_OF(task, Job, operation.task);
    open_session(job);
    job_return(job);
}

static void accept_login(Job *job) {
    Connection *connection = job->connection;
    connection->session = job->login.session;
    if (job->login.session == NULL) connection_close(connection, NOTICE_NONE);
    if (connection->closing) return;
    if (recipient_start(connection) != ENTAIL_OK) {
        refuse(job, CODE_NONE, error_message(NULL, ENTAIL_NO_MEMORY), true);
        return;
    }
    connection_logged_in(connection);
    Credential *credential = connection->principal.credential;
    LOG_DEBUG("Connection %" PRIu64 " logged in as '%s' on graph '%s'", connection->number,
              credential_user(credential), connection->graph);

    Buffer *out = &job->reply;
    size_t start = encode_open(out, "authenticated", "", job->frame.id);
    encode_session_id(out, job->server, connection->number);
    encode_text(out, "knowledge_graph", connection->graph);
    encode_text(out, "version", ENTAIL_VERSION);
    encode_text(out, "role", credential_role(credential));
    encode_number(out, "protocol_version", PROTOCOL_VERSION);
    encode_text(out, "stream_epoch", job->server->epoch);
    encode_close(out, start);
}

static void enter_graph(Job *job) { job_continue(job, open_session_on_pool, accept_login); }

static void refuse_credential(Job *job, const LoginResult *result) {
    Connection *connection = job->connection;
    char address[IP_TEXT_BYTES];
    ip_print(&connection->anonymous->key, address);
    LOG_INFO("A login from %s was refused: %s", address, result->message);
    connection->refused_logins += result->outcome != LOGIN_BUSY;
    refuse(job, CODE_NONE, result->message, connection->refused_logins == REFUSED_LOGINS_MAX);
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
    connection->principal = principal_make(result->credential);
    Error err = {0};
    Status status = principal_use_graph(&connection->principal, connection->graph, &err);
    if (status != ENTAIL_OK) {
        refuse(job, CODE_ACCESS_DENIED, error_message(&err, status), true);
    } else if (job->server->config->auto_create_knowledge_graphs) { /* Making the graph waits for a commit. */
        Db *db = job->server->db;
        if (!db_is_following(db) || db_has_graph(db, connection->graph) ||
            job->server->forwarder->create_graph(job, enter_graph) != ENTAIL_OK)
            enter_graph(job);
    } else {
        open_session(job);
        accept_login(job);
    }
}

static void password_checked(Login *login) { job_return(login->context); }

static void refuse_for_memory(Job *job) {
    refuse(job, CODE_NONE, error_message(NULL, ENTAIL_NO_MEMORY), false);
}

static void check_credential(Job *job) {
    Bytes address = address_key(job->connection->anonymous);
    address.data = arena_copy(&job->arena, address.data, address.length);
    Login *login = job->login.attempt = ARENA_NEW(&job->arena, Login);
    if (login == NULL || address.data == NULL) {
        job->operation.then = refuse_for_memory;
        job_return(job);
        return;
    }
    job->operation.then = credential_checked;
    if (job->frame.type == FRAME_AUTHENTICATE) {
        Access *access = job->server->access;
        login->result = job->server->is_private ? login_as_local_admin(access)
                                                : login_with_key(access, job->frame.api_key);
        job_return(job);
        return;
    }
    login->username = job->frame.username;
    login->password = job->frame.password;
    login->address = address;
    login->done = password_checked;
    login->context = job;
    login_with_password(job->server->access, login);
}

void job_log_in(Job *job) {
    if (job->server->cluster == NULL) {
        check_credential(job);
    } else if (job->server->forwarder->catch_up(job, check_credential) != ENTAIL_OK) {
        job->operation.then = refuse_for_memory;
        job_return(job);
    }
}
