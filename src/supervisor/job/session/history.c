/* What was asked of a session, for its record and the action log. */

#include "base/clock.h"
#include "supervisor/job/session/session.h"
#include "supervisor/record/log.h"

#define MOST_STEP_BYTES ((size_t)1 << 20)
#define MOST_OUTPUTS 10000

/* The log has each step even if the supervisor dies, but not its words, which may be long. */
static void log_step(const struct session *session, const char *kind, const json_t *step)
{
    static const char *const counts[] = { "released", "held" };
    const json_t *outcome = json_object_get(step, "outcome");
    json_t *details = json_pack("{ss sO* sO*}", "job", session->job.id.text, "status",
                                json_object_get(outcome, "status"), "exit_code",
                                json_object_get(outcome, "exit_code"));
    for (size_t i = 0; i < ARRAY_LEN(counts); i++)
        if (json_object_get(step, counts[i]))
            json_object_set(details, counts[i], json_object_get(step, counts[i]));
    AUTO_FREE char *action = xformat("session-%s", kind);
    struct error told_at_the_end;
    log_add_quickly(session->job.options.state, action, details, &told_at_the_end);
}

void history_add(struct session *session, const char *kind, uint64_t wall_ms, json_t *facts)
{
    struct history *history = &session->history;
    json_auto_t *step = json_pack("{ss ss}", "kind", kind, "time", clock_timestamp(wall_ms).text);
    json_object_update_new(step, facts);
    if (session->job.options.is_prepared)
        return;
    log_step(session, kind, step);
    size_t size = json_dumpb(step, NULL, 0, JSON_COMPACT);
    if (history->bytes + size > MOST_STEP_BYTES) {
        history->steps_omitted++;
        return;
    }
    history->bytes += size;
    json_array_append(history->steps, step);
}

void history_add_outputs(struct history *history, const json_t *outputs)
{
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        if (json_array_size(history->outputs) < MOST_OUTPUTS)
            json_array_append(history->outputs, json_array_get(outputs, i));
        else
            history->outputs_omitted++;
    }
}

/* The lease's copy is written at the start, and must not pass for a session with no steps. */
void history_write(const struct session *session, json_t *record)
{
    const struct history *history = &session->history;
    json_t *outputs = json_copy(history->outputs);
    json_array_extend(outputs, json_object_get(record, "outputs"));
    json_object_set_new(record, "outputs", outputs);
    json_object_set_new(record, "session",
                        json_pack("{sf ss? sO? sI sI}", "idle_timeout",
                                  (double)session->job.options.idle_ms / 1000, "ended_by",
                                  session->ended_by, "steps",
                                  session->job.stopped ? history->steps : NULL, "steps_omitted",
                                  (json_int_t)history->steps_omitted, "outputs_omitted",
                                  (json_int_t)history->outputs_omitted));
    if (session->job.options.owner)
        json_object_set_new(json_object_get(record, "session"), "owner",
                            json_string(session->job.options.owner));
}
