#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "helpers/inspect/inspect.h"

ssize_t subject_read(const struct subject *subject, uint64_t offset, void *data, size_t size)
{
    if (offset >= subject->size)
        return 0;
    size = (size_t)MIN(size, subject->size - offset);
    if (subject->bytes) {
        memcpy(data, subject->bytes + offset, size);
        return (ssize_t)size;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(subject->fd, (char *)data + done, size - done,
                                               (off_t)(subject->offset + offset + done)));
        if (got <= 0)
            return -1;
        done += (size_t)got;
    }
    return (ssize_t)size;
}

const char *subject_load(const struct subject *subject, size_t most, struct buffer *storage)
{
    if (subject->size > most)
        return NULL;
    if (subject->bytes)
        return subject->bytes;
    size_t size = (size_t)subject->size;
    if (subject_read(subject, 0, buffer_reserve(storage, size), size) < 0)
        return NULL;
    buffer_commit(storage, size);
    return storage->data;
}

/* Windows opens "a.html." and "a.html " as a page. */
bool subject_named(const struct subject *subject, const char *extensions)
{
    size_t end = strlen(subject->name);
    while (end && strchr(". ", subject->name[end - 1]))
        end--;
    for (size_t length; *extensions; extensions += length + (extensions[length] == ' ')) {
        length = strcspn(extensions, " ");
        if (length <= end && strncasecmp(subject->name + end - length, extensions, length) == 0)
            return true;
    }
    return false;
}

bool subject_has(const struct subject *subject, size_t offset, const char *magic, size_t size)
{
    return offset <= subject->head_size && size <= subject->head_size - offset &&
           memcmp(subject->head + offset, magic, size) == 0;
}
