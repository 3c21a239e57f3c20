#include "base/remedy.h"

/* A %s stands for the detail. */
static const char *const wordings[REMEDY_KIND_COUNT] = {
    [REMEDY_RAISE_LIMIT] = "raise it with --%s",
    [REMEDY_REMOVE_FILES] = "remove some, or raise it with --%s",
    [REMEDY_SHRINK_INPUTS] = "leave some out with --exclude, use --mount, or raise it with --%s",
    [REMEDY_FEWER_JOBS] = "run fewer at once with --jobs",
    [REMEDY_END_PROCESSES] = "end some of its processes, or raise the limit with --pids",
    [REMEDY_BRING_PROGRAM] =
        "it or its interpreter is not in the sandbox: bring it with --in or --mount",
    [REMEDY_MOUNT_TOOLCHAIN] = "use yours with%s",
    [REMEDY_EXCLUDE_INPUT] = "leave it out with --exclude",
    [REMEDY_PLACE_INPUT] = "give one a place of its own with --in PATH:NAME",
    [REMEDY_INCLUDE_FILE] = "include it with --include-credential %s",
    [REMEDY_INCLUDE_ONE] = "include one with --include-credential %s",
    [REMEDY_OTHER_WORKDIR] = "give --workdir a folder that the session has",
    [REMEDY_GRANT_HOST] = "grant it with --allow-host %s",
    [REMEDY_GRANT_PRIVATE] = "grant it with --allow-private %s",
    [REMEDY_ALLOW_OUTPUT] = "release it with --allow-output %s",
    [REMEDY_ALLOW_OUTPUTS] = "release all such files with --allow-output %s",
    [REMEDY_ALLOW_AND_RUN] = "run the job again with --allow-output %s",
    [REMEDY_OUTPUT_BUDGET] = "raise that budget, or release less with --keep",
    [REMEDY_KEEP_MORE] = "add --keep",
    [REMEDY_NAME_DESTINATION] = "keep what a job writes with --out DIR",
    [REMEDY_WORK_IN_PLACE] = "deletions are applied only in place, as with --in DIR --out DIR",
    [REMEDY_APPLY] = "its work was kept: cordon apply %s",
    [REMEDY_RELEASE] = "its work was kept: cordon release --job %s DEST",
    [REMEDY_START_ANOTHER] = "start another",
    [REMEDY_LIST_JOBS] = "see cordon ps",
    [REMEDY_CLEAN_UP] = "run cordon gc",
    [REMEDY_RESUME] = "lift that with cordon resume",
    [REMEDY_ASK_DOCTOR] = "see cordon doctor",
    [REMEDY_GRANT_NOW] = "to open it now, run: cordon allow %s",
    [REMEDY_GRANT_NEXT] = "next time, grant it with --allow-host %s",
    [REMEDY_OTHER_PORT] = "choose another with --publish HOST_PORT:%s",
};

char *remedy_sentence(const char *cause, enum remedy_kind kind, const char *detail)
{
    if (kind == REMEDY_NONE)
        return xstrdup(cause);
    AUTO_FREE char *remedy = xformat(wordings[kind], detail);
    return xformat("%s; %s", cause, remedy);
}
