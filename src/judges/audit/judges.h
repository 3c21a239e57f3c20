/* The rules at work. Each judge adds findings about one container. */
#pragma once

#include "judges/audit/source.h"

void judge_privileges(const struct container *container);
void judge_confinement(const struct container *container);
void judge_host_mounts(const struct container *container);
void judge_credentials(const struct container *container);
/* Its network, limits and image. */
void judge_surroundings(const struct container *container);

/* For a device that comes as a mount. */
void judge_device(const struct container *container, struct fact device);

/* What a container must say, because the default is the unsafe one. */
enum remedy {
    REMEDY_USER,
    REMEDY_CAPABILITIES,
    REMEDY_READ_ONLY,
    REMEDY_NO_NEW_PRIVILEGES,
    REMEDY_SECCOMP,
    REMEDY_NETWORK,
    REMEDY_LIMITS,
    REMEDY_COUNT,
};

/* The fix, in the words of the container's own format. */
const char *remedy(const struct container *container, enum remedy which);
/* "Remove KEY." */
const char *remedy_remove(const struct container *container, struct fact fact);
/* For a fact that looks harmless: reports it as unknown, and gives true, if a variable can change
 * it. */
bool judge_doubt(const struct container *container, enum audit_rule rule, struct fact fact);
bool user_is_root(struct fact user);
/* Whether the fact is NAME@sha256:... or an image's ID. */
bool image_is_pinned(struct fact image);
/* "gvisor" or "vm" if the runtime's name says that it has a kernel of its own; else NULL. */
const char *runtime_isolation(const struct container *container);
/* Whether the text holds a URL with a password, however weak. */
bool has_login(const char *text);
