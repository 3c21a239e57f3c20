/* cordon-unpack: turns a stranger's tar into the entries of image/protocol.h. */
#pragma once

#include "base/error.h"

int unpacker_convert(int archive_fd, int entries_fd, struct error *err);
