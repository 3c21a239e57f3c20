/* A machine that is to take work with nobody watching first passes verify. */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "judges/verify/verify.h"

/* Slurm sends SIGTSTP before it suspends a task, and that stays pending. */
static bool is_cancelled(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigdelset(&pending, SIGTSTP) == 0 &&
           !sigisemptyset(&pending);
}

/* It exits with the verdict, and writes down the first reason against. */
static _Noreturn void become_verify(const struct plan *plan, const struct image *image,
                                    int reason_fd)
{
    struct verify_order order = { plan, .is_cancelled = is_cancelled, .image = image };
    struct verification verification;
    struct error err;
    prctl(PR_SET_PDEATHSIG, (unsigned long)SIGTERM, 0UL, 0UL, 0UL);
    if (verify_run(&order, &verification, &err) < 0) {
        write_all(reason_fd, err.text, strlen(err.text));
        _exit(VERDICT_UNKNOWN);
    }
    enum verdict verdict = verification_verdict(&verification);
    VECTOR_EACH (check, &verification.checks) {
        if (check->verdict != verdict)
            continue;
        AUTO_FREE char *reason = xformat("%s: %s", check->id, check->observed);
        write_all(reason_fd, reason, strlen(reason));
        break;
    }
    _exit((int)verdict);
}

/* Verify moves its process into other namespaces for good, so it gets one of its own. */
int verify_admit(const struct plan *plan, const struct image *image, enum verdict *verdict,
                 struct error *err)
{
    AUTO_CLOSE int reason_fd = memfd_create("reason", MFD_CLOEXEC);
    pid_t pid = reason_fd < 0 ? -1 : fork();
    if (pid == 0)
        become_verify(plan, image, reason_fd);
    int status;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(err, "run verify");
    char reason[400] = "";
    bool concluded = WIFEXITED(status) && pread(reason_fd, reason, sizeof(reason) - 1, 0) > 0;
    *verdict = concluded ? (enum verdict)WEXITSTATUS(status) : VERDICT_UNKNOWN;
    if (*verdict == VERDICT_PASS || *verdict == VERDICT_WAIVED)
        return 0;
    return error_set(err, "verify says %s (%s); run cordon verify there with the same flags",
                     verdict_name(*verdict), concluded ? reason : "it died");
}
