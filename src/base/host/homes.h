/* The home folders of this machine's users. */
#pragma once

#include "base/memory.h"

/* Adds the canonical path of each that exists: $HOME, and those of root, the caller, the user
 * behind sudo and every ordinary account in /etc/passwd. */
void homes_list(struct strings *homes);
