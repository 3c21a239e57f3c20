#include "base/host/apparmor.h"

#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/text.h"

#define RESTRICTION "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
/* The kernel applies what is written here at the next exec, and a fork inherits it. */
#define NEXT_PROFILE "/proc/thread-self/attr/apparmor/exec"
#define EXEC "exec "

static char own_request[128];

int apparmor_start(struct error *err)
{
    AUTO_BUFFER struct buffer label = { 0 };
    if (read_file(AT_FDCWD, "/proc/self/attr/apparmor/current", 4096, &label) < 0)
        return 0;
    const char *text = buffer_text(&label);
    int length = (int)strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
    if (!starts_with(text, "cordon") || !starts_with(text + length, " (unconfined)"))
        return 0;
    snprintf(own_request, sizeof(own_request), EXEC "%.*s", length, text);
    return write_setting(AT_FDCWD, NEXT_PROFILE, EXEC "unconfined") < 0
               ? error_errno(err, "keep cordon's AppArmor profile from other programs")
               : 0;
}

int apparmor_keep_for_exec(void)
{
    return *own_request ? write_setting(AT_FDCWD, NEXT_PROFILE, own_request) : 0;
}

bool apparmor_wants_profile(void)
{
    uint64_t value;
    return !*own_request && read_number(AT_FDCWD, RESTRICTION, &value) == 0 && value == 1;
}
