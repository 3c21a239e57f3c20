/* cordon-compat.so, which every dynamically linked program of a job loads on an older gVisor. That
 * refuses AT_NO_AUTOMOUNT, so ls and stat of coreutils 9 fail on any file. Nothing there is ever
 * mounted on demand, so the flag can go. It is linked against no libc, to fit any image's. */
#include <asm/ioctls.h>
#include <linux/fcntl.h>
#include <sys/syscall.h>

long syscall(long number, ...);
int statx(int folder, const char *path, int flags, unsigned mask, void *status);
int fstatat(int folder, const char *path, void *status, int flags);
int fstatat64(int folder, const char *path, void *status, int flags)
    __attribute__((alias("fstatat")));
int tcsetattr(int fd, int when, const void *settings);

int statx(int folder, const char *path, int flags, unsigned mask, void *status)
{
    return (int)syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status);
}

int fstatat(int folder, const char *path, void *status, int flags)
{
    return (int)syscall(SYS_newfstatat, folder, path, status, flags & ~AT_NO_AUTOMOUNT);
}

/* It also refuses TCSAFLUSH, with which many programs take the terminal. They get TCSADRAIN. The
 * kernel's struct termios is the start of libc's. */
int tcsetattr(int fd, int when, const void *settings)
{
    return (int)syscall(SYS_ioctl, fd, when ? TCSETSW : TCSETS, settings);
}

/* AddressSanitizer would refuse to start, as its library is no longer the first. */
const char *sanitizer_options(void) __asm__("__asan_default_options");

const char *sanitizer_options(void)
{
    return "verify_asan_link_order=0";
}
