#include "base/host/cpu_wait.h"

#include <sys/param.h>

#include "base/fd.h"
#include "base/memory.h"

/* A job that is about to be stopped runs on meanwhile, so the search is short. */
#define MOST_THREADS 256
#define MOST_TEXT 65536

struct search {
    VECTOR(pid_t) processes;
    size_t threads;
    struct cpu_waits waits;
};

/* schedstat is the time on a CPU, the time waiting for one, and the number of turns. */
static void note_wait(struct search *search, int thread)
{
    AUTO_BUFFER struct buffer text = { 0 };
    char *second;
    if (read_file(thread, "schedstat", MOST_TEXT, &text) < 0)
        return;
    uint64_t ran_ns = strtoull(buffer_text(&text), &second, 10);
    uint64_t waited_ns = ran_ns ? strtoull(second, NULL, 10) : 0;
    search->waits.longest_ms = MAX(search->waits.longest_ms, waited_ns / 1000000);
    search->waits.ran_us += ran_ns / 1000;
    search->waits.waited_us += waited_ns / 1000;
}

static void note_children(struct search *search, int thread)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_file(thread, "children", MOST_TEXT, &text) < 0 || !text.size)
        return;
    char *rest = text.data;
    for (long child; search->processes.count < MOST_THREADS && (child = strtol(rest, &rest, 10));)
        *VECTOR_ADD(&search->processes) = (pid_t)child;
}

struct cpu_waits descendants_cpu_waits(void)
{
    struct search search = { 0 };
    *VECTOR_ADD(&search.processes) = getpid();
    for (size_t i = 0; i < search.processes.count && search.threads < MOST_THREADS; i++) {
        AUTO_FREE char *path = xformat("/proc/%d/task", search.processes.items[i]);
        AUTO_CLOSEDIR DIR *threads = folder_open(AT_FDCWD, path);
        for (struct dirent *entry;
             threads && search.threads < MOST_THREADS && (entry = folder_next(threads));
             search.threads++) {
            AUTO_CLOSE int thread = openat(dirfd(threads), entry->d_name, O_PATH | O_CLOEXEC);
            if (i > 0)
                note_wait(&search, thread);
            note_children(&search, thread);
        }
    }
    free(search.processes.items);
    return search.waits;
}
