/* cordon pause and cordon resume. */
#include "base/formats/json_text.h"
#include "front/manage/operator.h"

static json_t *perform_pause(const struct operator_act *act, const struct strings *operands,
                             struct error *err)
{
    (void)operands;
    return recover_pause(act, err);
}

static void print_pause(const json_t *result)
{
    size_t index;
    const json_t *job;
    print_line("Paused: new jobs and releases are refused until cordon resume.");
    json_array_foreach (json_object_get(result, "jobs"), index, job)
        print_line("%-8s job %s: %s", json_field(job, "verdict"), json_field(job, "id"),
                   json_field(job, "observed"));
    const char *path = json_field(json_object_get(result, "incident"), "path");
    if (path)
        print_line("The present state is kept in %s", path);
}

int command_pause(char **argv)
{
    static const struct operation pause = {
        .line = { .name = "pause",
                  .summary = "Refuse new jobs and releases, cut the network and secrets of running "
                             "jobs, and keep the evidence.",
                  .example = "cordon pause --why 'a job reached the build server'" },
        .perform = perform_pause,
        .print = print_pause,
    };
    return operate(&pause, argv);
}

static void print_resume(const json_t *result)
{
    size_t index;
    const json_t *step;
    json_array_foreach (json_object_get(result, "steps"), index, step) {
        print_line("%-8s %-10s %s", json_field(step, "verdict"), json_field(step, "id"),
                   json_field(step, "observed"));
        print_problems(step);
    }
    print_line("%s", json_is_true(json_object_get(result, "paused")) ? "Still paused."
                     : json_is_true(json_object_get(result, "was_paused"))
                         ? "Resumed."
                         : "There is no pause to lift.");
}

int command_resume(char **argv)
{
    static const struct operation resume = {
        .line = { .name = "resume",
                  .operands = "[PROFILE...]",
                  .summary = "Lift the pause if the kernel agrees with the records, a canary job "
                             "runs, and each PROFILE verifies: by default all that were added.",
                  .example = "cordon resume --why 'the profile is rolled back'",
                  .most_operands = SIZE_MAX },
        .perform = recover_resume,
        .print = print_resume,
    };
    return operate(&resume, argv);
}
