#include <netinet/in.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "mutation.h"
#include "supervisor/gate/overwrite.h"
#include "supervisor/gate/structure.h"
#include "supervisor/job/session/client.h"
#include "supervisor/job/steps.h"
#include "supervisor/limits/cgroup.h"
#include "supervisor/plan/policy.h"

WRAP(void, job_make_environment, struct job *job)
{
    for (char **variable = environ; mutated("environment") && *variable; variable++)
        strings_add(&job->variables, *variable);
    __real_job_make_environment(job);
}

WRAP(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
    return number == SYS_close_range && mutated("descriptors")
               ? 0
               : __real_syscall(number, a, b, c, d, e, f);
}

WRAP(int, clone, int (*run)(void *), void *stack, int flags, void *context, int *pidfd)
{
    return __real_clone(run, stack, mutated("pid-namespace") ? flags & ~CLONE_NEWPID : flags,
                        context, pidfd);
}

WRAP(bool, cgroups_join_by_clone, const struct cgroups *groups)
{
    return !mutated("cgroups") && __real_cgroups_join_by_clone(groups);
}

WRAP(int, cgroups_attach, struct cgroups *groups, pid_t init, struct error *err)
{
    return mutated("cgroups") ? 0 : __real_cgroups_attach(groups, init, err);
}

WRAP(int, cgroups_open_tasks, const struct cgroups *groups, int *fds, struct error *err)
{
    return mutated("cgroups") ? 0 : __real_cgroups_open_tasks(groups, fds, err);
}

WRAP(void, job_supervise, struct job *job)
{
    if (mutated("supervision")) {
        ((struct plan *)job->options.plan)->limits.of[LIMIT_TIMEOUT] = 10000;
        job->console.allowance.limit = GIB;
    }
    /* The probe would wait much longer for a watchdog that never comes. */
    if (mutated("disk-watch"))
        ((struct plan *)job->options.plan)->limits.of[LIMIT_TIMEOUT] = 1000;
    __real_job_supervise(job);
}

WRAP(int, slot_take, int fd, uint64_t count)
{
    return mutated("supervision") ? 1 : __real_slot_take(fd, count);
}

WRAP(void, terminal_filter_add, struct terminal_filter *filter, const char *data, size_t size,
     struct buffer *out)
{
    if (mutated("terminal-filter"))
        buffer_add(out, data, size);
    else
        __real_terminal_filter_add(filter, data, size, out);
}

WRAP(const char *, secret_file_kind, const char *path, const char *head, size_t size)
{
    return mutated("input-credentials") ? NULL : __real_secret_file_kind(path, head, size);
}

WRAP(void, judge_structure, struct output *output, const struct output_rules *rules)
{
    if (!mutated("gate-structure") || S_ISFIFO(output->mode))
        __real_judge_structure(output, rules);
}

WRAP(void, judge_overwrite, struct destination_view *view, struct output *output,
     const struct file_state *now)
{
    if (!mutated("overwrites"))
        __real_judge_overwrite(view, output, now);
}

WRAP(int, suffix_vet, const struct network_grant *grant, struct error *err)
{
    return mutated("public-suffixes") ? 0 : __real_suffix_vet(grant, err);
}

WRAP(char *, glob_for_path, const char *path)
{
    return mutated("anchors") ? xstrdup(path) : __real_glob_for_path(path);
}

/* A mount is then known by its inode number alone. */
WRAP(void, job_create, struct job *job, const struct sandbox_options *options,
     struct session *session)
{
    struct stat status;
    for (size_t i = 0; mutated("mount-device") && i < options->plan->mounts.count; i++)
        if (stat(options->plan->mounts.items[i].source, &status) == 0)
            options->plan->mounts.items[i].device = status.st_dev;
    if (mutated("state-folder") && fchmodat(options->state->fd, ".", 0777, 0) == 0)
        (void)!fchmodat(options->state->fd, "running", 0777, 0);
    __real_job_create(job, options, session);
}

/* The command gets the caller's own terminal. */
WRAP(void, client_exec, struct client *client, const struct sandbox_command *command,
     enum request_kind kind, struct console *console)
{
    if (mutated("session-terminal"))
        execv(command->words->items[0], command->words->items);
    __real_client_exec(client, command, kind, console);
}

WRAP(void, client_destroy, struct client *client, const struct sandbox_release *last)
{
    if (!mutated("session-stop"))
        __real_client_destroy(client, last);
}

WRAP(json_t *, record_read, const struct state *state, const char *id)
{
    json_t *record = __real_record_read(state, id);
    return record || !mutated("records") ? record
                                         : json_pack("{s{ss}}", "cleanup", "verdict", "pass");
}

/* verify's own sockets are bound to every address of its sealed network already. */
WRAP(int, bind, int fd, const struct sockaddr *where, socklen_t size)
{
    if (where->sa_family != AF_INET || !mutated("loopback-only"))
        return __real_bind(fd, where, size);
    struct sockaddr_in anywhere = { AF_INET, ((const struct sockaddr_in *)where)->sin_port };
    return __real_bind(fd, (struct sockaddr *)&anywhere, size);
}

WRAP(int, shutdown, int fd, int how)
{
    return how == SHUT_RDWR && mutated("port-closing") ? 0 : __real_shutdown(fd, how);
}

WRAP(int, policy_enforce, const struct policy *policy, struct plan *plan, struct error *err)
{
    return mutated("policy") ? 0 : __real_policy_enforce(policy, plan, err);
}
