#include "supervisor/gate/inspector.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/host/staging.h"
#include "base/message.h"
#include "base/spawn.h"
#include "supervisor/gate/usual.h"

/* However hard it says it works, a file gets a minute, and this rate for it and the budget. */
#define LEAST_MS 60000
#define SLOWEST_BYTES_PER_MS 5000

static const char interrupted[] = "its inspection was interrupted";

void inspector_prepare(struct inspector *inspector, const struct output_rules *rules,
                       struct budget budget, int spool_folder_fd, int cancel_fd)
{
    *inspector =
        (struct inspector){ rules, budget, spool_folder_fd, cancel_fd, .socket = -1, .pidfd = -1 };
}

void inspector_start(struct inspector *inspector)
{
    int pair[2];
    if (inspector->pidfd >= 0)
        return;
    AUTO_CLOSE int spool = inspector->full ? nameless_file(inspector->spool_folder_fd) : -1;
    if ((inspector->full && spool < 0) || message_pair(pair) < 0) {
        error_errno(&inspector->trouble, "prepare its inspector");
        return;
    }
    AUTO_CLOSE int own_end = pair[0], other_end = pair[1];
    const char *const argv[] = { inspector->full ? "cordon-gate-full" : "cordon-gate", NULL };
    const int fds[] = { -1, -1, -1, other_end, spool };
    inspector->pidfd = helper_spawn(argv, NULL, fds, ARRAY_LEN(fds), &inspector->trouble);
    if (inspector->pidfd >= 0)
        inspector->socket = take_fd(&own_end);
}

void inspector_stop(struct inspector *inspector)
{
    if (inspector->pidfd >= 0)
        process_finish(inspector->pidfd, 0, -1);
    close_fd(&inspector->pidfd);
    close_fd(&inspector->socket);
    inspector->sent = 0;
    inspector->budget_sent = false;
}

/* A request that cannot be sent shows later, as a reply that does not come. */
static void send_queued(struct inspector *inspector)
{
    static struct inspect_request request;
    inspector_start(inspector);
    for (; inspector->pidfd >= 0 && inspector->sent < inspector->count; inspector->sent++) {
        const struct inspection_order *order =
            &inspector->queue[(inspector->first + inspector->sent) % INSPECTOR_QUEUE];
        const struct output *output = order->output;
        const struct ancestry *ancestry = output->ancestry;
        const char *origin = ancestry && ancestry->origin ? ancestry->origin : output->path;
        int length = snprintf(request.paths, sizeof(request.paths), "%.*s%c%.*s", PATH_MAX - 1,
                              output->path, '\0', PATH_MAX - 1, origin);
        request.same_bytes =
            ancestry && ancestry->origin && digest_equal(&ancestry->origin_digest, &output->digest);
        request.kind = order->kind;
        request.sets_budget = !inspector->budget_sent;
        request.budget = inspector->budget;
        struct message_fds fds = { { order->fds[0], order->fds[1] }, order->fds[1] < 0 ? 1 : 2 };
        message_send(inspector->socket, &request,
                     offsetof(struct inspect_request, paths) + (size_t)length + 1, &fds);
        inspector->budget_sent = true;
    }
}

void inspector_submit(struct inspector *inspector, struct inspection_order order)
{
    inspector->queue[(inspector->first + inspector->count++) % INSPECTOR_QUEUE] = order;
    send_queued(inspector);
}

bool inspector_reply_valid(struct inspect_reply *reply, size_t size, const struct budget *before)
{
    if (size < offsetof(struct inspect_reply, details) ||
        size != (reply->found ? sizeof(*reply) : offsetof(struct inspect_reply, details)) ||
        (reply->found | reply->old) >> FINDING_KIND_COUNT)
        return false;
    for (int kind = 0; reply->found && kind < FINDING_KIND_COUNT; kind++)
        reply->details[kind][FINDING_DETAIL - 1] = '\0';
    if (reply->kind != REPLY_DONE)
        return reply->kind == REPLY_WORKING || reply->kind == REPLY_NEEDS_LIBRARIES;
    return reply->budget.bytes <= before->bytes && reply->budget.entries <= before->entries &&
           reply->budget.patience <= before->patience && reply->budget.depth == before->depth;
}

