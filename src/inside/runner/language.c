/* The process of a context's language: starting it, interrupting it and ending it. It leads a
 * session, by which its processes are found. */
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/fd.h"
#include "base/job_names.h"
#include "base/path.h"
#include "base/text.h"
#include "inside/launch.h"
#include "inside/runner/code.h"

extern const char cordon_charts_py[], cordon_results_py[], cordon_cells_py[], cells_js[],
    interrupter_js[], cells_bash[];

/* The current folder is off the path meanwhile, where a user's file could hide a module. */
static const char load_python[] =
    "import os, sys\n"
    "sys.path[:] = filter(None, sys.path)\n"
    "for name in 'cordon_charts', 'cordon_results', 'cordon_cells':\n"
    "    module = sys.modules[name] = type(sys)(name)\n"
    "    exec(compile(os.environ.pop(name), f'<{name}>', 'exec'), vars(module))\n"
    "module.main()";

/* Scripts travel in variables, which they remove. In the arguments they would fill `ps`, and match
 * almost any `pkill -f`. */
static const struct language {
    const char *name, *package, *words[6];
    struct script {
        const char *variable, *text;
    } scripts[4];
    bool takes_sigint;
} languages[] = {
    { "python",
      "python3 and python3-ipython",
      { "python3", "-B", "-c", load_python },
      { { "cordon_charts", cordon_charts_py },
        { "cordon_results", cordon_results_py },
        { "cordon_cells", cordon_cells_py } },
      true },
    /* The first flag gives the script Node's own parser. Without the second, Node aborts when a
     * callback is interrupted. */
    { "javascript",
      "nodejs",
      { "node", "--expose-internals", "--no-force-async-hooks-checks", "-e",
        "eval(process.env.cordon_cells)" },
      { { "cordon_cells", cells_js }, { "cordon_interrupter", interrupter_js } } },
    { "bash",
      "bash",
      { "bash", "-c", "eval \"$cordon_cells\"" },
      { { "cordon_cells", cells_bash } },
      true },
};

/* child_arrange() needs close_range(), which gVisor may lack. The daemon's stdin is /dev/null, and
 * its other descriptors close on exec. */
static int prepare_script(void *context)
{
    const int *fds = context;
    int copies[LANGUAGE_FD_COUNT];
    for (int fd = LANGUAGE_STDOUT; fd < LANGUAGE_FD_COUNT; fd++)
        if ((copies[fd] = fcntl(fds[fd], F_DUPFD_CLOEXEC, LANGUAGE_FD_COUNT)) < 0)
            return -1;
    for (int fd = LANGUAGE_STDOUT; fd < LANGUAGE_FD_COUNT; fd++)
        if (dup2(copies[fd], fd) < 0)
            return -1;
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    return prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
}

static int open_pipes(int *ours, int *theirs)
{
    for (int fd = LANGUAGE_STDOUT; fd < LANGUAGE_FD_COUNT; fd++) {
        int ends[2], we_write = fd == LANGUAGE_REQUESTS || fd == LANGUAGE_INTERRUPTS;
        if (pipe2(ends, O_CLOEXEC) < 0)
            return -1;
        ours[fd] = ends[we_write];
        theirs[fd] = ends[!we_write];
        if (fcntl(ours[fd], F_SETFL, O_NONBLOCK) < 0)
            return -1;
    }
    return 0;
}

static void close_all(int *fds)
{
    for (int fd = 0; fd < LANGUAGE_FD_COUNT; fd++)
        close_fd(&fds[fd]);
}

static int launch_script(struct language_process *process, int *theirs)
{
    AUTO_STRINGS struct strings words = { 0 }, variables = { 0 };
    for (const char *const *word = process->language->words; *word; word++)
        strings_add(&words, *word);
    for (const struct script *script = process->language->scripts; script->text; script++)
        strings_take(&variables, xformat("%s=%s", script->variable, script->text));
    for (char **variable = environ; *variable; variable++)
        strings_add(&variables, *variable);
    struct launch launch = { words.items, variables.items, prepare_script, theirs };
    pid_t pid = launch_start(&launch);
    if (pid < 0)
        return -1;
    if (!launch.failure) {
        process->pid = pid;
        return 0;
    }
    waitpid(pid, NULL, 0);
    errno = launch.failure;
    return -1;
}

static int enter_folder(const char *folder, struct error *err)
{
    AUTO_FREE char *path = *folder == '/' ? xstrdup(folder) : path_join(own_workspace(), folder);
    if (chdir(path) == 0)
        return setenv("PWD", path, true);
    error_errno(err, "start in %s", path);
    return error_advise(err, "make that folder, or name another");
}

int language_start(struct language_process *process, const char *name, const char *folder,
                   struct error *err)
{
    const struct language *language = languages;
    while (strcmp(language->name, name) != 0)
        if (++language == languages + ARRAY_LEN(languages))
            return error_set(err, "there is no language \"%s\"; use python, javascript or bash",
                             name);
    if (enter_folder(folder, err) < 0)
        return -1;
    int theirs[LANGUAGE_FD_COUNT];
    process->language = language;
    for (int fd = 0; fd < LANGUAGE_FD_COUNT; fd++)
        process->fds[fd] = theirs[fd] = -1;
    bool started = open_pipes(process->fds, theirs) == 0 && launch_script(process, theirs) == 0;
    close_all(theirs);
    if (started)
        return 0;
    close_all(process->fds);
    if (errno != ENOENT)
        return error_errno(err, "start %s", language->words[0]);
    return error_set(err, "the sandbox has no %s; install %s on the host or in the image",
                     language->words[0], language->package);
}

const char *language_name(const struct language_process *process)
{
    return process->language->name;
}

/* The next process of the script's session, beside the script; or 0. */
static pid_t next_child(const struct language_process *process, DIR *all)
{
    for (struct dirent *entry; all && (entry = folder_next(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 1 && pid != process->pid && getsid(pid) == process->pid)
            return pid;
    }
    return 0;
}

void language_spare_children(struct language_process *process)
{
    AUTO_CLOSEDIR DIR *all = folder_open(AT_FDCWD, "/proc");
    process->spared.count = 0;
    for (pid_t pid; (pid = next_child(process, all));)
        *VECTOR_ADD(&process->spared) = pid;
}

static void signal_children(const struct language_process *process, int signal)
{
    AUTO_CLOSEDIR DIR *all = folder_open(AT_FDCWD, "/proc");
    for (pid_t pid; (pid = next_child(process, all));) {
        bool is_spared = false;
        VECTOR_EACH (spared, &process->spared)
            is_spared |= *spared == pid;
        if (!is_spared)
            kill(pid, signal);
    }
}

/* The script hears first, or it would take a child's death for the end of one statement. */
void language_interrupt(const struct language_process *process, int signal)
{
    if (process->language->takes_sigint)
        kill(process->pid, SIGINT);
    else
        write_patiently(process->fds[LANGUAGE_INTERRUPTS], "", 1, 0);
    signal_children(process, signal);
}

int language_end(struct language_process *process)
{
    int status = 0;
    kill(-process->pid, SIGKILL);
    process->spared.count = 0;
    signal_children(process, SIGKILL);
    waitpid(process->pid, &status, 0);
    close_all(process->fds);
    free(process->spared.items);
    *process = (struct language_process){ 0 };
    return status;
}
