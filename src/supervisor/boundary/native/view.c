/* What the job is shown of the machine: its own memory and CPUs, which runtimes size their heaps
 * and thread pools by. Files of cordon's cover the kernel's, and are written anew at each sample.
 * Init gives the same answers to system calls: see init/answer.c. None of this enforces a limit. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/boundary/native/native.h"

#define MOST_CPUINFO (16 * MIB)

/* Each job starts at another CPU, so that jobs spread over the machine. */
static void choose_cpus(struct native *native)
{
    cpu_set_t allowed;
    uint64_t wanted = howmany(native->boundary.order.plan->limits.of[LIMIT_CPUS], 1000);
    if (wanted >= (uint64_t)sysconf(_SC_NPROCESSORS_ONLN))
        return;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0) {
        CPU_ZERO(&allowed);
        CPU_SET(0, &allowed);
    }
    uint64_t count = (uint64_t)CPU_COUNT(&allowed), turn = (uint64_t)native->init_pid;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && turn++ % count < wanted)
            CPU_SET(cpu, &native->view.cpus);
}

/* Every line keeps its length, so the file can be written over while it is being read. */
static void write_meminfo(const struct view *view, uint64_t files, struct buffer *out)
{
    uint64_t total = view->memory, used = MIN(view->memory_in_use, total);
    files = MIN(files, used);
    const struct {
        const char *label;
        uint64_t bytes;
    } lines[] = {
        { "MemTotal:", total },
        { "MemFree:", total - used },
        { "MemAvailable:", total - used },
        { "Buffers:", 0 },
        { "Cached:", files },
        { "SwapCached:", 0 },
        { "Active:", used },
        { "Inactive:", 0 },
        { "SwapTotal:", 0 },
        { "SwapFree:", 0 },
        { "Dirty:", 0 },
        { "AnonPages:", used - files },
        { "Shmem:", files },
        { "Slab:", 0 },
        { "SReclaimable:", 0 },
        { "CommitLimit:", total },
        { "Committed_AS:", used },
    };
    for (size_t i = 0; i < ARRAY_LEN(lines); i++)
        buffer_format(out, "%-14s%12" PRIu64 " kB\n", lines[i].label, lines[i].bytes / KIB);
}

/* The job's CPU time is shared evenly among its CPUs. No number falls, so the file never shrinks.
 */
static void write_stat(struct native *native, struct buffer *out)
{
    struct view *view = &native->view;
    uint64_t count = (uint64_t)CPU_COUNT(&view->cpus), ticks = (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t busy = native->boundary.usage.cpu_ms * ticks / 1000 / count;
    uint64_t passed = (clock_steady_ms() - native->born_ms) * ticks / 1000;
    view->busy_ticks = MAX(view->busy_ticks, busy);
    view->idle_ticks = MAX(view->idle_ticks, passed - MIN(passed, busy));
    buffer_format(out, "cpu  %" PRIu64 " 0 0 %" PRIu64 " 0 0 0 0 0 0\n", view->busy_ticks * count,
                  view->idle_ticks * count);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &view->cpus))
            buffer_format(out, "cpu%u %" PRIu64 " 0 0 %" PRIu64 " 0 0 0 0 0 0\n", cpu,
                          view->busy_ticks, view->idle_ticks);
    buffer_format(
        out, "intr 0\nctxt 0\nbtime %" PRIu64 "\nprocesses 0\nprocs_running 1\nprocs_blocked 0\n",
        view->boot_time);
}

/* ps computes a process's start time from this. */
static uint64_t boot_time(void)
{
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    return (clock_wall_ms() - (uint64_t)up.tv_sec * 1000 - (uint64_t)up.tv_nsec / 1000000) / 1000;
}

static void write_online(const cpu_set_t *cpus, struct buffer *out)
{
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, cpus))
            buffer_format(out, "%s%u", out->size ? "," : "", cpu);
    buffer_add_text(out, "\n");
}

/* The kernel's own paragraphs, but for those of other CPUs. */
static int write_cpuinfo(const cpu_set_t *cpus, struct buffer *out, struct error *err)
{
    AUTO_BUFFER struct buffer all = { 0 };
    if (read_file(AT_FDCWD, "/proc/cpuinfo", MOST_CPUINFO, &all) < 0)
        return error_errno(err, "read /proc/cpuinfo");
    for (const char *at = buffer_text(&all), *end; *at; at = end) {
        const char *gap = strstr(at, "\n\n"), *number = strchr(at, ':');
        end = gap ? gap + 2 : at + strlen(at);
        if (!starts_with(at, "processor") || !number ||
            CPU_ISSET(strtoul(number + 1, NULL, 10), cpus))
            buffer_add(out, at, (size_t)(end - at));
    }
    return 0;
}

/* It empties the buffer. */
static void cover(struct feed *feed, const char *path, struct buffer *content)
{
    AUTO_FREE char *source = path_join(VIEW_FOLDER, path_name(path));
    feed_bytes(feed, STEP_TEXT, source, buffer_text(content), content->size);
    feed_step(feed, (struct step_header){ .kind = STEP_BIND, .number = BIND_OVER }, path, source);
    buffer_free(content);
}

/* A VM's own kernel tells its job, so QEMU is shown the machine as it is. gVisor passes on what it
 * is shown. */
int native_lay_out_view(struct native *native, struct error *err)
{
    const struct boundary_order *order = &native->boundary.order;
    struct feed *feed = &native->boundary.feed;
    struct view *view = &native->view;
    AUTO_BUFFER struct buffer text = { 0 };
    choose_cpus(native);
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &view->cpus))
            feed_step(feed, (struct step_header){ STEP_CPU, 0, cpu, 0, 0 }, NULL, NULL);
    if (order->hosting && !order->hosting->nests)
        return 0;
    uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    view->memory =
        MIN(order->hosting ? order->hosting->job_memory : order->plan->limits.of[LIMIT_MEMORY],
            installed);
    feed_text(feed, STEP_ANSWER_CALLS, NULL, NULL);
    write_meminfo(view, 0, &text);
    cover(feed, "proc/meminfo", &text);
    if (!CPU_COUNT(&view->cpus) || order->hosting)
        return 0;
    view->boot_time = boot_time();
    write_stat(native, &text);
    cover(feed, "proc/stat", &text);
    write_online(&view->cpus, &text);
    cover(feed, "sys/devices/system/cpu/online", &text);
    /* Reading the next file is slow on a large machine, so init goes ahead meanwhile. */
    if (feed_flush(feed, err) < 0 || write_cpuinfo(&view->cpus, &text, err) < 0)
        return -1;
    cover(feed, "proc/cpuinfo", &text);
    return 0;
}

/* After a failure the job reads the last figures, which is no reason to end it. */
static void write_over(const struct view *view, const char *name, struct buffer *content)
{
    AUTO_CLOSE int fd = open_beneath(view->folder_fd, name, O_WRONLY, 0);
    if (fd >= 0)
        write_all(fd, content->data, content->size);
    buffer_free(content);
}

void native_refresh_view(struct native *native, uint64_t files)
{
    const struct view *view = &native->view;
    struct buffer text = { 0 };
    if (native->boundary.order.hosting)
        return;
    write_meminfo(view, files, &text);
    write_over(view, "meminfo", &text);
    if (!CPU_COUNT(&view->cpus))
        return;
    write_stat(native, &text);
    write_over(view, "stat", &text);
}
