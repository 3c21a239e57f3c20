/* cordon profile learn. */
#include <stdio.h>

#include "api/jobs.h"
#include "base/formats/json_text.h"
#include "front/manage/operator.h"
#include "supervisor/plan/learn.h"

int profile_learn(char **argv)
{
    const char *as_json = NULL;
    const struct command_line line = {
        .name = "profile learn",
        .operands = "ID",
        .summary = "Print a profile with the hosts that a job was denied. The job chose them, so "
                   "review it.",
        .example = "cordon profile learn 20270105-100000-3fa9c2d17b > job.yaml",
        .flags = (const struct flag[]){ JSON_FLAG(&as_json), { 0 } },
        .least_operands = 1,
        .most_operands = 1,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    AUTO_STATE struct state state = { .fd = -1 };
    struct error err;
    int status;
    if (!cli_read(&line, argv, &operands, &status))
        return status;
    const char *id = operands.items[0];
    json_auto_t *record = state_open(&state, &err) < 0 ? NULL : job_attempts(&state, id, &err);
    if (!record)
        return fail(&err, EXIT_USAGE);
    AUTO_LEARNED struct learned learned = learn_from(record);
    AUTO_FREE char *text = learned_profile(&learned, id);
    if (as_json)
        print_json(json_pack("{ss ss ss sO sO}", "schema", "cordon.profile-learn/1", "id", id,
                             "profile", text, "proposed", learned.proposed, "left_out",
                             learned.left_out));
    else
        fputs(text, stdout);
    return EXIT_YES;
}
