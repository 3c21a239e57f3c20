/* What all commands share: reading flags, and printing. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#include "base/event.h"
#include "base/verdict.h"
#include "supervisor/image/image.h"
#include "supervisor/plan/request.h"

/* Exit statuses of the commands that judge. */
enum {
    EXIT_YES = 0,
    EXIT_NO = 1,
    EXIT_USAGE = 2,
    EXIT_UNKNOWN = 3,
};

static inline int verdict_status(enum verdict verdict)
{
    return verdict == VERDICT_FAIL ? EXIT_NO : verdict == VERDICT_UNKNOWN ? EXIT_UNKNOWN : EXIT_YES;
}

struct flag {
    const char *name;     /* "--out" */
    const char *argument; /* "DIR", or NULL if it takes none */
    const char *help;
    const char **value;     /* gets the argument, or the flag's name */
    struct strings *values; /* in the place of that, for a flag that may be repeated */
};

#define JSON_FLAG(value)                                                                           \
    {                                                                                              \
        "--json", NULL, "Print one JSON object.", value                                            \
    }

struct command_line {
    const char *name;     /* "profile check" */
    const char *operands; /* "[FILE]" */
    const char *summary;
    const char *example;
    const struct flag *flags; /* up to a zeroed one */
    struct request *request;  /* if set, it gets the flags that grant and limit */
    /* If set, it takes only the flags of `request` that match one of these globs. */
    const char *takes[5];
    size_t stops_at_operand; /* that one, from 1, ends the flags, as a job's command must */
    size_t least_operands, most_operands;
};

enum parsed {
    PARSED_WRONG = -1,
    PARSED_OK,
    PARSED_HELP, /* the help has been printed */
};

/* argv[0] is the command's own word. Operands go to `operands`: NULL if it takes none. */
enum parsed cli_parse(const struct command_line *line, char **argv, struct strings *operands,
                      struct error *err);
/* The same for a command that judges. If it returns false, exit with `*status`. */
bool cli_read(const struct command_line *line, char **argv, struct strings *operands, int *status);
/* Runs a command that takes only --json and works on the state folder. Returns its exit status. */
int cli_report(struct command_line line, char **argv,
               int (*report)(const struct state *state, bool json));

struct subcommand {
    const char *name;
    int (*run)(char **argv);
    const char *summary;
};

/* Runs the one that argv[1] names, or helps. They end with a zeroed one. */
int cli_dispatch(const struct subcommand *subcommands, const char *example, char **argv,
                 int usage_status);

/* One line on stderr: "cordon: ...", escaped, with credentials masked. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
extern const struct notifier say_notifier;
/* Says the error and returns `status`. */
int fail(const struct error *err, int status);
/* Adds to the action log, and says so if it cannot. Takes `details`. */
void note_action(const struct state *state, const char *action, json_t *details);
/* One escaped line on stdout. */
void print_line(const char *format, ...) PRINTF_LIKE(1, 2);
/* Prints the value and takes it. */
void print_json(json_t *value);
/* Draws a bar if stderr is a terminal. NULL wipes it. */
void progress_of_release(const struct progress *progress);
/* NULL unless stderr is a terminal. */
image_progress_shower *image_progress_bar(void);
/* Draws it for `done` of `total` things; a total of 0 is unknown. */
void progress_count(uint64_t done, uint64_t total, const char *things);
/* Wipes the bar, if one was drawn. */
void progress_end(void);

int command_setup(char **argv);
/* Only `cordon` runs this one: it asks on the terminal first, and exits 0 if it added a profile. */
int command_offer_setup(char **argv);
int command_hold_work(char **argv);
int command_run(char **argv);
int command_shell(char **argv);
int command_cache(char **argv);
int command_changes(char **argv);
int command_diff(char **argv);
int command_apply(char **argv);
int command_undo(char **argv);
int command_discard(char **argv);
int command_session(char **argv);
int command_mcp(char **argv);
int command_serve(char **argv);
int command_batch(char **argv);
int command_doctor(char **argv);
int command_profile(char **argv);
int command_release(char **argv);
int command_image(char **argv);
int command_ps(char **argv);
int command_allow(char **argv);
int command_kill(char **argv);
int command_gc(char **argv);
int command_pause(char **argv);
int command_resume(char **argv);
int command_log(char **argv);
int command_sign(char **argv);

/* program.c: the start and the end of `cordon`, and of each program that it hands a command to. */
struct program_command {
    const char *name;
    int (*run)(char **argv);
    int failure; /* its exit status when it cannot start, or its report cannot be written */
};

/* Runs the one that argv[1] names, and sees that its output arrived. They end with a zeroed one. */
int program_run(const struct program_command *commands, char **argv);

/* What that does before a command and after it. */
void program_prepare(void);
int program_finish(int status, int failure);
