/* cordon-bridge, the job of the outer sandbox: it starts the engine, and joins the guest's streams
 * to what a job would have there. So the console, the broker and the gate meet a guest as they meet
 * any job, and a guest that takes over the bridge has only reached a native sandbox. */
#pragma once

#include "supervisor/boundary/channel/protocol.h"

/* The first argument is "system", "grants" or "none", for what the share shows. The engine's
 * command follows. The status is 0 only if the guest sent STREAM_FAREWELL and all its data has
 * arrived. */
int bridge_main(int argc, char **argv);

/* network.c */
struct stream_ends bridge_connect(const struct stream_opening *opening);
/* Until the stream ends. */
void bridge_carry_packets(int stream_fd);
