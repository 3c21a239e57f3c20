/* What every job finds in its sandbox. */
#pragma once

#include <stdlib.h>

#define JOB_UID 1000
#define JOB_USER "job"
#define JOB_HOME "/home/job"
#define JOB_WORKSPACE "/workspace"
/* Names the workspace, where it has a path of its own. */
#define WORKSPACE_VARIABLE "CORDON_PROJECT"
/* The server's clients expect this user, whose home folder is the workspace. */
#define SERVED_USER "user"
#define SERVED_HOME "/home/user"
/* They also expect a `python`, which Debian lacks. This folder has one, and is last on the PATH. */
#define SERVED_PROGRAMS "/run/bin"
#define JOB_HOSTNAME "cordon"
/* Only in a session. */
#define RUNNER_PATH "/.cordon-session"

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
