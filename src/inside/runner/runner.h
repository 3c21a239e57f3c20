/* cordon-runner, the command of a session's job: it starts the session's calls and carries their
 * streams. It has the job's rights and no more. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/file_commands.h"
#include "supervisor/job/session/protocol.h"

/* commands.c */
struct command_order {
    const char *folder;
    char **arguments, **variables; /* the variables are added to the runner's own */
    int fds[3];
    uint64_t serial;
    struct rlimit open_files;
    int oom_score_fd; /* the runner's own oom_score_adj, or -1 */
    int control_fd;   /* becomes TERMINAL_CONTROL_FD; or -1 */
};

/* Returns the command's PID. On failure it returns -1, and fills in `failure` except for its
 * `call`. */
pid_t command_start(const struct command_order *order, struct note *failure);
/* Kills every process that descends from that call. False once none was found. */
bool command_end_tree(uint64_t serial);

/* terminal.c. On this socket it gets a struct terminal_order and then each NOTE_RESIZE. Its first
 * note back says how the command ended. */
#define TERMINAL_CONTROL_FD 3
int terminal_run(char **words, struct error *err);

/* files.c */
int files_put(int steps_fd, struct error *err);
int files_list(const char *path, int out_fd, struct error *err);

/* file_commands.c: see base/file_commands.h. Returns the exit status. */
int file_command(char **words);
/* Writes one entry to stdout. With `name` it is an event, whose file may be missing. */
int file_tell(const char *path, enum file_event event, const char *name);
/* file_watch.c. It ends only on a failure, with errno set. */
int file_watch(const char *folder, bool is_recursive);
