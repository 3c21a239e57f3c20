/* System call filters, made at build time from filter_rules.c. */
#pragma once

#include <linux/filter.h>

#include "base/error.h"

struct filter {
    const struct sock_filter *program;
    unsigned short length;
};

extern const struct filter filter_job;
/* The same, for a job that is kept to its CPUs by affinity. */
extern const struct filter filter_pinned_job;

extern const struct filter filter_inspector, filter_broker, filter_inbound, filter_http;

/* Needs no_new_privs. Checks that the filter took. */
int filter_install(const struct filter *filter, struct error *err);
