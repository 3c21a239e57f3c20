/* The variables for a program that cordon runs on the host, such as a package client, the command
 * that mints a secret, or kubectl. */
#pragma once

#include "base/event.h"
#include "base/host/state.h"
#include "base/memory.h"

#define PROJECTS_FOLDER "projects"

/* Where an earlier job may have left code. */
struct job_places {
    const char *project;    /* or NULL */
    struct strings folders; /* the job's inputs and its destination */
};

/* Makes a folder one of those places from now on, whatever a later job's project is. */
int project_remember(const struct state *state, const char *top, struct error *err);
/* The caller's, without the ways to those places, which may be NULL. The caller frees. */
struct strings host_variables(const struct job_places *places, const struct notifier *notifier);
