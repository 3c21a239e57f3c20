#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/units.h"
#include "supervisor/record/log_files.h"

#define SEGMENTS_KEPT 8
#define DEFAULT_SIZE (64 * MIB)
#define LEAST_SIZE (16 * KIB)

static uint64_t segment_size(void)
{
    const char *given = getenv("CORDON_LOG_SIZE");
    uint64_t size = DEFAULT_SIZE;
    struct error ignored;
    if (given && amount_parse(given, UNIT_BYTES, &size, &ignored) < 0)
        size = DEFAULT_SIZE;
    return MAX(size, LEAST_SIZE) / SEGMENTS_KEPT;
}

static int open_segment(const struct log_files *files)
{
    return openat(files->folder_fd, log_segment_name(files->head.segment).text,
                  O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/* After a crash: whole lines past the head are entries, and a part of one is dropped. A segment
 * that is shorter than the head says has lost some, which stays in the chain for the check to find.
 */
static int catch_up(struct log_head *head, int fd)
{
    struct stat status;
    AUTO_BUFFER struct buffer rest = { 0 };
    if (fstat(fd, &status) < 0)
        return -1;
    uint64_t size = (uint64_t)status.st_size;
    if (size == head->size)
        return 0;
    char end = '\n';
    if (size < head->size) {
        bool cut = size && pread(fd, &end, 1, (off_t)size - 1) == 1 && end != '\n';
        head->size = size + cut;
        return cut ? write_all(fd, "\n", 1) : 0;
    }
    if (head->size && (pread(fd, &end, 1, (off_t)head->size - 1) != 1 || end != '\n')) {
        /* An edit has moved the entries. */
        head->size = size;
        return 0;
    }
    if (lseek(fd, (off_t)head->size, SEEK_SET) < 0 || read_all(fd, GIB, &rest) < 0)
        return -1;
    const char *line = rest.data, *stop = rest.data + rest.size;
    for (const char *newline; (newline = memchr(line, '\n', (size_t)(stop - line)));
         line = newline + 1) {
        head->hash = digest_of(line, (size_t)(newline + 1 - line));
        head->last++;
    }
    head->size += (uint64_t)(line - rest.data);
    return ftruncate(fd, (off_t)head->size);
}

/* The head moves first, so that a crash leaves a segment too many and never one too few. */
static int turn_segment(struct log_files *files)
{
    struct log_segments segments = log_list_segments(files);
    AUTO_FREE uint64_t *items = segments.items;
    size_t dropped = segments.count - MIN(segments.count, SEGMENTS_KEPT - 1);
    files->head.first = dropped ? MAX(files->head.first, items[dropped]) : files->head.first;
    files->head.segment = files->head.last + 1;
    files->head.size = 0;
    if (log_head_write(files) < 0)
        return -1;
    for (size_t i = 0; i < dropped; i++)
        unlinkat(files->folder_fd, log_segment_name(items[i]).text, 0);
    return 0;
}

static int append(struct log_files *files, const char *action, json_t *details, bool durable)
{
    struct log_head *head = &files->head;
    AUTO_CLOSE int fd = open_segment(files);
    if (fd < 0 || catch_up(head, fd) < 0)
        return -1;
    json_auto_t *entry = json_pack(
        "{ss sI ss ss sI sO ss}", "schema", LOG_SCHEMA, "seq", (json_int_t)head->last + 1, "time",
        clock_timestamp(clock_wall_ms()).text, "action", action, "uid", (json_int_t)geteuid(),
        "details", details, "previous", digest_hex(head->hash).text);
    AUTO_BUFFER struct buffer line = { 0 };
    json_write_line(entry, &line);
    if (head->size && head->size + line.size > segment_size()) {
        close_fd(&fd);
        if (turn_segment(files) < 0 || (fd = open_segment(files)) < 0)
            return -1;
    }
    if (write_all(fd, line.data, line.size) < 0 || (durable && fdatasync(fd) < 0))
        return -1;
    head->size += line.size;
    head->last++;
    head->hash = digest_of(line.data, line.size);
    return log_head_write(files) < 0 || (durable && fdatasync(files->head_fd) < 0) ? -1 : 0;
}

/* Without a head, entries could be missing at either end, and the log says so from then on. */
static int make_head(struct log_files *files)
{
    struct log_segments segments = log_list_segments(files);
    AUTO_FREE uint64_t *items = segments.items;
    uint64_t newest = items ? items[segments.count - 1] : 1;
    files->head = (struct log_head){ items ? items[0] : 1, newest, 0, newest - 1 };
    json_auto_t *nothing = json_object();
    return items ? append(files, LOG_REBUILT, nothing, true) : log_head_write(files);
}

static int add(const struct state *state, const char *action, json_t *details, bool durable,
               struct error *err)
{
    json_auto_t *owned = details;
    AUTO_LOG_FILES struct log_files files;
    if (log_files_open(state, &files, err) < 0)
        return -1;
    if ((files.head_is_sound || make_head(&files) == 0) &&
        append(&files, action, owned, durable) == 0)
        return 0;
    error_errno(err, "add to the action log");
    return state_advise(state, err);
}

int log_add(const struct state *state, const char *action, json_t *details, struct error *err)
{
    return add(state, action, details, true, err);
}

int log_add_quickly(const struct state *state, const char *action, json_t *details,
                    struct error *err)
{
    return add(state, action, details, false, err);
}

int log_add_job(const struct state *state, const json_t *record, const char *text, size_t size,
                struct error *err)
{
    json_int_t counts[2] = { 0 };
    size_t index;
    const json_t *output, *outcome = json_object_get(record, "outcome");
    json_array_foreach (json_object_get(record, "outputs"), index, output)
        counts[json_field_is(output, "verdict", "released")]++;
    const json_t *omitted = json_object_get(record, "outputs_omitted");
    counts[0] += json_count(omitted, "held");
    counts[1] += json_count(omitted, "released");
    json_t *details = json_pack(
        "{sO? sO? sO? sO? sO? sI sI sO? ss}", "job", json_object_get(record, "id"), "profile",
        json_object_get(json_object_get(record, "profile"), "name"), "plan_digest",
        json_object_get(record, "plan_digest"), "status", json_object_get(outcome, "status"),
        "exit_code", json_object_get(outcome, "exit_code"), "released", counts[1], "held",
        counts[0], "cleanup", json_object_get(json_object_get(record, "cleanup"), "verdict"),
        "record_sha256", digest_hex(digest_of(text, size)).text);
    return log_add_quickly(state, "job", details, err);
}

int log_keep_in(const struct state *state, int folder_fd, struct error *err)
{
    AUTO_LOG_FILES struct log_files files;
    if (log_files_open(state, &files, err) < 0)
        return -1;
    struct log_segments segments = log_list_segments(&files);
    AUTO_FREE uint64_t *items = segments.items;
    VECTOR_EACH (first, &segments) {
        struct segment_name name = log_segment_name(*first);
        if (linkat(files.folder_fd, name.text, folder_fd, name.text, 0) < 0)
            return error_errno(err, "keep the action log");
    }
    return 0;
}
