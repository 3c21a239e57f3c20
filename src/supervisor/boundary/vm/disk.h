/* An image as the guest's read-only disk, in erofs. */
#pragma once

#include "supervisor/boundary/boundary.h"

/* The program that makes disks. The caller frees; NULL with the way to get it. */
char *disk_find_maker(struct error *err);
/* The cached disk of the order's image. The caller frees. */
char *disk_provide(const struct boundary_order *order, struct error *err);
