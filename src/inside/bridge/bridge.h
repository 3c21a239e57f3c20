/* cordon-bridge, the job of the outer sandbox: it starts the engine, and joins the guest's streams
 * to what a job would have there. So the console, the broker and the gate meet a guest as they meet
 * any job, and a guest that takes over the bridge has only reached a native sandbox. */
#pragma once

#include "supervisor/boundary/channel/protocol.h"

/* network.c */
struct stream_ends bridge_connect(const struct stream_opening *opening);
/* Until the stream ends. */
void bridge_carry_packets(int stream_fd);
