#include "supervisor/record/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "front/common/cli.h"

/* Digests and nested facts are for --json. */
static void print_entry(void *context, json_t *entry)
{
    (void)context;
    AUTO_BUFFER struct buffer words = { 0 };
    const char *key, *time = json_field(entry, "time"), *action = json_field(entry, "action");
    json_t *value;
    json_object_foreach (json_object_get(entry, "details"), key, value) {
        const char *text = json_string_value(value);
        if (strstr(key, "digest") || strstr(key, "sha256") || !strcmp(key, "time") ||
            (text && starts_with(text, "sha256:")))
            continue;
        AUTO_FREE char *quoted = text ? shell_quote(text) : NULL;
        if (quoted)
            buffer_format(&words, " %s=%s", key, quoted);
        else if (json_is_string(json_array_get(value, 0)))
            buffer_format(&words, " %s=%s%s", key, json_string_value(json_array_get(value, 0)),
                          json_array_size(value) > 1 ? ",..." : "");
        else if (json_is_integer(value))
            buffer_format(&words, " %s=%lld", key, json_integer_value(value));
    }
    print_line("%6lld  %-24s  %-16s%s", json_count(entry, "seq"), time ? time : "-",
               action ? action : "-", buffer_text(&words));
}

static void collect_entry(void *entries, json_t *entry)
{
    json_array_append(entries, entry);
}

static void print_survey(const struct log_survey *survey)
{
    VECTOR_EACH (problem, &survey->problems)
        print_line("%s", *problem);
    print_line("%s: %" PRIu64 " entr%s from number %" PRIu64 "; the head is %s",
               verdict_name(survey->verdict), survey->entries, survey->entries == 1 ? "y" : "ies",
               survey->first, digest_hex(survey->head).text);
}

static int show(const struct state *state, bool check, bool json, const struct digest *anchor)
{
    json_auto_t *entries = check ? NULL : json_array();
    struct log_reading reading = { check  ? NULL
                                   : json ? collect_entry
                                          : print_entry,
                                   entries, anchor };
    struct log_survey survey;
    struct error err;
    int result = log_read(state, &reading, &survey, &err);
    AUTO_STRINGS struct strings problems = survey.problems;
    if (result < 0)
        return fail(&err, EXIT_USAGE);
    if (json)
        print_json(json_pack("{ss ss sI sI ss so sO*}", "schema", "cordon.log-report/1", "verdict",
                             verdict_name(survey.verdict), "first", (json_int_t)survey.first,
                             "count", (json_int_t)survey.entries, "head",
                             digest_hex(survey.head).text, "problems", json_texts(&problems),
                             "entries", entries));
    else if (check)
        print_survey(&survey);
    else if (problems.count && fflush(stdout) == 0)
        say("this log is not whole (%s); see cordon log --check", problems.items[0]);
    return check ? verdict_status(survey.verdict) : EXIT_YES;
}

int command_log(char **argv)
{
    const char *check = NULL, *head = NULL, *json = NULL;
    const struct flag flags[] = {
        { "--check", NULL, "Look for an edited or removed entry, and print the head.", &check },
        { "--head", "HASH", "Check too that an earlier head is still in the chain.", &head },
        JSON_FLAG(&json),
        { 0 },
    };
    const struct command_line line = {
        .name = "log",
        .summary = "Show what cordon did for you, in order.",
        .example = "cordon log --check",
        .flags = flags,
    };
    struct digest anchor;
    struct error err;
    int status;
    if (!cli_read(&line, argv, NULL, &status))
        return status;
    if (head && !digest_parse_hex(head, &anchor)) {
        say("--head takes the 64 hex digits that an earlier cordon log --check printed");
        return EXIT_USAGE;
    }
    AUTO_STATE struct state state;
    if (state_open(&state, &err) < 0)
        return fail(&err, EXIT_USAGE);
    return show(&state, check || head, json, head ? &anchor : NULL);
}

void note_action(const struct state *state, const char *action, json_t *details)
{
    struct error err;
    if (log_add(state, action, details, &err) < 0)
        say("%s", err.text);
}
