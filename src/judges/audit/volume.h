/* Docker's two ways to write a mount in one word. Only paths of the host are kept. */
#pragma once

#include "judges/audit/container.h"

/* Whether the source of a short mount is a path, or may be one, and not a volume's name. */
bool volume_is_path(const char *source);
/* SOURCE:TARGET[:OPTIONS]. The source has no text if only a target is named. */
struct host_mount volume_split(const struct container *container, struct fact fact);
void volume_add_short(struct container *container, struct fact fact);
/* type=bind,source=PATH,target=PATH,readonly */
void volume_add_fields(struct container *container, struct fact fact);
/* A volume of the local driver, which mounts `mount.source` as its device. */
void volume_add_device(struct container *container, struct host_mount mount);
