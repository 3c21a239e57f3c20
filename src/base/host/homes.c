#include "base/host/homes.h"

#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FIRST_ORDINARY_UID 1000
#define NOBODY_UID 65534

static void add_home(struct strings *homes, const char *path)
{
    char *canonical = path && *path == '/' ? realpath(path, NULL) : NULL;
    if (canonical)
        strings_take(homes, canonical);
}

/* A service's "home" is often a folder of programs or data, such as /usr/sbin or /var/www. */
static bool is_person(const struct passwd *account, uid_t caller)
{
    const char *behind_sudo = getenv("SUDO_USER");
    return account->pw_uid == 0 || account->pw_uid == caller ||
           (account->pw_uid >= FIRST_ORDINARY_UID && account->pw_uid != NOBODY_UID) ||
           (behind_sudo && strcmp(account->pw_name, behind_sudo) == 0);
}

/* A static program cannot load the name service's modules, so it reads the file itself. */
void homes_list(struct strings *homes)
{
    add_home(homes, getenv("HOME"));
    FILE *accounts = fopen("/etc/passwd", "re");
    if (!accounts)
        return;
    uid_t caller = geteuid();
    for (const struct passwd *account; (account = fgetpwent(accounts));)
        if (is_person(account, caller))
            add_home(homes, account->pw_dir);
    fclose(accounts);
}
