#include "base/host/process.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/spawn.h"

static json_int_t start_time_of(pid_t pid)
{
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_FREE char *path = xformat("/proc/%d/stat", pid);
    const char *at = read_file(AT_FDCWD, path, 4096, &text) < 0 ? NULL : strrchr(text.data, ')');
    for (int field = 3; at && field <= 22; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : -1;
}

/* None of this changes while the process lives. */
static json_t *surroundings(void)
{
    static json_t *known;
    if (known)
        return known;
    AUTO_BUFFER struct buffer boot = { 0 };
    struct stat pids = { 0 };
    struct utsname machine = { 0 };
    read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot);
    stat("/proc/self/ns/pid", &pids);
    uname(&machine);
    known = json_pack("{so so sI}", "machine", json_text(machine.nodename), "boot",
                      json_text_sized(buffer_text(&boot), strcspn(buffer_text(&boot), "\n")),
                      "pid_namespace", (json_int_t)pids.st_ino);
    return known;
}

json_t *process_mark(pid_t pid)
{
    json_t *mark = json_pack("{si sI}", "pid", pid, "birth", start_time_of(pid));
    json_object_update(mark, surroundings());
    return mark;
}

static bool shares(const json_t *mark, const char *key)
{
    return json_equal(json_object_get(mark, key), json_object_get(surroundings(), key));
}

enum process_state process_find(const json_t *mark, int *pidfd)
{
    if (!shares(mark, "boot"))
        return shares(mark, "machine") ? PROCESS_GONE_WITH_BOOT : PROCESS_OUT_OF_SIGHT;
    if (!shares(mark, "pid_namespace"))
        return PROCESS_OUT_OF_SIGHT;
    pid_t pid = (pid_t)json_count(mark, "pid");
    AUTO_CLOSE int fd = process_open(pid);
    /* EINVAL and ENOENT: the number now belongs to a thread. */
    if (fd < 0)
        return errno == ESRCH || errno == EINVAL || errno == ENOENT ? PROCESS_GONE
                                                                    : PROCESS_OUT_OF_SIGHT;
    if (start_time_of(pid) != json_count(mark, "birth"))
        return PROCESS_GONE;
    *pidfd = take_fd(&fd);
    return PROCESS_ALIVE;
}
