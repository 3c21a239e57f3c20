/* The settings files under /usr in which a package client or git may keep a login. */
#pragma once

#include "base/memory.h"

/* Their paths, whether or not they exist. The caller frees. */
struct strings system_settings_files(void);
