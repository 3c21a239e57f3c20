#include <errno.h>
#include <signal.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "base/units.h"
#include "helpers/registry/lookup.h"

/* npm takes a good part of this to start on a slow machine. */
#define TIMEOUT_MS 120000
#define MOST_ANSWER (4 * MIB)
#define NOT_FOUND 127

/* Its stderr is dropped, since a client's complaint may quote a token. */
int ask_client(const struct lookup *lookup, const char *const argv[], struct buffer *answer,
               struct error *err)
{
    AUTO_CLOSE int output = memory_file("answer", "", 0);
    if (output < 0)
        return error_errno(err, "start %s", argv[0]);
    const struct program_start start = { argv, (const char *const *)environ,
                                         (int[]){ -1, output, -1 }, 3, .detached = true };
    pid_t pid;
    AUTO_CLOSE int client = program_start(&start, &pid, err);
    if (client < 0)
        return -1;
    int status = process_finish(client, TIMEOUT_MS, lookup->cancel_fd);
    /* Whatever the client left running is in its process group. */
    kill(-pid, SIGKILL);
    if (status == 0 && lseek(output, 0, SEEK_SET) == 0 &&
        read_all(output, MOST_ANSWER, answer) == 0)
        return 0;
    if (status == NOT_FOUND)
        error_write(
            err, "%s is not on your PATH, so it cannot say where; install it, outside the project",
            argv[0]);
    else
        error_write(err, "`%s %s` %s; run it in / to see why", argv[0], argv[1],
                    status <= 0 ? "did not finish" : "failed");
    err->number = status == NOT_FOUND ? ENOENT : 0;
    return -1;
}

json_t *ask_client_json(const struct lookup *lookup, const char *const argv[], struct error *err)
{
    AUTO_BUFFER struct buffer answer = { 0 };
    if (ask_client(lookup, argv, &answer, err) < 0)
        return NULL;
    json_auto_t *object = json_loads(buffer_text(&answer), 0, NULL);
    if (json_is_object(object))
        return json_incref(object);
    error_write(err, "`%s %s` printed no JSON; run it in / to see why", argv[0], argv[1]);
    return NULL;
}
