/* The life of a native sandbox, from the supervisor's side. */
#include "supervisor/boundary/native/native.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/container.h"
#include "base/host/namespaces.h"
#include "base/path.h"
#include "base/spawn.h"

/* Freeing a large job's memory takes time. */
#define KILL_PATIENCE_MS 30000

static struct boundary *native_open(const struct boundary_order *order, struct error *err)
{
    AUTO_MOUNT_TABLE struct mount_table mounts = { 0 };
    struct cgroups *cgroups =
        mount_table_read(&mounts, err) < 0 ? NULL : cgroups_locate(order->id, &mounts, err);
    if (!cgroups)
        return NULL;
    struct native *native = xcalloc(1, sizeof(*native));
    native->boundary = (struct boundary){
        .kind = &native_boundary,
        .order = *order,
        .feed = { .fd = -1, .cancel_fd = order->cancel_fd },
        .event_fd = -1,
        .terminal_fd = -1,
    };
    native->host_mounts = mounts;
    mounts = (struct mount_table){ 0 };
    native->cgroups = cgroups;
    native->segments_fd = native->view.folder_fd = native->disk_fd = -1;
    native->init_pidfd = native->scratch_fd = native->proc_fd = native->network_fd = -1;
    native_choose_enforcers(native);
    if (native_place_disk(native, err) == 0)
        return &native->boundary;
    native_boundary.free(&native->boundary);
    return NULL;
}

static int make_cgroups(struct native *native, struct error *err)
{
    const struct plan *plan = native->boundary.order.plan;
    if (!native->cgroups_made &&
        cgroups_create(native->cgroups, &plan->limits, !plan->for_session, err) < 0)
        return -1;
    native->cgroups_made = true;
    return 0;
}

static int join_cgroups(struct native *native, struct error *err)
{
    struct message_fds tasks = { .count = 0 };
    if (make_cgroups(native, err) < 0 || cgroups_attach(native->cgroups, native->init_pid, err) < 0)
        return -1;
    int count = cgroups_open_tasks(native->cgroups, tasks.fds, err);
    tasks.count = count < 0 ? 0 : (size_t)count;
    if (count < 0 || (count && native_hand_over(native, &tasks, err) < 0))
        return -1;
    struct step_header join = { .kind = STEP_JOIN_CGROUPS, .flags = (uint32_t)count };
    feed_step(&native->boundary.feed, join, NULL, NULL);
    return 0;
}

/* A cgroup and a folder on the disk would outlive this process, so they wait for the lease. */
static bool starts_after_lease(const struct native *native)
{
    return cgroups_join_by_clone(native->cgroups) || native->disk_path;
}

static int native_begin(struct boundary *boundary, const struct boundary_streams *streams,
                        struct error *err)
{
    struct native *native = native_of(boundary);
    native->streams = *streams;
    native->born_ms = clock_steady_ms();
    if (starts_after_lease(native))
        return 0;
    return native_spawn_init(native, err) < 0 ? -1 : native_lay_out(native, err);
}

static int native_build(struct boundary *boundary, struct error *err)
{
    struct native *native = native_of(boundary);
    if (starts_after_lease(native) &&
        (make_cgroups(native, err) < 0 || native_spawn_init(native, err) < 0 ||
         native_lay_out(native, err) < 0))
        return -1;
    return join_cgroups(native, err);
}

static bool read_report(int fd, struct report *report, struct message_fds *fds)
{
    ssize_t size = message_receive(fd, report, sizeof(*report), fds);
    report->text[sizeof(report->text) - 1] = '\0';
    return size == sizeof(*report);
}

static int take_failure(const struct report *report, struct error *err)
{
    error_set(err, "%s", report->text);
    err->number = report->value;
    bool denied = err->number == EPERM || err->number == EACCES || err->number == ENOSPC;
    if (denied && (strstr(err->text, "namespace") || namespaces_obstacle()))
        return namespaces_advise(err);
    if (denied && err->number != ENOSPC)
        container_advise(err);
    return -1;
}

static void note_served(struct native *native, uint64_t by_bind)
{
    const struct plan *plan = native->boundary.order.plan;
    struct boundary_facts *facts = &native->boundary.facts;
    size_t first_grant = facts->mounts.count - plan->mounts.count;
    for (size_t i = native->first_served; i < facts->mounts.count; i++, by_bind >>= 1) {
        bool scanned = i >= first_grant && plan->mounts.items[i - first_grant].is_folder;
        if (by_bind & 1)
            facts->mounts.items[i].served_by = scanned ? "scanned-bind" : "bind";
    }
}

