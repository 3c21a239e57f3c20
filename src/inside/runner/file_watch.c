/* "file watch": a folder's changes, as inotify reports them. */
#include <errno.h>
#include <sys/inotify.h>

#include "base/fd.h"
#include "base/frame.h"
#include "base/path.h"
#include "base/text.h"
#include "inside/runner/runner.h"

#define CHANGES (IN_CREATE | IN_MOVED_TO | IN_MODIFY | IN_DELETE | IN_MOVED_FROM | IN_ATTRIB)

struct watched_folder {
    int number;
    char *name; /* relative to the top one */
};

struct watch {
    int fd;
    const char *top;
    bool is_recursive;
    VECTOR(struct watched_folder) folders;
};

static struct watched_folder *find(const struct watch *watch, int number)
{
    VECTOR_EACH (folder, &watch->folders)
        if (folder->number == number)
            return folder;
    return NULL;
}

/* What a new folder holds already was made before the watch on it, so it is told here. */
static int add(struct watch *watch, const char *name, bool is_new)
{
    AUTO_FREE char *path = path_join(watch->top, name);
    int number = inotify_add_watch(
        watch->fd, path, CHANGES | IN_ONLYDIR | IN_EXCL_UNLINK | (*name ? IN_DONT_FOLLOW : 0));
    if (number < 0)
        return *name && errno != ENOSPC ? 0 : -1;
    struct watched_folder *known = find(watch, number);
    if (known)
        free(known->name);
    *(known ? known : VECTOR_ADD(&watch->folders)) =
        (struct watched_folder){ number, xstrdup(name) };
    AUTO_CLOSEDIR DIR *folder = watch->is_recursive ? opendir(path) : NULL;
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        AUTO_FREE char *inner = path_join(name, entry->d_name),
                       *whole = path_join(watch->top, inner);
        bool may_be_folder = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
        if ((is_new && !starts_with(entry->d_name, UPLOAD_PREFIX) &&
             file_tell(whole, FILE_CREATED, inner) < 0) ||
            (may_be_folder && add(watch, inner, is_new) < 0))
            return -1;
    }
    return 0;
}

static enum file_event kind_of(uint32_t mask)
{
    return mask & (IN_CREATE | IN_MOVED_TO) ? FILE_CREATED
           : mask & IN_MODIFY               ? FILE_WRITTEN
           : mask & IN_DELETE               ? FILE_REMOVED
           : mask & IN_MOVED_FROM           ? FILE_RENAMED
                                            : FILE_MODE_CHANGED;
}

static int take(struct watch *watch, const struct inotify_event *event)
{
    struct watched_folder *folder = find(watch, event->wd);
    if (event->mask & IN_Q_OVERFLOW) {
        errno = EOVERFLOW;
        return -1;
    }
    if (folder && event->mask & IN_IGNORED) {
        free(folder->name);
        *folder = watch->folders.items[--watch->folders.count];
        return 0;
    }
    if (!folder || !event->len || starts_with(event->name, UPLOAD_PREFIX))
        return 0;
    AUTO_FREE char *name = path_join(folder->name, event->name),
                   *path = path_join(watch->top, name);
    enum file_event kind = kind_of(event->mask);
    if (file_tell(path, kind, name) < 0)
        return -1;
    return watch->is_recursive && kind == FILE_CREATED && event->mask & IN_ISDIR
               ? add(watch, name, event->mask & IN_CREATE)
               : 0;
}

int file_watch(const char *folder, bool is_recursive)
{
    static struct watch watch;
    static char events[65536] __attribute__((aligned(__alignof__(struct inotify_event))));
    watch = (struct watch){ inotify_init1(IN_CLOEXEC), folder, is_recursive };
    AUTO_BUFFER struct buffer begun = { 0 };
    frame_add(&begun, FILE_WATCHED, NULL, 0);
    if (watch.fd < 0 || add(&watch, "", false) < 0 ||
        write_all(STDOUT_FILENO, begun.data, begun.size) < 0)
        return -1;
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(read(watch.fd, events, sizeof(events)))) > 0;) {
        for (const char *at = events; at < events + got;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            if (take(&watch, event) < 0)
                return -1;
            at += sizeof(*event) + event->len;
        }
    }
    return -1;
}
