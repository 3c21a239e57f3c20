/* A repository's settings, by what the job changed. Only those that are known to be harmless may be
 * added, changed or removed. All others must stay as they were, and in their order, since the last
 * one wins and one that is removed may have switched something off. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/fd.h"
#include "base/formats/git_config.h"
#include "base/path.h"
#include "base/text.h"
#include "helpers/inspect/inspect.h"
#include "helpers/inspect/words.h"
#include "supervisor/gate/git_paths.h"

#define LARGEST ((size_t)4 << 20)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* A section that ends in ".*" has subsections. With no `values`, any value is harmless. */
static const struct {
    const char *section, *keys, *values;
} harmless[] = {
    { "core", "repositoryformatversion filemode logallrefupdates ignorecase precomposeunicode "
              "symlinks autocrlf safecrlf eol quotepath abbrev whitespace longpaths sparsecheckout "
              "sparsecheckoutcone untrackedcache" },
    { "core", "bare", "false" },
    { "extensions", "objectformat worktreeconfig" },
    { "extensions", "refstorage", "files reftable" },
    { "index", "sparse version" },
    { "user", "name email useconfigonly" },
    { "author", "name email" },
    { "committer", "name email" },
    { "init", "defaultbranch" },
    { "branch", "autosetupmerge autosetuprebase sort" },
    { "branch.*", "merge rebase description vscode-merge-base" },
    { "remote.*", "tagopt prune gh-resolved" },
    { "submodule", "active" },
    { "submodule.*", "active branch ignore" },
    { "submodule.*", "update", "checkout rebase merge none" },
    { "pull", "rebase ff" },
    { "push", "autosetupremote" },
    { "push", "default", "simple current nothing" },
    { "fetch", "prune" },
    { "merge", "ff conflictstyle" },
    { "rebase", "autosquash autostash" },
    { "rerere", "enabled autoupdate" },
    { "diff", "algorithm renames colormoved" },
    { "commit", "verbose" },
    { "commit", "gpgsign", "false" },
    { "tag", "gpgsign", "false" },
    { "gc", "auto" },
    { "color", "*" },
    { "advice", "*" },
    { "lfs", "repositoryformatversion" },
    /* Of a cherry-pick or a revert that has stopped. */
    { "options", "no-commit edit signoff record-origin allow-* mainline keep-redundant-commits" },
};

struct comparison {
    struct git_config before, now;
    bool had_remotes;
};

static bool is_named(const struct git_entry *entry, const char *pattern)
{
    return fnmatch(pattern, entry->name, 0) == 0;
}

static const struct git_entry *find(const struct git_config *config, const char *name)
{
    const struct git_entry *last = NULL;
    VECTOR_EACH (entry, config)
        if (strcmp(entry->name, name) == 0)
            last = entry;
    return last;
}

static bool is_same(const struct git_entry *first, const struct git_entry *second)
{
    return strcmp(first->name, second->name) == 0 && !first->value == !second->value &&
           (!first->value || strcmp(first->value, second->value) == 0);
}

static char *subsection_of(const struct git_entry *entry)
{
    const char *start = strchr(entry->name, '.') + 1;
    return xstrndup(start, (size_t)(strrchr(entry->name, '.') - start));
}

static bool is_listed(const struct git_entry *entry)
{
    const char *dot = strrchr(entry->name, '.');
    AUTO_FREE char *section = xstrndup(entry->name, dot ? (size_t)(dot - entry->name) : 0);
    for (size_t i = 0; dot && i < ARRAY_LEN(harmless); i++)
        if (fnmatch(harmless[i].section, section, 0) == 0 &&
            (*harmless[i].keys == '*' || listed(harmless[i].keys, dot + 1)) &&
            (!harmless[i].values || (entry->value && listed(harmless[i].values, entry->value))))
            return true;
    return false;
}

/* The length of a host's or a user's name. ssh would take a leading dash for an option. */
static size_t name_length(const char *text)
{
    return isalnum((unsigned char)*text) ? strspn(text, NAME_CHARACTERS) : 0;
}

/* https://HOST/PATH, ssh://[USER@]HOST/PATH or [USER@]HOST:PATH. */
static bool is_ordinary_url(const char *url)
{
    bool is_web = starts_with(url, "https://"), has_scheme = is_web || starts_with(url, "ssh://");
    const char *at = has_scheme ? strchr(url, '/') + 2 : url;
    if (!is_web && name_length(at) && at[name_length(at)] == '@')
        at += name_length(at) + 1;
    if (!name_length(at))
        return false;
    at += name_length(at);
    if (has_scheme && *at == ':')
        at += 1 + strspn(at + 1, "0123456789");
    return *at == (has_scheme ? '/' : ':') && at[1] != '-' && !starts_with(at, "://") &&
           !at[1 + strspn(at + 1, NAME_CHARACTERS "/~+")];
}

