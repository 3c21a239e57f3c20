/* A bar on the terminal, for a release that takes long enough to wonder about. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "cli/cli.h"

#define FIRST_MS 500
#define EVERY_MS 100
#define WIDTH 20
#define CLEAR_LINE "\r\033[K"

static void draw(const struct gate_progress *progress)
{
    /* A small file costs about as much as this many bytes. */
    const uint64_t per_file = 16384;
    uint64_t total = progress->total_bytes + progress->total_files * per_file;
    uint64_t percent =
        MIN(100, (progress->bytes + progress->files * per_file) * 100 / MAX(total, 1));
    char bar[WIDTH + 1] = "";
    memset(bar, '-', WIDTH);
    memset(bar, '#', percent * WIDTH / 100);
    AUTO_FREE char *line = xformat(
        CLEAR_LINE "cordon: [%s] %3" PRIu64 "%%  %" PRIu64 " of %" PRIu64 " files, %s", bar,
        percent, progress->files, progress->total_files, size_format_roughly(progress->bytes).text);
    write_all(STDERR_FILENO, line, strlen(line));
}

static void show(const struct gate_progress *progress)
{
    static uint64_t next_ms;
    static bool drawn;
    uint64_t now = clock_steady_ms();
    if (!progress) {
        write_all(STDERR_FILENO, CLEAR_LINE, drawn ? strlen(CLEAR_LINE) : 0);
        next_ms = drawn = 0;
    } else if (!next_ms) {
        next_ms = now + FIRST_MS;
    } else if (now >= next_ms) {
        draw(progress);
        drawn = true;
        next_ms = now + EVERY_MS;
    }
}

progress_shower *progress_bar(void)
{
    return isatty(STDERR_FILENO) ? show : NULL;
}
