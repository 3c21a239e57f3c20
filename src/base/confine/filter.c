#include "base/confine/filter.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

int filter_install(const struct filter *filter, struct error *err)
{
    struct sock_fprog program = { filter->length, (struct sock_filter *)filter->program };
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0) {
        error_errno(err, "install the system call filter");
        return error_advise(err, "cordon needs a kernel with CONFIG_SECCOMP_FILTER");
    }
    /* The kernel itself would answer EBADF. */
    if (syscall(SYS_setns, -1, 0) == 0 || errno != ENOSYS)
        return error_set(err, "the system call filter did not take effect");
    return 0;
}
