/* cordon profile: write a profile, or check one. */
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/verdict.h"
#include "cli/operator.h"
#include "formats/json_text.h"
#include "profile/draft.h"
#include "profile/fields.h"
#include "profile/starter.h"
#include "profile/suffix.h"
#include "record/state.h"
#include "secrets/secrets.h"

#define HALF_YEAR_MS ((uint64_t)183 * 86400 * 1000)
#define DATE_LENGTH 10

static const char starter[] =
    "# A cordon profile. Whatever it does not grant is denied, and every grant says why.\n"
    "# Check it with `cordon profile check FILE`; use it with `cordon run --profile FILE`.\n"
    "version: 1\n"
    "name: my-job\n"
    "# owner: you@example.com\n"
    "review_by: %.10s\n"
    "\n"
    "threat:\n"
    "  attacker_controls: \"" STARTER_MARK "the job's code and its inputs\"\n"
    "  trusted_inputs: this machine's kernel and /usr\n"
    "  sensitivity: internal  # public, internal or confidential\n"
    "  worst_case: \"" STARTER_MARK "wrong outputs\"\n"
    "\n"
    "# Private, writable copies in /workspace. Paths start from the caller's current folder.\n"
    "inputs:\n"
    "  # - {path: src, why: the code to run}\n"
    "  # - {path: data.csv, name: data/input.csv, why: the data to analyse}\n"
    "exclude:\n"
    "  # - node_modules\n"
    "\n"
    "# Toolchains and data sets, read-only.\n"
    "mounts:\n"
    "  # - {path: /opt/toolchain, why: the compiler}\n"
    "\n"
    "# With no value, a variable has the caller's. Credentials are refused.\n"
    "env:\n"
    "  # - {name: TZ, value: UTC, why: the same dates everywhere}\n"
    "\n"
    "# With none of these, the job has no network. A registry is read-only.\n"
    "network:\n"
    "  # - {host: api.example.com, methods: [GET], paths: [/v1], why: the data to fetch}\n"
    "  # - {host: db.internal, port: 5432, private: true, why: the test database}\n"
    "  # - {registry: pip, packages: {max_count: 50}, why: the dependencies}\n"
    "\n"
    "# The job can use your variable at one host, but sees only a placeholder.\n"
    "# A secret goes in Authorization, unless it has a header, a query or usual_headers: true.\n"
    "secrets:\n"
    "  # - {name: API_KEY, host: api.example.com, ttl: 5m, why: the service's login}\n"
    "\n"
    "# Also: cpu_time, cpus, memory, pids, disk, inodes, file_size, output, concurrency.\n"
    "limits:\n"
    "  timeout: 5m\n"
    "\n"
    "# What may leave through --out.\n"
    "outputs:\n"
    "  # keep: [\"results/**\"]\n"
    "  # require: [results/summary.csv]\n"
    "  allow:\n"
    "    # - {kind: executable, match: \"bin/*\", why: the job builds a program}\n"
    "\n"
    "# Risks that you accept.\n"
    "waive:\n"
    "  - {check: pinned-image, why: the job uses the programs installed on this machine}\n";

static int write_starter(const char *path, const char *text, struct error *err)
{
    if (ends_with(path, ".json"))
        return error_set(err, "the starter has comments, so it is YAML; name it .yaml");
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST)
        return error_set(err, "%s exists already, and is left as it is; name another file", path);
    if (fd < 0)
        return error_errno(err, "create %s", path);
    if (write_all(fd, text, strlen(text)) == 0)
        return 0;
    error_write_errno(err, "write %s", path);
    unlink(path);
    return -1;
}

static int profile_init(char **argv)
{
    const struct command_line line = {
        .name = "profile init",
        .operands = "[FILE]",
        .summary = "Write a commented starter profile to FILE (cordon.yaml), or to stdout for -.",
        .example = "cordon profile init analysis.yaml",
        .most_operands = 1,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    int status;
    if (!cli_read(&line, argv, &operands, &status))
        return status;
    const char *path = operands.count ? operands.items[0] : "cordon.yaml";
    AUTO_FREE char *text = xformat(starter, clock_timestamp(clock_wall_ms() + HALF_YEAR_MS).text);
    struct error err;
    if (strcmp(path, "-") == 0) {
        fputs(text, stdout);
        return EXIT_YES;
    }
    if (write_starter(path, text, &err) < 0)
        return fail(&err, EXIT_USAGE);
    AUTO_FREE char *reference =
        xformat("%s%s", strchr(path, '/') || ends_with(path, ".yaml") ? "" : "./", path);
    AUTO_FREE char *word = shell_quote(reference);
    say("wrote %s; edit it, then run: cordon profile check %s", path, word);
    return EXIT_YES;
}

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

static void add_note(void *notes, const char *text)
{
    strings_add(notes, text);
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
    if (review->settled)
        return 0;
    if (err->code != PLAN_REFUSED && (!review->drafted || err->code == EINVAL))
        return -1;
    add_problem(review, err->code == PLAN_REFUSED ? VERDICT_FAIL : VERDICT_UNKNOWN, err->text);
    return 0;
}

static const char *grant_in_words(const char *kind)
{
    static const char *const phrases[][2] = {
        { "input", "read and change a private copy of" },
        { "mount", "read, but not change," },
        { "env", "see the variable" },
        { "credential-file", "read credential files that match" },
        { "output", "release outputs with the finding" },
        { "network", "connect to the public host" },
        { "private-network", "connect, even at a private address, to" },
        { "registry", "fetch from, but not publish to, your registry for" },
        { "secret", "use, without seeing it, the secret" },
        { "ca", "trust servers certified by" },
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
    static const char *const names[] = { "init", "check", "add", "list", "rollback", NULL };
    static int (*const actions[])(char **argv) = { profile_init, profile_check, profile_add,
                                                   profile_list, profile_rollback };
    const char *word = argv[1];
    if (!word) {
        say("cordon profile needs init, check, add, list or rollback; see cordon profile --help");
        return EXIT_USAGE;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        puts("Usage: cordon profile init|check|add|list|rollback [flags]\n\n"
             "  init      Write a commented starter profile.\n"
             "  check     Print what a profile grants, and why.\n"
             "  add       Verify a profile, and store it as the next approved version.\n"
             "  list      List the added and the bundled profiles.\n"
             "  rollback  Restore the last verified version.\n\n"
             "Example:\n  cordon profile init job.yaml && cordon profile check job.yaml");
        return EXIT_YES;
    }
    struct error err;
    int found = choose("profile command", word, names, &err);
    return found < 0 ? fail(&err, EXIT_USAGE) : actions[found](argv + 1);
}
