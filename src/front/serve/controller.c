/* The server's loop: it starts cordon-http, takes its orders, and tells it when to end. */
#include <errno.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/spawn.h"
#include "front/common/cli.h"
#include "front/common/worker.h"
#include "front/serve/serve.h"

#define STARTING_MS 20000
#define MOST_WORKERS 256
/* Looking for orphans reads every running job's lease. */
#define REAP_EVERY_MS 5000

enum own_wait {
    WAIT_CONTROL,
    WAIT_SIGNAL,
    OWN_WAITS
};

struct controller {
    struct serving *serving;
    int control_fd, signal_fd;
    struct worker workers[MOST_WORKERS];
    size_t worker_count;
    struct spares spares;
    bool is_ending;
};

struct slow_order {
    struct received_order *received;
    bool reaped_lately;
};

static int work(void *context, int socket)
{
    const struct slow_order *slow = context;
    (void)socket;
    order_carry_out(slow->received, slow->reaped_lately);
    return 0;
}

static int await_order(void *context, const struct spare *spare)
{
    const struct controller *controller = context;
    int kept[] = { spare->worker.socket, controller->signal_fd, controller->serving->state.fd };
    if (keep_only_fds(kept, ARRAY_LEN(kept)) < 0)
        return 2;
    return order_await(controller->serving, spare, controller->signal_fd);
}

static void start_worker(struct controller *controller, struct received_order *received)
{
    struct error err;
    if (controller->worker_count < MOST_WORKERS &&
        order_give_to_spare(received, &controller->spares,
                            &controller->workers[controller->worker_count])) {
        controller->worker_count++;
        return;
    }
    uint64_t now = clock_steady_ms(), *reaped_ms = &controller->serving->reaped_ms;
    struct slow_order slow = { received, *reaped_ms && now - *reaped_ms < REAP_EVERY_MS };
    errno = EAGAIN;
    if (controller->worker_count < MOST_WORKERS &&
        worker_start(&controller->workers[controller->worker_count], work, &slow) == 0) {
        controller->worker_count++;
        *reaped_ms = slow.reaped_lately ? *reaped_ms : now;
        return;
    }
    error_errno(&err, "start another sandbox just now");
    err.code = ERROR_LIMIT;
    order_refuse(received, &err);
}

/* False once the helper has gone. */
static bool take_order(struct controller *controller)
{
    struct received_order received = { .serving = controller->serving };
    struct message_fds fds = { .count = 0 };
    ssize_t size =
        message_receive(controller->control_fd, &received.order, sizeof(received.order), &fds);
    bool goes_on = size > 0 || (size < 0 && errno == EMSGSIZE);
    if (!order_read(&received, &fds) || size != sizeof(received.order))
        order_refuse(&received, &(struct error){ .code = ERROR_USAGE,
                                                 .text = "the server cannot read this request" });
    else if (order_is_slow(&received))
        start_worker(controller, &received);
    else
        order_carry_out(&received, true);
    order_free(&received);
    return goes_on;
}

static void take_signal(struct controller *controller)
{
    int signal = signals_take(controller->signal_fd);
    char word = signal == SIGTERM && !controller->is_ending ? HTTP_DRAIN : HTTP_STOP;
    if (!signal)
        return;
    controller->is_ending = true;
    say(word != HTTP_DRAIN ? "ending every sandbox"
        : controller->serving->peers.count
            ? "draining: new sandboxes start on other replicas, and these may finish"
            : "draining: no new sandbox starts, and requests under way may finish");
    message_send(controller->control_fd, &word, sizeof(word), NULL);
}

static bool take_turn(struct controller *controller)
{
    struct pollfd waits[OWN_WAITS + MOST_WORKERS];
    waits[WAIT_CONTROL] = (struct pollfd){ controller->control_fd, POLLIN, 0 };
    waits[WAIT_SIGNAL] = (struct pollfd){ controller->signal_fd, POLLIN, 0 };
    for (size_t i = 0; i < controller->worker_count; i++)
        waits[OWN_WAITS + i] = (struct pollfd){ controller->workers[i].pidfd, POLLIN, 0 };
    poll(waits, OWN_WAITS + controller->worker_count,
         controller->is_ending ? -1 : spares_tend(&controller->spares));
    size_t kept = 0;
    for (size_t i = 0; i < controller->worker_count; i++) {
        if (waits[OWN_WAITS + i].revents)
            controller->spares.failed |= worker_end(&controller->workers[i]) == 1;
        else
            controller->workers[kept++] = controller->workers[i];
    }
    controller->worker_count = kept;
    if (waits[WAIT_SIGNAL].revents)
        take_signal(controller);
    return !waits[WAIT_CONTROL].revents || take_order(controller);
}

/* Returns its pidfd. */
static int start_helper(int listener_fd, int control_fd, int peers_fd, const json_t *settings,
                        struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(settings, &text);
    AUTO_CLOSE int file = memory_file("settings", text.data, text.size);
    if (file < 0)
        return error_errno(err, "write the settings of cordon-http");
    return helper_spawn((const char *[]){ "cordon-http", NULL }, NULL,
                        (const int[]){ -1, -1, -1, listener_fd, control_fd, file, peers_fd }, 7,
                        err);
}

static int await_helper(int control_fd, struct error *err)
{
    char word = 0;
    if (poll(&(struct pollfd){ control_fd, POLLIN, 0 }, 1, STARTING_MS) == 1 &&
        message_receive(control_fd, &word, sizeof(word), NULL) == sizeof(word) &&
        word == HTTP_READY)
        return 0;
    return error_set(err, "cordon-http did not start; see whether libmicrohttpd is installed");
}

int controller_run(struct serving *serving, int listener_fd, int peers_fd, const json_t *settings,
                   void (*announce)(const struct serving *serving), struct error *err)
{
    static struct controller controller;
    AUTO_CLOSE int listener = listener_fd, peers = peers_fd, signal_fd = signals_open(err);
    int pair[2];
    if (signal_fd < 0)
        return -1;
    if (message_pair(pair) < 0)
        return error_errno(err, "make a socket for cordon-http");
    AUTO_CLOSE int control = pair[0],
                   helper = start_helper(listener, pair[1], peers, settings, err);
    close(pair[1]);
    close_fd(&listener);
    close_fd(&peers);
    if (helper < 0 || await_helper(control, err) < 0)
        return -1;
    controller = (struct controller){ serving, control, signal_fd };
    controller.spares = (struct spares){ serving->spares, await_order, &controller };
    json_auto_t *usual = json_pack("{ss}", "template", "base");
    for (uint64_t i = 0; i < serving->spares; i++)
        spares_want(&controller.spares, usual);
    announce(serving);
    while (take_turn(&controller))
        continue;
    int status = process_finish(helper, STARTING_MS, -1);
    int unused_are_gone = spares_end(&controller.spares, err);
    if (controller.is_ending && status == 0)
        return unused_are_gone;
    if (controller.is_ending && status == 1)
        return error_set(err, "some of the server's sandboxes are not proved to be gone; see "
                              "cordon ps and cordon log");
    if (status == HTTP_LOST_PEERS)
        return error_set(err, "cordon-peers has died, which has ended every sandbox");
    return error_set(err, "cordon-http ended with status %d, which has ended every sandbox",
                     status);
}
