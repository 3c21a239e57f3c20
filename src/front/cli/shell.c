/* `cordon shell`: a session on a project, entered at once, and reviewed when its shell ends. */
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/spawn.h"
#include "front/common/launch.h"

/* Runs another of cordon's commands on the change set, and gives its exit status. */
static int run_on_set(const char *command, const char *id, const char *flag)
{
    AUTO_FREE char *self = cordon_path();
    const char *const words[] = { "cordon", command, id, flag, NULL };
    pid_t pid;
    int status;
    fflush(stdout);
    if (self && posix_spawn(&pid, self, NULL, NULL, (char **)words, environ) == 0 &&
        waitpid(pid, &status, 0) == pid && WIFEXITED(status))
        return WEXITSTATUS(status);
    return STATUS_FAILED;
}

/* Keys that were typed before the question, or that the job had the terminal send, are no answer.
 */
static char ask(const char *question)
{
    char answer[64] = "";
    tcflush(STDIN_FILENO, TCIFLUSH);
    fprintf(stderr, "cordon: %s ", question);
    (void)!read(STDIN_FILENO, answer, sizeof(answer) - 1);
    return answer[0];
}

/* True once the set no longer waits. */
static bool review(const char *id)
{
    run_on_set("diff", id, "--stat");
    for (;;) {
        char answer = ask("apply these changes? [y]es, [d]iff first, or [N]ot now:");
        if (answer == 'y' || answer == 'Y')
            return run_on_set("apply", id, NULL) == 0;
        if (answer != 'd' && answer != 'D')
            break;
        run_on_set("diff", id, NULL);
    }
    say("the changes wait; go on with cordon apply %s, or cordon discard %s", id, id);
    return false;
}

static const char *waiting_id(const struct sandbox_result *result)
{
    const json_t *changes = json_object_get(result->parts[RESULT_RECORD], "changes");
    return json_field(json_object_get(changes, "waiting"), "id");
}

/* Without a terminal the shell reads its commands from stdin, as any shell would. */
static const struct sandbox_result *run_shell(struct sandbox *sandbox, const struct plan *plan,
                                              bool at_terminal)
{
    AUTO_STRINGS struct strings words = { 0 };
    struct plan whole_life = { .limits.of[LIMIT_TIMEOUT] = plan->limits.of[LIMIT_TIMEOUT] };
    if (at_terminal)
        return sandbox_enter(sandbox, NULL, NULL);
    sandbox_shell_words(&words);
    return sandbox_exec(sandbox, &(struct sandbox_command){ .words = &words,
                                                            .additions = &whole_life,
                                                            .reads_stdin = true });
}

static int work_in_shell(const struct launch *launch)
{
    bool at_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_create(&launch->options);
    const struct sandbox_result *result = sandbox_result(sandbox);
    struct job_id id = result->id;
    if (result->status)
        return result->status;
    if (at_terminal)
        say("this shell is in a sandbox; exit it to review its changes, or leave it running with "
            "Ctrl-\\ and then d");
    result = run_shell(sandbox, &launch->plan, at_terminal);
    int status = result->status;
    if (result->detached) {
        fputc('\n', stderr);
        say("left the shell running; go back with cordon session enter %s, and end it with cordon "
            "session stop %s",
            id.text, id.text);
        return 0;
    }
    result = sandbox_destroy(sandbox, NULL);
    bool is_settled = at_terminal && waiting_id(result) && review(waiting_id(result));
    return status || (is_settled && result->status == STATUS_HELD) ? status : result->status;
}

int command_shell(char **argv)
{
    struct launch launch = launch_new();
    const struct command_line line = {
        .name = "shell",
        .operands = "[DIR]",
        .summary = "Open your shell on a project, by default this folder, and review its changes "
                   "at the end. Its --timeout is 7d.",
        .example = "cordon shell --allow-registry npm --cache npm --publish 5173",
        .flags = (const struct flag[]){ LAUNCH_FLAGS(launch), { 0 } },
        .request = launch.request,
        .most_operands = 1,
    };
    AUTO_STRINGS struct strings operands = { 0 };
    struct error err;
    enum parsed parsed = cli_parse(&line, argv, &operands, &err);
    int status = 0;
    if (parsed != PARSED_HELP) {
        request_for_shell(launch.request, operands.count ? operands.items[0] : NULL);
        launch.options.at_terminal = isatty(STDERR_FILENO);
        launch_prepare(&launch, parsed == PARSED_WRONG, &err);
        launch.options.idle_ms = launch.plan.limits.of[LIMIT_TIMEOUT];
        status = work_in_shell(&launch);
    }
    launch_free(&launch);
    return status;
}
