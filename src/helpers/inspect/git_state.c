/* The files beside its settings that tell git what to run, to write or to believe. */
#include "base/fd.h"
#include "base/formats/git_index.h"
#include "base/path.h"
#include "base/text.h"
#include "helpers/inspect/inspect.h"
#include "helpers/inspect/words.h"
#include "supervisor/gate/git_paths.h"

#define SPACE " \t\r\n"

static const char harmless_steps[] = "pick p reword r edit e squash s fixup f drop d break b noop "
                                     "revert label l reset t merge m update-ref u #*";
static const char strategies[] = "ort recursive resolve octopus ours subtree";

static const char *steps_danger(const char *text)
{
    for (; *(text += strspn(text, SPACE)); text += strcspn(text, "\n")) {
        AUTO_FREE char *step = xstrndup(text, strcspn(text, SPACE));
        if (!listed(harmless_steps, step))
            return "git runs a command from it when the rebase goes on";
    }
    return NULL;
}

static const char *strategy_danger(const char *text)
{
    AUTO_FREE char *name = xstrndup(text, strlen(text) - ends_with(text, "\n"));
    return listed(strategies, name) ? NULL : "git runs the merge program that it names";
}

/* git checks a path when it is staged, and trusts it when it is checked out. */
static void check_staged(void *danger, const char *path, struct cursor id)
{
    (void)id;
    for (size_t length; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (!length || (length == 2 && starts_with(path, "..")) ||
            (length == 4 && begins_with(path, ".git")))
            *(const char **)danger = "it has git write a file outside the work tree, or in .git";
    }
}

static const char *index_danger(const char *bytes, size_t size)
{
    struct digest unused;
    const char *danger = NULL;
    if (!starts_with(bytes, "DIRC"))
        return NULL;
    if (!git_index_digest(bytes, size, &unused))
        return "a git index whose paths cannot be read";
    git_index_list(bytes, size, check_staged, &danger);
    return danger;
}

static const char *refs_danger(const struct inspection *inspection, const char *text, size_t size)
{
    static const char mark[] = "refs/replace/";
    AUTO_BUFFER struct buffer original = { 0 };
    if (!memmem(text, size, mark, strlen(mark)))
        return NULL;
    if (inspection->original_fd >= 0 && lseek(inspection->original_fd, 0, SEEK_SET) == 0)
        read_all(inspection->original_fd, GIT_LARGEST_INDEX, &original);
    for (const char *end = text + size, *next; text < end; text = next) {
        next = memchr(text, '\n', (size_t)(end - text));
        next = next ? next + 1 : end;
        size_t length = (size_t)(next - text);
        if (memmem(text, length, mark, strlen(mark)) &&
            !memmem(buffer_text(&original), original.size, text, length))
            return "it has git show one object in the place of another";
    }
    return NULL;
}

static const char *danger_of(const struct inspection *inspection, enum git_file kind,
                             const char *text, size_t size)
{
    if (kind == GIT_INDEX)
        return index_danger(text, size);
    if (kind == GIT_PACKED_REFS)
        return refs_danger(inspection, text, size);
    if (strlen(text) != size)
        return "git's notes on unfinished work, which are not text";
    if (kind == GIT_OPTIONS)
        return text[strspn(text, SPACE)] ? "git am takes options from it" : NULL;
    return kind == GIT_STEPS ? steps_danger(text) : strategy_danger(text);
}

static bool is_head(const struct subject *subject)
{
    return git_is_stray_head(subject->name) &&
           (starts_with(subject->head, "ref:") ||
            strspn(subject->head, "0123456789abcdefABCDEF") >= 40);
}

static bool claims(const struct subject *subject)
{
    enum git_file kind = git_file_kind(subject->name);
    return (kind >= GIT_STEPS && kind <= GIT_PACKED_REFS) || is_head(subject);
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    AUTO_BUFFER struct buffer storage = { 0 };
    const char *text = subject_load(subject, GIT_LARGEST_INDEX, &storage);
    const char *danger =
        is_head(subject) ? "it makes its folder a git repository, with settings of its own"
        : text ? danger_of(inspection, git_file_kind(subject->name), text, (size_t)subject->size)
               : "one of git's own files, too large to check";
    if (danger)
        inspection_find(inspection, FINDING_AUTORUN, "%s", danger);
}

const struct format format_git_state = { claims, inspect };

static bool is_object(const struct subject *subject)
{
    enum git_file kind = subject->is_member ? GIT_OTHER : git_file_kind(subject->name);
    size_t digits = strlen(path_name(subject->name)) + 2;
    return kind == GIT_PACK || kind == GIT_PACK_INDEX ||
           (kind == GIT_LOOSE_OBJECT && (digits == 40 || digits == 64));
}

const struct format format_git_object = { is_object, inspect_git_object };
