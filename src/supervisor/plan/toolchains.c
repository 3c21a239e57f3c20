/* Finds the toolchains on the caller's PATH, and mounts as little of each as it needs to run. A
 * folder of programs often lies beside other things: ~/.cargo has a token, and ~/.local keyrings.
 */
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/host/places.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/plan/policy.h"

#define MOST_TOOLCHAINS 32
#define WHY "on your PATH"

/* The folder above a `bin` is an installation if it has one of these. */
static const char *const installation_marks[] = {
    "conda-meta",        "pyvenv.cfg",   "libexec/pyenv", "libexec/rbenv", "libexec/nodenv",
    "libexec/goenv",     "include/node", "lib/rustlib",   "pkg/tool",      "lib/jvm.cfg",
    "lib/libpython3.so", "lib/ruby",     "lib/perl5",     "lib/gcc",       "lib/clang",
    "bin/node",          "bin/python3",  "bin/java",      "bin/mvn",       "bin/gradle",
    "bin/cmake",         "bin/julia",    "bin/nvcc",      "bin/ghc",       "bin/php",
};

/* These have a `bin` with such programs, and much else. */
static const char *const shared_folders[] = { ".local", ".cargo", ".config", ".cache" };

/* Nothing here runs in a job, and searching it would be slow. */
static const char *const foreign_places[] = { "/mnt/?", "/snap", "/nix", "/var/lib/flatpak" };

/* Programs that keep what they run in another folder, which a variable names. */
static const struct manager {
    const char *program, *variable, *in_home;
} managers[] = {
    { "rustup", "RUSTUP_HOME", ".rustup" },
    { "uv", "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python" },
    { "volta", "VOLTA_HOME", ".volta" },
};

/* Each is passed on if it names a folder that the job sees. */
static const char *const folder_variables[] = {
    "PYENV_ROOT",   "RBENV_ROOT",  "NODENV_ROOT", "ASDF_DIR", "ASDF_DATA_DIR",
    "CONDA_PREFIX", "VIRTUAL_ENV", "JAVA_HOME",   "GOROOT",
};

/* These choose among the installed versions. */
static const char *const version_variables[] = {
    "PYENV_VERSION",
    "RBENV_VERSION",
    "NODENV_VERSION",
    "RUSTUP_TOOLCHAIN",
};

struct search {
    struct plan *plan;
    const struct policies *policies;
    const char *state_folder;
    struct strings found; /* none lies in another */
};

static bool has(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    return access(path, F_OK) == 0;
}

