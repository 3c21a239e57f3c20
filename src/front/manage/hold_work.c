/* cordon-manage hold-work ID STATE. Only a job's supervisor starts it. */
#include "api/jobs.h"
#include "front/common/cli.h"

int command_hold_work(char **argv)
{
    return !argv[1] || !argv[2] || work_holder_run(argv[1], argv[2]) < 0;
}
