/* Grants that are written as one word. */
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "supervisor/plan/draft.h"

typedef int path_drafter(struct plan *plan, const char *path, const char *place, const char *why,
                         struct error *err);

/* A file's own name may have a colon in it, as run-12:30.log does. */
static int draft_path_word(struct plan *plan, const char *word, path_drafter *draft,
                           const char *why, struct error *err)
{
    AUTO_FREE char *path = xstrdup(word);
    char *colon = strrchr(path, ':');
    struct stat status;
    if (!colon || lstat(path, &status) == 0)
        return draft(plan, path, NULL, why, err);
    if (colon == path || !colon[1])
        return error_set(err, "\"%s\" needs a path on each side of its colon", word);
    *colon = '\0';
    return draft(plan, path, colon + 1, why, err);
}

int draft_input_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    if (ends_with(word, ":ro") || ends_with(word, ":rw"))
        return error_set(err,
                         "an input is a private, writable copy, so drop the %s; a mount is "
                         "read-only",
                         strrchr(word, ':'));
    return draft_path_word(plan, word, draft_input, why, err);
}

int draft_mount_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    if (ends_with(word, ":rw") || strstr(word, ":rw,"))
        return error_refuse(err, "no host path is ever writable; copy it in with --in, and get "
                                 "the changes with --out");
    size_t length = strlen(word) - (ends_with(word, ":ro") ? strlen(":ro") : 0);
    if (!length)
        return error_set(err, "a mount needs a path");
    AUTO_FREE char *bare = xstrndup(word, length);
    return draft_path_word(plan, bare, draft_mount, why, err);
}

int draft_variable_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    size_t length = strcspn(word, "=");
    AUTO_FREE char *name = xstrndup(word, length);
    return draft_variable(plan, name, word[length] ? word + length + 1 : NULL, why, err);
}

int draft_allowance_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    size_t length = strcspn(word, ":");
    AUTO_FREE char *kind = xstrndup(word, length);
    return draft_allowance(plan, kind, word[length] ? word + length + 1 : NULL, why, err);
}
