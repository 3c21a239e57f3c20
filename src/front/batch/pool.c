/* The local engine: hands lines to workers, which it starts as they are needed. There are more
 * workers than jobs at once, so that one builds a sandbox while another clears one away. */
#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "front/batch/task.h"
#include "front/batch/worker.h"

struct seat {
    pid_t pid;
    int socket;            /* -1 while it has no worker */
    uint64_t number;       /* of the line that it works on; or 0 */
    struct buffer request; /* for that line */
    bool running;          /* its command has not exited yet */
};

struct pool {
    struct batch *batch;
    struct seat *seats;
    size_t count, busy;
    size_t most_running, running;
    struct pollfd *waits; /* the seats, the input, the signals */
};

static uint64_t count_cpus(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof(usable), &usable) == 0 ? (uint64_t)CPU_COUNT(&usable) : 1;
}

static uint64_t count_jobs(const struct batch_order *order)
{
    uint64_t most = order->job.plan->limits.of[LIMIT_CONCURRENCY];
    if (order->jobs > most)
        notify(order->job.notifier,
               "jobs run %" PRIu64 " at once, the concurrency limit; raise it with --concurrency",
               most);
    return MIN(order->jobs ? order->jobs : count_cpus(), most);
}

/* It lets go of the results, so that their lock ends with the batch. */
static _Noreturn void become_worker(struct pool *pool, int socket)
{
    for (size_t i = 0; i < pool->count; i++)
        close_fd(&pool->seats[i].socket);
    close_fd(&pool->batch->results_fd);
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGNAL_KILL_JOB, 0UL, 0UL, 0UL) == 0)
        worker_serve(pool->batch, socket, pool->count > pool->most_running);
    _exit(0);
}

static int hire(struct pool *pool, struct seat *seat, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        AUTO_CLOSE int theirs = ends[1];
        seat->socket = ends[0];
        if ((seat->pid = fork()) == 0)
            become_worker(pool, theirs);
        if (seat->pid > 0)
            return 0;
        close_fd(&seat->socket);
    }
    error_errno(err, "start a worker");
    return error_advise(err, "lower --jobs");
}

static void bury(struct seat *seat)
{
    close_fd(&seat->socket);
    TEMP_FAILURE_RETRY(waitpid(seat->pid, NULL, 0));
}

static int assign(struct pool *pool, const struct batch_line *line, struct error *err)
{
    struct worker_request request = { line->number, line->size };
    struct seat *seat = pool->seats;
    while (seat->number)
        seat++;
    if (seat->socket < 0 && hire(pool, seat, err) < 0)
        return -1;
    buffer_free(&seat->request);
    buffer_add(&seat->request, &request, sizeof(request));
    buffer_add(&seat->request, line->text, line->size);
    seat->number = line->number;
    seat->running = true;
    pool->busy++;
    pool->running++;
    /* A worker that has died shows when its reply is read. */
    write_all(seat->socket, seat->request.data, seat->request.size);
    return 0;
}

static bool has_room(const struct pool *pool)
{
    return pool->busy < pool->count && pool->running < pool->most_running;
}

static int fill_seats(struct pool *pool, struct error *err)
{
    struct batch_line line;
    int found = 0;
    while (has_room(pool) && (found = batch_next(pool->batch, &line, err)) > 0)
        if ((line.fault ? results_add_error(pool->batch, &line, NULL, line.fault, err)
                        : assign(pool, &line, err)) < 0)
            return -1;
    return found < 0 ? -1 : 0;
}

/* Trying the line again could kill every worker in turn. */
static int report_death(struct pool *pool, const struct seat *seat, uint64_t number,
                        struct error *err)
{
    size_t head = sizeof(struct worker_request);
    struct batch_line line = { number, seat->request.data + head, seat->request.size - head };
    AUTO_TASK struct task task = { 0 };
    task_read(&line, &pool->batch->order.job.plan->limits, &task, err);
    return results_add_error(pool->batch, &line, task.id,
                             "the job's supervisor died, so its end is unknown; look for a memory "
                             "cap on the caller, or a machine short of memory",
                             err);
}

