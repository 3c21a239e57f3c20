#include "supervisor/network/egress.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/message.h"
#include "base/spawn.h"

#define FINISHING_MS (EGRESS_LONGEST_FINISH_MS + 6000)
#define DYING_MS 5000
#define EVENTS_AT_ONCE 256

/* All that the dialer gets of the caller's environment: the proxy, and the resolver's settings. */
static const char *const dialer_variables[] = {
    "https_proxy", "HTTPS_PROXY", "no_proxy",    "NO_PROXY",
    "RES_OPTIONS", "LOCALDOMAIN", "HOSTALIASES",
};

static int rules_file(const struct rules *rules, bool credentials)
{
    json_auto_t *saved = rules_save(rules, credentials);
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(saved, &text);
    int fd = memory_file("rules", text.data, text.size);
    explicit_bzero(text.data, text.size);
    return fd;
}

/* From here on, only the broker has the key. */
static int take_authority_file(struct job_authority *authority)
{
    AUTO_CLOSE int fd = memory_file("authority", authority->key.data, authority->key.size);
    const struct buffer *certificate = &authority->certificate;
    bool written = fd >= 0 && pwrite(fd, buffer_text(certificate), certificate->size,
                                     (off_t)authority->key.size) == (ssize_t)certificate->size;
    job_authority_free(authority);
    return written ? take_fd(&fd) : -1;
}

static int start_dialer(struct egress *egress, struct error *err)
{
    int control[2];
    AUTO_CLOSE int dial_fd = take_fd(&egress->dial_fd);
    AUTO_STRINGS struct strings variables = { 0 };
    for (size_t i = 0; i < ARRAY_LEN(dialer_variables); i++)
        if (getenv(dialer_variables[i]))
            strings_take(&variables,
                         xformat("%s=%s", dialer_variables[i], getenv(dialer_variables[i])));
    AUTO_CLOSE int rules = rules_file(&egress->rules, false);
    if (rules < 0 || message_pair(control) < 0)
        return error_errno(err, "prepare the dialer");
    egress->dialer_control_fd = control[0];
    AUTO_CLOSE int dialers_control = control[1];
    /* It reads its orders only when it is asked for a host, so they may pile up. */
    fcntl(control[0], F_SETFL, O_NONBLOCK);
    egress->dialer_pidfd =
        helper_spawn((const char *[]){ "cordon-dial", NULL }, (const char **)variables.items,
                     (const int[]){ -1, -1, -1, rules, dial_fd, dialers_control }, 6, err);
    return egress->dialer_pidfd < 0 ? -1 : 0;
}

static int start_helpers(struct egress *egress, struct error *err)
{
    int control[2], dial[2];
    egress->started = true;
    if (message_pair(control) < 0)
        return error_errno(err, "make the broker's socket");
    egress->control_fd = control[0];
    AUTO_CLOSE int brokers_control = control[1], rules = rules_file(&egress->rules, true);
    AUTO_CLOSE int authority = take_authority_file(&egress->authority);
    AUTO_CLOSE int trusted = memory_file("trusted", egress->trusted.data, egress->trusted.size);
    buffer_free(&egress->trusted);
    if (rules < 0 || authority < 0 || trusted < 0 || message_pair(dial) < 0)
        return error_errno(err, "prepare the broker");
    AUTO_CLOSE int brokers_dial = dial[0];
    egress->dial_fd = dial[1];
    const int fds[] = { -1, -1, -1, rules, brokers_dial, brokers_control, authority, trusted };
    egress->broker_pidfd =
        helper_spawn((const char *[]){ "cordon-egress", NULL }, NULL, fds, ARRAY_LEN(fds), err);
    if (egress->broker_pidfd < 0)
        return -1;
    return egress->rules.all.count ? start_dialer(egress, err) : 0;
}

void egress_add_socket(struct egress *egress, enum gateway_socket kind, int fd)
{
    *VECTOR_ADD(&egress->sockets) = (struct gateway_fd){ kind, fd };
}

static int watch(const struct egress *egress, int operation, int fd)
{
    return epoll_ctl(egress->watch_fd, operation, fd, &(struct epoll_event){ .events = EPOLLIN });
}

/* The supervisor's copies of the sockets are closed even on failure, so that the job's connections
 * are refused at once if the broker is gone. */
static void hand_over(struct egress *egress)
{
    VECTOR_EACH (socket, &egress->sockets) {
        watch(egress, EPOLL_CTL_DEL, socket->fd);
        message_send(egress->control_fd, &(struct egress_order){ socket->kind },
                     sizeof(struct egress_order), &(struct message_fds){ { socket->fd }, 1 });
        close_fd(&socket->fd);
    }
    egress->sockets.count = 0;
    watch(egress, EPOLL_CTL_ADD, egress->control_fd);
}

