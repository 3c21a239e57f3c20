/* cordon-audit. Judges other people's container configurations. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "base/units.h"
#include "front/common/cli.h"
#include "judges/audit/report.h"
#include "judges/audit/source.h"
#include "judges/audit/suggest.h"
#include "judges/audit/waivers.h"

struct choices {
    const char *json, *sarif, *suggest, *container, *waive;
};

static int add_stdin(struct audit *audit, struct error *err)
{
    AUTO_BUFFER struct buffer data = { 0 };
    if (read_all(STDIN_FILENO, AUDIT_MOST_BYTES, &data) == 0)
        return audit_add_text(audit, "stdin", buffer_text(&data), data.size, err);
    if (errno == EFBIG)
        return error_set(err, "stdin: it is too large: the most is %s",
                         amount_format(AUDIT_MOST_BYTES, UNIT_BYTES).text);
    return error_errno(err, "read stdin");
}

static int judge(struct audit *audit, const struct strings *files, char **command,
                 struct error *err)
{
    VECTOR_EACH (file, files)
        if ((strcmp(*file, "-") == 0 ? add_stdin(audit, err) : audit_add_file(audit, *file, err)) <
            0)
            return -1;
    if (command && audit_add_command(audit, command, err) < 0)
        return -1;
    return audit_judge(audit, err);
}

static void print_findings(const struct audit *audit)
{
    VECTOR_EACH (finding, &audit->findings) {
        AUTO_FREE char *line = audit_finding_line(finding);
        print_line("%s:%u: %s: %s: %s", finding->container->source->name, finding->line,
                   severity_names[finding->severity], audit_rules[finding->rule].name, line);
        print_line("    %s", audit_rules[finding->rule].consequence);
        if (finding->waived_for)
            print_line("    Waived: %s", finding->waived_for);
        else
            print_line("    Fix: %s", finding->fix);
    }
    AUTO_FREE char *summary = audit_summary(audit);
    print_line("%s: %s", verdict_name(audit->verdict), summary);
}

/* The profile alone is no verdict, so that `&&` can go on to use it. */
static int print_suggestion(const struct audit *audit, const struct choices *choices)
{
    struct suggestion suggestion = { 0 };
    struct error err;
    int status = choices->json ? verdict_status(audit->verdict) : EXIT_YES;
    if (audit_suggest(audit, choices->container, &suggestion, &err) < 0) {
        status = fail(&err, EXIT_USAGE);
    } else if (choices->json) {
        json_t *report = audit_json(audit);
        json_object_set_new(report, "suggestion",
                            json_pack("{so so}", "profile", json_text(suggestion.profile),
                                      "dropped", json_texts(&suggestion.dropped)));
        print_json(report);
    } else {
        fputs(suggestion.profile, stdout);
        if (suggestion.dropped.count)
            say("dropped %zu thing%s that the container has; the profile's first lines list them",
                suggestion.dropped.count, plural(suggestion.dropped.count));
    }
    suggestion_free(&suggestion);
    return status;
}

static int vet_choices(const struct choices *choices, struct error *err)
{
    if (choices->sarif && (choices->json || choices->suggest))
        return error_set(err, "--sarif goes with neither --json nor --suggest; keep one");
    if (choices->container && !choices->suggest)
        return error_set(err, "--container chooses for --suggest; add that");
    return 0;
}

static int report(const struct strings *files, char **command, const struct choices *choices)
{
    AUTO_AUDIT struct audit audit = { 0 };
    struct error err;
    if (vet_choices(choices, &err) < 0 || judge(&audit, files, command, &err) < 0 ||
        (choices->waive && audit_waive(&audit, choices->waive, &err) < 0))
        return fail(&err, EXIT_USAGE);
    if (choices->suggest)
        return print_suggestion(&audit, choices);
    if (choices->json || choices->sarif)
        print_json(choices->json ? audit_json(&audit) : audit_sarif(&audit));
    else
        print_findings(&audit);
    return verdict_status(audit.verdict);
}

/* Ends cordon's own words at "--", and gives those after it; NULL if there is none. */
static char **split_off_command(char **argv)
{
    while (*argv && strcmp(*argv, "--") != 0)
        argv++;
    if (!*argv)
        return NULL;
    *argv = NULL;
    return argv + 1;
}

static bool holds_run_command(char **argv)
{
    for (; *argv && argv[1]; argv++)
        if (is_one_of(*argv, "docker podman") && strcmp(argv[1], "run") == 0)
            return true;
    return false;
}

static int command_audit(char **argv)
{
    struct choices choices = { 0 };
    const struct flag flags[] = {
        { "--json", NULL, "Print the verdict and the findings as one JSON object.", &choices.json },
        { "--sarif", NULL, "Print them as SARIF 2.1.0.", &choices.sarif },
        { "--waive", "FILE", "Accept the findings that FILE gives reasons for.", &choices.waive },
        { "--suggest", NULL, "Print the nearest profile, and what it drops.", &choices.suggest },
        { "--container", "NAME", "The one to suggest it for (the first).", &choices.container },
        { 0 },
    };
    const struct command_line line = {
        .name = "audit",
        .operands = "[FILE...] [-- docker run ...]",
        .summary =
            "Judge a Compose file, devcontainer.json, Kubernetes objects, an OCI config.json, "
            "docker inspect output or a run command. It runs nothing. The file - is stdin.",
        .example = "cordon audit -- docker run --rm -v .:/src node npm install",
        .flags = flags,
        .most_operands = SIZE_MAX,
    };
    char **command = split_off_command(argv);
    if (holds_run_command(argv)) {
        say("a command comes after --, as in: %s", line.example);
        return EXIT_USAGE;
    }
    AUTO_STRINGS struct strings files = { 0 };
    int status;
    return cli_read(&line, argv, &files, &status) ? report(&files, command, &choices) : status;
}

int main(int argc, char **argv)
{
    static const struct program_command commands[] = {
        { "audit", command_audit, EXIT_USAGE },
        { 0 },
    };
    (void)argc;
    return program_run(commands, argv);
}
