/* The local engine: hands lines to workers, which it starts as they are needed. There are more
 * workers than jobs at once, so that one builds a sandbox while another clears one away. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/host/cgroup_caps.h"
#include "front/batch/batch.h"
#include "front/batch/task.h"
#include "front/common/spares.h"

struct slot {
    struct worker worker;
    uint64_t number;       /* of the line that it works on; or 0 */
    struct buffer request; /* for that line */
    bool running;          /* its command has not exited yet */
    bool is_prepared;      /* it has been told to prepare a sandbox for its next line */
};

struct pool {
    struct batch *batch;
    struct slot *slots;
    size_t count, busy;
    size_t most_running, running;
    bool has_waited;      /* and nothing has happened */
    bool left_a_spare;    /* one that is not proved gone */
    struct pollfd *waits; /* the slots, the input, the signals */
};

static uint64_t count_jobs(const struct batch_order *order)
{
    uint64_t most = order->job.plan->limits.of[LIMIT_CONCURRENCY];
    if (order->jobs > most)
        notify(order->job.notifier,
               "jobs run %" PRIu64 " at once, the concurrency limit; raise it with --concurrency",
               most);
    return MIN(order->jobs ? order->jobs : cpus_usable(), most);
}

/* It lets go of the results, so that their lock ends with the batch. */
static int serve_lines(void *context, int socket)
{
    struct pool *pool = context;
    for (size_t i = 0; i < pool->count; i++) {
        close_fd(&pool->slots[i].worker.socket);
        close_fd(&pool->slots[i].worker.pidfd);
    }
    close_fd(&pool->batch->results_fd);
    return worker_serve(pool->batch, socket, pool->count > pool->most_running);
}

static int start_worker(struct pool *pool, struct slot *slot, struct error *err)
{
    if (worker_start(&slot->worker, serve_lines, pool) == 0)
        return 0;
    error_errno(err, "start a worker");
    return error_advise(err, "lower --jobs");
}

static struct slot *find_idle(const struct pool *pool, bool is_prepared)
{
    for (struct slot *slot = pool->slots; slot < pool->slots + pool->count; slot++)
        if (!slot->number && slot->is_prepared == is_prepared)
            return slot;
    return NULL;
}

static uint64_t count_prepared(const struct pool *pool)
{
    uint64_t prepared = 0;
    for (size_t i = 0; i < pool->count; i++)
        prepared += pool->slots[i].is_prepared;
    return prepared;
}

/* Only while the pool waits for its input: with lines at hand, a worker has no time to spare. */
static void prepare_idle(struct pool *pool)
{
    static const struct worker_request request = { 0 };
    struct error left_to_a_line;
    for (struct slot *slot;
         count_prepared(pool) < pool->batch->order.spares && (slot = find_idle(pool, false));) {
        if (slot->worker.socket < 0 && start_worker(pool, slot, &left_to_a_line) < 0)
            return;
        slot->is_prepared = true;
        write_all(slot->worker.socket, &request, sizeof(request));
    }
}

static int assign(struct pool *pool, const struct batch_line *line, struct error *err)
{
    struct worker_request request = { line->number, line->size };
    struct slot *slot = find_idle(pool, find_idle(pool, true) != NULL);
    slot->is_prepared = false;
    if (slot->worker.socket < 0 && start_worker(pool, slot, err) < 0)
        return -1;
    buffer_free(&slot->request);
    buffer_add(&slot->request, &request, sizeof(request));
    buffer_add(&slot->request, line->text, line->size);
    slot->number = line->number;
    slot->running = true;
    pool->busy++;
    pool->running++;
    /* A worker that has died shows when its reply is read. */
    write_all(slot->worker.socket, slot->request.data, slot->request.size);
    return 0;
}

static bool has_room(const struct pool *pool)
{
    return pool->busy < pool->count && pool->running < pool->most_running;
}

static int fill_slots(struct pool *pool, struct error *err)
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
static int report_death(struct pool *pool, const struct slot *slot, uint64_t number,
                        struct error *err)
{
    size_t head = sizeof(struct worker_request);
    struct batch_line line = { number, slot->request.data + head, slot->request.size - head };
    AUTO_TASK struct task task = { 0 };
    task_read(&line, &pool->batch->order.job.plan->limits, &task, err);
    return results_add_error(pool->batch, &line, task.id,
                             "the job's supervisor died, so its end is unknown; look for a memory "
                             "cap on the caller, or a machine short of memory",
                             err);
}

