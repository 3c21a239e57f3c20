/* Releases file by file into a folder. No symlink in it is followed, so none can redirect a write.
 */
#pragma once

#include "supervisor/gate/gate.h"

struct destination;

/* Judges what the hashed output would replace, and if nothing holds it, puts it in place. A
 * link is staged here. */
void destination_place(struct destination *destination, struct output *output,
                       struct staged *staged);
void destination_make_folder(struct destination *destination, struct output *output);
