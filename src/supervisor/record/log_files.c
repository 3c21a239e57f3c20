#include "supervisor/record/log_files.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "base/fd.h"

/* One write of one size within a page, so it is there whole or not at all. */
#define HEAD_SIZE 256

static bool read_head(int fd, struct log_head *head)
{
    char text[HEAD_SIZE];
    json_auto_t *fields =
        pread(fd, text, sizeof(text), 0) == HEAD_SIZE ? json_loadb(text, HEAD_SIZE, 0, NULL) : NULL;
    const char *schema, *hash;
    json_int_t first, segment, size, last;
    if (json_unpack(fields, "{ss sI sI sI sI ss}", "schema", &schema, "first", &first, "segment",
                    &segment, "size", &size, "last", &last, "hash", &hash) < 0)
        return false;
    *head = (struct log_head){ (uint64_t)first, (uint64_t)segment, (uint64_t)size, (uint64_t)last };
    return strcmp(schema, LOG_SCHEMA) == 0 && first > 0 && segment >= first && size >= 0 &&
           last >= 0 && digest_parse_hex(hash, &head->hash);
}

int log_head_write(const struct log_files *files)
{
    const struct log_head *head = &files->head;
    char text[HEAD_SIZE + 1];
    int length =
        snprintf(text, sizeof(text),
                 "{\"schema\":\"" LOG_SCHEMA "\",\"first\":%" PRIu64 ",\"segment\":%" PRIu64
                 ",\"size\":%" PRIu64 ",\"last\":%" PRIu64 ",\"hash\":\"%s\"}",
                 head->first, head->segment, head->size, head->last, digest_hex(head->hash).text);
    memset(text + length, ' ', (size_t)(HEAD_SIZE - length));
    text[HEAD_SIZE - 1] = '\n';
    return pwrite(files->head_fd, text, HEAD_SIZE, 0) == HEAD_SIZE ? 0 : -1;
}

int log_files_open(const struct state *state, struct log_files *files, struct error *err)
{
    *files = (struct log_files){ state_folder(state, "log", err), -1 };
    if (files->folder_fd < 0)
        return -1;
    files->head_fd =
        openat(files->folder_fd, "head", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (files->head_fd < 0 || TEMP_FAILURE_RETRY(flock(files->head_fd, LOCK_EX)) < 0)
        return error_errno(err, "open the action log in %s", state->path);
    files->head_is_sound = read_head(files->head_fd, &files->head);
    return 0;
}

void log_files_close(struct log_files *files)
{
    close_fd(&files->head_fd);
    close_fd(&files->folder_fd);
}

struct segment_name log_segment_name(uint64_t first)
{
    struct segment_name name;
    snprintf(name.text, sizeof(name.text), "%012" PRIu64 ".jsonl", first);
    return name;
}

static int by_number(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

struct log_segments log_list_segments(const struct log_files *files)
{
    struct log_segments segments = { 0 };
    AUTO_CLOSEDIR DIR *folder = folder_open(files->folder_fd, ".");
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        uint64_t first = strtoull(entry->d_name, NULL, 10);
        if (first && first <= INT64_MAX && strcmp(entry->d_name, log_segment_name(first).text) == 0)
            *VECTOR_ADD(&segments) = first;
    }
    VECTOR_SORT(&segments, by_number);
    return segments;
}
