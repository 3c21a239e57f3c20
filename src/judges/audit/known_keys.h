/* The keys of each format that are judged, or that cannot loosen a container. Any other could, so
 * it is reported as unknown. */
#pragma once

#include "judges/audit/config_item.h"

/* The keys of the maps at `path`. A step of the path is `*` for every item or member, or else keys
 * parted by spaces; steps are parted by slashes. A table ends with zeros. */
struct known_keys {
    const char *path, *keys;
};

extern const struct known_keys compose_file_keys[], compose_service_keys[], devcontainer_keys[],
    pod_keys[], network_policy_keys[], oci_keys[], inspect_keys[];

void report_unknown_keys(const struct container *container, struct config_item top,
                         const struct known_keys *table);
void report_unknown_key(const struct container *container, const char *key, unsigned line);
