#include "base/confine/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"

typedef struct __user_cap_data_struct capability_sets[_LINUX_CAPABILITY_U32S_3];

static int transfer(long call, capability_sets sets)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    return (int)syscall(call, &header, sets);
}

int privileges_keep_for_exec(bool for_overlay)
{
    static const unsigned long needed[] = { CAP_SETGID,    CAP_SETUID,       CAP_SETPCAP,
                                            CAP_NET_ADMIN, CAP_NET_RAW,      CAP_NET_BIND_SERVICE,
                                            CAP_SYS_ADMIN, CAP_SYS_RESOURCE, CAP_DAC_OVERRIDE,
                                            CAP_FOWNER };
    capability_sets sets = { 0 };
    if (transfer(SYS_capget, sets) < 0)
        return -1;
    sets[0].inheritable = sets[0].permitted;
    if (transfer(SYS_capset, sets) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LEN(needed) - (for_overlay ? 0 : 2); i++)
        if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, needed[i], 0UL, 0UL) < 0)
            return -1;
    return 0;
}

int privileges_enter_as(unsigned id, int more_flags)
{
    AUTO_FREE char *user = xformat("%u %u 1", id, geteuid());
    AUTO_FREE char *group = xformat("%u %u 1", id, getegid());
    if (unshare(CLONE_NEWUSER | more_flags) < 0)
        return -1;
    /* Older builds of gVisor lack this file. Where it is needed, the next write fails. */
    write_setting(AT_FDCWD, "/proc/self/setgroups", "deny");
    return write_setting(AT_FDCWD, "/proc/self/gid_map", group) < 0
               ? -1
               : write_setting(AT_FDCWD, "/proc/self/uid_map", user);
}

/* The kernel's list of capabilities grows; EINVAL marks its end. */
static int empty_bounding_set(void)
{
    unsigned long capability = 0;
    while (prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL) == 0)
        capability++;
    return errno == EINVAL && capability > CAP_SYS_ADMIN ? 0 : -1;
}

static bool has_none(void)
{
    capability_sets sets = { { .permitted = 1 } };
    return transfer(SYS_capget, sets) == 0 &&
           !(sets[0].permitted | sets[0].inheritable | sets[1].permitted | sets[1].inheritable);
}

int privileges_drop(struct error *err)
{
    capability_sets sets = { 0 }, none = { 0 };
    if (transfer(SYS_capget, sets) < 0 ||
        (sets[0].effective & CAP_TO_MASK(CAP_SETPCAP) && empty_bounding_set() < 0) ||
        transfer(SYS_capset, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) < 0 ||
        prctl(PR_SET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) < 0)
        return error_errno(err, "drop privileges");
    if (!has_none() || prctl(PR_GET_NO_NEW_PRIVS, 0UL, 0UL, 0UL, 0UL) != 1 ||
        prctl(PR_GET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) != 0)
        return error_set(err, "privileges remain after they were dropped");
    return 0;
}
