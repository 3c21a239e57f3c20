#include "job/once.h"

#include <string.h>

#include "base/clock.h"
#include "formats/json_text.h"
#include "job/steps.h"
#include "record/log.h"

static struct digest request_digest(const struct job_order *order)
{
    struct hasher hasher;
    const char *destination = order->destination ? order->destination : "";
    hasher_start(&hasher);
    hasher_add(&hasher, &order->plan->digest, sizeof(order->plan->digest));
    hasher_add(&hasher, destination, strlen(destination) + 1);
    VECTOR_EACH (input, &order->plan->inputs)
        hasher_add(&hasher, input->source, strlen(input->source) + 1);
    hasher_add(&hasher, "", 1);
    VECTOR_EACH (word, order->command)
        hasher_add(&hasher, *word, strlen(*word) + 1);
    return hasher_digest(&hasher);
}

int once_claim(const char *text, struct job_order *order, struct key *key, struct error *err)
{
    struct key_claim claim = { text, request_digest(order), job_id_new(clock_wall_ms()),
                               order->signal_fd, order->notifier };
    if (key_claim(order->state, &claim, key, err) < 0)
        return -1;
    const char *first = json_field(key->facts, "job");
    if (key->standing == KEY_UNKNOWN)
        return error_set(err,
                         "the end of job %s, which had this idempotency key, is unknown, so it is "
                         "not run again; find out what it did, then use a new key",
                         first);
    if (key->standing == KEY_NEW)
        order->id = claim.job;
    else if (log_add(order->state, "repeat", json_pack("{ss}", "job", first), err) < 0)
        notify(order->notifier, "%s", err->text);
    return 0;
}

void once_settle(const struct job *job, struct key *key)
{
    struct error err;
    if (key->standing != KEY_NEW)
        return;
    if (!job->may_have_run)
        key_withdraw(key);
    else if (key_finish(job->order.state, key, job_exit_status(job), job->record, &err) < 0)
        notify(job->order.notifier, "%s", err.text);
}
