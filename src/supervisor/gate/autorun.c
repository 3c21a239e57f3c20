#include "supervisor/gate/autorun.h"

#include <ctype.h>
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "supervisor/gate/git_paths.h"

#define GIT_HOOK "a hook that git runs"
#define GIT_SETTINGS "git settings, which can name commands"
#define GIT_POINTER "it points git to another folder"
#define GIT_REMOTE "it tells git where to fetch and push"
#define GIT_HISTORY "git takes its word for what an object holds"
#define SHELL "a shell runs it at start-up"
#define EDITOR "an editor runs commands from it"
#define AGENT "a coding agent runs commands from it"
#define SESSION "it is run at login"
#define PYTHON "Python runs it at start-up"
#define DEBUGGER "a debugger runs it at start-up"

/* In lower case. Each matches at any depth, and a folder stands for all that is in it. */
static const struct {
    const char *pattern, *kind;
} rules[] = {
    { "*.git/hooks", GIT_HOOK },
    { "*.git/modules/**/hooks", GIT_HOOK },
    { "*.git/worktrees/**/hooks", GIT_HOOK },
    { ".husky", GIT_HOOK },
    { ".githooks", GIT_HOOK },
    { ".pre-commit-config.yaml", GIT_HOOK },
    { "lefthook.y*ml", GIT_HOOK },
    { ".lefthook.y*ml", GIT_HOOK },
    { "*.git/config", GIT_SETTINGS },
    { "*.git/config.worktree", GIT_SETTINGS },
    { "*.git/modules/**/config", GIT_SETTINGS },
    { "*.git/worktrees/*/config.worktree", GIT_SETTINGS },
    { "*.git/commondir", GIT_POINTER },
    { "*.git/modules/**/commondir", GIT_POINTER },
    { "*.git/modules/**/gitdir", GIT_POINTER },
    { "*.git/worktrees/**/commondir", GIT_POINTER },
    { "*.git/worktrees/**/gitdir", GIT_POINTER },
    { "*.git/**/objects/info/*alternates", GIT_POINTER },
    { "*.git/remotes", GIT_REMOTE },
    { "*.git/branches", GIT_REMOTE },
    { "*.git/**/refs/replace", GIT_HISTORY },
    { "*.git/**/info/grafts", GIT_HISTORY },
    { "*.git/**/objects/info/commit-graph*", GIT_HISTORY },
    { "*.git/**/objects/pack/multi-pack-index*", GIT_HISTORY },
    { ".gitconfig", GIT_SETTINGS },
    { ".config/git/config", GIT_SETTINGS },
    { ".hg/hgrc", "Mercurial settings, which can name commands" },
    { ".envrc", "direnv runs it on entering the folder" },
    { "*mise.toml", "mise runs its hooks on entering the folder" },
    { ".bashrc", SHELL },
    { ".bashrc.d", SHELL },
    { ".bash_aliases", SHELL },
    { ".bash_log[io]*", SHELL },
    { ".bash_profile", SHELL },
    { ".profile", SHELL },
    { ".zshrc", SHELL },
    { ".zshenv", SHELL },
    { ".zprofile", SHELL },
    { ".zlog[io]*", SHELL },
    { ".kshrc", SHELL },
    { ".cshrc", SHELL },
    { ".tcshrc", SHELL },
    { ".login", SHELL },
    { ".config/fish/conf*", SHELL },
    { ".ssh/rc", SESSION },
    { ".ssh/config", "ssh settings, which can name commands" },
    { ".ssh/authorized_keys*", "it lets keys log in" },
    { ".xinitrc", SESSION },
    { ".xprofile", SESSION },
    { ".xsession", SESSION },
    { ".config/autostart", SESSION },
    { ".config/systemd/user", SESSION },
    { ".vscode/tasks.json", EDITOR },
    { ".vscode/launch.json", EDITOR },
    { ".vscode/settings.json", EDITOR },
    { ".vscode/mcp.json", EDITOR },
    { "*.code-workspace", EDITOR },
    { ".devcontainer/**/devcontainer.json", EDITOR },
    { ".devcontainer.json", EDITOR },
    { ".idea/runconfigurations", EDITOR },
    { ".idea/workspace.xml", EDITOR },
    { ".idea/watchertasks.xml", EDITOR },
    { ".zed/tasks.json", EDITOR },
    { ".zed/settings.json", EDITOR },
    { ".vimrc", EDITOR },
    { ".exrc", EDITOR },
    { ".nvim.lua", EDITOR },
    { ".config/nvim/init.*", EDITOR },
    { ".dir-locals.el", EDITOR },
    { ".emacs", EDITOR },
    { ".mcp.json", AGENT },
    { ".claude/settings*.json", AGENT },
    { ".cursor/mcp.json", AGENT },
    { ".cursor/hooks.json", AGENT },
    { ".codex/config.toml", AGENT },
    { ".gemini/settings.json", AGENT },
    { ".github/workflows", "it is run on the next push" },
    { ".gitlab-ci.yml", "it is run on the next push" },
    { "sitecustomize.py", PYTHON },
    { "usercustomize.py", PYTHON },
    { ".ipython/*/startup", PYTHON },
    { ".rprofile", "R runs it at start-up" },
    { ".gdbinit", DEBUGGER },
    { ".lldbinit", DEBUGGER },
    { ".cargo/config*", "cargo runs the commands that it names" },
    { ".pnpmfile.cjs", "pnpm runs it on each install" },
    { "autorun.inf", "Windows runs what it names" },
};

/* Every rule contains one of these, so a path with none of them need not be matched. */
static bool may_match(const char *path)
{
    static const char *const marks[] = { "/.",         ".git",      "customize.py",
                                         "lefthook",   "mise.toml", ".code-workspace",
                                         "autorun.inf" };
    for (size_t i = 0; i < ARRAY_LEN(marks); i++)
        if (strstr(path, marks[i]))
            return true;
    return *path == '.';
}

/* Most paths lack the rule's first plain text, which is far quicker to see. */
static bool matches_anywhere(const char *pattern, const char *path)
{
    const char *plain = pattern + strspn(pattern, "*");
    if (!memmem(path, strlen(path), plain, strcspn(plain, "*?[/")))
        return false;
    AUTO_FREE char *anywhere = xformat("**/%s", pattern);
    return glob_matches(anywhere, path);
}

/* With a link ".vscode -> x", the editor would read x/tasks.json as its own. */
static bool stands_in(const char *pattern, const char *path)
{
    AUTO_FREE char *folder = xstrdup(pattern);
    AUTO_FREE char *parent = path_parent(path);
    for (char *slash; (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        if (!ends_with(folder, "**") && matches_anywhere(folder, path) &&
            !matches_anywhere(folder, parent))
            return true;
    }
    return false;
}

const char *autorun_kind(const char *path, bool is_link)
{
    /* The destination may be on a file system that ignores case. */
    AUTO_FREE char *lower = xstrdup(path);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    if (is_link && (git_holds(path) || git_is_stray_head(path)))
        return "a link that git would follow";
    if (!may_match(lower) || (!is_link && ends_with(lower, ".sample")))
        return NULL;
    if (strcmp(path_name(lower), ".git") == 0)
        return "it points git to other hooks and settings";
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        if (matches_anywhere(rules[i].pattern, lower) ||
            (is_link && stands_in(rules[i].pattern, lower)))
            return rules[i].kind;
    return NULL;
}

bool autorun_needs_original(const char *path)
{
    return strcmp(path_name(path), "package.json") == 0 || git_file_kind(path) == GIT_CONFIG ||
           git_file_kind(path) == GIT_PACKED_REFS;
}
