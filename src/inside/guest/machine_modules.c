/* Loads the kernel's modules from the initramfs. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/units.h"
#include "inside/guest/machine.h"
#include "supervisor/boundary/vm/boot_files.h"

#define SIGNATURE_MARK "~Module signature appended~\n"

/* The modules come from the host, so a signature proves nothing, and checking one is slow. Without
 * its last byte the kernel does not see it. A kernel that insists gets the whole. */
static int insert(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END), mark = sizeof(SIGNATURE_MARK) - 1;
    char *module =
        size > mark ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (module == MAP_FAILED)
        return -1;
    bool is_signed = memcmp(module + size - mark, SIGNATURE_MARK, (size_t)mark) == 0;
    long result = syscall(SYS_init_module, module, size - is_signed, "");
    if (result < 0 && is_signed)
        result = syscall(SYS_init_module, module, size, "");
    munmap(module, (size_t)size);
    return (int)result;
}

static int load(const char *name, struct error *err)
{
    AUTO_FREE char *path = xformat(INITRAMFS_MODULES "/%s.ko", name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0; /* an earlier list had it */
    if (fd < 0 || insert(fd) < 0 || unlink(path) < 0)
        return error_errno(err, "load the guest's module %s", name);
    return 0;
}

int machine_load_modules(const char *list, struct error *err)
{
    AUTO_FREE char *path = xformat(INITRAMFS_MODULES "/%s", list);
    AUTO_BUFFER struct buffer names = { 0 };
    if (read_file(AT_FDCWD, path, 64 * KIB, &names) < 0)
        return error_errno(err, "read the guest's %s", path);
    for (char *rest = names.data, *name; (name = strsep(&rest, "\n"));)
        if (*name && load(name, err) < 0)
            return -1;
    return 0;
}
