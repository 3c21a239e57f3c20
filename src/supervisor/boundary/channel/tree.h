/* A stopped job's workspace, on its way from a VM to the outer sandbox, where the gate finds it. It
 * keeps what the gate judges: modes, times, holes, hard links, FIFOs and sockets. */
#pragma once

#include "base/error.h"

/* Steps, whose first text is the path, and whose flags are the mode. */
enum tree_record {
    RECORD_FOLDER = 1,
    RECORD_SYMLINK,   /* second: target; number: modified, in nanoseconds */
    RECORD_HARD_LINK, /* second: the file's earlier name */
    RECORD_SPECIAL,
    RECORD_FILE,     /* number: size */
    RECORD_DATA,     /* number: offset; second: bytes of that file */
    RECORD_FILE_END, /* number: modified, in nanoseconds */
    RECORD_END,
};

/* Among the flags of RECORD_FILE_END: what written_since_stamp() says of the file. */
#define RECORD_WRITTEN (1U << 31)

/* Widens the modes that keep it from reading. It takes `stream_fd`. Only `part` is sent, with
 * the folders above it; "" is all. */
int tree_send(int folder_fd, const char *part, int stream_fd, struct error *err);
/* The same for FIFOs and sockets alone, which gVisor keeps to itself. Best effort. */
int tree_send_specials(int folder_fd, int stream_fd, struct error *err);
/* Nothing leaves the folder, or replaces what it has. A stream that ends early is an error. */
int tree_receive(int stream_fd, int folder_fd, struct error *err);
