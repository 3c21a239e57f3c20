/* What a job could say in its runner's place. A call's outcome is one that a command could have
 * had, its start is told once at most, and output never passes the limit. Each note is spread from
 * a few bytes. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/cursor.h"
#include "fuzz.h"
#include "supervisor/job/session/session.h"
#include "supervisor/job/steps.h"

#define OUTPUT_LIMIT 5000

/* It closes both ends. */
static size_t count_starts(const int pair[2])
{
    size_t count = 0;
    close(pair[0]);
    for (struct wire_reply reply; recv(pair[1], &reply, sizeof(reply), 0) > 0;)
        count += reply.kind == REPLY_STARTED;
    close(pair[1]);
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char block[4096];
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, pair) == 0);
    struct caller caller = {
        pair[0], REQUEST_EXEC,
        .call = { .number = 1, .allowance.limit = OUTPUT_LIMIT, .outcome.exit_code = -1 }
    };
    struct session session = {
        .plan.limits.of = { [LIMIT_CPUS] = 1000, [LIMIT_OUTPUT] = OUTPUT_LIMIT },
        .callers = { (struct caller *[]){ &caller }, 1 }
    };
    struct console_options options = { -1, { -1, -1 }, true, -1 };
    size_t admitted = 0;
    session.mux = mux_new((struct stream_ends){ -1, open("/dev/null", O_WRONLY) }, call_hooks);
    REQUIRE(session.mux);
    strings_add(&caller.details.arguments, "command");
    caller.details.folder = size & 1 ? xstrdup("folder") : NULL;
    console_prepare(&session.job.console, &options, OUTPUT_LIMIT);
    for (struct cursor cursor = { data, size, false }; cursor.left;) {
        struct note note = { .kind = cursor_number(&cursor, 1) % (NOTE_STARTED + 2) };
        note.call = cursor_number(&cursor, 1) % 3;
        note.value = (int32_t)cursor_number(&cursor, cursor_number(&cursor, 1) % 5);
        struct stream_opening opening = { 1 + note.call % 2, note.call };
        if (!note.kind)
            admitted += call_hooks.admit(&session, &opening, block, (size_t)note.value % 4096);
        else if (!call_hooks.hear(&session, (const char *)&note, sizeof(note) - cursor.failed))
            break;
    }
    int status = outcome_exit_status(&caller.call.outcome);
    REQUIRE(status >= 0 && status < 256 && caller.call.outcome.signal < NSIG);
    REQUIRE(admitted <= OUTPUT_LIMIT && caller.call.last_words.size <= TRANSCRIPT_TAIL);
    REQUIRE(count_starts(pair) <= caller.call.started);
    mux_free(session.mux);
    console_close(&session.job.console);
    buffer_free(&caller.call.last_words);
    details_free(&caller.details);
    return 0;
}
