/* The inspector. It is built twice: cordon-gate starts quickly, and cordon-gate-full has the
 * libraries for archives and PDF. */
#include <malloc.h>
#include <sched.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>

#include "base/confine/helper.h"
#include "base/fd.h"
#include "base/message.h"
#include "base/units.h"
#include "helpers/inspect/edit.h"

/* What it may allocate. With its libraries and the supervisor, that stays under 256M. */
#define MOST_MEMORY (208 * MIB)
/* Work wasted on archive bombs has a budget of its own. Once that is spent, each further archive
 * may inflate to no more than this. */
#define SMALL_ARCHIVE (16 * MIB)

static void heartbeat(void)
{
    struct inspect_reply working = { .kind = REPLY_WORKING };
    if (message_send(INSPECTOR_SOCKET_FD, &working, offsetof(struct inspect_reply, details), NULL) <
        0)
        _exit(1);
}

static void carry_out(struct inspection *inspection, const struct inspect_request *request,
                      const struct message_fds *fds)
{
    struct subject archive;
    const char *path = request->paths;
    if (request->kind == REQUEST_INSPECT)
        inspect_file(inspection, path, fds->fds[0]);
    else if (request->kind == REQUEST_COMPARE)
        inspect_edit(inspection, &(struct edit){ path, path + strlen(path) + 1, fds->fds[0],
                                                 fds->fds[1], request->same_bytes });
    else if (subject_open(&archive, path, fds->fds[0]))
        unpack_with_libarchive(inspection, &archive, fds->fds[1]);
    else
        inspection_find(inspection, FINDING_UNINSPECTED, "it cannot be read");
}

static int answer(struct budget *budget, const struct inspect_request *request,
                  struct message_fds *fds)
{
    struct inspection inspection = {
        .reply = { .kind = REPLY_DONE },
        .budget = *budget,
        .original_fd = -1,
        .spool_fd = INSPECTOR_SPOOL_FD,
        .heartbeat = heartbeat,
    };
    inspection.budget.bytes = MIN(budget->bytes, MAX(budget->patience, SMALL_ARCHIVE));
    struct budget before = inspection.budget;
    carry_out(&inspection, request, fds);
    message_fds_close(fds);
    buffer_free(&inspection.where);
    uint64_t bytes = before.bytes - inspection.budget.bytes;
    uint64_t entries = before.entries - inspection.budget.entries;
    if (inspection_found(&inspection, FINDING_BOMB)) {
        /* Only half is charged, so that ordinary archives still fit after one bomb. */
        budget->patience -= MIN(budget->patience, bytes / 2 + entries * 512);
    } else if (inspection.reply.kind == REPLY_DONE) {
        budget->bytes -= bytes;
        budget->entries -= entries;
    }
    inspection.reply.budget = *budget;
    return message_send(INSPECTOR_SOCKET_FD, &inspection.reply,
                        inspection.reply.found ? sizeof(inspection.reply)
                                               : offsetof(struct inspect_reply, details),
                        NULL);
}

int main(void)
{
    static struct inspect_request request;
    struct budget budget = { 0 };
    struct message_fds fds;
    struct error err;
    /* Giving memory back after each file would have it faulted in again for the next. */
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    /* Woken for each request, it would interrupt the supervisor, which is about to send more. */
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 });
    if (helper_confine(&filter_inspector, MOST_MEMORY, &err) < 0)
        return 2;
    while (message_receive(INSPECTOR_SOCKET_FD, &request, sizeof(request), &fds) > 0) {
        if (request.sets_budget)
            budget = request.budget;
        if (fds.count != (request.kind == REQUEST_INSPECT ? 1U : 2U) ||
            answer(&budget, &request, &fds) < 0)
            return 1;
    }
    return 0;
}
