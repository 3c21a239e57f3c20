/* Reading what a guest and its engine say. A job that has taken over its kernel writes all of it.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "supervisor/boundary/guest/guest.h"

#define MOST_MOUNTS (2 * MOST_SERVED)
#define KEPT_COMPLAINTS 400
#define MOST_ERRNO 4095

/* The limits that only the guest can see. The others are measured outside it. */
static const enum limit limits_inside[] = { LIMIT_MEMORY, LIMIT_PIDS, LIMIT_DISK, LIMIT_INODES,
                                            LIMIT_FILE_SIZE };

static void note_usage(struct guest_boundary *guest, const struct guest_report *report)
{
    struct boundary_usage *usage = &guest->boundary.usage;
    for (size_t i = 0; i < ARRAY_LEN(limits_inside); i++)
        usage->hit[limits_inside[i]] |= report->hit >> limits_inside[i] & 1;
    usage->cut_a_writer |= report->hit >> LIMIT_COUNT & 1;
    usage->peak_memory = MAX(usage->peak_memory, MIN(report->peak_memory, guest->launch.memory));
    usage->memory_kills = MAX(usage->memory_kills, report->memory_kills);
    usage->input_read = MAX(usage->input_read, report->input_read);
}

static struct boundary_event fall_silent(struct guest_boundary *guest)
{
    guest->silent = true;
    return (struct boundary_event){ BOUNDARY_LOST, 0 };
}

static struct boundary_event take_setup(struct guest_boundary *guest,
                                        const struct guest_report *report)
{
    struct boundary_facts *facts = &guest->boundary.facts;
    if (report->kind == GUEST_SEES && facts->mounts.count < MOST_MOUNTS) {
        *VECTOR_ADD(&facts->mounts) =
            (struct visible_mount){ xstrdup(report->text), report->value != 0, "guest" };
    } else if (report->kind == GUEST_READY && report->value >= 0) {
        facts->confined = true;
        facts->landlock_version = report->value;
        memcpy(facts->kernel, report->text, strnlen(report->text, sizeof(facts->kernel) - 1));
    } else {
        return fall_silent(guest);
    }
    return (struct boundary_event){ BOUNDARY_NONE, 0 };
}

static struct boundary_event take_report(struct guest_boundary *guest, struct guest_report *report)
{
    static const struct {
        uint32_t kind;
        int32_t least, most;
        struct boundary_event event;
    } events[] = {
        { GUEST_USAGE, 0, 0, { BOUNDARY_NONE } },
        { GUEST_SAMPLED, 0, 0, { BOUNDARY_NONE } },
        { GUEST_EXITED, 0, 255, { BOUNDARY_EXITED } },
        { GUEST_SIGNALED, 1, NSIG - 1, { BOUNDARY_SIGNALED } },
        { GUEST_NOT_STARTED, 1, MOST_ERRNO, { BOUNDARY_NOT_STARTED } },
        { GUEST_DEADLINE, 0, 0, { BOUNDARY_DEADLINE } },
        { GUEST_LOST, 0, 0, { BOUNDARY_LOST } },
    };
    report->text[sizeof(report->text) - 1] = '\0';
    note_usage(guest, report);
    if (report->kind == GUEST_FAILED) {
        error_set(&guest->failure, "%s", report->text);
        return fall_silent(guest);
    }
    if (!guest->boundary.facts.confined)
        return take_setup(guest, report);
    if (report->kind == GUEST_FROZEN && guest->forsaken_freezes) {
        guest->forsaken_freezes--;
        return (struct boundary_event){ BOUNDARY_NONE, 0 };
    }
    if (report->kind == GUEST_FROZEN && guest->freeze == FREEZE_ASKED) {
        guest->freeze = report->value ? FREEZE_DONE : FREEZE_NONE;
        error_set(&guest->why_unfrozen, "%s", report->text);
        return (struct boundary_event){ BOUNDARY_NONE, 0 };
    }
    if (report->kind == GUEST_OPENED && guest->awaits_door) {
        guest->awaits_door = false;
        guest->why_no_door = (struct error){ 0 };
        if (!report->value)
            error_set(&guest->why_no_door, "in the guest, %s", report->text);
        return (struct boundary_event){ BOUNDARY_NONE, 0 };
    }
    guest->awaits_sample &= report->kind != GUEST_SAMPLED;
    for (size_t i = 0; i < ARRAY_LEN(events); i++)
        if (report->kind == events[i].kind && report->value >= events[i].least &&
            report->value <= events[i].most)
            return (struct boundary_event){ events[i].event.kind, report->value };
    error_set(&guest->failure, "the guest sent a report that makes no sense");
    return fall_silent(guest);
}

struct boundary_event guest_read_reports(struct guest_boundary *guest)
{
    struct guest_report *report = &guest->arriving;
    ssize_t got = guest->silent ? 0
                                : read(guest->control.fd, (char *)report + guest->arrived,
                                       sizeof(*report) - guest->arrived);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        return fall_silent(guest);
    guest->arrived += (size_t)MAX(got, 0);
    if (guest->arrived < sizeof(*report))
        return (struct boundary_event){ BOUNDARY_NONE, 0 };
    guest->arrived = 0;
    return take_report(guest, report);
}

void guest_read_complaints(struct guest_boundary *guest)
{
    struct buffer *kept = &guest->complaints;
    size_t room = 65536;
    ssize_t got = read(guest->complaints_fd, buffer_reserve(kept, room), room);
    if (got == 0)
        close_fd(&guest->complaints_fd);
    buffer_commit(kept, (size_t)MAX(got, 0));
    if (kept->size <= KEPT_COMPLAINTS)
        return;
    /* Both ends are kept: a kernel prints its reason first, and a program prints it last. */
    size_t half = KEPT_COMPLAINTS / 2;
    memmove(kept->data + half, kept->data + kept->size - half, half + 1);
    memset(kept->data + half, '.', 3);
    kept->size = KEPT_COMPLAINTS;
}

bool guest_explain_loss(struct guest_boundary *guest, struct error *reason)
{
    struct buffer *words = &guest->complaints;
    guest_read_complaints(guest);
    for (size_t i = 0; i < words->size; i++)
        if (strchr("\r\n\t", words->data[i]))
            words->data[i] = ' ';
    while (words->size && words->data[words->size - 1] == ' ')
        words->data[--words->size] = '\0';
    if (*guest->failure.text)
        *reason = guest->failure;
    else if (words->size)
        error_set(reason, "%s failed: %s", guest->launch.description, words->data);
    return *guest->failure.text || words->size;
}
