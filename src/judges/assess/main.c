/* cordon-assess. Decides from evidence whether an action may go on. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "front/common/cli.h"
#include "judges/assess/assess.h"
#include "judges/assess/moment.h"

static int read_input(const char *path, struct buffer *data, struct error *err)
{
    bool piped = strcmp(path, "-") == 0;
    AUTO_CLOSE int file = piped ? -1 : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if ((piped || file >= 0) && read_all(piped ? STDIN_FILENO : file, ASSESS_MOST_BYTES, data) == 0)
        return 0;
    if (errno == EFBIG)
        return error_set(err, "it is too large: the most is %s",
                         amount_format(ASSESS_MOST_BYTES, UNIT_BYTES).text);
    return error_errno(err, "read it");
}

static void print_list(const char *title, const json_t *lines)
{
    size_t index;
    const json_t *line;
    print_line("%s:", title);
    json_array_foreach (lines, index, line)
        print_line("  - %s", json_string_value(line));
}

static void print_assessment(const json_t *result)
{
    const json_t *target = json_object_get(result, "target"), *item;
    if (json_is_object(target))
        print_line("%s: %s, version %s (confidence %s)", json_field(result, "decision"),
                   json_field(target, "name"), json_field(target, "version"),
                   json_field(result, "confidence"));
    else
        print_line("%s", json_field(result, "decision"));
    print_list("Reasons", json_object_get(result, "reasons"));
    print_list("Unknowns", json_object_get(result, "unknowns"));
    print_list("Alternatives", json_object_get(result, "alternatives"));
    size_t index;
    json_array_foreach (json_object_get(result, "layers"), index, item)
        print_line("Layer: %s, whose symptom is %s", json_field(item, "layer"),
                   json_field(item, "symptom"));
    AUTO_BUFFER struct buffer ids = { 0 };
    json_array_foreach (json_object_get(result, "next_checks"), index, item)
        buffer_format(&ids, "%s%s", index ? "," : "", json_string_value(item));
    if (ids.size)
        print_line("Next: cordon verify --json --only %s", ids.data);
}

static int assess_file(const char *path, uint64_t now_ms, bool json)
{
    AUTO_BUFFER struct buffer data = { 0 };
    struct error err;
    json_auto_t *result = read_input(path, &data, &err) < 0
                              ? NULL
                              : assess(buffer_text(&data), data.size, now_ms, &err);
    if (!result) {
        error_write_before(&err, "%s", strcmp(path, "-") == 0 ? "stdin" : path);
        return fail(&err, EXIT_USAGE);
    }
    if (json)
        print_json(json_incref(result));
    else
        print_assessment(result);
    return json_field_is(result, "decision", "proceed")    ? EXIT_YES
           : json_field_is(result, "decision", "escalate") ? EXIT_UNKNOWN
                                                           : EXIT_NO;
}

static int command_assess(char **argv)
{
    const char *json = NULL, *at = NULL, *schema = NULL;
    const struct flag flags[] = {
        { "--at", "TIME", "Measure the evidence's age from then, to replay a decision.", &at },
        { "--schema", NULL, "Print the JSON Schema of the input, and assess nothing.", &schema },
        { "--json", NULL, "Print one JSON object.", &json },
        { 0 },
    };
    const struct command_line line = {
        .name = "assess",
        .operands = "FILE",
        .summary = "Decide from evidence whether an action may go ahead. A FILE of - is stdin.",
        .example = "cordon assess --json request.yaml",
        .flags = flags,
        .most_operands = 1,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    int status;
    if (!cli_read(&line, argv, &operands, &status))
        return status;
    if (operands.count != (schema ? 0 : 1)) {
        say("assess takes one FILE, or - for stdin, or --schema alone; see cordon assess --help");
        return EXIT_USAGE;
    }
    if (schema) {
        fputs(assess_schema_text, stdout);
        return EXIT_YES;
    }
    int64_t now_ms = (int64_t)clock_wall_ms();
    if (at && (!moment_parse(at, &now_ms) || now_ms < 0)) {
        say("--at takes a date and a time with its zone, such as 2027-01-05T10:00:00Z");
        return EXIT_USAGE;
    }
    return assess_file(operands.items[0], (uint64_t)now_ms, json);
}

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "assess", command_assess, EXIT_USAGE },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
