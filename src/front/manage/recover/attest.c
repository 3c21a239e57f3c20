/* Verify moves its process into other namespaces for good, so it gets one of its own. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/host/apparmor.h"
#include "base/spawn.h"
#include "front/manage/recover/recover.h"

/* A relative CORDON_STATE would lead elsewhere from another folder. */
static _Noreturn void become_verify(const char *profile, const char *folder, int report_fd)
{
    struct error unused;
    char *state = state_path(&unused), *canonical = state ? realpath(state, NULL) : NULL;
    char *program = cordon_path();
    if (program && canonical && apparmor_keep_for_exec() == 0 &&
        setenv("CORDON_STATE", canonical, 1) == 0 &&
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGTERM, 0UL, 0UL, 0UL) == 0 &&
        dup2(report_fd, STDOUT_FILENO) >= 0 && (!folder || chdir(folder) == 0))
        execl(program, "cordon", "verify", "--json", "--profile", profile, NULL);
    _exit(127);
}

json_t *attest(const char *profile, const char *folder, struct error *err)
{
    AUTO_CLOSE int report_fd = memfd_create("report", MFD_CLOEXEC);
    pid_t pid = report_fd < 0 ? -1 : fork();
    if (pid == 0)
        become_verify(profile, folder, report_fd);
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0)) < 0) {
        error_errno(err, "run verify");
        return NULL;
    }
    json_t *report = json_read_file(AT_FDCWD, fd_path(report_fd).text);
    if (!report)
        error_set(err, "verify gave no report for the profile %s", profile);
    return report;
}

enum verdict attest_verdict(const json_t *report, json_t *problems)
{
    size_t index;
    const json_t *check;
    json_array_foreach (json_object_get(report, "checks"), index, check)
        if (json_field_is(check, "verdict", "fail") || json_field_is(check, "verdict", "unknown"))
            json_array_append_new(problems, json_sprintf("%s: %s: %s", json_field(check, "id"),
                                                         json_field(check, "verdict"),
                                                         json_field(check, "observed")));
    if (json_field_is(report, "verdict", "pass") || json_field_is(report, "verdict", "waived"))
        return VERDICT_PASS;
    return json_field_is(report, "verdict", "fail") ? VERDICT_FAIL : VERDICT_UNKNOWN;
}
