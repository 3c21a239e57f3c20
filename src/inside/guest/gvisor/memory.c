/* Measuring a job's memory on gVisor's kernel, which has no limit of its own to enforce. */
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "inside/guest/gvisor/gvisor.h"

#define DEATH_PATIENCE_MS 1000

int inside_memory_held(uint64_t *bytes, struct error *err)
{
    static const char label[] = "\nAnonPages:";
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_file(AT_FDCWD, "/proc/meminfo", MIB, &text) < 0)
        return error_errno(err, "measure the job's memory");
    const char *at = strstr(text.data, label);
    if (!at)
        return error_set(err, "this build of gVisor does not say how much memory the job holds");
    *bytes = strtoull(at + strlen(label), NULL, 10) * KIB;
    return 0;
}

/* The job's name for itself may hold a newline, so this file, and not `status`, is read. */
static uint64_t resident_pages(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/statm", pid);
    AUTO_BUFFER struct buffer text = { 0 };
    const char *second = read_file(AT_FDCWD, path, KIB, &text) < 0 ? NULL : strchr(text.data, ' ');
    return second ? strtoull(second, NULL, 10) : 0;
}

/* A process shows no pages some time before it has given them back. A zombie has done so. */
static void await_death(pid_t pid)
{
    AUTO_FREE char *path = xformat("/proc/%d/stat", pid);
    for (uint64_t give_up = clock_steady_ms() + DEATH_PATIENCE_MS; clock_steady_ms() < give_up;) {
        AUTO_BUFFER struct buffer text = { 0 };
        const char *name_end =
            read_file(AT_FDCWD, path, MIB, &text) < 0 ? NULL : strrchr(text.data, ')');
        if (!name_end || starts_with(name_end, ") Z"))
            return;
        sleep_ms(1);
    }
}

bool inside_kill_largest(pid_t spared)
{
    AUTO_CLOSEDIR DIR *processes = folder_open(AT_FDCWD, "/proc");
    uint64_t most = 0;
    pid_t largest = 0;
    for (struct dirent *entry; processes && (entry = folder_next(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        uint64_t pages = pid > 1 && pid != spared ? resident_pages(pid) : 0;
        if (pages > most) {
            most = pages;
            largest = pid;
        }
    }
    if (!largest)
        return false;
    kill(largest, SIGKILL);
    await_death(largest);
    return true;
}
