/* The variables for a program that cordon runs on the host for a job: a package client, or the
 * command that mints or revokes a secret. */
#pragma once

#include "base/event.h"
#include "base/memory.h"

/* Where an earlier job may have left code. */
struct job_places {
    const char *project;    /* or NULL */
    struct strings folders; /* the job's inputs and its destination */
};

/* The caller's, without the ways to those places. The caller frees. */
struct strings host_variables(const struct job_places *places, const struct notifier *notifier);