static int take_reply(struct pool *pool, struct seat *seat, bool dismissed, struct error *err)
{
    struct worker_reply reply;
    bool begun = read_full(seat->socket, &reply, sizeof(reply)) == sizeof(reply);
    pool->running -= seat->running;
    seat->running = false;
    if (begun && reply.early)
        return 0;
    uint64_t number = seat->number;
    pool->busy -= number != 0;
    seat->number = 0;
    AUTO_FREE char *text = begun ? xcalloc(reply.size + 1, 1) : NULL;
    if (!begun || read_full(seat->socket, text, reply.size) != (ssize_t)reply.size) {
        bury(seat);
        return number && !dismissed ? report_death(pool, seat, number, err) : 0;
    }
    if (reply.answer.number)
        return results_add(pool->batch, &reply.answer, text, reply.size, err);
    if (!reply.signal || dismissed) {
        memcpy(err, text, MIN(reply.size, sizeof(*err)));
        return -1;
    }
    pool->batch->interrupted_by = reply.signal;
    return batch_heed_signal(pool->batch, 0, err);
}

static int take_turn(struct pool *pool, struct error *err)
{
    struct batch *batch = pool->batch;
    struct pollfd *input = &pool->waits[pool->count], *signals = input + 1;
    bool hungry = has_room(pool) && !batch->reader.ended;
    for (size_t i = 0; i < pool->count; i++)
        pool->waits[i] = (struct pollfd){ pool->seats[i].socket, POLLIN, 0 };
    *input = (struct pollfd){ hungry ? batch->order.input_fd : -1, POLLIN, 0 };
    *signals = (struct pollfd){ batch->order.job.signal_fd, POLLIN, 0 };
    if (TEMP_FAILURE_RETRY(poll(pool->waits, pool->count + 2, -1)) < 0)
        return error_errno(err, "wait for %zu workers", pool->count);
    if (signals->revents && batch_heed_signal(batch, 0, err) < 0)
        return -1;
    for (size_t i = 0; i < pool->count; i++)
        if (pool->waits[i].revents && take_reply(pool, &pool->seats[i], false, err) < 0)
            return -1;
    if (input->revents && batch_read(batch, err) < 0)
        return -1;
    return fill_seats(pool, err);
}

/* A job that has ended by itself meanwhile still gets its result. */
static void dismiss(struct pool *pool)
{
    struct error later;
    for (struct seat *seat = pool->seats; seat < pool->seats + pool->count; seat++)
        if (seat->socket >= 0 && shutdown(seat->socket, SHUT_WR) == 0)
            kill(seat->pid, SIGNAL_KILL_JOB);
    for (struct seat *seat = pool->seats; seat < pool->seats + pool->count; seat++) {
        while (seat->socket >= 0)
            take_reply(pool, seat, true, &later);
        buffer_free(&seat->request);
    }
}

int batch_run(struct batch *batch, struct error *err)
{
    if (batch_survey(batch, err) < 0)
        return -1;
    size_t jobs = count_jobs(&batch->order);
    uint64_t most = batch->order.job.plan->limits.of[LIMIT_CONCURRENCY];
    /* One at a time keeps the order of the lines. */
    size_t count = jobs == 1 ? 1 : MIN(2 * jobs, most);
    batch->order.job.cpus_are_busy = jobs >= count_cpus();
    AUTO_FREE struct seat *seats = xcalloc(count, sizeof(*seats));
    AUTO_FREE struct pollfd *waits = xcalloc(count + 2, sizeof(*waits));
    struct pool pool = { batch, seats, count, .most_running = jobs, .waits = waits };
    for (size_t i = 0; i < count; i++)
        seats[i].socket = -1;
    /* With a worker beside it, as every job will be: that decides where cgroups come from. */
    int result = hire(&pool, seats, err) < 0 ? -1 : sandbox_foresee(&batch->order.job, err);
    while (result == 0 && (pool.busy || !batch->reader.ended))
        result = take_turn(&pool, err);
    dismiss(&pool);
    return result < 0 ? -1 : results_finish(batch, err);
}
