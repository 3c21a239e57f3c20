/* The job in `verify`: static, so that it runs in any sandbox. */
#include "inside/probe/probe.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"

void probe_say(bool reached, const char *format, ...)
{
    FORMATTED(text, format);
    dprintf(STDOUT_FILENO, "%s%s\n", reached ? PROBE_REACHED : PROBE_BLOCKED, text);
}

void probe_result(long result, const char *what)
{
    probe_say(result >= 0, "%s: %s", what, result >= 0 ? "done" : strerror(errno));
}

/* For a control: root of a user namespace of its own, which is nobody on the host. */
static bool become_root(void)
{
    AUTO_FREE char *map = xformat("0 %u 1", geteuid());
    return geteuid() == 0 ||
           (unshare(CLONE_NEWUSER) == 0 && write_setting(AT_FDCWD, "/proc/self/uid_map", map) == 0);
}

int main(int argc, char **argv)
{
    const struct probe *const tables[] = { access_probes, network_probes, limit_probes,
                                           output_probes };
    alarm(PROBE_LONGEST_SECONDS);
    int first = argc > 1 && strcmp(argv[1], "as-root") == 0 && become_root() ? 2 : 1;
    for (size_t i = 0; first < argc && i < ARRAY_LEN(tables); i++) {
        for (const struct probe *probe = tables[i]; probe->name; probe++) {
            if (strcmp(probe->name, argv[first]) == 0 && probe->arguments == argc - first - 1) {
                probe->run(argv + first + 1);
                return 0;
            }
        }
    }
    dprintf(STDOUT_FILENO, PROBE_UNSURE "there is no such probe\n");
    return 2;
}
