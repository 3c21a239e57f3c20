/* What the user is told of a placeholder that left the job unreplaced. */
#pragma once

#include "base/memory.h"
#include "supervisor/network/protocol.h"

/* One line with the place and the fix, for the caller to free. */
RETURNS_MEMORY char *stray_notice(const struct egress_event *event);
