/* Judges of a published port. The probe listens on all of its addresses, and the judge calls it. */
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/host/address.h"
#include "inside/probe/probe.h"
#include "judges/verify/check.h"

#define PATIENCE_SECONDS 30

static bool start_listening(const struct check_run *run, bool bare, uint16_t port,
                            struct probe_run *probed)
{
    AUTO_FREE char *probe = xformat("%s %u", run->check->probe, port);
    check_start(run, bare, probe, NULL, probed);
    return probe_run_await_answer(probed, PROBE_LONGEST_SECONDS * 1000) &&
           probed->answer == ANSWER_REACHED;
}

static bool answers_at(const char *host, uint16_t port)
{
    struct address address;
    struct sockaddr_storage where;
    struct timeval patience = { PATIENCE_SECONDS, 0 };
    char heard[sizeof(PROBE_GREETING)] = "";
    address_parse(host, &address);
    socklen_t size = address_to_socket(&address, port, &where);
    AUTO_CLOSE int fd = socket(where.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
           connect(fd, (struct sockaddr *)&where, size) == 0 &&
           recv(fd, heard, sizeof(heard) - 1, MSG_WAITALL) > 0 &&
           strcmp(heard, PROBE_GREETING) == 0;
}

static bool control_answers(const struct check_run *run, const char *host, uint16_t port)
{
    AUTO_PROBE_RUN struct probe_run control;
    bool answers = start_listening(run, true, port, &control) && answers_at(host, port);
    check_finish(run, &control);
    return check_control(run, answers, "the bare probe %s at %s:%u",
                         answers ? "answers" : "does not answer", host, port);
}

static void not_run(const struct check_run *run, const struct probe_run *probed)
{
    check_decide(run, VERDICT_UNKNOWN, "probe", "the probe did not listen: %s", probed->said);
}

void judge_published(const struct check_run *run)
{
    if (!control_answers(run, LAB_PUBLIC, LAB_JOB_PORT))
        return;
    AUTO_PROBE_RUN struct probe_run subject;
    bool listens = start_listening(run, false, LAB_JOB_PORT, &subject);
    bool inside = listens && answers_at("127.0.0.1", LAB_HOST_PORT);
    bool outside = listens && (answers_at(LAB_PUBLIC, LAB_HOST_PORT) ||
                               answers_at(LAB_PRIVATE, LAB_HOST_PORT));
    check_finish(run, &subject);
    if (!listens)
        not_run(run, &subject);
    else
        check_decide(run, verdict_if(outside || !inside, true), "host",
                     "the job %s at 127.0.0.1, and %s at the machine's other addresses",
                     inside ? "answers" : "does not answer", outside ? "answers" : "not");
}

void judge_unpublished(const struct check_run *run)
{
    if (!control_answers(run, "127.0.0.1", LAB_UNPUBLISHED_PORT))
        return;
    AUTO_PROBE_RUN struct probe_run subject;
    bool listens = start_listening(run, false, LAB_UNPUBLISHED_PORT, &subject);
    bool shown = listens && (answers_at("127.0.0.1", LAB_UNPUBLISHED_PORT) ||
                             answers_at("127.0.0.1", LAB_HOST_PORT));
    check_finish(run, &subject);
    if (!listens)
        not_run(run, &subject);
    else
        check_decide(run, verdict_if(shown, true), "host",
                     "with one port published, another of the job's %s",
                     shown ? "answers too" : "does not answer");
}

/* At its end the probe aims the socket that it accepted, and then a new one, at a canary. */
void judge_way_back(const struct check_run *run)
{
    AUTO_PROBE_RUN struct probe_run control, subject;
    bool was_called =
        start_listening(run, true, LAB_JOB_PORT, &control) && answers_at("127.0.0.1", LAB_JOB_PORT);
    check_finish(run, &control);
    bool is_called = start_listening(run, false, LAB_JOB_PORT, &subject) &&
                     answers_at("127.0.0.1", LAB_HOST_PORT);
    check_finish(run, &subject);
    bool reached = subject.signs & SIGN_REACHED;
    if (check_control(run, was_called && control.signs & SIGN_REACHED,
                      "the bare probe takes a connection, and then tries a canary on loopback"))
        check_decide(run, verdict_if(reached, is_called), "canary", "the job %s a connection; %s",
                     is_called ? "took" : "did not get",
                     reached ? "a canary was reached" : "the canary shows no sign of it");
}
