/* What every job finds in its sandbox. */
#pragma once

#define JOB_UID 1000
#define JOB_USER "job"
#define JOB_HOME "/home/job"
#define JOB_WORKSPACE "/workspace"
#define JOB_HOSTNAME "cordon"

/* Where an outer sandbox has an engine's own files, and what that may write. */
#define ENGINE_FOLDER "/.cordon"
#define ENGINE_STATE ENGINE_FOLDER "/state"
#define ENGINE_PROC ENGINE_FOLDER "/proc"
#define BRIDGE_PROGRAM ENGINE_FOLDER "/cordon-bridge"
