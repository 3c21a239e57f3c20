/* cordon profile add, list, show, rollback and remove. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/formats/json_text.h"
#include "base/units.h"
#include "front/manage/operator.h"
#include "supervisor/plan/profile.h"

static json_t *perform_add(const struct operator_act *act, const struct strings *operands,
                           struct error *err)
{
    return recover_add_profile(act, operands->items[0], err);
}

static void print_added(const json_t *result)
{
    const json_t *profile = json_object_get(result, "profile");
    if (json_is_object(profile)) {
        print_line("%s version %lld is verified and in force (%s)", json_field(profile, "name"),
                   json_count(profile, "version"), json_field(profile, "digest"));
        return;
    }
    print_line("Not added, as the verdict of verify is %s:", json_field(result, "verdict"));
    print_problems(result);
}

int profile_add(char **argv)
{
    static const struct operation add = {
        .line = { .name = "profile add",
                  .operands = "FILE",
                  .summary =
                      "Verify a profile, and store it as the next approved version of its name.",
                  .example = "cordon profile add build.yaml --why 'the build needs the mirror'",
                  .least_operands = 1,
                  .most_operands = 1 },
        .needs_why = true,
        .perform = perform_add,
        .print = print_added,
    };
    return operate(&add, argv);
}

/* The second operand; 0 if there is none. */
static int read_version(const struct strings *operands, struct error *err)
{
    uint64_t version = 0;
    if (operands->count > 1 && (amount_parse(operands->items[1], UNIT_COUNT, &version, err) < 0 ||
                                !version || version > INT_MAX))
        return error_set(err, "%s is no version; see cordon profile list", operands->items[1]);
    return (int)version;
}

static json_t *perform_rollback(const struct operator_act *act, const struct strings *operands,
                                struct error *err)
{
    int version = read_version(operands, err);
    return version < 0 ? NULL : recover_roll_back(act, operands->items[0], (unsigned)version, err);
}

static void print_rolled_back(const json_t *result)
{
    const json_t *profile = json_object_get(result, "profile");
    print_line("%s version %lld is in force, and restores version %lld",
               json_field(profile, "name"), json_count(profile, "version"),
               json_count(profile, "restores"));
    print_line("The state before is kept in %s",
               json_field(json_object_get(result, "incident"), "path"));
}

int profile_rollback(char **argv)
{
    static const struct operation rollback = {
        .line = { .name = "profile rollback",
                  .operands = "NAME [VERSION]",
                  .summary = "Record the present state, then restore the last verified version.",
                  .example = "cordon profile rollback build --why 'version 2 grants too much'",
                  .least_operands = 1,
                  .most_operands = 2 },
        .perform = perform_rollback,
        .print = print_rolled_back,
    };
    return operate(&rollback, argv);
}

static json_t *perform_remove(const struct operator_act *act, const struct strings *operands,
                              struct error *err)
{
    return recover_remove_profile(act, operands->items[0], err);
}

static void print_removed(const json_t *result)
{
    const char *name = json_field(json_object_get(result, "profile"), "name");
    print_line("Removed %s. Its versions are kept in %s", name,
               json_field(json_object_get(result, "incident"), "path"));
    for (const struct bundled_profile *profile = bundled_profiles; profile->name; profile++)
        if (strcmp(profile->name, name) == 0)
            print_line("--profile %s now means the bundled profile of that name.", name);
}

int profile_remove(char **argv)
{
    static const struct operation removal = {
        .line = { .name = "profile remove",
                  .operands = "NAME",
                  .summary = "Record the present state, then remove an added profile with all of "
                             "its versions.",
                  .example = "cordon profile remove team --why 'the project has ended'",
                  .least_operands = 1,
                  .most_operands = 1 },
        .perform = perform_remove,
        .print = print_removed,
    };
    return operate(&removal, argv);
}

/* A file gets the exact text. A terminal gets none of the characters that could command it. */
static void print_text(char *text)
{
    if (!isatty(STDOUT_FILENO))
        fputs(text, stdout);
    else
        while (text && *text)
            print_line("%s", strsep(&text, "\n"));
}

int profile_show(char **argv)
{
    const char *json = NULL;
    const struct flag flags[] = { JSON_FLAG(&json), { 0 } };
    const struct command_line line = {
        .name = "profile show",
        .operands = "NAME [VERSION]",
        .summary = "Print the text of an added or a bundled profile, by default the one in force.",
        .example = "cordon profile show python > mine.yaml",
        .flags = flags,
        .least_operands = 1,
        .most_operands = 2,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    struct error err;
    int status;
    if (!cli_read(&line, argv, &operands, &status))
        return status;
    const char *name = operands.items[0];
    if (profile_vet_name(name, &err) < 0) {
        say("%s is no profile's name; see cordon profile list, or for a file, cordon profile check",
            name);
        return EXIT_USAGE;
    }
    int asked = read_version(&operands, &err);
    unsigned version = (unsigned)asked;
    AUTO_FREE char *text = asked < 0 ? NULL : profile_text(name, &version, &err);
    if (!text)
        return fail(&err, EXIT_USAGE);
    if (json)
        print_json(json_pack("{ss so so? so}", "schema", "cordon.profile-show/1", "name",
                             json_text(name), "version", version ? json_integer(version) : NULL,
                             "text", json_text(text)));
    else
        print_text(text);
    return EXIT_YES;
}

static void print_versions(const json_t *profile)
{
    const json_t *versions = json_object_get(profile, "versions"), *version;
    size_t index;
    json_array_foreach (versions, index, version) {
        const char *time = json_field(version, "time"), *by = json_field(version, "by"),
                   *why = json_field(version, "why");
        AUTO_FREE char *restores =
            json_count(version, "restores")
                ? xformat("[restores %lld] ", json_count(version, "restores"))
                : xstrdup(time ? "" : "[damaged]");
        print_line("%-16s %4lld%s    %-10.10s  %-12s %s%s", json_field(profile, "name"),
                   json_count(version, "version"),
                   index + 1 == json_array_size(versions) ? "*" : " ", time ? time : "-",
                   by ? by : "-", restores, why ? why : "");
    }
}

static int list_profiles(const struct state *state, bool json)
{
    json_auto_t *added = recover_list_profiles(state), *bundled = json_array();
    if (!json)
        print_line("%-16s %-8s %-10s  %-12s %s", "NAME", "VERSION", "ADDED", "BY", "WHY");
    for (size_t i = 0; !json && i < json_array_size(added); i++)
        print_versions(json_array_get(added, i));
    for (const struct bundled_profile *profile = bundled_profiles; profile->name; profile++) {
        json_array_append_new(bundled, json_string(profile->name));
        if (!json)
            print_line("%-16s bundled", profile->name);
    }
    if (json)
        print_json(json_pack("{ss sO sO}", "schema", "cordon.profile-list/1", "added", added,
                             "bundled", bundled));
    return EXIT_YES;
}

int profile_list(char **argv)
{
    const struct command_line line = {
        .name = "profile list",
        .summary = "List every version of the added profiles, with a * for the one in force, and "
                   "the bundled profiles.",
        .example = "cordon profile list",
    };
    return cli_report(line, argv, list_profiles);
}
