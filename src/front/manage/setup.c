/* `cordon setup`, and the offer to run it that a first command makes. */
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/formats/digest.h"
#include "base/host/apparmor.h"
#include "base/host/namespaces.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "front/common/cli.h"
#include "front/common/host_program.h"

/* The AppArmor profile of this copy of cordon. Loading and removing it need root. */
struct apparmor_profile {
    char *program; /* its real path, to which the profile attaches */
    char *name, *file, *text;
    bool needs_mark;
};

#define AUTO_APPARMOR_PROFILE __attribute__((cleanup(apparmor_profile_free)))

#define PARSER "/sbin/apparmor_parser"
/* Only root can set such an attribute. */
#define MARK "security.cordon"

extern const char apparmor_template[];

/* Gives whether a folder on the way is like /tmp, where anyone can make this path anew once its
 * owner has removed it; or -1. */
static int vet_path(const char *path, struct error *err)
{
    bool is_shared = false;
    AUTO_FREE char *part = xstrdup(path);
    for (char *end = part + strlen(part); end && end > part; end = strrchr(part, '/')) {
        struct stat status;
        *end = '\0';
        if (stat(part, &status) < 0)
            return error_errno(err, "look at %s", part);
        if (status.st_mode & S_IWOTH && !(S_ISDIR(status.st_mode) && status.st_mode & S_ISVTX))
            return error_set(err,
                             "every user can write %s, and so could use cordon's profile; move "
                             "cordon, or run chmod o-w on that",
                             part);
        is_shared |= status.st_mode & S_IWOTH;
    }
    return is_shared;
}

/* cordon passes its profile on to its own programs, which all lie beside cordon-init. */
static int vet_programs(const char *init, struct error *err)
{
    AUTO_FREE char *folder = path_parent(init);
    AUTO_CLOSEDIR DIR *listing = folder_open(AT_FDCWD, folder);
    for (struct dirent *entry; listing && (entry = folder_next(listing));) {
        AUTO_FREE char *path = path_join(folder, entry->d_name);
        if (starts_with(entry->d_name, "cordon-") && vet_path(path, err) < 0)
            return -1;
    }
    return listing ? 0 : error_errno(err, "list %s", folder);
}

/* AppArmor reads the path as a pattern, so its special and unprintable bytes are escaped. */
static void add_attachment(struct buffer *text, const struct apparmor_profile *profile)
{
    buffer_format(text, "%s \"", profile->name);
    for (const unsigned char *at = (const unsigned char *)profile->program; *at; at++)
        if (strchr("[]{}*?^\"\\,", *at))
            buffer_format(text, "\\%c", *at);
        else
            buffer_format(text, *at < ' ' || *at == '@' || *at > '~' ? "\\%03o" : "%c", *at);
    buffer_add_text(text, profile->needs_mark ? "\" xattrs=(" MARK "=1)" : "\"");
}

/* It refuses a program that any user could replace. Free it after a failure too. */
static int apparmor_profile_make(struct apparmor_profile *profile, struct error *err)
{
    static const char placeholder[] = "cordon \"@PROGRAM@\"";
    *profile = (struct apparmor_profile){ .program = cordon_path() };
    if (!profile->program)
        return error_errno(err, "find cordon's own path through /proc");
    AUTO_FREE char *init = helper_path("cordon-init", err);
    int shared = init && vet_programs(init, err) == 0 ? vet_path(profile->program, err) : -1;
    if (shared < 0)
        return -1;
    profile->needs_mark = shared;
    profile->name = xformat("cordon-%.8s",
                            digest_hex(digest_of(profile->program, strlen(profile->program))).text);
    profile->file = path_join("/etc/apparmor.d", profile->name);
    struct buffer text = { 0 };
    const char *place = strstr(apparmor_template, placeholder);
    buffer_add(&text, apparmor_template, (size_t)(place - apparmor_template));
    add_attachment(&text, profile);
    buffer_add_text(&text, place + strlen(placeholder));
    profile->text = buffer_take(&text);
    return 0;
}

static int run_parser(const char *action, const char *file, struct error *err)
{
    const char *const argv[] = { PARSER, action, file, NULL }, *const environment[] = { NULL };
    pid_t pid;
    int status;
    if ((errno = posix_spawn(&pid, PARSER, NULL, NULL, (char **)argv, (char **)environment)) ||
        waitpid(pid, &status, 0) < 0)
        return error_errno(err, "run " PARSER);
    return status ? error_set(err, PARSER " %s %s failed", action, file) : 0;
}

static int apparmor_profile_load(const struct apparmor_profile *profile, struct error *err)
{
    if (profile->needs_mark && setxattr(profile->program, MARK, "1", 1, 0) < 0) {
        error_errno(err, "mark %s, which is in a folder that users share", profile->program);
        return error_advise(err, "move cordon into your home");
    }
    AUTO_CLOSE int fd = open(profile->file, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    if (fd < 0)
        return error_errno(err, "write %s", profile->file);
    int result = write_all(fd, profile->text, strlen(profile->text)) < 0
                     ? error_errno(err, "write %s", profile->file)
                     : run_parser("--replace", profile->file, err);
    /* A file that does not load would fail AppArmor's start at the next boot. */
    if (result < 0)
        unlink(profile->file);
    return result;
}

static int apparmor_profile_remove(const struct apparmor_profile *profile, struct error *err)
{
    if (run_parser("--remove", profile->file, err) < 0)
        return -1;
    return unlink(profile->file) < 0 ? error_errno(err, "remove %s", profile->file) : 0;
}

static void apparmor_profile_free(struct apparmor_profile *profile)
{
    free(profile->program);
    free(profile->name);
    free(profile->file);
    free(profile->text);
}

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
    AUTO_FREE char *sudo = host_program(argv[0]);
    if ((errno = sudo ? posix_spawn(&pid, sudo, NULL, NULL, (char **)argv, environ) : ENOENT) ||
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
    AUTO_APPARMOR_PROFILE struct apparmor_profile profile = { 0 };
    struct error err;
    int status;
    if (!cli_read(&line, argv, NULL, &status))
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
