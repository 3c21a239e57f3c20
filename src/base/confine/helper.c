#include "base/confine/helper.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "base/confine/landlock.h"
#include "base/confine/privileges.h"
#include "base/fd.h"

/* AddressSanitizer maps terabytes, and its runtime makes calls that a filter would refuse. */
#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
#else
#define SANITIZED false
#endif

int helper_confine(const struct filter *filter, uint64_t memory, struct error *err)
{
    struct rlimit files;
    if (privileges_drop(err) < 0)
        return -1;
    if (prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0UL, 0UL, 0UL) < 0 ||
        getrlimit(RLIMIT_NOFILE, &files) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) < 0)
        return error_errno(err, "set up the helper");
    if (!filter || SANITIZED)
        return 0;
    tzset();
    int version = landlock_version();
    AUTO_CLOSE int nothing = version ? landlock_start(version, err) : -1;
    if (setrlimit(RLIMIT_DATA, &(struct rlimit){ memory, memory }) < 0)
        return error_errno(err, "limit the helper's memory");
    return version && landlock_enforce(nothing, err) < 0 ? -1 : filter_install(filter, err);
}
