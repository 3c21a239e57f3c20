#include "supervisor/limits/signal_freeze.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"

/* The state follows the name, which may hold brackets. D is a parent that waits in vfork(). */
static bool task_rests(int tasks_fd, const char *task)
{
    AUTO_FREE char *path = path_join(task, "stat");
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_file(tasks_fd, path, 4096, &text) < 0)
        return errno == ENOENT || errno == ESRCH;
    const char *name_end = strrchr(buffer_text(&text), ')');
    return !name_end || !name_end[1] || strchr("TtDZX", name_end[2]);
}

static bool process_rests(int proc_fd, const char *process)
{
    AUTO_FREE char *path = path_join(process, "task");
    AUTO_CLOSEDIR DIR *tasks = folder_open(proc_fd, path);
    for (struct dirent *entry; tasks && (entry = folder_next(tasks));)
        if (!task_rests(dirfd(tasks), entry->d_name))
            return false;
    return !errno || errno == ENOENT || errno == ESRCH;
}

static bool all_rest(int proc_fd)
{
    AUTO_CLOSEDIR DIR *processes = folder_open(proc_fd, ".");
    for (struct dirent *entry; processes && (entry = folder_next(processes));)
        if (strtol(entry->d_name, NULL, 10) > 1 && !process_rests(proc_fd, entry->d_name))
            return false;
    return !errno;
}

int freeze_by_signal(int proc_fd, void (*stop_all)(void *context), void *context, struct error *err)
{
    for (uint64_t give_up = clock_steady_ms() + FREEZE_PATIENCE_MS; clock_steady_ms() < give_up;) {
        stop_all(context);
        sleep_ms(1);
        if (all_rest(proc_fd))
            return 0;
    }
    return error_set(err, "some of the job's processes do not stop");
}
