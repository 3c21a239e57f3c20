/* PID 1 inside a job: static, and with no library but libc. */
#include "inside/init/init.h"

int main(int argc, char **argv)
{
    (void)argv;
    return init_main(argc > 1);
}
