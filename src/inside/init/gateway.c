/* The steps that lead the job's granted connections to the broker. */
#include <arpa/inet.h>

#include "inside/init/init.h"

int step_door(struct init *init, const struct step *step, struct error *err)
{
    struct door *door = VECTOR_ADD(&init->doors.all);
    door->port = (uint16_t)step->header.number;
    door->is_range = step->header.flags;
    door->is_v4 = inet_pton(AF_INET, step->first, door->address + 12) == 1;
    if (!door->is_v4 && inet_pton(AF_INET6, step->first, door->address) != 1)
        return error_set(err, "%s is no address", step->first);
    return 0;
}

int step_gateway(struct init *init, const struct step *step, struct error *err)
{
    return doors_open(&init->doors, step->header.flags, INIT_CONTROL_FD, err);
}
