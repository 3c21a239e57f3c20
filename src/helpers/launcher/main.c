/* In the archive of `make dist`, this stands in libexec/cordon under the name of each helper that
 * loads libraries. It runs the real helper from lib/cordon, with the C library that is there. */
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/spawn.h"

#define MOST_WORDS 16

int main(int argc, char **argv)
{
    char self[PATH_MAX] = "", helper[NAME_MAX + 3];
    char *slash =
        readlink("/proc/self/exe", self, sizeof(self) - 1) < 0 ? NULL : strrchr(self, '/');
    if (!slash)
        err(127, "find this program through /proc");
    *slash = '\0';
    snprintf(helper, sizeof(helper), "./%.*s", NAME_MAX, slash + 1);

    /* The paths are relative because a list of them cannot name a folder that has a colon in it. */
    if (chdir(self) < 0 || chdir("../../lib/cordon") < 0 || setenv("LOCPATH", ".", 1) < 0 ||
        setenv(BUNDLED_LIBC_VARIABLE, "1", 1) < 0)
        err(127, "enter %s/../../lib/cordon", self);
    const char *words[MOST_WORDS] = { "./ld.so", "--inhibit-cache", "--library-path", ".", helper };
    for (int from = 1, to = 5; from < argc; from++, to++) {
        if (to == MOST_WORDS - 1)
            errx(127, "too many arguments");
        words[to] = argv[from];
    }
    execv(words[0], (char **)words);
    err(127, "run %s/../../lib/cordon/ld.so", self);
}
