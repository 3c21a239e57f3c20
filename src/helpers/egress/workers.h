/* Threads for connections. A few that are done wait for the next connection, since making
 * and ending a thread is much of what a short connection costs. */
#pragma once

#include <stdbool.h>

/* Calls run(context) in a thread of its own. False if there is none to be had. */
bool worker_start(void (*run)(void *), void *context);
