/* The one way to run code in a sandbox. `run`, sessions, `batch`, `mcp` and `verify` all use it.
 *
 * A sandbox is made from one plan, runs commands, lets files out through the gate, and is destroyed
 * and proved gone. It is one of two kinds, and the same calls work on both:
 *
 * - One for a single command is supervised by the caller's own process, and costs no other.
 * - A session runs any number. Its supervisor is a process apart, which sandbox_attach() reaches by
 *   its id over a socket in the state folder.
 *
 * No call but sandbox_prepare() returns NULL. What happens, errors included, goes to the notifier
 * as events, and is summed up in the result. That belongs to the sandbox, and lasts until the next
 * call. */
#pragma once

#include "api/files.h"
#include "api/result.h"
#include "api/signals.h"
#include "api/wire.h"
#include "base/event.h"
#include "base/job_names.h"
#include "supervisor/image/image.h"
#include "supervisor/plan/plan.h"

#define DEFAULT_IDLE_MS ((uint64_t)10 * 60 * 1000)

struct sandbox;

/* What an owner may write to a session's lifeline before it shuts it, for the record. */
enum farewell {
    FAREWELL_NONE,
    FAREWELL_STOP = 's',
    FAREWELL_EXPIRED = 'e',
};

struct sandbox_command {
    const struct strings *words;
    /* What to name if the command exits as "not found", where the words only wrap it; or NULL. */
    const char *program;
    /* In a session: variables, a folder and a timeout for this command; or NULL. */
    const struct plan *additions;
    const char *puts; /* there, a file that the record names in place of the words; or NULL */
    bool reads_stdin; /* the caller's */
    const struct buffer *input; /* in the place of that; or NULL */
    bool capture;               /* the output goes to the result, not to the caller's streams */
};

/* Start from sandbox_defaults(). All that these point to must outlive the sandbox. */
struct sandbox_options {
    /* With no plan the sandbox is refused, and `refusal` is why. That leaves a record too. */
    const struct plan *plan;
    const struct error *refusal;
    const struct state *state; /* NULL only with no plan */
    const struct notifier *notifier;
    int signal_fd; /* from signals_open(); or -1 */

    /* The one command to run. The sandbox is built with that command's terminal. NULL makes a
     * session. */
    const struct sandbox_command *only_command;
    const char *key;   /* that command runs at most once under this idempotency key; or NULL */
    uint64_t idle_ms;  /* a session ends after this long with no request */
    int lifeline_fd;   /* and when this socket is shut; or -1 */
    const char *owner; /* whom a server made the session for; or NULL */

    const struct job_files *files;   /* inputs beside the plan's; or NULL */
    const struct strings *own_paths; /* the caller's results, left out of the inputs; or NULL */
    const struct image *image;       /* the plan's, if the caller has it open already; or NULL */
    struct job_id id;                /* empty for a new one */
    /* From sandbox_prepare(); or NULL. It is used if it is what these options would build now, and
     * is otherwise discarded. Either way it is taken. */
    struct sandbox **spare;

    const char *destination; /* where outputs go at its end: canonical, or NULL */
    const char *folder;      /* the user's current one, if a release is to be undoable there */
    int record_fd, log_fd;   /* get a copy of the record, and of the output; or -1 */
    bool at_terminal;        /* a person reads the events */
    bool offers_allow;       /* they go to the caller's stderr, and may name `cordon allow` */

    bool is_checkup;    /* cordon's own test job, which runs in a pause too */
    bool cpus_are_busy; /* with the caller's other jobs */
    bool reaped_lately; /* the caller's last job looked for orphans, so this one need not */
    bool is_prepared;   /* sandbox_prepare() sets it */
};

/* What leaves a session, and how. */
struct sandbox_release {
    const char *path;        /* normal, under /workspace; "" or NULL for all that has changed */
    const char *destination; /* canonical */
    const struct plan *additions; /* more output rules; or NULL */
};

/* A request to a session, for a caller that does not wait for the answer. */
struct sandbox_request {
    enum request_kind kind;
    uint64_t number;                         /* as that kind has it */
    const struct strings *words, *variables; /* of a command; each variable is NAME=VALUE */
    const char *path;                        /* a command's folder, or the file to read; or NULL */
    uint64_t terminal_size;                  /* from wire_size(); 0 for no terminal */
    const struct message_fds *streams;
    bool is_crowded; /* see DETAIL_CROWDED */
};

struct sandbox_options sandbox_defaults(const struct plan *plan, const struct state *state,
                                        const struct notifier *notifier);

