#include "supervisor/boundary/vm/kernel.h"

#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/host/places.h"
#include "base/host/tool.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/boundary/guest/cache.h"
#include "supervisor/boundary/vm/elf.h"

#define VARIABLE "CORDON_VM_KERNEL"
#define OR_NAME_ONE                                                                                \
    ", which needs no root, or unpack a package such as Debian's linux-image-cloud-amd64 and "     \
    "set " VARIABLE " to its boot/vmlinuz-*"
#define MOST_KERNEL (256 * MIB)

/* From the x86 boot protocol. */
#define SECTOR 512
#define AT_SETUP_SECTORS 0x1f1
#define AT_MAGIC 0x202
#define AT_VERSION_TEXT 0x20e
#define AT_PAYLOAD_OFFSET 0x248
#define AT_PAYLOAD_SIZE 0x24c
#define HEADER_SIZE 0x250

static size_t number_at(const char *header, size_t offset, size_t size)
{
    size_t value = 0;
    while (size--)
        value = value << 8 | (uint8_t)header[offset + size];
    return value;
}

static char *read_release(const char *path, struct error *err)
{
    char header[HEADER_SIZE], version[65] = "";
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        error_errno(err, "read %s", path);
        return NULL;
    }
    if (pread(fd, header, sizeof(header), 0) != sizeof(header) ||
        memcmp(header + AT_MAGIC, "HdrS", 4) != 0 ||
        pread(fd, version, sizeof(version) - 1,
              (off_t)number_at(header, AT_VERSION_TEXT, 2) + SECTOR) <= 0) {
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

/* A kernel that is made for guests boots sooner. Then the newest. */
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

/* The compressed ELF file in a bzImage. Its length follows it, which only gzip takes as its own. */
static void copy_payload(const struct buffer *image, struct buffer *payload)
{
    if (image->size < HEADER_SIZE)
        return;
    size_t start = (number_at(image->data, AT_SETUP_SECTORS, 1) + 1) * SECTOR +
                   number_at(image->data, AT_PAYLOAD_OFFSET, 4);
    size_t size = number_at(image->data, AT_PAYLOAD_SIZE, 4);
    if (size > 4 && start + size <= image->size)
        buffer_add(payload, image->data + start, image->data[start] == 0x1f ? size : size - 4);
}

/* A kernel that unpacks itself under emulation takes half as long again to boot, but it boots. */
static int build(const void *context, int fd, const char *path, struct error *err)
{
    const struct kernel *kernel = context;
    AUTO_BUFFER struct buffer image = { 0 }, payload = { 0 };
    if (read_file(AT_FDCWD, kernel->path, MOST_KERNEL, &image) < 0)
        return error_errno(err, "read %s", kernel->path);
    copy_payload(&image, &payload);
    struct error flaw;
    if (tool_decompress(&payload, &flaw) < 0 && flaw.number != ENOENT)
        return error_set(err, "%s: %s", kernel->path, flaw.text);
    const struct buffer *chosen = elf_has_pvh_entry(&payload) ? &payload : &image;
    return write_all(fd, chosen->data, chosen->size) < 0 ? error_errno(err, "write %s", path) : 0;
}

char *kernel_provide(const struct kernel *kernel, const struct state *state, struct error *err)
{
    struct hasher key;
    hasher_start(&key);
    if (cache_key_add_file(&key, kernel->path, err) < 0)
        return NULL;
    struct cache_recipe recipe = { "kernel", hasher_digest(&key), build, kernel };
    return cache_provide(state, &recipe, err);
}

void kernel_free(struct kernel *kernel)
{
    free(kernel->path);
    free(kernel->release);
    free(kernel->modules);
    *kernel = (struct kernel){ 0 };
}
