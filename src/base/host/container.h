/* cordon inside somebody's container. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Adds to a refusal of the kernel each setting of the container that stands in the way, with the
 * names that Docker, Podman and Kubernetes give it. False if none is seen. */
bool container_advise(struct error *err);

/* For the first process of a container. It stays behind to pass signals on and to collect orphans,
 * such as sessions' supervisors, and this returns in its child. If the container may write its own
 * cgroup, jobs get theirs beneath that. For any other process this does nothing. */
void container_take_charge(void);
