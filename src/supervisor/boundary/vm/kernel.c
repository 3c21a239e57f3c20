#include "supervisor/boundary/vm/kernel.h"

#include <string.h>

#include "base/fd.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"

#define VARIABLE "CORDON_VM_KERNEL"
#define OR_NAME_ONE                                                                                \
    ", which needs no root, or unpack a package such as Debian's linux-image-cloud-amd64 and "     \
    "set " VARIABLE " to its boot/vmlinuz-*"

/* From the x86 boot protocol. */
#define SECTOR 512
#define AT_MAGIC 0x202
#define AT_VERSION_TEXT 0x20e
#define HEADER_SIZE 0x250

static char *read_release(const char *path, struct error *err)
{
    uint8_t header[HEADER_SIZE];
    char version[65] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        error_errno(err, "read %s", path);
        return NULL;
    }
    if (pread(fd, header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header + AT_MAGIC, "HdrS", 4) != 0 ||
        pread(fd, version, sizeof(version) - 1,
              (header[AT_VERSION_TEXT] | header[AT_VERSION_TEXT + 1] << 8) + SECTOR) <= 0) {
        error_set(err, "%s is not a Linux kernel for x86 (a bzImage)", path);
        return NULL;
    }
    return xstrndup(version, strcspn(version, " /"));
}

static char *find_modules(const char *path, const char *release)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_STRINGS struct strings places = { 0 };
    strings_take(&places, xformat("%s/../lib/modules/%s", folder, release));
    strings_take(&places, xformat("%s/../usr/lib/modules/%s", folder, release));
    strings_take(&places, xformat("/lib/modules/%s", release));
    VECTOR_EACH (place, &places) {
        AUTO_FREE char *list = path_join(*place, "modules.order");
        if (access(list, R_OK) == 0)
            return realpath(*place, NULL);
    }
    return NULL;
}

static int adopt(struct kernel *kernel, const char *path, struct error *err)
{
    kernel_free(kernel);
    if (!(kernel->path = realpath(path, NULL)))
        return error_errno(err, "find %s", path);
    if (!(kernel->release = read_release(kernel->path, err)))
        return -1;
    char *rest;
    long major = strtol(kernel->release, &rest, 10), minor = *rest ? strtol(rest + 1, NULL, 10) : 0;
    if (major < 5 || (major == 5 && minor < 15))
        return error_set(err, "%s is Linux %s, and cordon needs 5.15", path, kernel->release);
    if (!(kernel->modules = find_modules(kernel->path, kernel->release)))
        return error_set(err, "%s has no modules in ../lib/modules/%s", path, kernel->release);
    return 0;
}

/* Kernels that are made for guests come first, since they boot sooner. Then newer before older. */
static int compare_merit(const void *first, const void *second)
{
    const char *one = *(char *const *)first, *other = *(char *const *)second;
    int for_guests = !!strstr(path_name(other), "-cloud") - !!strstr(path_name(one), "-cloud");
    return for_guests ? for_guests : strverscmp(other, one);
}

static void add_candidates(struct strings *paths, const char *folder)
{
    size_t before = paths->count;
    AUTO_CLOSEDIR DIR *listing = folder_open(AT_FDCWD, folder);
    for (struct dirent *entry; listing && (entry = folder_next(listing));)
        if (starts_with(entry->d_name, "vmlinuz-"))
            strings_take(paths, path_join(folder, entry->d_name));
    if (paths->count > before)
        qsort(paths->items + before, paths->count - before, sizeof(char *), compare_merit);
}

static int search(struct kernel *kernel, struct error *err)
{
    AUTO_STRINGS struct strings paths = { 0 };
    struct error flaw;
    AUTO_FREE char *own = helper_path("kernel/boot", &flaw);
    if (own)
        add_candidates(&paths, own);
    AUTO_FREE char *state = state_path(&flaw);
    AUTO_FREE char *users = state ? path_join(state, "kernel/boot") : NULL;
    if (users)
        add_candidates(&paths, users);
    add_candidates(&paths, "/boot");
    error_set(&flaw, "/boot has none");
    VECTOR_EACH (path, &paths)
        if (adopt(kernel, *path, &flaw) == 0)
            return 0;
    return error_set(err, "found no kernel for the guest: %s", flaw.text);
}

/* An installed cordon has no Makefile, and its own folder is not the user's to write. */
static int advise(struct error *err)
{
    struct error unused;
    AUTO_FREE char *found = helper_path("vm-kernel", &unused), *state = state_path(&unused);
    AUTO_FREE char *script = found ? realpath(found, NULL) : NULL;
    if (!script || !state)
        return error_advise(err, "run `make vm-kernel` in cordon's source folder" OR_NAME_ONE);
    AUTO_FREE char *command = shell_quote(script), *folder = shell_quote(state);
    return error_advise(err, "run `%s %s`" OR_NAME_ONE, command, folder);
}

int kernel_find(struct kernel *kernel, struct error *err)
{
    const char *named = getenv(VARIABLE);
    if (!named || !*named)
        return search(kernel, err) < 0 ? advise(err) : 0;
    if (adopt(kernel, named, err) == 0)
        return 0;
    error_context(err, VARIABLE);
    return advise(err);
}

void kernel_free(struct kernel *kernel)
{
    free(kernel->path);
    free(kernel->release);
    free(kernel->modules);
    *kernel = (struct kernel){ 0 };
}
