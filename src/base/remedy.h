/* What a user can do about an error or an event. It travels as data, so that each front end can
 * word it for its own user: a flag means nothing to a model or to an HTTP client. */
#pragma once

#include "base/memory.h"

/* Where a kind has a detail, the comment says what it is. */
enum remedy_kind {
    REMEDY_NONE,
    REMEDY_RAISE_LIMIT,   /* the limit's name, such as "cpu-time" */
    REMEDY_REMOVE_FILES,  /* the same */
    REMEDY_SHRINK_INPUTS, /* the same */
    REMEDY_FEWER_JOBS,
    REMEDY_END_PROCESSES,
    REMEDY_BRING_PROGRAM,
    REMEDY_MOUNT_TOOLCHAIN, /* its folders, each after " --mount " */
    REMEDY_EXCLUDE_INPUT,
    REMEDY_PLACE_INPUT,
    REMEDY_INCLUDE_FILE, /* a glob, quoted for a shell */
    REMEDY_INCLUDE_ONE,  /* the same, for the first of several files */
    REMEDY_OTHER_WORKDIR,
    REMEDY_GRANT_HOST,    /* HOST[:PORT], quoted for a shell */
    REMEDY_GRANT_PRIVATE, /* the same */
    REMEDY_ALLOW_OUTPUT,  /* KIND:GLOB, quoted for a shell */
    REMEDY_ALLOW_OUTPUTS, /* the same, for several outputs */
    REMEDY_ALLOW_AND_RUN, /* the same, for outputs that were not kept */
    REMEDY_OUTPUT_BUDGET, /* the output's path */
    REMEDY_KEEP_MORE,
    REMEDY_NAME_DESTINATION,
    REMEDY_WORK_IN_PLACE,
    REMEDY_APPLY,   /* the change set's id */
    REMEDY_RELEASE, /* the same */
    REMEDY_START_ANOTHER,
    REMEDY_LIST_JOBS,
    REMEDY_CLEAN_UP,
    REMEDY_RESUME,
    REMEDY_ASK_DOCTOR,
    REMEDY_GRANT_NOW,  /* ID HOST[:PORT], quoted for a shell */
    REMEDY_GRANT_NEXT, /* HOST[:PORT], quoted for a shell */
    REMEDY_OTHER_PORT, /* the job's port */
    REMEDY_KIND_COUNT,
};

/* "CAUSE; REMEDY" in the command line's words, which records use too. The caller frees. */
RETURNS_MEMORY char *remedy_sentence(const char *cause, enum remedy_kind kind, const char *detail);
