/* A bar on the terminal, for work that takes long enough to wonder about. */
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "front/common/cli.h"

#define FIRST_MS 500
#define EVERY_MS 100
#define WIDTH 20
#define CLEAR_LINE "\r\033[K"

static uint64_t next_ms;
static bool drawn;

static bool is_due(void)
{
    uint64_t now = clock_steady_ms();
    if (!next_ms)
        next_ms = now + FIRST_MS;
    if (now < next_ms)
        return false;
    next_ms = now + EVERY_MS;
    return true;
}

/* With no total, there is no bar. */
static void draw(uint64_t done, uint64_t total, const char *text)
{
    uint64_t percent = MIN(100, done * 100 / MAX(total, 1));
    char bar[WIDTH + 1] = "";
    memset(bar, '-', WIDTH);
    memset(bar, '#', percent * WIDTH / 100);
    AUTO_FREE char *line =
        total ? xformat(CLEAR_LINE "cordon: [%s] %3" PRIu64 "%%  %s", bar, percent, text)
              : xformat(CLEAR_LINE "cordon: %s", text);
    write_all(STDERR_FILENO, line, strlen(line));
    drawn = true;
}

void progress_end(void)
{
    write_all(STDERR_FILENO, CLEAR_LINE, drawn ? strlen(CLEAR_LINE) : 0);
    next_ms = drawn = 0;
}

void progress_of_release(const struct progress *progress)
{
    /* A small file costs about as much as this many bytes. */
    const uint64_t per_file = 16384;
    if (!progress) {
        progress_end();
    } else if (is_due() && isatty(STDERR_FILENO)) {
        AUTO_FREE char *text =
            xformat("%" PRIu64 " of %" PRIu64 " files, %s", progress->files, progress->total_files,
                    size_format_roughly(progress->bytes).text);
        draw(progress->bytes + progress->files * per_file,
             progress->total_bytes + progress->total_files * per_file, text);
    }
}

static void show_image(const struct image_progress *progress)
{
    if (!is_due())
        return;
    AUTO_FREE char *text =
        xformat("%s, %s", progress->doing, size_format_roughly(progress->bytes).text);
    draw(progress->bytes, progress->total, text);
}

void progress_count(uint64_t done, uint64_t total, const char *things)
{
    if (!is_due())
        return;
    AUTO_FREE char *text = total ? xformat("%" PRIu64 " of %" PRIu64 " %s", done, total, things)
                                 : xformat("%" PRIu64 " %s", done, things);
    draw(done, total, text);
}

image_progress_shower *image_progress_bar(void)
{
    return isatty(STDERR_FILENO) ? show_image : NULL;
}
