#include "supervisor/limits/signal_freeze.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"

#define ORDERLY_ROUNDS 5
#define ORDERLY_PATIENCE_MS 2000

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

struct process {
    pid_t pid, parent;
    bool is_handled; /* it is stopped, or has been told to stop */
};

struct processes {
    struct process *items;
    size_t count, capacity;
};

static int by_pid(const void *first, const void *second)
{
    return ((const struct process *)first)->pid - ((const struct process *)second)->pid;
}

static struct process *find_process(const struct processes *all, pid_t pid)
{
    struct process key = { pid };
    return all->count ? bsearch(&key, all->items, all->count, sizeof(key), by_pid) : NULL;
}

static void list_processes(int proc_fd, struct processes *all)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(proc_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        AUTO_FREE char *path = path_join(entry->d_name, "stat");
        AUTO_BUFFER struct buffer text = { 0 };
        const char *rest = pid > 1 && read_file(proc_fd, path, 4096, &text) == 0
                               ? strrchr(buffer_text(&text), ')')
                               : NULL;
        if (rest && strlen(rest) > 4)
            *VECTOR_ADD(all) =
                (struct process){ pid, (pid_t)strtol(rest + 4, NULL, 10), rest[2] == 'T' };
    }
    VECTOR_SORT(all, by_pid);
}

static void await_rest(const struct signal_freeze *freeze, size_t from, uint64_t give_up)
{
    for (size_t i = from; i < freeze->stopped.count; i++) {
        AUTO_FREE char *name = xformat("%d", freeze->stopped.items[i]);
        while (!process_rests(freeze->proc_fd, name) && clock_steady_ms() < give_up)
            sleep_ms(1);
    }
}

/* Stops those that run, a generation at a time. False if there were none. */
static bool stop_parents_first(struct signal_freeze *freeze, uint64_t give_up)
{
    struct processes all = { 0 };
    size_t before = freeze->stopped.count;
    list_processes(freeze->proc_fd, &all);
    VECTOR_EACH (pid, &freeze->stopped) {
        struct process *known = find_process(&all, *pid);
        if (known)
            known->is_handled = true;
    }
    for (size_t from = SIZE_MAX; from != freeze->stopped.count;) {
        from = freeze->stopped.count;
        VECTOR_EACH (process, &all) {
            const struct process *parent = find_process(&all, process->parent);
            if (!process->is_handled && (!parent || parent->is_handled))
                *VECTOR_ADD(&freeze->stopped) = process->pid;
        }
        for (size_t i = from; i < freeze->stopped.count; i++) {
            find_process(&all, freeze->stopped.items[i])->is_handled = true;
            freeze->send(freeze->context, freeze->stopped.items[i], SIGSTOP);
        }
        await_rest(freeze, from, give_up);
    }
    free(all.items);
    return freeze->stopped.count > before;
}

int freeze_by_signal(struct signal_freeze *freeze, struct error *err)
{
    uint64_t give_up = clock_steady_ms() + ORDERLY_PATIENCE_MS;
    bool found = true;
    for (int round = 0; found && round < ORDERLY_ROUNDS; round++)
        found = stop_parents_first(freeze, give_up);
    if (!found && all_rest(freeze->proc_fd))
        return 0;
    freeze->stopped_all = true;
    for (give_up = clock_steady_ms() + FREEZE_PATIENCE_MS; clock_steady_ms() < give_up;) {
        freeze->send(freeze->context, -1, SIGSTOP);
        sleep_ms(1);
        if (all_rest(freeze->proc_fd))
            return 0;
    }
    return error_set(err, "some of the job's processes do not stop");
}

void thaw_by_signal(struct signal_freeze *freeze)
{
    while (freeze->stopped.count)
        freeze->send(freeze->context, freeze->stopped.items[--freeze->stopped.count], SIGCONT);
    if (freeze->stopped_all)
        freeze->send(freeze->context, -1, SIGCONT);
    free(freeze->stopped.items);
    *freeze = (struct signal_freeze){ .proc_fd = -1 };
}
