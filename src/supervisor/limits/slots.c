#include "supervisor/limits/slots.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int slot_take(int fd, uint64_t count)
{
    /* From the start, so that a caller with a lower limit sees the jobs of one with a higher. */
    for (uint64_t slot = 0; slot < count; slot++) {
        struct flock byte = { .l_type = F_WRLCK, .l_start = (off_t)slot, .l_len = 1 };
        if (fcntl(fd, F_OFD_SETLK, &byte) == 0)
            return 1;
        if (errno != EAGAIN && errno != EACCES)
            return -1;
    }
    return 0;
}