int egress_connect(struct egress *egress, struct error *err)
{
    egress->watch_fd = epoll_create1(EPOLL_CLOEXEC);
    if (egress->watch_fd < 0)
        return error_errno(err, "watch the job's network");
    VECTOR_EACH (socket, &egress->sockets)
        if (watch(egress, EPOLL_CTL_ADD, socket->fd) < 0)
            return error_errno(err, "watch the job's network");
    return 0;
}

static void end_broker(struct egress *egress)
{
    process_signal(egress->broker_pidfd, SIGKILL);
    close_fd(&egress->control_fd);
}

/* False once the broker has gone, or has said something that it should not. */
static bool take_event(struct egress *egress)
{
    struct egress_event event;
    return message_receive(egress->control_fd, &event, sizeof(event), NULL) == sizeof(event) &&
           journal_add(&egress->journal, &event);
}

static void start_and_hand_over(struct egress *egress)
{
    if (!egress->started && start_helpers(egress, &egress->trouble) < 0)
        end_broker(egress);
    hand_over(egress);
}

int egress_wake(struct egress *egress, struct error *err)
{
    start_and_hand_over(egress);
    if (*egress->trouble.text)
        return error_set(err, "the job has lost its network: %s", egress->trouble.text);
    return egress->dialer_pidfd < 0 ? start_dialer(egress, err) : 0;
}

/* The dialer hears first, so that it knows whatever the broker asks it for. */
int egress_grant(struct egress *egress, const char *host, uint16_t port, struct error *err)
{
    struct egress_order order = { .grant.port = port };
    snprintf(order.grant.host, sizeof(order.grant.host), "%s", host);
    if (message_send(egress->dialer_control_fd, &order, sizeof(order), NULL) < 0 ||
        message_send(egress->control_fd, &order, sizeof(order), NULL) < 0)
        return error_errno(err, "tell the broker");
    rules_add_host(&egress->rules, host, port);
    return 0;
}

void egress_attend(struct egress *egress)
{
    if (!egress->started)
        start_and_hand_over(egress);
    for (int taken = 0; taken < EVENTS_AT_ONCE && is_readable(egress->control_fd); taken++) {
        if (!take_event(egress)) {
            error_set(&egress->trouble, "the broker died");
            end_broker(egress);
        }
    }
}

static bool reap(int *pidfd)
{
    AUTO_CLOSE int process = take_fd(pidfd);
    return process < 0 ||
           (process_signal(process, SIGKILL) == 0 && process_wait(process, DYING_MS) >= 0);
}

void egress_cut(struct egress *egress)
{
    process_signal(egress->broker_pidfd, SIGKILL);
    close_fd(&egress->watch_fd);
}

static void let_finish(struct egress *egress, bool is_patient, int signal_fd)
{
    const struct egress_order last = { .is_last = true };
    struct pollfd waits[] = { { egress->control_fd, POLLIN, 0 }, { signal_fd, POLLIN, 0 } };
    uint64_t now = clock_steady_ms(), give_up = now + FINISHING_MS;
    if (!is_patient ||
        send(egress->control_fd, &last, sizeof(last), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        shutdown(egress->control_fd, SHUT_WR);
    for (; now < give_up && poll(waits, 2, (int)(give_up - now)) > 0; now = clock_steady_ms()) {
        if (waits[0].revents && !take_event(egress))
            return;
        if (waits[1].revents) {
            shutdown(egress->control_fd, SHUT_WR);
            waits[1].fd = -1;
        }
    }
}

bool egress_stop(struct egress *egress, bool is_patient, int signal_fd)
{
    if (is_readable(egress->watch_fd))
        egress_attend(egress);
    if (egress->control_fd >= 0)
        let_finish(egress, is_patient && egress->started, signal_fd);
    VECTOR_EACH (socket, &egress->sockets)
        close_fd(&socket->fd);
    close_fd(&egress->control_fd);
    close_fd(&egress->watch_fd);
    close_fd(&egress->dialer_control_fd);
    close_fd(&egress->dial_fd);
    job_authority_free(&egress->authority);
    journal_close(&egress->journal);
    bool broker_gone = reap(&egress->broker_pidfd);
    return reap(&egress->dialer_pidfd) && broker_gone;
}

void egress_free(struct egress *egress)
{
    rules_free(&egress->rules);
    job_authority_free(&egress->authority);
    buffer_free(&egress->trusted);
    journal_free(&egress->journal);
    free(egress->sockets.items);
}
