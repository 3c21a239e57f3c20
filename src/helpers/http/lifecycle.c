/* What a key's owner does to a sandbox that it has. */
#include <sys/param.h>

#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "helpers/http/exchange.h"

#define MOST_SAMPLES 60

int answer_kill(struct exchange *exchange)
{
    struct error err;
    if (exchange_find_sandbox(exchange) < 0)
        return -1;
    if (hosted_destroy(exchange->box, &err) < 0)
        return refuse(exchange, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s", err.text);
    return reply_json(exchange, MHD_HTTP_NO_CONTENT, NULL);
}

static int set_timeout(struct exchange *exchange, const char *key, bool may_shorten)
{
    uint64_t timeout_ms;
    if (exchange_find_sandbox(exchange) < 0 || read_timeout(exchange, key, &timeout_ms) < 0)
        return -1;
    hosted_set_timeout(exchange->box, timeout_ms, may_shorten);
    return reply_json(exchange, MHD_HTTP_NO_CONTENT, NULL);
}

int answer_timeout(struct exchange *exchange)
{
    return set_timeout(exchange, "timeout", true);
}

int answer_refresh(struct exchange *exchange)
{
    return set_timeout(exchange, "duration", false);
}

static int pause_or_resume(struct exchange *exchange, bool pause)
{
    struct error err;
    if (exchange_find_sandbox(exchange) < 0)
        return -1;
    if (json_is_false(json_object_get(exchange->json, "memory")))
        return refuse(exchange, MHD_HTTP_NOT_IMPLEMENTED, NO_PAUSE_WITHOUT_MEMORY);
    int changed = hosted_pause(exchange->box, pause, &err);
    return changed < 0 ? refuse_error(exchange, &err) : changed;
}

int answer_pause(struct exchange *exchange)
{
    int changed = pause_or_resume(exchange, true);
    if (changed == 0)
        return refuse(exchange, MHD_HTTP_CONFLICT, "the sandbox is paused already");
    return changed < 0 ? -1 : reply_json(exchange, MHD_HTTP_NO_CONTENT, NULL);
}

int answer_connect(struct exchange *exchange)
{
    uint64_t timeout_ms;
    int changed =
        read_timeout(exchange, "timeout", &timeout_ms) < 0 ? -1 : pause_or_resume(exchange, false);
    if (changed < 0)
        return -1;
    if (!changed && ends_with(exchange->path, "/resume"))
        return refuse(exchange, MHD_HTTP_CONFLICT, "the sandbox is running already");
    hosted_set_timeout(exchange->box, timeout_ms, changed && timeout_ms);
    return reply_json(exchange, changed ? MHD_HTTP_CREATED : MHD_HTTP_OK,
                      connection_json(exchange->box));
}

/* Under the lock. The share of the CPUs is that since the last sample. */
static void add_sample(struct hosted *box, const struct answer *answer)
{
    const uint64_t *limits = box->limits.of;
    uint64_t now = clock_wall_ms(), since = box->sampled_ms ? box->sampled_ms : box->started_ms;
    if (now / 1000 == box->sampled_ms / 1000)
        return;
    double allowed_ms = (double)(now > since ? now - since : 1) * (double)limits[LIMIT_CPUS] / 1000;
    double used_ms =
        (double)(answer->usage.cpu_ms - MIN(answer->usage.cpu_ms, box->sampled_cpu_ms));
    box->sampled_ms = now;
    box->sampled_cpu_ms = answer->usage.cpu_ms;
    box->samples = box->samples ? box->samples : json_array();
    if (json_array_size(box->samples) == MOST_SAMPLES)
        json_array_remove(box->samples, 0);
    json_array_append_new(
        box->samples,
        json_pack("{ss sI sI sf sI sI sI sI sI}", "timestamp", clock_timestamp(now).text,
                  "timestampUnix", (json_int_t)(now / 1000), "cpuCount",
                  (json_int_t)howmany(limits[LIMIT_CPUS], 1000), "cpuUsedPct",
                  MIN(100, 100 * used_ms / allowed_ms), "memUsed", (json_int_t)answer->usage.memory,
                  "memTotal", (json_int_t)limits[LIMIT_MEMORY], "memCache",
                  (json_int_t)MIN(answer->usage.files, answer->usage.memory), "diskUsed",
                  (json_int_t)answer->usage.files, "diskTotal", (json_int_t)limits[LIMIT_DISK]));
}

/* A sample is taken when somebody asks, so an idle sandbox costs nothing. */
int answer_usage(struct exchange *exchange)
{
    AUTO_ANSWER struct answer answer = { 0 };
    if (exchange_find_sandbox(exchange) < 0)
        return -1;
    if (order_brief(exchange->box, REQUEST_USAGE, 0, NULL, &answer) < 0)
        return refuse_error(exchange, &answer.result.error);
    const char *start = exchange_query(exchange, "start"), *end = exchange_query(exchange, "end");
    json_t *chosen = json_array(), *sample;
    size_t index;
    HOLD(&server.lock);
    add_sample(exchange->box, &answer);
    json_array_foreach (exchange->box->samples, index, sample) {
        json_int_t second = json_count(sample, "timestampUnix");
        if ((!start || second >= strtoll(start, NULL, 10)) &&
            (!end || second <= strtoll(end, NULL, 10)))
            json_array_append(chosen, sample);
    }
    return reply_json(exchange, MHD_HTTP_OK, chosen);
}
