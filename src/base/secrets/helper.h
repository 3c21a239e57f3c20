/* The cordon-scan that a thread starts when it first has a text to search. It is kept for the next
 * text, and ended when the thread ends or the process calls exit(). */
#pragma once

/* Ends this thread's helper now, if it has one. Call it before _exit(), or the helper is killed but
 * left for init to reap. */
void scan_helper_stop(void);
