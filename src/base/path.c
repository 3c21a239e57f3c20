#include "base/path.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/text.h"

static int open_resolved(int dir_fd, const char *path, int flags, mode_t mode, uint64_t resolve)
{
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC | (flags & O_PATH ? 0 : O_NOCTTY)),
        .mode = mode,
        .resolve = resolve,
    };
    return (int)syscall(SYS_openat2, dir_fd, *path ? path : ".", &how, sizeof(how));
}

int open_beneath(int dir_fd, const char *path, int flags, mode_t mode)
{
    return open_resolved(dir_fd, path, flags, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

int open_in_root(int root_fd, const char *path, int flags)
{
    int fd = -1;
    /* EAGAIN: something was renamed or mounted meanwhile, anywhere on the machine. */
    for (int tries = 0; fd < 0 && tries < 1000 && (!tries || errno == EAGAIN); tries++)
        fd = open_resolved(root_fd, path, flags, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
    return fd;
}

int open_canonical(const char *path, int flags)
{
    return open_resolved(AT_FDCWD, path, flags, 0, RESOLVE_NO_SYMLINKS);
}

int make_folders_beneath(int dir_fd, const char *path, mode_t mode)
{
    int whole = open_beneath(dir_fd, path, O_PATH | O_DIRECTORY, 0);
    if (whole >= 0 || errno != ENOENT)
        return whole;
    AUTO_FREE char *parts = xstrdup(path);
    AUTO_CLOSE int folder = -1;
    char *rest = NULL;
    for (char *part = strtok_r(parts, "/", &rest); part; part = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int parent = take_fd(&folder);
        int at = parent < 0 ? dir_fd : parent;
        if (mkdirat(at, part, mode) < 0 && errno != EEXIST)
            return -1;
        folder = open_beneath(at, part, O_PATH | O_DIRECTORY, 0);
        if (folder < 0)
            return -1;
    }
    return take_fd(&folder);
}

int make_folders(const char *path, mode_t mode)
{
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    AUTO_FREE char *parent = path_parent(path);
    if (errno != ENOENT || !*parent || make_folders(parent, mode) < 0)
        return -1;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -1;
}

const char *path_below(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    if (strncmp(path, folder, length) != 0)
        return NULL;
    if (length == 0 || folder[length - 1] == '/' || !path[length])
        return path + length;
    return path[length] == '/' ? path + length + 1 : NULL;
}

bool path_within(const char *path, const char *folder)
{
    return path_below(path, folder) != NULL;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return xstrndup(path, !slash ? 0 : slash == path ? 1 : (size_t)(slash - path));
}

char *path_join(const char *folder, const char *name)
{
    size_t first = strlen(folder), second = strlen(name);
    char *path = xrealloc(NULL, first + second + 2, 1), *end = mempcpy(path, folder, first);
    if (first && second && folder[first - 1] != '/')
        *end++ = '/';
    memcpy(end, name, second + 1);
    return path;
}

char *path_normal(const char *path)
{
    char *normal = xcalloc(strlen(path) + 1, 1), *start = normal;
    if (*path == '/')
        *start++ = '/';
    char *end = start;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && path[0] == '.' && path[1] == '.') {
            if (end == start) {
                free(normal);
                return NULL;
            }
            char *slash = memrchr(start, '/', (size_t)(end - start));
            end = slash ? slash : start;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            if (end > start)
                *end++ = '/';
            end = mempcpy(end, path, length);
        }
    }
    *end = '\0';
    return normal;
}

static const char *next_part(const char *path)
{
    path += strcspn(path, "/");
    return path + strspn(path, "/");
}

/* fnmatch() has no \xNN, so each becomes that byte with a backslash before it. */
static void decode_bytes(const char *pattern, size_t length, char *decoded)
{
    for (const char *end = pattern + length; pattern < end;) {
        bool is_escape = *pattern == '\\' && pattern + 1 < end;
        *decoded++ = *pattern++;
        if (is_escape && *pattern == 'x' && isxdigit((unsigned char)pattern[1]) &&
            isxdigit((unsigned char)pattern[2])) {
            *decoded++ = (char)strtol((char[]){ pattern[1], pattern[2], '\0' }, NULL, 16);
            pattern += 3;
        } else if (is_escape) {
            *decoded++ = *pattern++;
        }
    }
    *decoded = '\0';
}

static bool part_matches(const char *pattern, const char *path)
{
    char wanted[4 * NAME_MAX + 1], name[NAME_MAX + 1];
    size_t wanted_length = strcspn(pattern, "/"), name_length = strcspn(path, "/");
    if (wanted_length >= sizeof(wanted) || name_length >= sizeof(name))
        return false;
    decode_bytes(pattern, wanted_length, wanted);
    *(char *)mempcpy(name, path, name_length) = '\0';
    return fnmatch(wanted, name, 0) == 0;
}

/* Going back only to the latest `**` keeps the time at parts x parts, whatever the pattern. */
bool glob_matches(const char *pattern, const char *path)
{
    bool anchored = *pattern == '/' || *next_part(pattern) || strncmp(pattern, "./", 2) == 0;
    while (*pattern == '/' || strncmp(pattern, "./", 2) == 0)
        pattern = next_part(pattern);
    const char *retry_pattern = anchored ? NULL : pattern, *retry_path = path;
    while (*pattern) {
        if (strncmp(pattern, "**", 2) == 0 && (pattern[2] == '/' || !pattern[2])) {
            retry_pattern = pattern = next_part(pattern);
            retry_path = path;
            if (!*pattern)
                return *path != '\0';
        } else if (*path && part_matches(pattern, path)) {
            pattern = next_part(pattern);
            path = next_part(path);
        } else if (retry_pattern && *retry_path) {
            pattern = retry_pattern;
            path = retry_path = next_part(retry_path);
        } else {
            return false;
        }
    }
    return true;
}

bool any_glob_matches(const struct strings *patterns, const char *path)
{
    VECTOR_EACH (pattern, patterns)
        if (glob_matches(*pattern, path))
            return true;
    return false;
}

char *glob_for_path(const char *path)
{
    struct buffer glob = { 0 };
    /* A flag's leading /workspace is taken for the top, so a folder of that name is said twice. */
    buffer_add_text(&glob, starts_with(path, "workspace/") ? "/workspace/" : "/");
    for (size_t size = strlen(path), at = 0; at < size;) {
        uint32_t character;
        int length = utf8_decode(path + at, size - at, &character);
        if (length <= 0 || character_hides(character)) {
            buffer_format(&glob, "\\x%02x", (unsigned char)path[at++]);
            continue;
        }
        if (strchr("*?[\\", path[at]))
            buffer_add_text(&glob, "\\");
        buffer_add(&glob, path + at, (size_t)length);
        at += (size_t)length;
    }
    return buffer_take(&glob);
}
