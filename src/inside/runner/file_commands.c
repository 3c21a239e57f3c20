#include "base/file_commands.h"

#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/frame.h"
#include "base/path.h"
#include "base/text.h"
#include "inside/runner/runner.h"

#define MOST_LINKS 40
#define BLOCK ((size_t)256 << 10)
#define OPEN_FOLDERS 32
#define LONGEST_METADATA 8192

static void add_word(struct buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text) + 1);
}

static void add_metadata(const char *path, struct buffer *out)
{
    char names[LONGEST_METADATA], value[LONGEST_METADATA];
    ssize_t size = listxattr(path, names, sizeof(names));
    for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1) {
        ssize_t length = starts_with(names + at, METADATA_PREFIX)
                             ? getxattr(path, names + at, value, sizeof(value) - 1)
                             : -1;
        if (length < 0)
            continue;
        value[length] = '\0';
        add_word(out, names + at + strlen(METADATA_PREFIX));
        add_word(out, value);
    }
}

int file_tell(const char *path, enum file_event event, const char *name)
{
    struct stat own = { 0 }, target;
    if (event != FILE_REMOVED && event != FILE_RENAMED && lstat(path, &own) < 0 && !name)
        return -1;
    char link[PATH_MAX] = "";
    bool is_link = S_ISLNK(own.st_mode);
    bool resolves = is_link && realpath(path, link) && stat(link, &target) == 0;
    ssize_t length = is_link && !resolves ? readlink(path, link, sizeof(link) - 1) : -1;
    if (length >= 0)
        link[length] = '\0';
    struct file_facts facts = { (uint64_t)own.st_size,
                                modified_ns(&own),
                                own.st_mode,
                                resolves ? target.st_mode : own.st_mode,
                                own.st_uid,
                                own.st_gid };
    AUTO_BUFFER struct buffer entry = { 0 }, frame = { 0 };
    buffer_add(&entry, &facts, sizeof(facts));
    add_word(&entry, name ? name : "");
    add_word(&entry, path);
    add_word(&entry, link);
    add_metadata(path, &entry);
    frame_add(&frame, (uint8_t)event, entry.data, entry.size);
    return write_all(STDOUT_FILENO, frame.data, frame.size);
}

static int tell(const char *path)
{
    return file_tell(path, FILE_LISTED, NULL);
}

/* An entry that has gone meanwhile, or a folder below that is closed, does not spoil the rest. */
static int list(const char *path, long depth)
{
    AUTO_STRINGS struct strings names = { 0 };
    {
        AUTO_CLOSEDIR DIR *folder = opendir(path);
        if (!folder)
            return -1;
        for (struct dirent *entry; (entry = folder_next(folder));)
            strings_add(&names, entry->d_name);
    }
    strings_sort(&names);
    VECTOR_EACH (name, &names) {
        struct stat status;
        AUTO_FREE char *inner = path_join(path, *name);
        if (tell(inner) == 0 && depth > 1 && lstat(inner, &status) == 0 && S_ISDIR(status.st_mode))
            list(inner, depth - 1);
    }
    return 0;
}

static int make_parent(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return make_folders(parent, 0755);
}

static int make_folder(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return make_folders(path, 0755) < 0 ? -1 : tell(path);
    errno = S_ISDIR(status.st_mode) ? EEXIST : ENOTDIR;
    return -1;
}

/* /tmp and the home folder are different mounts, between which only mv can move a whole tree. */
static int move(const char *path, const char *to)
{
    struct stat status;
    if (lstat(path, &status) < 0 || make_parent(to) < 0)
        return -1;
    if (rename(path, to) == 0)
        return tell(to);
    if (errno == EXDEV)
        execl("/bin/sh", "sh", "-c",
              "mv -fT -- \"$1\" \"$2\" && exec \"$0\" file stat \"$2\"; exit 18", RUNNER_PATH, path,
              to, NULL);
    return -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

static int remove_all(const char *path)
{
    return nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT ? -1
                                                                                               : 0;
}

static int need_regular(const struct stat *status)
{
    errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status->st_mode) ? 0 : -1;
}

