#include "supervisor/limits/watchdog.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "base/text.h"

#define MOST_TEXT 65536

struct census {
    struct watchdog_sample *sample;
    bool careful;
    uint64_t mapped, stored; /* shared memory as processes map it, and as objects hold it */
    VECTOR(ino_t) memfds;
};

/* A job cannot forge a field: it controls only its name, in which the kernel escapes newlines. */
static uint64_t field_bytes(const struct buffer *text, const char *label)
{
    const char *at = strstr(buffer_text(text), label);
    return at ? strtoull(at + strlen(label), NULL, 10) * 1024 : 0;
}

static void count_time(struct census *census, int process)
{
    AUTO_BUFFER struct buffer text = { 0 };
    /* Fields are counted from the end of the name, which may hold spaces and brackets. */
    char *at = read_file(process, "stat", MOST_TEXT, &text) < 0 ? NULL : strrchr(text.data, ')');
    uint64_t ticks = 0;
    for (int field = 3; at && field <= 20 && (at = strchr(at + 1, ' ')); field++) {
        if (field >= 14 && field <= 17)
            ticks += strtoull(at, NULL, 10);
        if (field == 20)
            census->sample->tasks += strtoull(at, NULL, 10);
    }
    census->sample->cpu_ms += ticks * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
}

static bool count_pages_of(struct census *census, int task)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (census->careful && read_file(task, "smaps_rollup", MOST_TEXT, &text) == 0 && text.size) {
        census->sample->memory +=
            field_bytes(&text, "\nPss_Anon:") + field_bytes(&text, "\nSwapPss:");
        census->mapped += field_bytes(&text, "\nPss_Shmem:");
        return true;
    }
    if (read_file(task, "status", MOST_TEXT, &text) < 0 || !strstr(text.data, "\nRssAnon:"))
        return false;
    census->sample->memory += field_bytes(&text, "\nRssAnon:") + field_bytes(&text, "\nVmSwap:") +
                              field_bytes(&text, "\nVmPTE:");
    census->mapped += field_bytes(&text, "\nRssShmem:");
    return true;
}

/* A process whose first thread has exited shows its memory only through the others. */
static void count_pages(struct census *census, int process)
{
    if (count_pages_of(census, process))
        return;
    AUTO_CLOSEDIR DIR *threads = folder_open(process, "task");
    for (struct dirent *entry; threads && (entry = folder_next(threads));) {
        AUTO_CLOSE int task = openat(dirfd(threads), entry->d_name, O_PATH | O_CLOEXEC);
        if (count_pages_of(census, task))
            return;
    }
}

static bool is_new_memfd(struct census *census, ino_t inode)
{
    VECTOR_EACH (known, &census->memfds)
        if (*known == inode)
            return false;
    *VECTOR_ADD(&census->memfds) = inode;
    return true;
}

static void count_memfds(struct census *census, int process)
{
    AUTO_CLOSEDIR DIR *fds = folder_open(process, "fd");
    for (struct dirent *entry; fds && (entry = folder_next(fds));) {
        char target[8] = "";
        struct stat status;
        if (readlinkat(dirfd(fds), entry->d_name, target, sizeof(target) - 1) > 0 &&
            starts_with(target, "/memfd:") && fstatat(dirfd(fds), entry->d_name, &status, 0) == 0 &&
            status.st_blocks && is_new_memfd(census, status.st_ino))
            census->stored += (uint64_t)status.st_blocks * 512;
    }
}

/* Each line ends with the bytes in memory and in swap. */
static void count_segments(struct census *census, int segments_fd)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (lseek(segments_fd, 0, SEEK_SET) < 0 || read_all(segments_fd, 64 * MOST_TEXT, &text) < 0)
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        uint64_t resident = 0, swapped = 0;
        for (char *end = line; *line; line = end) {
            resident = swapped;
            swapped = strtoull(line, &end, 10);
            if (end == line)
                break;
        }
        census->stored += resident + swapped;
    }
}

static int take_census(const struct watchdog_view *view, bool careful,
                       struct watchdog_sample *sample)
{
    free(sample->processes.items);
    *sample = (struct watchdog_sample){ 0 };
    struct census census = { .sample = sample, .careful = careful, .stored = view->files };
    int proc_fd = view->proc_fd;
    count_segments(&census, view->segments_fd);
    AUTO_CLOSEDIR DIR *processes = folder_open(proc_fd, ".");
    struct dirent *entry;
    while (processes && (entry = folder_next(processes))) {
        if (!isdigit((unsigned char)entry->d_name[0]))
            continue;
        AUTO_CLOSE int process = openat(proc_fd, entry->d_name, O_PATH | O_CLOEXEC);
        uint64_t before = sample->memory, mapped = census.mapped, stored = census.stored;
        count_time(&census, process);
        count_pages(&census, process);
        count_memfds(&census, process);
        *VECTOR_ADD(&sample->processes) = (struct watchdog_process){
            (pid_t)strtol(entry->d_name, NULL, 10),
            sample->memory - before + MAX(census.mapped - mapped, census.stored - stored),
        };
    }
    int failure = errno;
    /* A mapped file is in both sums, and must not count twice. */
    sample->memory += MAX(census.mapped, census.stored);
    sample->tasks -= sample->tasks > 0;
    free(census.memfds.items);
    errno = failure;
    return failure ? -1 : 0;
}

int watchdog_sample(const struct watchdog_view *view, uint64_t careful_above,
                    struct watchdog_sample *sample, struct error *err)
{
    *sample = (struct watchdog_sample){ 0 };
    if (take_census(view, false, sample) < 0 ||
        (sample->memory > careful_above && take_census(view, true, sample) < 0))
        return error_errno(err, "list the job's processes");
    return 0;
}

static int largest_first(const void *first, const void *second)
{
    const struct watchdog_process *a = first, *b = second;
    return (a->memory < b->memory) - (a->memory > b->memory);
}

/* A process's folder in /proc serves as a pidfd, from outside its namespace too. */
uint64_t watchdog_kill_largest(int proc_fd, struct watchdog_sample *sample, uint64_t excess)
{
    const size_t spared = 2;
    struct watchdog_process *processes = sample->processes.items;
    size_t count = sample->processes.count;
    uint64_t kills = 0, freed = 0;
    if (count > spared)
        qsort(processes + spared, count - spared, sizeof(*processes), largest_first);
    for (size_t i = spared; i < count && freed < excess && processes[i].memory; i++) {
        AUTO_FREE char *name = xformat("%d", processes[i].pid);
        AUTO_CLOSE int process = openat(proc_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (process >= 0)
            process_signal(process, SIGKILL);
        freed += processes[i].memory;
        kills++;
    }
    return kills;
}
