#include "front/manage/apparmor_profile.h"

#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "base/fd.h"
#include "base/formats/digest.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"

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

int apparmor_profile_make(struct apparmor_profile *profile, struct error *err)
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

int apparmor_profile_load(const struct apparmor_profile *profile, struct error *err)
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

int apparmor_profile_remove(const struct apparmor_profile *profile, struct error *err)
{
    if (run_parser("--remove", profile->file, err) < 0)
        return -1;
    return unlink(profile->file) < 0 ? error_errno(err, "remove %s", profile->file) : 0;
}

void apparmor_profile_free(struct apparmor_profile *profile)
{
    free(profile->program);
    free(profile->name);
    free(profile->file);
    free(profile->text);
}
