/* cordon allow. */
#include "api/jobs.h"
#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "front/manage/operator.h"
#include "supervisor/plan/late_grant.h"
#include "supervisor/plan/suffix.h"
#include "supervisor/record/lease.h"

/* The caller's own policy counts as well as the one that the job's supervisor reads. */
static json_t *perform_allow(const struct operator_act *act, const struct strings *operands,
                             struct error *err)
{
    AUTO_STRINGS struct strings running = { 0 }, chosen = { 0 };
    AUTO_PLAN struct plan plan = { 0 };
    const char *host = operands->items[1];
    json_t *result = NULL;
    bool is_vetted = late_grant_plan(host, &plan, err) == 0;
    if ((!is_vetted && err->code != ERROR_REFUSED) || lease_list(act->state, &running, err) < 0)
        return NULL;
    if (is_vetted && choose_running(&running, operands->items[0], &chosen, err) == 0)
        result = job_allow(act->state, chosen.items[0], host, act->by, act->why, err);
    if (!result) {
        AUTO_FREE char *sentence = error_sentence(err);
        notify_error(act->notifier, err);
        return json_pack("{ss ss so}", "schema", "cordon.allow/1", "verdict", "fail", "error",
                         secret_mask_json(sentence));
    }
    suffix_warn(&plan.network, act->notifier);
    json_object_update_new(result, json_pack("{ss ss ss}", "schema", "cordon.allow/1", "verdict",
                                             "pass", "id", chosen.items[0]));
    return result;
}

static void print_allow(const json_t *result)
{
    if (json_field(result, "id"))
        print_line("Job %s %s reach %s.", json_field(result, "id"),
                   json_is_true(json_object_get(result, "already_granted")) ? "could already"
                                                                            : "can now",
                   json_field(result, "host"));
}

int command_allow(char **argv)
{
    static const struct operation allow = {
        .line = { .name = "allow",
                  .operands = "ID HOST[:PORT]",
                  .summary = "Grant a public host to a running job or session, until it ends.",
                  .example = "cordon allow 20270105-100000-3fa9c2d17b api.example.com",
                  .least_operands = 2,
                  .most_operands = 2 },
        .perform = perform_allow,
        .print = print_allow,
    };
    return operate(&allow, argv);
}
