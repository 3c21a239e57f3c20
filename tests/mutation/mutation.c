#include "mutation.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"

char mutation_folder[PATH_MAX];
static char controls[1024];

/* Before any program confines itself. */
__attribute__((constructor)) static void read_controls(void)
{
    char *slash = readlink("/proc/self/exe", mutation_folder, PATH_MAX - 1) < 0
                      ? NULL
                      : strrchr(mutation_folder, '/');
    if (!slash)
        abort();
    *slash = '\0';
    AUTO_FREE char *path = xformat("%s/mutations", mutation_folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    read_full(fd, controls, sizeof(controls) - 1);
}

bool mutated(const char *control)
{
    char word[64];
    snprintf(word, sizeof(word), "[%s]", control);
    return strstr(controls, word);
}
