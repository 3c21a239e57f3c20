/* PID 1 inside a job: static, and with no library but libc. */
#include "boundary/init/init.h"

int main(void)
{
    return init_main();
}
