/* The holder's side of scope.h. It lives as long as its process does. */
#pragma once

#include "base/error.h"

struct holder {
    const char *link;
    char *jobs;
    int jobs_fd, serving_fd, listener;
    struct sd_bus *bus;
};

/* Gets a scope, moves into it, and publishes it at `link`. */
int holder_start(struct holder *holder, const char *link, struct error *err);
/* Answers supervisors until the scope has been idle for a minute, or SIGTERM comes. */
void holder_serve(struct holder *holder);
