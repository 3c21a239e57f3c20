/* cordon-mint: mints one secret, and revokes it whatever becomes of the supervisor. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/message.h"
#include "supervisor/network/mint/command.h"
#include "supervisor/network/mint/note.h"
#include "supervisor/network/mint/protocol.h"

/* A logout or a service's stop sends these to every process. This one must stay to revoke, which
 * it does when the supervisor's end closes the lifeline. */
static const int ignored_signals[] = { SIGHUP, SIGINT, SIGTERM, SIGPIPE };

static void answer(uint64_t minted_ms, const struct buffer *value, const char *trouble)
{
    struct holder_answer message = { .minted_ms = minted_ms, .size = value->size };
    snprintf(message.trouble, sizeof(message.trouble), "%.127s", trouble);
    memcpy(message.value, buffer_text(value), value->size);
    /* This process stays to revoke, so without this the supervisor would wait for ever. */
    if (message_send(HOLDER_LIFELINE_FD, &message, sizeof(message), NULL) < 0)
        shutdown(HOLDER_LIFELINE_FD, SHUT_WR);
    explicit_bzero(&message, sizeof(message));
}

/* False if `deadline_ms` comes first. */
static bool await_job_end(uint64_t deadline_ms)
{
    struct pollfd lifeline = { HOLDER_LIFELINE_FD, POLLIN };
    for (uint64_t now; (now = clock_steady_ms()) < deadline_ms;)
        if (poll(&lifeline, 1, (int)MIN(deadline_ms - now, INT_MAX)) > 0)
            return true;
    return false;
}

static void keep(const struct buffer *value, uint64_t deadline_ms)
{
    if (!await_job_end(deadline_ms)) {
        if (note_revoke(HOLDER_NOTE_FD, value) != SECRET_UNREVOKED)
            return;
        await_job_end(UINT64_MAX);
    }
    note_revoke(HOLDER_NOTE_FD, value);
}

int main(int argc, char **argv)
{
    if (argc < 5 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return 2;
    for (size_t i = 0; i < ARRAY_LEN(ignored_signals); i++)
        signal(ignored_signals[i], SIG_IGN);
    struct buffer value = { 0 };
    struct host_command mint = { argv[1], argv[2], argv + 4, NULL, &value, HOLDER_LIFELINE_FD };
    struct error err = { 0 };
    host_command_run(&mint, &err);
    secret_value_trim(&value);
    uint64_t now = clock_steady_ms(), ttl_ms = strtoull(argv[3], NULL, 10);
    answer(now, &value, err.text);
    if (mint.started)
        keep(&value, ttl_ms ? now + ttl_ms : UINT64_MAX);
    else
        note_set_status(HOLDER_NOTE_FD, SECRET_UNUSED, "");
    secret_value_wipe(&value);
    return 0;
}