static int read_out(const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0 || need_regular(&status) < 0)
        return -1;
    AUTO_FREE char *block = xcalloc(1, BLOCK);
    ssize_t got;
    while ((got = read(fd, block, BLOCK)) > 0)
        if (write_all(STDOUT_FILENO, block, (size_t)got) < 0)
            return -1;
    return got < 0 ? -1 : 0;
}

static int receive(int fd)
{
    AUTO_BUFFER struct buffer in = { 0 };
    for (ssize_t got; (got = read(STDIN_FILENO, buffer_reserve(&in, BLOCK), BLOCK)) > 0;) {
        buffer_commit(&in, (size_t)got);
        size_t offset = 0;
        for (struct frame frame; frame_next(&in, &offset, LONGEST_FILE_FRAME, &frame) > 0;) {
            if (!frame.size)
                return 0;
            if (write_all(fd, frame.data, frame.size) < 0)
                return -1;
        }
        buffer_drop(&in, offset);
    }
    errno = ECANCELED;
    return -1;
}

static int set_metadata(int fd, char **pairs)
{
    for (; *pairs; pairs++) {
        size_t length = strcspn(*pairs, "=");
        const char *value = *pairs + length + ((*pairs)[length] != '\0');
        AUTO_FREE char *name = xformat(METADATA_PREFIX "%.*s", (int)length, *pairs);
        if (fsetxattr(fd, name, value, strlen(value), 0) < 0)
            return -1;
    }
    return 0;
}

/* The last one may lead to a file that is yet to be made. */
static char *follow_links(const char *given)
{
    char *path = xstrdup(given);
    for (int links = 0; links < MOST_LINKS; links++) {
        char target[PATH_MAX] = "";
        if (readlink(path, target, sizeof(target) - 1) < 0)
            return path;
        AUTO_FREE char *link = path, *parent = path_parent(link);
        path = *target == '/' ? xstrdup(target) : path_join(parent, target);
    }
    free(path);
    errno = ELOOP;
    return NULL;
}

/* Setting only the time of its last change tells whoever watches that the file was written. */
static int write_in(const char *given, char **metadata)
{
    AUTO_FREE char *path = follow_links(given);
    struct stat old = { .st_mode = S_IFREG | 0644 };
    if (!path)
        return -1;
    if (stat(path, &old) == 0 ? need_regular(&old) < 0 || access(path, W_OK) < 0
                              : make_parent(path) < 0)
        return -1;
    AUTO_FREE char *parent = path_parent(path), *draft = path_join(parent, UPLOAD_PREFIX "XXXXXX");
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return -1;
    if (set_metadata(fd, metadata) == 0 && receive(fd) == 0 &&
        fchmod(fd, old.st_mode & 0777) == 0 && rename(draft, path) == 0)
        return futimens(fd, (const struct timespec[]){ { 0, UTIME_OMIT }, { 0, UTIME_NOW } }) < 0
                   ? -1
                   : tell(given);
    int failure = errno;
    unlink(draft);
    errno = failure;
    return -1;
}

static int carry_out(const char *verb, const char *path, char **more)
{
    if (strcmp(verb, "stat") == 0)
        return tell(path);
    if (strcmp(verb, "list") == 0 && *more)
        return list(path, strtol(*more, NULL, 10));
    if (strcmp(verb, "mkdir") == 0)
        return make_folder(path);
    if (strcmp(verb, "move") == 0 && *more)
        return move(path, *more);
    if (strcmp(verb, "remove") == 0)
        return remove_all(path);
    if (strcmp(verb, "read") == 0)
        return read_out(path);
    if (strcmp(verb, "write") == 0)
        return write_in(path, more);
    if (strcmp(verb, "watch") == 0 && *more)
        return file_watch(path, strcmp(*more, "all") == 0);
    errno = EINVAL;
    return -1;
}

int file_command(char **words)
{
    return carry_out(words[0], words[1], words + 2) == 0 ? 0 : errno ? errno : EIO;
}
