#include "front/manage/operator.h"

#include <string.h>
#include <unistd.h>

#include "base/formats/json_text.h"
#include "base/text.h"

#define MOST_WORDS 1000

static char *whoever_calls(void)
{
    static const char *const variables[] = { "SUDO_USER", "USER", "LOGNAME" };
    for (size_t i = 0; i < ARRAY_LEN(variables); i++) {
        const char *name = getenv(variables[i]);
        if (name && *name)
            return xstrdup(name);
    }
    return xformat("user %u", geteuid());
}

static int vet_words(const struct operation *operation, const struct operator_act *act,
                     struct error *err)
{
    if (operation->needs_why && (!act->why || !*act->why))
        return error_set(err, "cordon %s needs a reason; give it with --why", operation->line.name);
    if (!*act->by || strlen(act->by) > MOST_WORDS || (act->why && strlen(act->why) > MOST_WORDS))
        return error_set(err, "--by and --why take 1 to %d bytes", MOST_WORDS);
    return 0;
}

int operate(const struct operation *operation, char **argv)
{
    AUTO_FREE char *caller = whoever_calls();
    const char *json = NULL, *by = NULL;
    struct operator_act act = { .notifier = &say_notifier };
    struct flag flags[8] = {
        { "--by", "WHO", "Who does this, for the log; by default your user name.", &by },
        { "--why", "TEXT", "The reason, for the log.", &act.why },
        JSON_FLAG(&json),
    };
    struct command_line line = operation->line;
    for (size_t i = 0; line.flags && line.flags[i].name; i++)
        flags[3 + i] = line.flags[i];
    line.flags = flags;
    AUTO_STRINGS struct strings operands = { 0 };
    AUTO_STATE struct state state = { .fd = -1 };
    struct error err;
    int status;
    if (!cli_read(&line, argv, &operands, &status))
        return status;
    act.by = by ? by : caller;
    act.state = &state;
    json_auto_t *result = vet_words(operation, &act, &err) < 0 || state_open(&state, &err) < 0
                              ? NULL
                              : operation->perform(&act, &operands, &err);
    if (!result)
        return fail(&err, EXIT_USAGE);
    if (json)
        print_json(json_incref(result));
    else
        operation->print(result);
    return verdict_status(verdict_named(json_field(result, "verdict")));
}

void print_problems(const json_t *result)
{
    size_t index;
    const json_t *problem;
    json_array_foreach (json_object_get(result, "problems"), index, problem)
        print_line("  %s", json_string_value(problem));
}

int choose_running(const struct strings *running, const char *given, struct strings *chosen,
                   struct error *err)
{
    const char *found = NULL;
    VECTOR_EACH (id, running) {
        if (!*given || (!starts_with(*id, given) && !ends_with(*id, given)))
            continue;
        if (found)
            return error_set(err, "%s fits several jobs; give the whole id from cordon ps", given);
        found = *id;
    }
    if (!found)
        return error_set(err, "no job %s is running; see cordon ps", given);
    strings_add(chosen, found);
    return 0;
}
