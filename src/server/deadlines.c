#include "server/deadlines.h"

#include "server/job.h"

/* A job may be between two queues when its time comes. This also bounds how often the list is walked. */
enum { AGAIN_US = 5000 };

static void ring(uv_timer_t *timer);

static void set_alarm(Server *server, int64_t alarm_us) {
    Deadlines *deadlines = &server->deadlines;
    if (alarm_us >= deadlines->alarm_us) return;
    deadlines->alarm_us = alarm_us;
    int64_t left_us = alarm_us - server_now_us(server);
    uv_timer_start(&deadlines->timer, ring, left_us > 0 ? (uint64_t)left_us / 1000 + 1 : 1, 0);
}

static void ring(uv_timer_t *timer) {
    Server *server = CONTAINER_OF(timer, Server, deadlines.timer);
    Deadlines *deadlines = &server->deadlines;
    int64_t now_us = server_now_us(server), next_us = INT64_MAX;
    deadlines->alarm_us = INT64_MAX;
    List unseen = {0};
    list_move(&unseen, &deadlines->jobs); /* Ending one job may start or end others. */
    for (Job *job; (job = LIST_FRONT(&unseen, Job, times.link)) != NULL;) {
        list_append(&deadlines->jobs, &job->times.link);
        if (job->times.due_us < next_us) next_us = job->times.due_us;
        if (job->times.due_us <= now_us) job_overdue(job);
    }
    set_alarm(server, next_us > now_us + AGAIN_US ? next_us : now_us + AGAIN_US);
}

void deadlines_open(Deadlines *deadlines, uv_loop_t *loop) {
    deadlines->alarm_us = INT64_MAX;
    uv_timer_init(loop, &deadlines->timer);
    uv_unref((uv_handle_t *)&deadlines->timer);
}

void deadlines_close(Deadlines *deadlines) { uv_close((uv_handle_t *)&deadlines->timer, NULL); }

void deadline_set(Job *job, int64_t due_us) {
    job->times.due_us = due_us;
    list_append(&job->server->deadlines.jobs, &job->times.link);
    set_alarm(job->server, due_us);
}

void deadline_start(Job *job) {
    int64_t wait_us = (int64_t)job->server->config->max_wait_ms * 1000;
    int64_t due_us = wait_us != 0 ? job->times.arrived_us + wait_us : INT64_MAX;
    int64_t deadline_us = job->times.deadline_us;
    deadline_set(job, deadline_us != 0 && deadline_us < due_us ? deadline_us : due_us);
}

void deadline_stop(Job *job) { list_remove(&job->times.link); }
