/* Where a link will lead in the destination, once the other links of its release are there too. */
#pragma once

#include "supervisor/gate/output.h"

struct links {
    VECTOR(const struct output *) by_path; /* not owned */
};

/* `outputs` must not move while `links` is in use. */
void links_gather(struct links *links, const struct outputs *outputs);
/* Also true if it takes too many steps to tell. */
bool link_leads_out(const struct links *links, int destination_fd, const struct output *link);
void links_free(struct links *links);
