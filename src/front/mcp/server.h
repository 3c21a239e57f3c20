/* `cordon mcp`: serves one client on a pair of descriptors. */
#pragma once

#include "front/mcp/tools.h"

/* Returns once the input has ended or a signal has come, and all that it started has ended. */
int mcp_serve(const struct ceiling *ceiling, int input_fd, int output_fd, struct error *err);
