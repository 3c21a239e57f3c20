/* cordon profile: its commands, and the one that checks a profile. */
#include <stdio.h>
#include <string.h>

#include "api/weaknesses.h"
#include "base/clock.h"
#include "base/formats/json_text.h"
#include "base/host/state.h"
#include "base/secrets/secrets.h"
#include "base/verdict.h"
#include "front/manage/operator.h"
#include "supervisor/plan/caches.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/fields.h"
#include "supervisor/plan/profile.h"
#include "supervisor/plan/suffix.h"

#define DATE_LENGTH 10

struct review {
    struct plan plan;
    bool drafted, settled;
    enum verdict verdict;
    struct strings problems, notes;
};

static void add_problem(struct review *review, enum verdict verdict, const char *text)
{
    review->verdict = verdict_worst(review->verdict, verdict);
    strings_take(&review->problems, secret_mask(text));
}

static void add_note(void *notes, const struct event *event)
{
    strings_take(notes, event_sentence(event));
}

static void review_statements(struct review *review)
{
    const struct plan *plan = &review->plan;
    VECTOR_EACH (grant, &plan->grants) {
        if (grant->why)
            continue;
        AUTO_FREE char *text = xformat("the %s grant \"%s\" has no why; add the reason for it, or "
                                       "remove it",
                                       grant->kind, grant->what);
        add_problem(review, VERDICT_FAIL, text);
    }
    AUTO_FREE char *unedited = starter_unedited(&plan->threat);
    if (unedited)
        strings_take(&review->notes, xformat("%s, so verify and profile add will fail", unedited));
    suffix_warn(&plan->network, &(struct notifier){ add_note, &review->notes });
    if (plan->review_by &&
        strncmp(plan->review_by, clock_timestamp(clock_wall_ms()).text, DATE_LENGTH) < 0)
        strings_take(&review->notes, xformat("its review was due on %s", plan->review_by));
}

/* Fails only if there is nothing to judge. A path or a variable that is missing here may be there
 * where the profile is used, so that leaves the verdict unknown. */
static int review_profile(const struct request *request, struct review *review, struct error *err)
{
    review->verdict = VERDICT_PASS;
    review->drafted = request_draft(request, &review->plan, err) == 0;
    if (review->drafted) {
        review_statements(review);
        AUTO_FREE char *state_folder = state_path(err);
        review->settled = request_settle(&review->plan, state_folder, err) == 0;
    }
    if (review->settled && review->plan.scratch == SCRATCH_DISK)
        strings_add(&review->notes, WATCHED_DISK);
    if (review->settled && review->plan.cache_size)
        strings_add(&review->notes, WATCHED_CACHE);
    if (review->settled)
        return 0;
    if (err->code != ERROR_REFUSED && (!review->drafted || err->number == EINVAL))
        return -1;
    add_problem(review, err->code == ERROR_REFUSED ? VERDICT_FAIL : VERDICT_UNKNOWN, err->text);
    return 0;
}

static const char *grant_in_words(const char *kind)
{
    static const char *const phrases[][2] = {
        { "input", "read and change a private copy of" },
        { "mount", "read, but not change," },
        { "project", "change, through a change set, the project" },
        { "toolchain", "run, but not change, the toolchain" },
        { "repository", "read, and commit through a change set to, git's files in" },
        { "cache", "leave files that later jobs run, past the gate, in the cache" },
        { "env", "see the variable" },
        { "credential-file", "read credential files that match" },
        { "output", "release outputs with the finding" },
        { "network", "connect to the public host" },
        { "private-network", "connect, even at a private address, to" },
        { "registry", "fetch from, but not publish to, your registry for" },
        { "secret", "use, without seeing it, the secret" },
        { "ca", "trust servers certified by" },
        { "publish", "take connections from this machine to its port" },
    };
    for (size_t i = 0; i < ARRAY_LEN(phrases); i++)
        if (strcmp(kind, phrases[i][0]) == 0)
            return phrases[i][1];
    return kind;
}

static void print_stated(const char *label, const char *text)
{
    if (text)
        print_line("  %-19s %s", label, text);
}

static void print_globs(const char *label, const struct strings *globs)
{
    VECTOR_EACH (glob, globs)
        print_stated(label, *glob);
}

static void print_limits(struct plan *plan)
{
    print_line("Limits:");
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        print_stated(limit_kinds[limit].key, limit_format(limit, plan->limits.of[limit]).text);
    for (enum budget part = 0; part < BUDGET_COUNT; part++)
        print_stated(
            budget_kinds[part].key,
            amount_format(*budget_part(&plan->outputs, part), budget_kinds[part].unit).text);
    if (plan->cache_size)
        print_stated(cache_size_kind.key, amount_format(plan->cache_size, UNIT_BYTES).text);
}

