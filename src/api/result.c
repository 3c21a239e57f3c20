#include "api/result.h"

#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"

const char *const result_part_names[RESULT_PART_COUNT] = {
    [RESULT_CONNECTIONS] = "connections", [RESULT_OUTPUTS] = "outputs",
    [RESULT_RECORD] = "record",           [RESULT_CHANGES] = "changes",
    [RESULT_IDEMPOTENCY] = "idempotency",
};

int outcome_exit_status(const struct outcome *outcome)
{
    if (outcome->status == OUTCOME_LIMIT)
        return outcome->limit == LIMIT_TIMEOUT ? STATUS_TIMEOUT : STATUS_KILLED;
    if (outcome->signal)
        return 128 + outcome->signal;
    return outcome->exit_code < 0 ? STATUS_FAILED : outcome->exit_code;
}

static void add_code(const struct error *err, json_t *object)
{
    if (*err->text)
        json_object_set_new(object, "code", json_string(error_code_name(err->code)));
}

json_t *outcome_json(const struct outcome *outcome)
{
    static const char *const names[] = {
        [OUTCOME_ERROR] = "error",       [OUTCOME_REFUSED] = "refused", [OUTCOME_EXITED] = "exited",
        [OUTCOME_SIGNALED] = "signaled", [OUTCOME_LIMIT] = "limit",     [OUTCOME_KILLED] = "killed",
    };
    AUTO_FREE char *reason = *outcome->reason.text ? error_sentence(&outcome->reason) : NULL;
    AUTO_FREE char *masked = reason ? secret_mask(reason) : NULL;
    json_t *json =
        json_pack("{ss so so ss? so}", "status", names[outcome->status], "exit_code",
                  outcome->exit_code < 0 ? json_null() : json_integer(outcome->exit_code), "signal",
                  outcome->signal ? json_integer(outcome->signal) : json_null(), "limit",
                  outcome->status == OUTCOME_LIMIT ? limit_kinds[outcome->limit].key : NULL,
                  "reason", json_text(masked));
    add_code(&outcome->reason, json);
    return json;
}

void result_add_output_json(const struct sandbox_result *result, json_t *object)
{
    for (int i = 0; i < 2; i++)
        json_set_bytes(object, i ? "stderr" : "stdout", buffer_text(&result->output[i]),
                       result->output[i].size);
}

static void add_part(const struct sandbox_result *result, enum result_part part, json_t *object)
{
    if (result->parts[part])
        json_object_set(object, result_part_names[part], result->parts[part]);
}

json_t *result_json(const struct sandbox_result *result)
{
    json_t *json = json_pack("{ss ss}", "schema", RESULT_SCHEMA, "id", result->id.text);
    result_add_output_json(result, json);
    add_part(result, RESULT_RECORD, json);
    add_part(result, RESULT_IDEMPOTENCY, json);
    add_code(&result->error, json);
    return json;
}

void result_add_session_json(const struct sandbox_result *result, json_t *object)
{
    json_object_set_new(object, "status", json_integer(result->status));
    for (int part = 0; part < RESULT_PART_COUNT; part++)
        add_part(result, part, object);
    if (result->has_outcome)
        json_object_update_new(object,
                               json_pack("{so sI}", "outcome", outcome_json(&result->outcome),
                                         "wall_ms", (json_int_t)result->wall_ms));
    if (result->session_ended)
        json_object_set_new(object, "ended", json_true());
    add_code(&result->error, object);
}

void notices_add(void *notices, const struct event *event)
{
    AUTO_FREE char *sentence = event_sentence(event);
    AUTO_FREE char *masked = sentence ? secret_mask(sentence) : NULL;
    if (masked)
        json_array_append_new(notices, json_text(masked));
}

void result_clear(struct sandbox_result *result)
{
    for (int i = 0; i < 2; i++)
        buffer_free(&result->output[i]);
    for (int part = 0; part < RESULT_PART_COUNT; part++)
        json_decref(result->parts[part]);
    *result = (struct sandbox_result){ .id = result->id };
}