/* NULL, or why there is no reply. */
static const char *receive(struct inspector *inspector, uint64_t size, struct inspect_reply *reply)
{
    uint64_t give_up =
        clock_steady_ms() + LEAST_MS + (size + inspector->budget.bytes) / SLOWEST_BYTES_PER_MS;
    struct pollfd waits[] = { { inspector->socket, POLLIN, 0 },
                              { inspector->cancel_fd, POLLIN, 0 } };
    if (inspector->pidfd < 0)
        return inspector->trouble.text;
    do {
        if (TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), INSPECTOR_SILENCE_MS)) <= 0 ||
            clock_steady_ms() > give_up)
            return "its inspector took too long";
        if (!waits[0].revents)
            return interrupted;
        ssize_t got = message_receive(inspector->socket, reply, sizeof(*reply), NULL);
        if (got == 0)
            return "its inspector crashed, or ran out of memory";
        if (got < 0 || !inspector_reply_valid(reply, (size_t)got, &inspector->budget) ||
            (reply->kind == REPLY_NEEDS_LIBRARIES && inspector->full))
            return "its inspector answered wrongly";
    } while (reply->kind == REPLY_WORKING);
    return NULL;
}

/* Packages ship archives with absolute names or devices, for their own code to unpack. Where one
 * that cannot be read at all may leave, holding these would protect nothing. */
static bool is_packages_archive(const struct inspector *inspector, const struct output *output)
{
    return is_in_packages(output->path) &&
           output_allowed_kinds(output, inspector->rules) & 1U << FINDING_UNINSPECTED;
}

static void take_findings(struct inspector *inspector, struct output *output,
                          const struct inspect_reply *reply)
{
    inspector->budget = reply->budget;
    unsigned found = reply->found;
    if (output->ancestry) {
        found &= ~output->ancestry->old_in_content;
        output->ancestry->old_in_content |= reply->old & KINDS_THAT_CAN_BE_OLD & ~found;
    }
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        /* These say what an archive would do if it were unpacked. Its own file is harmless. */
        bool is_of_members = kind == FINDING_PATH || kind == FINDING_SPECIAL;
        if (!(found & 1U << kind) || (output_has(output, kind) && !is_of_members))
            continue;
        if (is_of_members && is_packages_archive(inspector, output))
            output_find(output, inspector->rules, FINDING_UNINSPECTED, "not safe to unpack: %s",
                        reply->details[kind]);
        else
            output_find(output, inspector->rules, kind, "%s", reply->details[kind])->final &=
                !is_of_members;
    }
}

void inspector_await(struct inspector *inspector)
{
    struct inspection_order *order = &inspector->queue[inspector->first];
    struct inspect_reply reply;
    send_queued(inspector);
    const char *trouble = receive(inspector, order->output->size, &reply);
    if (!trouble && reply.kind == REPLY_NEEDS_LIBRARIES) {
        inspector_stop(inspector);
        inspector->full = true;
        send_queued(inspector);
        trouble = receive(inspector, order->output->size, &reply);
    }
    if (trouble) {
        if (trouble == interrupted)
            order->output->failure = ECANCELED;
        else
            output_find(order->output, inspector->rules, FINDING_UNINSPECTED, "%s", trouble);
        inspector_stop(inspector);
    } else {
        take_findings(inspector, order->output, &reply);
        inspector->sent--;
    }
    close_fd(&order->fds[0]);
    close_fd(&order->fds[1]);
    inspector->first = (inspector->first + 1) % INSPECTOR_QUEUE;
    inspector->count--;
}
