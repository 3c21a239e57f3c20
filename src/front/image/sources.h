/* The three ways that files reach a root. */
#pragma once

#include "front/image/writer.h"
#include "supervisor/image/facts.h"
#include "supervisor/plan/reference.h"

/* folder.c: copies a folder, without what is mounted in it. */
int root_from_folder(struct root_writer *writer, int folder_fd, struct error *err);

/* tarball.c: has cordon-unpack read a tar, compressed or not. The digest is of the plain tar. */
int root_from_tarball(struct root_writer *writer, int fd, struct digest *digest, struct error *err);
/* Writes what cordon-unpack sends, which may be anything. */
int root_from_stream(struct root_writer *writer, int stream_fd, struct digest *digest,
                     struct error *err);

/* layers.c: whether a folder is an OCI layout or an unpacked `docker save`. */
bool holds_layers(int folder_fd);
/* Verifies and applies them, and sets the digest, the kind and the variables. `wanted` chooses
 * among several images. */
int root_from_layers(struct root_writer *writer, int folder_fd, const struct reference *wanted,
                     struct image_facts *facts, struct error *err);
