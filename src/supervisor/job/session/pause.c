/* A session that its caller holds still. Its processes and files stay in memory. */
#include "base/clock.h"
#include "supervisor/job/session/session.h"

/* A guest hands over the path that a freeze names, and nothing of one that is missing. */
#define NO_FILE ".cordon-none"

int session_pause(struct session *session, struct error *err)
{
    struct boundary *boundary = session->job.boundary;
    if (session->paused_at)
        return 0;
    uint64_t now = clock_steady_ms();
    const char *frozen_by = boundary->kind->freeze(boundary, NO_FILE, err);
    if (!frozen_by) {
        boundary->kind->thaw(boundary);
        return error_context(err, "the job could not be frozen");
    }
    session->paused_at = now;
    if (session->job.options.is_prepared && boundary->kind->sample(boundary, err) < 0)
        return -1;
    history_add(session, "pause", clock_wall_ms(), json_pack("{ss}", "frozen_by", frozen_by));
    return 0;
}

void session_resume(struct session *session)
{
    if (!session->paused_at)
        return;
    session->job.boundary->kind->thaw(session->job.boundary);
    calls_postpone(session, clock_steady_ms() - session->paused_at);
    session->paused_at = 0;
    history_add(session, "resume", clock_wall_ms(), json_object());
}