static void print_plan(struct plan *plan, bool settled)
{
    print_line("Profile %s (sha256:%s)", plan->profile_name, digest_hex(plan->profile_digest).text);
    print_stated("owner", plan->owner);
    print_stated("review by", plan->review_by);
    print_stated("attacker controls", plan->threat.attacker_controls);
    print_stated("trusted", plan->threat.trusted_inputs);
    print_stated("sensitivity", sensitivity_names[plan->threat.sensitivity]);
    print_stated("worst case", plan->threat.worst_case);
    print_stated("isolation", plan->isolation);
    print_stated("image", plan->image);
    print_stated("strict", plan->strict ? "yes" : NULL);
    print_stated("starts in", *plan->workdir ? plan->workdir : NULL);
    VECTOR_EACH (file, &plan->home)
        print_stated("has in its home", file->path);
    print_globs("leaves out", &plan->exclude);
    print_globs("releases only", &plan->outputs.keep);
    print_globs("must deliver", &plan->outputs.require);
    print_line("The job may:");
    print_line("  run the image's programs, and write scratch files of its own");
    VECTOR_EACH (grant, &plan->grants)
        print_line("  %s %s (why: %s)", grant_in_words(grant->kind), grant->what,
                   grant->why ? grant->why : "NONE GIVEN");
    print_line("Everything else is denied.");
    if (settled)
        print_limits(plan);
    VECTOR_EACH (waiver, &plan->waivers)
        print_line("Remaining risk: %s is waived (why: %s)", waiver->check, waiver->why);
}

static void print_review(struct review *review)
{
    if (review->drafted)
        print_plan(&review->plan, review->settled);
    VECTOR_EACH (note, &review->notes)
        print_line("Note: %s", *note);
    print_line("Verdict: %s", verdict_name(review->verdict));
    fflush(stdout);
    VECTOR_EACH (problem, &review->problems)
        say("%s", *problem);
}

static json_t *digest_json(struct digest digest)
{
    return json_sprintf("sha256:%s", digest_hex(digest).text);
}

static json_t *limits_json(struct plan *plan)
{
    json_t *limits = json_object();
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        json_object_set_new(limits, limit_kinds[limit].key,
                            json_string(limit_format(limit, plan->limits.of[limit]).text));
    for (enum budget part = 0; part < BUDGET_COUNT; part++) {
        const struct limit_kind *kind = &budget_kinds[part];
        uint64_t value = *budget_part(&plan->outputs, part);
        json_object_set_new(limits, kind->key, json_string(amount_format(value, kind->unit).text));
    }
    if (plan->cache_size)
        json_object_set_new(limits, cache_size_kind.key,
                            json_string(amount_format(plan->cache_size, UNIT_BYTES).text));
    return limits;
}

static json_t *review_json(struct review *review)
{
    struct plan *plan = &review->plan;
    json_t *grants = json_array(), *waivers = json_array();
    VECTOR_EACH (grant, &plan->grants)
        json_array_append_new(grants,
                              json_pack("{ss so so}", "kind", grant->kind, "what",
                                        json_text(grant->what), "why", json_text(grant->why)));
    VECTOR_EACH (waiver, &plan->waivers)
        json_array_append_new(
            waivers, json_pack("{ss so}", "check", waiver->check, "why", json_text(waiver->why)));
    json_t *profile = json_pack("{so so?}", "name", json_text(plan->profile_name), "digest",
                                review->drafted ? digest_json(plan->profile_digest) : NULL);
    return json_pack("{ss ss so so? so so? so so so}", "schema", "cordon.profile-check/1",
                     "verdict", verdict_name(review->verdict), "profile", profile, "plan_digest",
                     review->settled ? digest_json(plan->digest) : NULL, "grants", grants, "limits",
                     review->settled ? limits_json(plan) : NULL, "waivers", waivers, "problems",
                     json_texts(&review->problems), "notes", json_texts(&review->notes));
}

static int report(const struct request *request, bool as_json)
{
    struct review review = { 0 };
    struct error err;
    int status = EXIT_USAGE;
    if (review_profile(request, &review, &err) < 0) {
        fail(&err, status);
    } else {
        status = verdict_status(review.verdict);
        if (as_json)
            print_json(review_json(&review));
        else
            print_review(&review);
    }
    plan_free(&review.plan);
    strings_free(&review.problems);
    strings_free(&review.notes);
    return status;
}

static int profile_check(char **argv)
{
    const char *as_json = NULL;
    const struct flag flags[] = {
        { "--json", NULL, "Print the result as one JSON object.", &as_json },
        { 0 },
    };
    const struct command_line line = {
        .name = "profile check",
        .operands = "[FILE|NAME]",
        .summary = "Print all that a profile (default) and these flags grant, and why. It fails if "
                   "a grant has no why, or would be refused.",
        .example = "cordon profile check analysis.yaml",
        .flags = flags,
        .request = request_new(),
        .most_operands = 1,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    struct error err;
    int status;
    if (cli_read(&line, argv, &operands, &status)) {
        if (operands.count &&
            request_add(line.request, request_flag_at(0), operands.items[0], &err) < 0)
            status = fail(&err, EXIT_USAGE);
        else
            status = report(line.request, as_json);
    }
    request_free(line.request);
    return status;
}

int command_profile(char **argv)
{
    static const struct subcommand subcommands[] = {
        { "init", profile_init, "Write a commented starter profile." },
        { "learn", profile_learn, "Print a profile from what a job was denied." },
        { "check", profile_check, "Print what a profile grants, and why." },
        { "add", profile_add, "Verify a profile, and store it as the next approved version." },
        { "list", profile_list, "List the added and the bundled profiles." },
        { "show", profile_show, "Print the text of an added or a bundled profile." },
        { "rollback", profile_rollback, "Restore the last verified version." },
        { "remove", profile_remove, "Remove an added profile, with all of its versions." },
        { 0 },
    };
    if (argv[1])
        return cli_dispatch(subcommands,
                            "cordon profile init job.yaml && cordon profile check job.yaml", argv,
                            EXIT_USAGE);
    say("cordon profile needs init, learn, check, add, list, show, rollback or remove; see cordon "
        "profile --help");
    return EXIT_USAGE;
}