static int take_reply(struct pool *pool, struct slot *slot, bool stopping, struct error *err)
{
    struct worker_reply reply;
    bool begun = read_full(slot->worker.socket, &reply, sizeof(reply)) == sizeof(reply);
    pool->running -= slot->running;
    slot->running = false;
    if (begun && reply.early)
        return 0;
    uint64_t number = slot->number;
    pool->busy -= number != 0;
    slot->number = 0;
    AUTO_FREE char *text = begun ? xcalloc(reply.size + 1, 1) : NULL;
    if (!begun || read_full(slot->worker.socket, text, reply.size) != (ssize_t)reply.size) {
        pool->left_a_spare |= worker_end(&slot->worker) == 1;
        slot->is_prepared = false;
        return number && !stopping ? report_death(pool, slot, number, err) : 0;
    }
    if (reply.answer.number)
        return results_add(pool->batch, &reply.answer, text, reply.size, err);
    if (!reply.signal || stopping) {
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
    bool is_calm = !pool->busy || pool->has_waited;
    bool lacks_spares =
        hungry && count_prepared(pool) < batch->order.spares && find_idle(pool, false);
    if (lacks_spares && is_calm && !is_readable(batch->order.input_fd))
        prepare_idle(pool);
    for (size_t i = 0; i < pool->count; i++)
        pool->waits[i] = (struct pollfd){ pool->slots[i].worker.socket, POLLIN, 0 };
    *input = (struct pollfd){ hungry ? batch->order.input_fd : -1, POLLIN, 0 };
    *signals = (struct pollfd){ batch->order.job.signal_fd, POLLIN, 0 };
    int wait_ms = lacks_spares && !is_calm ? REFILL_AFTER_MS : -1;
    int ready = TEMP_FAILURE_RETRY(poll(pool->waits, pool->count + 2, wait_ms));
    if (ready < 0)
        return error_errno(err, "wait for %zu workers", pool->count);
    pool->has_waited = !ready;
    if (signals->revents && batch_heed_signal(batch, 0, err) < 0)
        return -1;
    for (size_t i = 0; i < pool->count; i++)
        if (pool->waits[i].revents && take_reply(pool, &pool->slots[i], false, err) < 0)
            return -1;
    if (input->revents && batch_read(batch, err) < 0)
        return -1;
    return fill_slots(pool, err);
}

/* A job that has ended by itself meanwhile still gets its result. */
static void stop_workers(struct pool *pool)
{
    struct error later;
    for (struct slot *slot = pool->slots; slot < pool->slots + pool->count; slot++)
        worker_cancel(&slot->worker);
    for (struct slot *slot = pool->slots; slot < pool->slots + pool->count; slot++) {
        while (slot->worker.socket >= 0)
            take_reply(pool, slot, true, &later);
        buffer_free(&slot->request);
    }
}

int batch_run(struct batch *batch, struct error *err)
{
    if (batch_survey(batch, err) < 0)
        return -1;
    /* It has the other jobs' lines, and each line's metadata. */
    char *own_file = realpath(fd_path(batch->order.input_fd).text, NULL);
    if (own_file)
        strings_take(&batch->own_paths, own_file);
    size_t jobs = count_jobs(&batch->order);
    uint64_t most = batch->order.job.plan->limits.of[LIMIT_CONCURRENCY];
    /* One at a time keeps the order of the lines. */
    size_t count = jobs == 1 ? 1 : MIN(2 * jobs, most);
    batch->order.job.cpus_are_busy = jobs >= cpus_usable();
    AUTO_FREE struct slot *slots = xcalloc(count, sizeof(*slots));
    AUTO_FREE struct pollfd *waits = xcalloc(count + 2, sizeof(*waits));
    struct pool pool = { batch, slots, count, .most_running = jobs, .waits = waits };
    for (size_t i = 0; i < count; i++)
        slots[i].worker = NO_WORKER;
    /* A worker is started before the check, since having a sibling decides where cgroups come from.
     */
    int result = start_worker(&pool, slots, err) < 0 ? -1 : sandbox_foresee(&batch->order.job, err);
    while (result == 0 && (pool.busy || !batch->reader.ended))
        result = take_turn(&pool, err);
    stop_workers(&pool);
    if (result < 0 || results_finish(batch, err) < 0)
        return -1;
    batch_tell_of_changed_inputs(batch);
    return pool.left_a_spare
               ? error_set(err, "cannot prove that a prepared sandbox is gone; see cordon log")
               : 0;
}