static bool is_foreign(const char *path)
{
    for (size_t i = 0; i < ARRAY_LEN(foreign_places); i++)
        if (fnmatch(foreign_places[i], path, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

static bool is_shown(const struct search *search, const char *path)
{
    VECTOR_EACH (toolchain, &search->found)
        if (path_within(path, *toolchain))
            return true;
    return plan_shows(search->plan, path);
}

/* False if it may not be mounted. */
static bool add_mount(struct search *search, const char *path)
{
    const struct project *project = &search->plan->project;
    struct error refusal;
    if (is_shown(search, path))
        return true;
    bool holds_project = path_within(project->top, path) ||
                         (project->repository && path_within(project->repository, path));
    if (holds_project || is_foreign(path) || search->found.count == MOST_TOOLCHAINS ||
        !policies_allow_mount(search->policies, path) ||
        place_vet_mount(path, search->state_folder, &refusal) < 0)
        return false;
    AUTO_STRINGS struct strings before = search->found;
    search->found = (struct strings){ 0 };
    VECTOR_EACH (toolchain, &before)
        if (!path_within(*toolchain, path))
            strings_add(&search->found, *toolchain);
    strings_add(&search->found, path);
    return true;
}

static bool is_installation(const char *folder)
{
    for (size_t i = 0; i < ARRAY_LEN(shared_folders); i++)
        if (strcmp(path_name(folder), shared_folders[i]) == 0)
            return false;
    for (size_t i = 0; i < ARRAY_LEN(installation_marks); i++)
        if (has(folder, installation_marks[i]))
            return true;
    return false;
}

/* Mounts the installation that a folder of programs belongs to. A version manager keeps its shims
 * beside its versions. */
static bool add_installation(struct search *search, const char *programs)
{
    AUTO_FREE char *above = path_parent(programs);
    const char *name = path_name(programs);
    bool belongs = strcmp(name, "shims") == 0 ? has(above, "versions") || has(above, "installs")
                                              : ends_with(name, "bin") && is_installation(above);
    return belongs && add_mount(search, above);
}

/* A virtual environment has only a link to its interpreter. */
static void add_interpreter_of(struct search *search, const char *programs)
{
    AUTO_FREE char *link = path_join(programs, "python3"), *real = realpath(link, NULL);
    AUTO_FREE char *folder = real ? path_parent(real) : NULL;
    if (folder)
        add_installation(search, folder);
}

/* pipx, uv and npm put only a link to each program on the PATH. */
static void add_linked_program(struct search *search, const char *program)
{
    static const char packages[] = "/node_modules/";
    AUTO_FREE char *folder = path_parent(program);
    const char *in_packages = strstr(program, packages);
    AUTO_FREE char *all_packages =
        in_packages ? xstrndup(program, (size_t)(in_packages - program) + strlen(packages) - 1)
                    : NULL;
    if (all_packages)
        add_mount(search, all_packages);
    else if (add_installation(search, folder))
        add_interpreter_of(search, folder);
    else
        add_mount(search, program);
}

static void follow_links(struct search *search, const char *programs)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(AT_FDCWD, programs);
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        struct stat status;
        AUTO_FREE char *link = path_join(programs, entry->d_name);
        AUTO_FREE char *real = entry->d_type == DT_REG ? NULL : realpath(link, NULL);
        if (real && !is_shown(search, real) && stat(real, &status) == 0 &&
            S_ISREG(status.st_mode) && status.st_mode & 0111)
            add_linked_program(search, real);
    }
}

static void pass_on(struct search *search, const char *name, const char *value)
{
    struct error unused;
    VECTOR_EACH (variable, &search->plan->env)
        if (strcmp(variable->name, name) == 0)
            return;
    if (policies_allow_variable(search->policies, name))
        draft_variable(search->plan, name, value, "a toolchain " WHY " needs it", &unused);
}

static void add_manager(struct search *search, const struct manager *manager)
{
    const char *given = getenv(manager->variable), *home = getenv("HOME");
    AUTO_FREE char *usual = path_join(home ? home : "/", manager->in_home);
    AUTO_FREE char *folder = realpath(given && *given == '/' ? given : usual, NULL);
    if (folder && add_mount(search, folder))
        pass_on(search, manager->variable, folder);
}

/* A project's links may be a stranger's, so where they lead is not granted. */
static bool passes_through_project(const struct search *search, const char *entry)
{
    AUTO_FREE char *start = xstrdup(entry);
    for (char *end = start + strlen(start); end && end > start; end = strrchr(start, '/')) {
        *end = '\0';
        AUTO_FREE char *real = realpath(start, NULL);
        if (real && path_within(real, search->plan->project.top))
            return true;
    }
    return false;
}

static void add_programs(struct search *search, const char *entry)
{
    AUTO_FREE char *folder = realpath(entry, NULL);
    if (!folder || passes_through_project(search, entry))
        return;
    bool was_seen = is_shown(search, folder);
    if (!was_seen && !add_installation(search, folder) && !add_mount(search, folder))
        return;
    if (!was_seen)
        follow_links(search, folder);
    for (size_t i = 0; i < ARRAY_LEN(managers); i++)
        if (has(folder, managers[i].program))
            add_manager(search, &managers[i]);
}

static void pass_on_variables(struct search *search)
{
    for (size_t i = 0; i < ARRAY_LEN(folder_variables); i++) {
        const char *value = getenv(folder_variables[i]);
        AUTO_FREE char *folder = value && *value == '/' ? realpath(value, NULL) : NULL;
        if (folder && is_shown(search, folder))
            pass_on(search, folder_variables[i], folder);
    }
    for (size_t i = 0; i < ARRAY_LEN(version_variables); i++)
        if (getenv(version_variables[i]))
            pass_on(search, version_variables[i], getenv(version_variables[i]));
}

void project_add_toolchains(struct plan *plan, const struct policies *policies,
                            const char *state_folder)
{
    struct search search = { plan, policies, state_folder };
    AUTO_FREE char *path = xstrdup(getenv("PATH") ? getenv("PATH") : "");
    for (char *rest = path, *entry; (entry = strsep(&rest, ":"));)
        if (*entry == '/')
            add_programs(&search, entry);
    pass_on_variables(&search);
    VECTOR_EACH (toolchain, &search.found)
        if (paths_add_toolchain(plan, *toolchain, state_folder))
            draft_list(plan, "toolchain", *toolchain, WHY);
    strings_free(&search.found);
}