static bool has_remote(const struct git_config *config, const char *remote)
{
    AUTO_FREE char *name = xformat("remote.%s.url", remote);
    return find(config, name);
}

/* A push that names no remote goes to `origin`, so adding that one would redirect it. */
static bool adds_remote(const struct comparison *comparison, const struct git_entry *entry)
{
    AUTO_FREE char *remote = subsection_of(entry);
    return *remote && !remote[name_length(remote)] &&
           !(comparison->had_remotes && is_word(remote, "origin"));
}

static bool fetches_beside_branches(const struct git_entry *entry)
{
    AUTO_FREE char *remote = subsection_of(entry), *own = xformat(":refs/remotes/%s/", remote);
    const char *colon = strchr(entry->value, ':');
    return colon && starts_with(colon, own) && !strchr(colon + 1, ':');
}

/* A branch pushes to the remote that it tracks. */
static bool tracks_known_remote(const struct comparison *comparison, const struct git_entry *entry)
{
    const struct git_entry *old = find(&comparison->before, entry->name);
    if (strcmp(entry->value, ".") == 0 || (old && is_same(old, entry)))
        return true;
    return !old && has_remote(comparison->had_remotes ? &comparison->before : &comparison->now,
                              entry->value);
}

static bool may_differ(const struct comparison *comparison, const struct git_entry *entry,
                       bool is_original)
{
    if (is_listed(entry))
        return true;
    if (!entry->value)
        return false;
    if (is_named(entry, "branch.*.remote"))
        return is_original || tracks_known_remote(comparison, entry);
    if (is_named(entry, "remote.*.fetch"))
        return fetches_beside_branches(entry);
    bool is_remote = is_named(entry, "remote.*.url");
    return (is_remote || is_named(entry, "submodule.*.url")) && is_ordinary_url(entry->value) &&
           !find(&comparison->before, entry->name) &&
           (!is_remote || adds_remote(comparison, entry));
}

/* The next setting that must stay as it is, or NULL. */
static const struct git_entry *next_fixed(const struct comparison *comparison,
                                          const struct git_config *config, size_t *index)
{
    while (*index < config->count) {
        const struct git_entry *entry = &config->items[(*index)++];
        if (!may_differ(comparison, entry, config == &comparison->before))
            return entry;
    }
    return NULL;
}

static void compare(struct inspection *inspection, struct comparison *comparison)
{
    const struct git_entry *old, *new;
    size_t in_before = 0, in_now = 0;
    VECTOR_EACH (entry, &comparison->before)
        comparison->had_remotes |= is_named(entry, "remote.*.url");
    do {
        old = next_fixed(comparison, &comparison->before, &in_before);
        new = next_fixed(comparison, &comparison->now, &in_now);
    } while (old && new &&is_same(old, new));
    if (old && (!new || !find(&comparison->now, old->name)))
        inspection_find(inspection, FINDING_AUTORUN, "it removes git's setting %s", old->name);
    else if (new)
        inspection_find(inspection, FINDING_AUTORUN,
                        "it sets git's %s, which is not known to be harmless", new->name);
}

/* Under `modules`, a branch may have the name of a settings file. With no section, nothing is set.
 */
static bool may_be_branch(const struct subject *subject, const char *text)
{
    return strstr(subject->name, "/refs/") && text && !memchr(text, '[', (size_t)subject->size);
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    AUTO_BUFFER struct buffer storage = { 0 }, original = { 0 };
    struct comparison comparison = { 0 };
    const char *text = subject_load(subject, LARGEST, &storage);
    bool is_judged = git_file_kind(subject->name) == GIT_CONFIG && !subject->is_member;
    bool was_read =
        inspection->original_fd < 0 || (lseek(inspection->original_fd, 0, SEEK_SET) == 0 &&
                                        read_all(inspection->original_fd, LARGEST, &original) == 0);
    bool was_sound =
        was_read && git_config_parse(buffer_text(&original), original.size, &comparison.before);
    if (is_judged && was_sound && text &&
        git_config_parse(text, (size_t)subject->size, &comparison.now) &&
        !may_be_branch(subject, text))
        compare(inspection, &comparison);
    else if (!may_be_branch(subject, text) || comparison.before.count > 1)
        inspection_find(inspection, FINDING_AUTORUN, "git settings, which can name commands");
    git_config_free(&comparison.before);
    git_config_free(&comparison.now);
}

/* Any folder can be a bare repository, and git then obeys its settings. */
static bool claims(const struct subject *subject)
{
    return git_file_kind(subject->name) == GIT_CONFIG ||
           (is_word(path_name(subject->name), "config") && strcasestr(subject->head, "[core]"));
}

const struct format format_git_settings = { claims, inspect };
