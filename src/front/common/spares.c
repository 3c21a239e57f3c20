#include "front/common/spares.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"

#define DEFAULT_SPARES 2
#define MOST_SPARES 256
#define MOST_MISSED 16

struct spare_start {
    const struct spares *spares;
    struct spare spare;
};

int spares_read_flag(const char *given, uint64_t *most, struct error *err)
{
    char *end = NULL;
    *most = given ? strtoull(given, &end, 10) : DEFAULT_SPARES;
    if (given && (*end || *given < '0' || *given > '9' || *most > MOST_SPARES))
        return error_set(err, "--prepare takes a number from 0 to %d", MOST_SPARES);
    return 0;
}

static struct spare remove_at(struct spares *spares, struct spare *spare)
{
    struct spare removed = { spare->worker, spare->id, NULL };
    json_decref(spare->kind);
    size_t later = (size_t)(spares->waiting.items + --spares->waiting.count - spare);
    memmove(spare, spare + 1, later * sizeof(*spare));
    return removed;
}

static void dismiss(struct spares *spares, struct spare *spare)
{
    worker_cancel(&spare->worker);
    struct worker worker = remove_at(spares, spare).worker;
    *VECTOR_ADD(&spares->leaving) = worker;
}

static void reap(struct spares *spares, bool ends_all)
{
    for (size_t i = spares->waiting.count; i--;)
        if (ends_all || is_readable(spares->waiting.items[i].worker.pidfd))
            dismiss(spares, &spares->waiting.items[i]);
    size_t kept = 0;
    VECTOR_EACH (worker, &spares->leaving) {
        if (ends_all || is_readable(worker->pidfd))
            spares->failed |= worker_end(worker) == 1;
        else
            spares->leaving.items[kept++] = *worker;
    }
    spares->leaving.count = kept;
}

static struct spare *find_other(const struct spares *spares, const json_t *kind)
{
    VECTOR_EACH (spare, &spares->waiting)
        if (!json_equal(spare->kind, kind))
            return spare;
    return NULL;
}

/* A request never waits for one that is still loading. */
static struct spare *take_word_of_ready(const struct spares *spares, const json_t *kind)
{
    VECTOR_EACH (spare, &spares->waiting)
        if (json_equal(spare->kind, kind) &&
            recv(spare->worker.socket, &(char){ 0 }, 1, MSG_DONTWAIT) == 1)
            return spare;
    return NULL;
}

static void add_latest(json_t **list, json_t *kind, size_t most)
{
    *list = *list ? *list : json_array();
    json_array_append(*list, kind);
    if (json_array_size(*list) > most)
        json_array_remove(*list, 0);
}

void spares_want(struct spares *spares, json_t *kind)
{
    if (!json_array_size(spares->wanted))
        spares->due_ms = clock_steady_ms() + REFILL_AFTER_MS;
    add_latest(&spares->wanted, kind, spares->most);
}

static int begin_work(void *context, int socket)
{
    struct spare_start *order = context;
    order->spare.worker.socket = socket;
    return order->spares->work(order->spares->context, &order->spare);
}

static void start(struct spares *spares, json_t *kind)
{
    struct spare *other = find_other(spares, kind);
    if (spares->waiting.count >= spares->most && other)
        dismiss(spares, other);
    struct spare_start order = { spares, { NO_WORKER, job_id_new(clock_wall_ms()), kind } };
    if (spares->waiting.count >= spares->most ||
        worker_start(&order.spare.worker, begin_work, &order) < 0)
        return;
    json_incref(kind);
    *VECTOR_ADD(&spares->waiting) = order.spare;
}

int spares_tend(struct spares *spares)
{
    uint64_t now = clock_steady_ms();
    if (!json_array_size(spares->wanted))
        return -1;
    if (now < spares->due_ms)
        return (int)(spares->due_ms - now);
    reap(spares, false);
    for (size_t i = 0; i < json_array_size(spares->wanted); i++)
        start(spares, json_array_get(spares->wanted, i));
    json_array_clear(spares->wanted);
    return -1;
}

static bool was_missed(const struct spares *spares, const json_t *kind)
{
    for (size_t i = 0; i < json_array_size(spares->missed); i++)
        if (json_equal(json_array_get(spares->missed, i), kind))
            return true;
    return false;
}

bool spares_take(struct spares *spares, json_t *kind, bool is_rare,
                 const struct spare_request *request, struct spare *taken)
{
    struct spare *spare = take_word_of_ready(spares, kind);
    if (spare || !is_rare || was_missed(spares, kind))
        spares_want(spares, kind);
    else if (spares->most)
        add_latest(&spares->missed, kind, MOST_MISSED);
    if (spare && message_send(spare->worker.socket, &request->number, sizeof(request->number),
                              &request->fds) == 0) {
        *taken = remove_at(spares, spare);
        return true;
    }
    if (spare)
        dismiss(spares, spare);
    return false;
}

/* A signal is left waiting if a request has come, and then stops that request's job. */
bool spare_await(const struct spare *spare, int signal_fd, struct spare_request *request)
{
    struct pollfd waits[] = { { spare->worker.socket, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
    char name[16] = "";
    message_send(spare->worker.socket, "", 1, NULL);
    prctl(PR_GET_NAME, name, 0UL, 0UL, 0UL);
    prctl(PR_SET_NAME, "cordon-spare", 0UL, 0UL, 0UL);
    TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), -1));
    prctl(PR_SET_NAME, name, 0UL, 0UL, 0UL);
    if (!waits[0].revents)
        shutdown(spare->worker.socket, SHUT_RD);
    *request = (struct spare_request){ 0 };
    return message_receive(spare->worker.socket, &request->number, sizeof(request->number),
                           &request->fds) == sizeof(request->number);
}

int spares_end(struct spares *spares, struct error *err)
{
    reap(spares, true);
    free(spares->waiting.items);
    free(spares->leaving.items);
    json_decref(spares->wanted);
    json_decref(spares->missed);
    bool failed = spares->failed;
    *spares = (struct spares){ 0 };
    return failed ? error_set(err, "cannot prove that a prepared sandbox is gone; see cordon log")
                  : 0;
}
