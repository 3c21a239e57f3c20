
#include "api/jobs.h"
#include "base/formats/json_text.h"
#include "front/manage/operator.h"
#include "supervisor/record/lease.h"

static int kill_jobs(const struct state *state, const struct strings *ids, bool json)
{
    AUTO_STRINGS struct strings killed = { 0 };
    struct error err;
    int status = EXIT_YES;
    VECTOR_EACH (id, ids) {
        if (job_kill(state, *id, &err) < 0)
            status = fail(&err, EXIT_NO);
        else
            strings_add(&killed, *id);
    }
    if (killed.count)
        note_action(state, "kill", json_pack("{so}", "jobs", json_texts(&killed)));
    if (json)
        print_json(json_pack("{ss so}", "schema", "cordon.kill/1", "killed", json_texts(&killed)));
    for (size_t i = 0; !json && i < killed.count; i++)
        print_line("%s", killed.items[i]);
    return status;
}

int command_kill(char **argv)
{
    const char *json = NULL, *all = NULL;
    const struct command_line line = {
        .name = "kill",
        .operands = "[ID...]",
        .summary = "End jobs at once, and wait until their records are closed.",
        .example = "cordon kill 20270105-100000-3fa9c2d17b",
        .flags = (const struct flag[]){ { "--all", NULL, "End every job of yours.", &all },
                                        JSON_FLAG(&json),
                                        { 0 } },
        .most_operands = SIZE_MAX,
    };
    AUTO_STRINGS struct strings given = { 0 }, running = { 0 }, chosen = { 0 };
    int status;
    if (!cli_read(&line, argv, &given, &status))
        return status;
    if (!all == !given.count) {
        say("cordon kill needs either ids from cordon ps, or --all");
        return EXIT_USAGE;
    }
    struct error err;
    AUTO_STATE struct state state;
    if (state_open(&state, &err) < 0 || lease_list(&state, &running, &err) < 0)
        return fail(&err, EXIT_USAGE);
    VECTOR_EACH (id, &given)
        if (choose_running(&running, *id, &chosen, &err) < 0)
            status = fail(&err, EXIT_NO);
    return kill_jobs(&state, all ? &running : &chosen, json) == EXIT_YES ? status : EXIT_NO;
}