int native_await_report(struct native *native, int fd, struct report *report,
                        struct message_fds *fds, struct error *err)
{
    struct boundary *boundary = &native->boundary;
    struct pollfd waits[] = { { fd, POLLIN, 0 }, { boundary->order.cancel_fd, POLLIN, 0 } };
    for (;;) {
        if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), -1)) < 0 || !waits[0].revents)
            return error_set(err, "the job was stopped before it started");
        if (!read_report(fd, report, fds))
            return error_set(err, "the sandbox died while it was built");
        if ((report->kind != REPORT_LISTENER && report->kind != REPORT_ATTEMPTS) || fds->count != 1)
            return report->kind == REPORT_FAILED ? take_failure(report, err) : 0;
        *VECTOR_ADD(&boundary->gateway) =
            (struct gateway_fd){ report->kind == REPORT_LISTENER ? GATEWAY_LISTENER
                                                                 : GATEWAY_ATTEMPTS,
                                 fds->fds[--fds->count] };
    }
}

static int await_ready(struct native *native, struct error *err)
{
    struct boundary *boundary = &native->boundary;
    struct report report = { 0 };
    struct message_fds ready = { .count = 0 };
    if (native_await_report(native, boundary->event_fd, &report, &ready, err) < 0)
        return -1;
    if (report.kind != REPORT_READY ||
        ready.count != (native->streams.terminal ? READY_FD_COUNT : READY_TERMINAL)) {
        message_fds_close(&ready);
        return error_set(err, "cordon-init does not match cordon; build or install both again");
    }
    *VECTOR_ADD(&boundary->gateway) =
        (struct gateway_fd){ GATEWAY_RESOLVER, ready.fds[READY_RESOLVER] };
    native->scratch_fd = ready.fds[READY_SCRATCH];
    native->proc_fd = ready.fds[READY_PROC];
    native->view.folder_fd = ready.fds[READY_VIEW];
    native->segments_fd = ready.fds[READY_SEGMENTS];
    native->network_fd = ready.fds[READY_NETWORK_NAMESPACE];
    boundary->terminal_fd = native->streams.terminal ? ready.fds[READY_TERMINAL] : -1;
    namespace_mark(native->network_fd, &native->network_mark);
    namespace_mark(ready.fds[READY_MOUNT_NAMESPACE], &native->mount_mark);
    close(ready.fds[READY_MOUNT_NAMESPACE]);
    boundary->facts.confined = true;
    boundary->facts.landlock_version = report.value;
    note_served(native, report.bits);
    if (native_mounts_workspace_late(native))
        native_note_workspace(native);
    return 0;
}

static int feed_hosting(struct native *native, struct hosting *hosting, struct error *err)
{
    struct message_fds fds = { { take_fd(&hosting->fds[0]), take_fd(&hosting->fds[1]) }, 2 };
    struct step_header step = { STEP_HOST_ENGINE, hosting->nests, hosting->lingers };
    feed_step(&native->boundary.feed, step, NULL, NULL);
    return native_hand_over(native, &fds, err);
}

static int native_start(struct boundary *boundary, const struct strings *command,
                        const struct strings *variables, struct error *err)
{
    struct native *native = native_of(boundary);
    const struct plan *plan = boundary->order.plan;
    struct feed *feed = &boundary->feed;
    if (native_mounts_workspace_late(native) && native_finish_layout(native, err) < 0)
        return -1;
    if (boundary->order.hosting && feed_hosting(native, boundary->order.hosting, err) < 0)
        return -1;
    native_feed_limits(native);
    feed_step(feed,
              (struct step_header){ .kind = STEP_TERMINAL, .flags = native->streams.terminal },
              NULL, NULL);
    feed_step(feed, (struct step_header){ .kind = STEP_UMASK, .number = boundary->order.umask },
              NULL, NULL);
    VECTOR_EACH (variable, variables)
        feed_text(feed, STEP_VARIABLE, *variable, NULL);
    VECTOR_EACH (word, command)
        feed_text(feed, STEP_ARGUMENT, *word, NULL);
    AUTO_FREE char *workdir = path_join(plan_workspace(plan), plan->workdir);
    uint64_t deadline = plan->limits.of[LIMIT_TIMEOUT] + DEADLINE_MARGIN_MS;
    feed_step(feed, (struct step_header){ STEP_START, boundary->order.is_prepared, deadline, 0, 0 },
              workdir, boundary_awaits_writers(boundary) ? plan_workspace(plan) : NULL);
    if (feed_flush(feed, err) < 0 || await_ready(native, err) < 0)
        return -1;
    feed_close(feed);
    /* The command runs by now, and a start that failed would discard its work. */
    struct error told_by_the_next_sample;
    if (plan->inputs.count)
        native_sample(boundary, &told_by_the_next_sample);
    native->cpu_before_ms = boundary->usage.cpu_ms;
    boundary->usage.cpu_ms = 0;
    return 0;
}

static void send_order(const struct boundary *boundary, struct order order)
{
    /* If init is gone, the next event says so. */
    message_send(boundary->event_fd, &order, sizeof(order), NULL);
}

/* Once confined, init could not add a file to an input's read-only folder. */
static int native_prepare(struct boundary *boundary, struct error *err)
{
    const struct plan *plan = boundary->order.plan;
    if (!plan->for_session && !plan->inputs.count) {
        native_feed_limits(native_of(boundary));
        feed_text(&boundary->feed, STEP_CONFINE, NULL, NULL);
    }
    return feed_flush(&boundary->feed, err);
}

