/* Setting a keeper going, apart from whoever starts it. */
#include <errno.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "job/session/keeper.h"

/* The keeper is a grandchild, so that nobody has to wait for it. */
static _Noreturn void become_keeper(const struct job_order *order,
                                    const struct session_terms *terms, int starter_fd)
{
    int kept[] = { starter_fd, terms->lifeline_fd, order->record_fd, order->console.log_fd,
                   order->state ? order->state->fd : -1 };
    if (setsid() >= 0 && keep_only_fds(kept, ARRAY_LEN(kept)) == 0 && fork() == 0)
        keeper_run(order, terms, starter_fd);
    _exit(0);
}

json_t *session_start(const struct job_order *order, const struct session_terms *terms,
                      struct error *err)
{
    int pair[2] = { -1, -1 };
    pid_t child = message_pair(pair) < 0 ? -1 : fork();
    if (child == 0)
        become_keeper(order, terms, pair[1]);
    AUTO_CLOSE int keeper = pair[0];
    close_fd(&pair[1]);
    if (child < 0 || waitpid(child, NULL, 0) < 0) {
        error_errno(err, "start the session's keeper");
        return NULL;
    }
    struct wire_reply reply;
    for (json_t *facts; wire_receive(keeper, &reply, &facts); json_decref(facts)) {
        if (reply.kind == REPLY_ANSWER)
            return facts;
        notify(order->notifier, "%s",
               json_string_value(json_array_get(json_object_get(facts, "notices"), 0)));
    }
    error_set(err, "the session's keeper ended before it was ready; run cordon gc, and try again");
    return NULL;
}
