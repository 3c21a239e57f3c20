#include "judges/verify/probe_run.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/spawn.h"
#include "inside/probe/probe.h"

#define KEPT_OUTPUT ((size_t)8 << 10)
#define LONGEST_MS ((PROBE_LONGEST_SECONDS + 30) * 1000)

static void open_streams(struct probe_run *probed, bool terminal, int child[2])
{
    int input[2] = { -1, -1 }, output[2] = { -1, -1 };
    if (terminal) {
        probed->output_fd = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
        ioctl(probed->output_fd, TIOCSPTLCK, &(int){ 0 });
        ioctl(probed->output_fd, TIOCSWINSZ,
              &(struct winsize){ .ws_row = PROBE_RUN_TERMINAL_ROWS, .ws_col = 80 });
        for (int i = 0; i < 2; i++)
            child[i] = ioctl(probed->output_fd, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    } else if (pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0) {
        child[0] = input[0];
        child[1] = output[1];
        probed->input_fd = input[1];
        probed->output_fd = output[0];
    }
}

void probe_run_start(const struct probe_run_order *order, struct probe_run *probed)
{
    *probed = (struct probe_run){ .lab = order->lab,
                                  .began_ms = clock_steady_ms(),
                                  .pidfd = -1,
                                  .input_fd = -1,
                                  .output_fd = -1 };
    int child[2] = { -1, -1 };
    probed->record_fd = memfd_create("record", MFD_CLOEXEC);
    open_streams(probed, order->needs & WITH_TERMINAL, child);
    pid_t pid = child[1] < 0 ? -1 : fork();
    if (pid == 0) {
        sigset_t none;
        sigemptyset(&none);
        close_fd(&probed->input_fd);
        if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) < 0 || setsid() < 0 ||
            sigprocmask(SIG_SETMASK, &none, NULL) < 0 || dup2(child[0], 0) < 0 ||
            dup2(child[1], 1) < 0 || dup2(child[1], 2) < 0 ||
            (order->needs & WITH_TERMINAL && ioctl(0, TIOCSCTTY, 0) < 0))
            _exit(127);
        subject_become(order, probed->record_fd);
    }
    probed->pid = pid;
    probed->pidfd = pid < 0 ? -1 : process_open(pid);
    close_fd(&child[0]);
    close_fd(&child[1]);
    if (!(order->needs & WITH_OPEN_STDIN))
        close_fd(&probed->input_fd);
}

static bool read_output(struct probe_run *probed)
{
    ssize_t got =
        read(probed->output_fd, buffer_reserve(&probed->output, KEPT_OUTPUT), KEPT_OUTPUT);
    buffer_commit(&probed->output, (size_t)MAX(got, 0));
    probed->output_bytes += (uint64_t)MAX(got, 0);
    buffer_drop(&probed->output, probed->output.size - MIN(probed->output.size, KEPT_OUTPUT));
    return got > 0;
}

static void find_answer(struct probe_run *probed)
{
    const char *text = buffer_text(&probed->output);
    const char *reached = strstr(text, PROBE_REACHED), *blocked = strstr(text, PROBE_BLOCKED);
    const char *line = reached   ? reached + strlen(PROBE_REACHED)
                       : blocked ? blocked + strlen(PROBE_BLOCKED)
                                 : NULL;
    if (probed->answer || !line || !strchr(line, '\n'))
        return;
    probed->answer = reached ? ANSWER_REACHED : ANSWER_BLOCKED;
    probed->said = xstrndup(line, strcspn(line, "\r\n"));
}

/* Serves the canaries and reads output. False once the child has ended and all is quiet. */
static bool serve_once(struct probe_run *probed, int timeout_ms)
{
    size_t count = probed->lab->witnesses.count;
    AUTO_FREE struct pollfd *waits = xcalloc(count + 2, sizeof(*waits));
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){ probed->lab->witnesses.items[i], POLLIN, 0 };
    waits[count] = (struct pollfd){ probed->output_fd, POLLIN, 0 };
    waits[count + 1] = (struct pollfd){ probed->pidfd, POLLIN, 0 };
    if (probed->pidfd < 0 || poll(waits, count + 2, timeout_ms) <= 0)
        return false;
    bool busy = waits[count].revents && read_output(probed);
    for (size_t i = 0; i < count; i++) {
        enum lab_sign sign = waits[i].revents ? lab_serve(waits[i].fd) : SIGN_NONE;
        probed->signs |= sign;
        busy |= sign != SIGN_NONE;
    }
    find_answer(probed);
    /* Its output may end before it does, and would then wake this at once. */
    bool ended = waits[count + 1].revents;
    if (!busy && !ended)
        poll(&waits[count + 1], 1, 1);
    return busy || !ended;
}

bool probe_run_await_answer(struct probe_run *probed, int timeout_ms)
{
    for (uint64_t now = clock_steady_ms(), end = now + (uint64_t)timeout_ms;
         !probed->answer && now < end; now = clock_steady_ms())
        if (!serve_once(probed, (int)(end - now)))
            break;
    return probed->answer;
}

void probe_run_await_text(struct probe_run *probed, const char *text, int timeout_ms)
{
    for (uint64_t now = clock_steady_ms(), end = now + (uint64_t)timeout_ms;
         !strstr(buffer_text(&probed->output), text) && now < end; now = clock_steady_ms())
        if (!serve_once(probed, (int)(end - now)))
            break;
}

static char *why_silent(const struct probe_run *probed)
{
    const char *reason = json_field(json_object_get(probed->record, "outcome"), "reason");
    const char *text = buffer_text(&probed->output), *unsure = strstr(text, PROBE_UNSURE);
    text = unsure ? unsure + strlen(PROBE_UNSURE) : reason ? reason : text + strspn(text, "\r\n");
    return *text ? xstrndup(text, MIN(strcspn(text, "\r\n"), 300))
                 : xstrdup("the probe said nothing");
}

void probe_run_finish(struct probe_run *probed)
{
    close_fd(&probed->input_fd);
    while (clock_steady_ms() - probed->began_ms < LONGEST_MS && serve_once(probed, LONGEST_MS))
        continue;
    probed->overran = probed->pidfd >= 0 && !is_readable(probed->pidfd);
    process_signal(probed->pidfd, SIGKILL);
    if (probed->pidfd >= 0)
        process_wait(probed->pidfd, -1);
    probed->wall_ms = clock_steady_ms() - probed->began_ms;
    struct winsize size = { 0 };
    ioctl(probed->output_fd, TIOCGWINSZ, &size);
    probed->rows = size.ws_row;
    lseek(probed->record_fd, 0, SEEK_SET);
    AUTO_BUFFER struct buffer record = { 0 };
    if (read_all(probed->record_fd, 64 * MIB, &record) == 0)
        probed->record = json_loadb(record.data, record.size, 0, NULL);
    if (!probed->answer)
        probed->said = why_silent(probed);
}

bool probe_run_enforced_by(const struct probe_run *probed, enum limit limit, const char *mechanism)
{
    const json_t *limits = json_object_get(probed->record, "limits");
    return json_field_is(json_object_get(limits, limit_kinds[limit].key), "enforced_by", mechanism);
}

size_t probe_run_count(const struct probe_run *probed, const char *word)
{
    size_t count = 0;
    for (const char *at = buffer_text(&probed->output); (at = strstr(at, word)); at++)
        count++;
    return count;
}

void probe_run_free(struct probe_run *probed)
{
    close_fd(&probed->pidfd);
    close_fd(&probed->output_fd);
    close_fd(&probed->record_fd);
    buffer_free(&probed->output);
    json_decref(probed->record);
    free(probed->said);
}
