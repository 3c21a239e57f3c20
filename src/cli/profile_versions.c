/* cordon profile add, list and rollback. */
#include <limits.h>

#include "base/units.h"
#include "cli/operator.h"
#include "formats/json_text.h"
#include "profile/profile.h"

static long long number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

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
                   number_of(profile, "version"), json_field(profile, "digest"));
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

static json_t *perform_rollback(const struct operator_act *act, const struct strings *operands,
                                struct error *err)
{
    uint64_t version = 0;
    if (operands->count > 1 && (amount_parse(operands->items[1], UNIT_COUNT, &version, err) < 0 ||
                                !version || version > INT_MAX)) {
        error_set(err, "%s is no version; see cordon profile list", operands->items[1]);
        return NULL;
    }
    return recover_roll_back(act, operands->items[0], (unsigned)version, err);
}

static void print_rolled_back(const json_t *result)
{
    const json_t *profile = json_object_get(result, "profile");
    print_line("%s version %lld is in force, and restores version %lld",
               json_field(profile, "name"), number_of(profile, "version"),
               number_of(profile, "restores"));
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

static void print_versions(const json_t *profile)
{
    const json_t *versions = json_object_get(profile, "versions"), *version;
    size_t index;
    json_array_foreach (versions, index, version) {
        const char *time = json_field(version, "time"), *by = json_field(version, "by"),
                   *why = json_field(version, "why");
        AUTO_FREE char *restores = number_of(version, "restores")
                                       ? xformat("[restores %lld] ", number_of(version, "restores"))
                                       : xstrdup(time ? "" : "[damaged]");
        print_line("%-16s %4lld%s    %-10.10s  %-12s %s%s", json_field(profile, "name"),
                   number_of(version, "version"),
                   index + 1 == json_array_size(versions) ? "*" : " ", time ? time : "-",
                   by ? by : "-", restores, why ? why : "");
    }
}

int profile_list(char **argv)
{
    const struct command_line line = {
        .name = "profile list",
        .summary = "List every version of the added profiles, with a * for the one in force, and "
                   "the bundled profiles.",
        .example = "cordon profile list",
    };
    bool json;
    int status;
    struct error err;
    if (!cli_read_report(line, argv, &json, &status))
        return status;
    AUTO_STATE struct state state;
    if (state_open(&state, &err) < 0)
        return fail(&err, EXIT_USAGE);
    json_auto_t *added = recover_list_profiles(&state), *bundled = json_array();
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
