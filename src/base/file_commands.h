/* The runner's commands that work on a session's files from inside, with the job's rights:
 *
 *     file stat PATH             file mkdir PATH        file read PATH
 *     file list PATH DEPTH       file move PATH NEW     file write PATH [KEY=VALUE]...
 *     file watch PATH one|all    file remove PATH
 *
 * Paths are absolute. Each command exits with 0 or an errno. `read` prints the file, `remove`
 * nothing, and the others a frame for each entry. `write` takes the file in frames and then an
 * empty frame, without which the old file stays as it was. */
#pragma once

#include <stdint.h>
#include <sys/param.h>

#include "base/frame.h"

#define LONGEST_FILE_FRAME ((size_t)1 << 20)
/* The attributes that hold a client's own notes on a file. */
#define METADATA_PREFIX "user.e2b."
/* A file has such a name until all of it has arrived. */
#define UPLOAD_PREFIX ".cordon-upload-"

/* What `write` reads. */
static inline void frames_of_file(struct buffer *frames, const char *data, size_t size)
{
    for (size_t at = 0; at < size; at += LONGEST_FILE_FRAME)
        frame_add(frames, 0, data + at, MIN(size - at, LONGEST_FILE_FRAME));
    frame_add(frames, 0, NULL, 0);
}

/* A frame's kind. */
enum file_event {
    FILE_LISTED,
    FILE_WATCHED, /* from now on; this frame is empty */
    FILE_CREATED,
    FILE_WRITTEN,
    FILE_REMOVED,
    FILE_RENAMED,
    FILE_MODE_CHANGED,
};

/* A frame starts with this. Texts follow, each with its NUL: the event's name for the file, its
 * path, a link's target, and then each attribute's key and value. */
struct file_facts {
    uint64_t size, modified_ns;
    uint32_t mode;        /* 0 for an event whose file is gone */
    uint32_t target_mode; /* of what a link leads to; else the same */
    uint32_t user, group;
};
