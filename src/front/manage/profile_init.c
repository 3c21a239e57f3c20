/* cordon profile init. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "front/manage/operator.h"
#include "supervisor/plan/profile.h"

#define HALF_YEAR_MS ((uint64_t)183 * 86400 * 1000)

static const char starter[] =
    "# A cordon profile. Whatever it does not grant is denied, and every grant says why.\n"
    "# Check it with `cordon profile check FILE`; use it with `cordon run --profile FILE`.\n"
    "version: 1\n"
    "# name: my-job  # without this line, it is named after its file\n"
    "# owner: you@example.com\n"
    "review_by: %.10s\n"
    "\n"
    "threat:\n"
    "  attacker_controls: \"" STARTER_MARK "the job's code and its inputs\"\n"
    "  trusted_inputs: this machine's kernel and /usr\n"
    "  sensitivity: internal  # public, internal or confidential\n"
    "  worst_case: \"" STARTER_MARK "wrong outputs\"\n"
    "\n"
    "# A checkout to work on in place, with git and the toolchains on the caller's PATH.\n"
    "# project: {path: ., why: the code to work on}\n"
    "\n"
    "# Folders that outlast the job. A later job runs what an earlier one left there.\n"
    "caches:\n"
    "  # - {name: npm, why: installs download nothing twice}\n"
    "\n"
    "# Private, writable copies in /workspace. Paths start from the caller's current folder.\n"
    "# A folder with no name has its contents put at the top: src/a.py would become a.py.\n"
    "inputs:\n"
    "  # - {path: src, name: src, why: the code to run}\n"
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
    "# Ports of the job, shown on this machine's 127.0.0.1.\n"
    "publish:\n"
    "  # - {port: 5173, host_port: 8080, why: the dev server}\n"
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

int profile_init(char **argv)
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
