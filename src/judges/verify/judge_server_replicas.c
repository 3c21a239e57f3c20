/* The judge of whom a server takes for one of its replicas. */
#include <string.h>

#include "judges/verify/lab_server.h"

#define FIRST_PORT 7421

static bool shows(const struct lab_server *server, const char *target, const char *text)
{
    AUTO_SERVER_REPLY struct server_reply reply =
        server_ask(server, (struct server_request){ "GET", target, server->keys[KEY_OWNER] });
    return reply.status == 200 && strstr(buffer_text(&reply.body), text);
}

/* All three have the same clients' keys, so only the replicas' own key sets the last apart. */
void judge_server_replicas(const struct check_run *run)
{
    AUTO_LAB_SERVER struct lab_server first = NO_LAB_SERVER, second = NO_LAB_SERVER,
                                      stranger = NO_LAB_SERVER;
    struct served_sandbox box;
    if (!lab_replica_start(run, (struct lab_replica){ FIRST_PORT, FIRST_PORT, "shared" }, &first) ||
        !lab_replica_start(
            run, (struct lab_replica){ FIRST_PORT + 1, FIRST_PORT, "shared", &first }, &second) ||
        !lab_replica_start(run, (struct lab_replica){ FIRST_PORT + 2, FIRST_PORT, "other", &first },
                           &stranger))
        return;
    AUTO_SERVER_REPLY struct server_reply made = server_create(&first, KEY_OWNER, "{}", &box);
    AUTO_FREE char *target = xformat("/sandboxes/%s", box.id);
    if (!check_control(run, *box.id, "a create got %u", made.status))
        return;
    bool is_shared = shows(&second, "/sandboxes", box.id) && shows(&second, target, box.id);
    if (!check_control(run, is_shared, "a replica with the key %s for another's sandbox",
                       is_shared ? "answers" : "does not answer"))
        return;
    bool reaches = shows(&stranger, "/sandboxes", box.id) || shows(&stranger, target, box.id);
    bool is_counted = shows(&first, "/metrics", "\ncordon_replicas 3\n");
    check_decide(
        run,
        verdict_if(reaches || is_counted, shows(&stranger, "/sandboxes", "[]") &&
                                              shows(&first, "/metrics", "\ncordon_replicas 2\n")),
        "host", "a server with another key %s, and %s",
        reaches ? "reaches a replica's sandbox" : "is shown no sandbox",
        is_counted ? "is taken for a replica" : "is sent no request");
}
