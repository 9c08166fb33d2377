/* The server on a thread of its own, reached through socket pairs. */
#include <errno.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/connection.h"
#include "server/lifecycle/instance.h"
#include "server/lifecycle/run.h"

enum { SOCKET_BUFFER_BYTES = 1024 * 1024 };

/* The caller fills in what an event needs, posts it, and waits for `done`. */
struct PrivateServer {
    Instance instance;
    const Config *config;
    pthread_t thread;
    sem_t done;
    Event connect, stop;
    const char *graph;
    int descriptor;
    Status status;
    Error *err;
};

static Status accept_pair(Server *server, int descriptor, const char *graph) {
    static const HttpHead no_headers;
    struct sockaddr_storage nowhere = {.ss_family = AF_INET};
    Stream *stream = stream_adopt(server->reactor, descriptor);
    TRY_ALLOC(stream);
    Address *address = addresses_count_request(&server->addresses, &nowhere, &no_headers);
    Connection *connection = address != NULL ? connection_new(server) : NULL;
    if (connection == NULL) {
        stream_finish(stream);
        return ENTAIL_NO_MEMORY;
    }
    (void)snprintf(connection->graph, sizeof connection->graph, "%s", graph);
    connection->recipient.muted = true;
    connection_start_socket(connection, stream, address, bytes_of(""));
    return ENTAIL_OK;
}

static void on_connect(Event *event) {
    PrivateServer *self = CONTAINER_OF(event, PrivateServer, connect);
    self->status = accept_pair(&self->instance.server, self->descriptor, self->graph);
    sem_post(&self->done);
}

static void on_stop(Event *event) { instance_stop(&CONTAINER_OF(event, PrivateServer, stop)->instance); }

static void *serve(void *context) {
    PrivateServer *self = context;
    Status status = instance_init(&self->instance, self->config, self->err);
    bool initialized = status == ENTAIL_OK;
    self->instance.server.is_private = true;
    if (initialized) status = instance_open(&self->instance, self->err);
    self->status = status;
    sem_post(&self->done);
    if (status == ENTAIL_OK) {
        uv_run(&self->instance.server.loop, UV_RUN_DEFAULT);
        while (sem_wait(&self->done) != 0) continue; /* Until the caller has left inbox_post. */
    }
    if (initialized) instance_close(&self->instance);
    return NULL;
}

static Status await_status(PrivateServer *self) {
    while (sem_wait(&self->done) != 0) continue;
    return self->status;
}

static void release(PrivateServer *self) {
    sem_destroy(&self->done);
    MEMORY_DELETE(self->config->arena.memory, self);
}

Status private_server_open(const Config *config, PrivateServer **out, Error *err) {
    PrivateServer *self = MEMORY_NEW(config->arena.memory, PrivateServer);
    TRY_ALLOC(self);
    self->config = config;
    self->err = err;
    self->connect.run = on_connect;
    self->stop.run = on_stop;
    sem_init(&self->done, 0, 0);
    bool started = thread_start(&self->thread, serve, self);
    Status status = started ? await_status(self) : error_set(err, ENTAIL_IO, "cannot start a thread");
    if (status == ENTAIL_OK) {
        *out = self;
        return ENTAIL_OK;
    }
    if (started) pthread_join(self->thread, NULL);
    release(self);
    return status;
}

Status private_server_connect(PrivateServer *server, const char *graph, int *descriptor, Error *err) {
    int ends[2], bytes = SOCKET_BUFFER_BYTES;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(err, ENTAIL_IO, "cannot make a socket pair: %s", strerror(errno));
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
    server->graph = graph;
    server->descriptor = ends[1];
    inbox_post(&server->instance.server.inbox, &server->connect);
    Status status = await_status(server);
    if (status == ENTAIL_OK)
        *descriptor = ends[0];
    else
        close(ends[0]);
    return status;
}

void private_server_close(PrivateServer *server) {
    if (server == NULL) return;
    inbox_post(&server->instance.server.inbox, &server->stop);
    sem_post(&server->done);
    pthread_join(server->thread, NULL);
    release(server);
}
