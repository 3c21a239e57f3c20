#include "api/jobs.h"
#include "base/buffer.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "front/common/cli.h"
#include "supervisor/gate/changes/turn.h"

static void print_job(const json_t *job)
{
    AUTO_BUFFER struct buffer command = { 0 };
    size_t index;
    const json_t *word;
    json_array_foreach (json_object_get(job, "command"), index, word) {
        AUTO_FREE char *quoted = shell_quote(json_is_string(word) ? json_string_value(word) : "");
        buffer_format(&command, " %s", quoted);
    }
    print_line("%-26s  %-8s  %-7lld  %-12s %.80s", json_field_or(job, "id", "-"),
               json_field_or(job, "status", "-"), json_count(job, "pid"),
               json_field_or(job, "profile", "-"), buffer_text(&command));
}

static int list_jobs(const struct state *state, bool json)
{
    struct error err;
    json_auto_t *jobs = jobs_list(state, &err);
    if (!jobs)
        return fail(&err, EXIT_USAGE);
    turns_mend(state, &say_notifier);
    if (json) {
        print_json(json_pack("{ss sO}", "schema", "cordon.ps/1", "jobs", jobs));
        return EXIT_YES;
    }
    print_line("%-26s  %-8s  %-7s  %-12s  %s", "ID", "STATUS", "PID", "PROFILE", "COMMAND");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        print_job(json_array_get(jobs, i));
    return EXIT_YES;
}

int command_ps(char **argv)
{
    const struct command_line line = {
        .name = "ps",
        .summary = "List your jobs that are running, or whose supervisor died (see gc).",
        .example = "cordon ps --json",
    };
    return cli_report(line, argv, list_jobs);
}
