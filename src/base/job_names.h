/* What every job finds in its sandbox. */
#pragma once

#include <stdlib.h>

#define JOB_UID 1000
#define JOB_USER "job"
#define JOB_HOME "/home/job"
#define JOB_WORKSPACE "/workspace"
/* Names the workspace, where it is a project at its own path. */
#define WORKSPACE_VARIABLE "CORDON_PROJECT"
#define JOB_HOSTNAME "cordon"

/* Where an outer sandbox has an engine's own files, and what that may write. */
#define ENGINE_FOLDER "/.cordon"
#define ENGINE_STATE ENGINE_FOLDER "/state"
#define ENGINE_PROC ENGINE_FOLDER "/proc"
#define BRIDGE_PROGRAM ENGINE_FOLDER "/cordon-bridge"

/* For cordon's own programs in a sandbox. */
static inline const char *own_workspace(void)
{
    const char *project = getenv(WORKSPACE_VARIABLE);
    return project ? project : JOB_WORKSPACE;
}
