/* The one way in which files cross a boundary: as the STEP_TREE steps. Inputs go in so, and a
 * guest's workspace comes out so. It keeps what the gate judges: modes, times, holes, hard links,
 * FIFOs and sockets. */
#pragma once

#include "base/error.h"
#include "supervisor/boundary/protocol.h"

/* Among the flags of STEP_TREE_FILE_END: what written_since_stamp() says of the file. */
#define TREE_WRITTEN (1U << 31)

/* Sends the tree, all of which the caller must be able to read. It takes `stream_fd`.
 * Only `part` and the folders above it are sent; "" means everything. */
int tree_send(int folder_fd, const char *part, int stream_fd, struct error *err);
/* The same for FIFOs and sockets alone, which gVisor keeps to itself. Best effort. */
int tree_send_specials(int folder_fd, int stream_fd, struct error *err);

enum tree_mode {
    /* Nothing leaves the folder or replaces what it has, whoever the sender is. */
    TREE_ADDS,
    /* Only for a receiver that has no more rights than the job: it follows links. An entry is made
     * under another name first, so that one that does not fit replaces nothing. */
    TREE_REPLACES,
};

struct tree_receiver {
    int folder_fd; /* not owned */
    enum tree_mode mode;
    char *path;             /* of the latest entry */
    int parent_fd, file_fd; /* its folder, and itself while it is being written; or -1 */
    VECTOR(struct read_only_folder {
        char *path;
        mode_t mode;
    }) read_only; /* these get their modes at the end, once they are filled */
};

struct tree_receiver tree_receiver_new(int folder_fd, enum tree_mode mode);
/* One step. Failure is -1 with errno set. */
int tree_receiver_take(struct tree_receiver *receiver, const struct step_header *header,
                       const char *first, const char *second);
void tree_receiver_free(struct tree_receiver *receiver);
/* All the steps of a stream. One that ends early is an error. */
int tree_receive(int stream_fd, int folder_fd, enum tree_mode mode, struct error *err);