/* Builds the sandbox and copies the inputs in. For a session this forks, so the caller must have no
 * other thread. If the result's status is not 0, no sandbox was built. Call sandbox_destroy() even
 * then, which closes the record and tells the user why. */
struct sandbox *sandbox_create(const struct sandbox_options *options);
/* Builds a sandbox of the options' plan before its job is known, and loads what the plan asks for.
 * It then waits without using a CPU, and has no turn, clock or record. NULL if it cannot be had.
 * The plan must outlive it, and the job that takes it. */
struct sandbox *sandbox_prepare(const struct sandbox_options *options);
/* Destroys one that no job has taken, if `*spare` is not NULL. Fails unless it is proved gone. */
int sandbox_discard(struct sandbox **spare, struct error *err);
/* Gives a handle on the session `id`. It uses only the options `state`, `notifier`, `signal_fd` and
 * `at_terminal`. */
struct sandbox *sandbox_attach(const struct sandbox_options *options, const char *id);
const struct sandbox_result *sandbox_result(const struct sandbox *sandbox);

/* Returns once the command has ended. A sandbox for one command takes only that one, once. */
const struct sandbox_result *sandbox_exec(struct sandbox *sandbox,
                                          const struct sandbox_command *command);
/* Gives the caller's terminal to a command of a session, which outlives the caller. With no `words`
 * it goes back to the latest such command, or else starts a shell. `additions` may be NULL.
 * It returns when the command ends, with its status; or with `detached` set and status 0, when the
 * user detaches, the terminal is lost, a signal comes, or another caller takes over. */
const struct sandbox_result *sandbox_enter(struct sandbox *sandbox, const struct strings *words,
                                           const struct plan *additions);
/* Sends the request to the session `id`, which must have the options' owner, and never waits.
 * Returns the connection, for wire_receive() and wire_tell(). It takes no other request, so it can
 * be given to a process that is not trusted. Closing it ends the command. */
int sandbox_begin(const struct sandbox_options *options, const char *id,
                  const struct sandbox_request *request, struct error *err);
/* The command that starts the caller's shell if the job has it, else bash, else sh. */
void sandbox_shell_words(struct strings *words);
/* Copies in the inputs of `additions`, and `files`. Either may be NULL. A sandbox for one command
 * accepts files only before that command runs, and only under new names. */
const struct sandbox_result *sandbox_put(struct sandbox *sandbox, const struct plan *additions,
                                         const struct job_files *files);
/* The paths that were written and deleted so far, in the result's `changes`. Nothing leaves. */
const struct sandbox_result *sandbox_changes(struct sandbox *sandbox);
/* Lists a folder of a session, as text in the result's output. */
const struct sandbox_result *sandbox_list(struct sandbox *sandbox, const char *path);
/* Passes files through the gate. A session is frozen meanwhile, and goes on. A sandbox for one
 * command takes NULL, and releases to its options' destination. */
const struct sandbox_result *sandbox_release(struct sandbox *sandbox,
                                             const struct sandbox_release *release);
/* A session's own folder is its destination, or else the input folder at the top of its workspace.
 * These three work on that, and answer in the result's `changes`. The first gives {"destination",
 * "in_place", "is_here"}; the last says whether the session belongs to the folder `here`. */
const struct sandbox_result *sandbox_folder(struct sandbox *session, const char *here);
/* Judges what has changed, and writes nothing there. It gives {"set"}: the id of a change set under
 * reviews_open(), which the caller removes; or "" if nothing is new. */
const struct sandbox_result *sandbox_review(struct sandbox *session);
/* Releases it whole or not at all, and gives {"removals", "changes"}. `flags` are the user's words
 * for `additions`. */
const struct sandbox_result *sandbox_apply(struct sandbox *session, const struct plan *additions,
                                           const char *flags);
/* Ends every process, releases what is still due to a destination, removes the rest, and proves
 * that it is gone. The result has the record. `last` gives a session another destination, or is
 * NULL. */
const struct sandbox_result *sandbox_destroy(struct sandbox *sandbox,
                                             const struct sandbox_release *last);
/* Frees the handle. A session keeps running. Any other sandbox is first destroyed, if it has not
 * been. */
void sandbox_free(struct sandbox **sandbox);
#define AUTO_SANDBOX __attribute__((cleanup(sandbox_free)))

/* Create, exec, release and destroy, for the options' only command. */
struct sandbox *sandbox_run(const struct sandbox_options *options);
/* Checks, without building anything, whether these options can give a sandbox. It fails on a pause,
 * a missing image or an unusable boundary. */
int sandbox_foresee(const struct sandbox_options *options, struct error *err);
