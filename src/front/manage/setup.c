/* `cordon setup`, and the offer to run it that a first command makes. */
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/host/apparmor.h"
#include "base/host/namespaces.h"
#include "front/common/cli.h"
#include "front/manage/apparmor_profile.h"

static void explain(const struct apparmor_profile *profile)
{
    say("AppArmor restricts user namespaces here, and a sandbox is made of them");
    say("sudo is needed once, to add %s, which allows them to %s and to no other program",
        profile->file, profile->program);
}

/* The cordon that runs as root prints its own result, so only a failure of sudo is reported. */
static int through_sudo(const struct apparmor_profile *profile, const char *flag)
{
    const char *const argv[] = { "sudo", "--", profile->program, "setup", flag, NULL };
    pid_t pid;
    int status;
    if ((errno = posix_spawnp(&pid, argv[0], NULL, NULL, (char **)argv, environ)) ||
        waitpid(pid, &status, 0) < 0) {
        say("cannot run sudo: %s; as root, run: %s setup", strerror(errno), profile->program);
        return EXIT_NO;
    }
    return status ? EXIT_NO : EXIT_YES;
}

static int change(const struct apparmor_profile *profile, const char *undo)
{
    struct error err;
    if (geteuid() != 0) {
        if (!undo)
            explain(profile);
        return through_sudo(profile, undo);
    }
    if ((undo ? apparmor_profile_remove : apparmor_profile_load)(profile, &err) < 0)
        return fail(&err, EXIT_NO);
    say(undo ? "removed %s" : "added %s; cordon setup --undo removes it", profile->file);
    return EXIT_YES;
}

int command_setup(char **argv)
{
    const char *undo = NULL;
    const struct command_line line = {
        .name = "setup",
        .summary = "Where AppArmor restricts user namespaces, as on Ubuntu 24.04, allow them to "
                   "this copy of cordon. It uses sudo.",
        .example = "cordon setup",
        .flags = (const struct flag[]){ { "--undo", NULL, "Remove its profile.", &undo }, { 0 } },
    };
    AUTO_STRINGS struct strings operands = { 0 };
    AUTO_APPARMOR_PROFILE struct apparmor_profile profile = { 0 };
    struct error err;
    int status;
    if (!cli_read(&line, argv, &operands, &status))
        return status;
    bool is_needed = geteuid() == 0 ? apparmor_wants_profile() : namespaces_need_profile();
    if ((undo || is_needed) && apparmor_profile_make(&profile, &err) < 0)
        return fail(&err, EXIT_NO);
    if (undo ? access(profile.file, F_OK) == 0 : is_needed)
        return change(&profile, undo);
    print_line(undo ? "There is nothing to undo." : "There is nothing to set up.");
    return EXIT_YES;
}

static bool agrees(int terminal)
{
    char answer[64] = "";
    dprintf(terminal, "Go on? [Y/n] ");
    return read(terminal, answer, sizeof(answer) - 1) > 0 && *answer && strchr("\nyY", *answer);
}

int command_offer_setup(char **argv)
{
    (void)argv;
    AUTO_APPARMOR_PROFILE struct apparmor_profile profile = { 0 };
    struct error err;
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0 || tcgetpgrp(terminal) != getpgrp() ||
        apparmor_profile_make(&profile, &err) < 0)
        return EXIT_NO;
    explain(&profile);
    return agrees(terminal) ? through_sudo(&profile, NULL) : EXIT_NO;
}
