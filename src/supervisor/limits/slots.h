/* The concurrency limit. A slot is a lock on one byte of a file that the jobs of one profile share,
 * so the kernel frees it however its holder ends. */
#pragma once

#include <stdint.h>

/* 1 if one of the first `count` slots is now held through `fd`, 0 if all are taken, or -1 with
 * errno set. Closing `fd` gives it back. */
int slot_take(int fd, uint64_t count);
