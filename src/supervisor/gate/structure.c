#include "supervisor/gate/structure.h"

#include <string.h>

#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/gate/autorun.h"
#include "supervisor/gate/git_paths.h"

const char *name_deceit(const char *path)
{
    for (size_t size = strlen(path), at = 0; at < size;) {
        uint32_t character;
        int length = utf8_decode(path + at, size - at, &character);
        /* A byte that is not UTF-8 is a letter of some older code page. */
        if (length > 0 && character_hides(character))
            return character > 0xff ? "a character in its name reorders text"
                                    : "a control character in its name";
        at += length > 0 ? (size_t)length : 1;
    }
    return NULL;
}

/* A link's own folders are real ones, so leading ".." parts can be counted. After any other part,
 * which may be a link itself or become one, ".." could go anywhere. */
bool link_may_escape(const char *path, const char *target)
{
    size_t depth = 0;
    for (; (path = strchr(path, '/')); path++)
        depth++;
    if (*target == '/')
        return true;
    bool descended = false;
    for (size_t length; *target; target += length + strspn(target + length, "/")) {
        length = strcspn(target, "/");
        if (length == 2 && starts_with(target, "..")) {
            if (descended || depth-- == 0)
                return true;
        } else if (length != 1 || *target != '.') {
            descended = true;
        }
    }
    return false;
}

static const char *special_type(mode_t mode)
{
    if (S_ISFIFO(mode))
        return "a FIFO";
    if (S_ISSOCK(mode))
        return "a socket";
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return "a device";
    if (S_ISREG(mode) && mode & (S_ISUID | S_ISGID))
        return mode & S_ISUID ? "setuid" : "setgid";
    return S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) ? NULL : "of no known type";
}

static bool is_new(const struct output *output, enum finding_kind kind)
{
    return !output->ancestry || !(output->ancestry->old_in_structure & 1U << kind);
}

static void judge_link(struct output *output, const struct output_rules *rules)
{
    AUTO_FREE char *shown = secret_mask(output->target);
    if (output->to_program)
        output_find(output, rules, FINDING_SYMLINK,
                    "a link out of the project, to the program %.200s", shown);
    else if (!output->stays_inside && link_may_escape(output->path, output->target))
        output_find(output, rules, FINDING_PATH, "a link out of the destination, to %.200s", shown);
    else if (name_deceit(output->target))
        output_find(output, rules, FINDING_PATH, "a link to a name that hides what it is");
    else if (is_new(output, FINDING_SYMLINK))
        output_find(output, rules, FINDING_SYMLINK, "a link to %.200s", shown);
}

void judge_structure(struct output *output, const struct output_rules *rules)
{
    const char *deceit = name_deceit(output->path), *special = special_type(output->mode);
    bool had_this_name = output->ancestry && output->ancestry->origin &&
                         strcmp(output->ancestry->origin, output->path) == 0;
    if (deceit && !had_this_name)
        output_find(output, rules, FINDING_PATH, "%s", deceit)->final = false;
    /* The gate never sets a file's setuid or setgid bit, so a grant gives only its bytes. */
    if (special)
        output_find(output, rules, FINDING_SPECIAL, "%s", special)->final = !S_ISREG(output->mode);
    /* The inspector judges a repository's settings by what the job changed. */
    bool is_exempt = S_ISDIR(output->mode) ||
                     (S_ISREG(output->mode) && git_file_kind(output->path) == GIT_CONFIG);
    const char *autorun = is_exempt ? NULL : autorun_kind(output->path, output->target);
    if (autorun && is_new(output, FINDING_AUTORUN))
        output_find(output, rules, FINDING_AUTORUN, "%s", autorun);
    const char *secret = secret_find(output->path, strlen(output->path));
    if (!secret && output->target)
        secret = secret_find(output->target, strlen(output->target));
    if (secret && is_new(output, FINDING_SECRET))
        output_find(output, rules, FINDING_SECRET, "%s in its name or link", secret);
    if (output->target)
        judge_link(output, rules);
    if (S_ISREG(output->mode) && output->mode & 0111 && is_new(output, FINDING_EXECUTABLE))
        output_find(output, rules, FINDING_EXECUTABLE, "it has an execute bit");
}
