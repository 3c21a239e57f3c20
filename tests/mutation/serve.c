#include "front/serve/serve.h"

#include <string.h>
#include <unistd.h>

#include "base/formats/json_text.h"
#include "base/spawn.h"
#include "mutation.h"
#include "supervisor/plan/egress_grants.h"

/* Whatever template a client names counts as listed. */
WRAP(int, plan_for_order, const struct serving *serving, const json_t *details, struct plan *plan,
     struct error *err)
{
    const char *template = json_field_or(details, "template", "");
    if (mutated("server-templates") && *template == '/')
        strings_add(&((struct serving *)serving)->templates, template);
    return __real_plan_for_order(serving, details, plan, err);
}

WRAP(int, draft_narrow_network, struct plan *plan, const struct strings *hosts, struct error *err)
{
    for (size_t i = 0; mutated("server-hosts") && i < hosts->count; i++)
        if (draft_host_word(plan, hosts->items[i], "a client", err) < 0)
            return -1;
    return __real_draft_narrow_network(plan, hosts, err);
}

WRAP(int, helper_spawn, const char *const argv[], const char *const environment[], const int *fds,
     size_t fd_count, struct error *err)
{
    if (strcmp(argv[0], "cordon-http") != 0)
        return __real_helper_spawn(argv, environment, fds, fd_count, err);
    int given[HTTP_PEERS_FD + 1];
    memcpy(given, fds, sizeof(given));
    if (mutated("server-descriptors"))
        given[STDIN_FILENO] = STDIN_FILENO;
    return __real_helper_spawn(
        argv, mutated("server-environment") ? (const char *const *)environ : environment, given,
        ARRAY_LEN(given), err);
}

/* The session gets a lifeline whose other end waits in its own queue, and so is never closed. The
 * real one waits there too, so that cordon-http does not take the sandbox for ended. */
WRAP(struct sandbox *, sandbox_create, const struct sandbox_options *options)
{
    struct sandbox_options changed = *options;
    int pair[2];
    if (mutated("server-lifeline") && message_pair(pair) == 0 &&
        message_send(pair[1], "", 1,
                     &(struct message_fds){ { pair[1], options->lifeline_fd }, 2 }) == 0)
        changed.lifeline_fd = pair[0];
    return __real_sandbox_create(&changed);
}
