/* Loads the kernel's modules from the initramfs. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/fd.h"
#include "base/units.h"
#include "boundary/guest/machine_parts.h"
#include "boundary/vm/initramfs.h"

static int load(const char *name, struct error *err)
{
    AUTO_FREE char *path = xformat(INITRAMFS_MODULES "/%s.ko", name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return 0; /* an earlier list had it */
    if (fd < 0 || syscall(SYS_finit_module, fd, "", 0) < 0 || unlink(path) < 0)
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