/* What has run so far is frozen, so the last sample still holds. */
static void native_start_clock(struct boundary *boundary)
{
    boundary->order.is_prepared = false;
    if (!boundary->facts.confined)
        return;
    send_order(boundary, (struct order){ .kind = ORDER_CLOCK });
    native_of(boundary)->cpu_before_ms += boundary->usage.cpu_ms;
    boundary->usage.cpu_ms = 0;
}

static void native_resume(struct boundary *boundary)
{
    send_order(boundary, (struct order){ .kind = ORDER_GO });
}

static void native_signal(struct boundary *boundary, int signal)
{
    send_order(boundary, (struct order){ ORDER_SIGNAL, signal });
}

struct boundary_event native_last_event(int lifeline_fd, struct boundary_usage *usage)
{
    struct report report = { 0 };
    if (message_peek(lifeline_fd, &report, sizeof(report)) != sizeof(report))
        return (struct boundary_event){ BOUNDARY_LOST, 0 };
    switch (report.kind) {
    case REPORT_ENDED:
        usage->hit[LIMIT_PIDS] |= (report.bits & ENDED_AT_PROCESS_LIMIT) != 0;
        usage->cut_a_writer = report.bits & ENDED_WITH_A_WRITER;
        if (WIFSIGNALED(report.value))
            return (struct boundary_event){ BOUNDARY_SIGNALED, WTERMSIG(report.value) };
        return (struct boundary_event){ BOUNDARY_EXITED, WEXITSTATUS(report.value) };
    case REPORT_NOT_STARTED:
    case REPORT_FAILED:
        return (struct boundary_event){ BOUNDARY_NOT_STARTED, report.value };
    case REPORT_DEADLINE:
        return (struct boundary_event){ BOUNDARY_DEADLINE, 0 };
    default:
        return (struct boundary_event){ BOUNDARY_LOST, 0 };
    }
}

static struct boundary_event native_read_event(struct boundary *boundary)
{
    return native_last_event(boundary->event_fd, &boundary->usage);
}

/* The supervisor may have seen only a closed pipe. Init's last report has the real cause. */
static void find_cause(struct native *native, int status, struct error *reason)
{
    struct report report = { 0 };
    struct message_fds unused = { .count = 0 };
    while (read_report(native->boundary.event_fd, &report, &unused) && report.kind != REPORT_FAILED)
        message_fds_close(&unused);
    if (report.kind == REPORT_FAILED) {
        take_failure(&report, reason);
    } else if (WIFEXITED(status) && WEXITSTATUS(status) > 2) {
        errno = WEXITSTATUS(status);
        error_errno(reason, "start cordon-init in the job's namespaces");
        namespaces_advise(reason);
    }
}

static bool native_stop(struct boundary *boundary, struct error *reason)
{
    struct native *native = native_of(boundary);
    if (!native->init_pid)
        return true;
    struct rusage usage = { 0 };
    int status = 0;
    process_signal(native->init_pidfd, SIGKILL);
    native->init_reaped =
        poll(&(struct pollfd){ native->init_pidfd, POLLIN, 0 }, 1, KILL_PATIENCE_MS) == 1 &&
        wait4(native->init_pid, &status, 0, &usage) == native->init_pid;
    if (native->init_reaped && !boundary->facts.confined)
        find_cause(native, status, reason);
    native_measure(native, &usage);
    native_make_room(native);
    return native->init_reaped;
}

static void native_free(struct boundary *boundary)
{
    struct native *native = native_of(boundary);
    int *fds[] = { &native->init_pidfd,     &native->scratch_fd, &native->proc_fd,
                   &native->network_fd,     &boundary->event_fd, &native->segments_fd,
                   &native->view.folder_fd, &native->disk_fd };
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        close_fd(fds[i]);
    feed_close(&boundary->feed);
    mount_table_free(&native->host_mounts);
    cgroups_free(native->cgroups);
    free(native->disk_path);
    VECTOR_EACH (cache, &native->caches)
        close_fd(&cache->watch.folder_fd);
    free(native->caches.items);
    boundary_free_common(boundary);
    free(native);
}

const struct boundary_kind native_boundary = {
    .name = "native",
    .open = native_open,
    .traces = native_traces,
    .begin = native_begin,
    .build = native_build,
    .layer = native_layer,
    .prepare = native_prepare,
    .start_clock = native_start_clock,
    .start = native_start,
    .resume = native_resume,
    .read_event = native_read_event,
    .sample = native_sample,
    .catch_up = native_sample,
    .signal = native_signal,
    .add_door = native_add_door,
    .update_mounts = native_update_mounts,
    .replace_file = native_replace_file,
    .network_fd = native_network_fd,
    .freeze = native_freeze,
    .thaw = native_thaw,
    .stop = native_stop,
    .open_workspace = native_open_workspace,
    .destroy = native_destroy,
    .free = native_free,
    .reap = native_reap,
};
