/* The tool run_code: one job, from source text. */
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "formats/json_text.h"
#include "mcp/tools.h"
#include "mcp/tray.h"

#define SOURCE JOB_WORKSPACE "/run_code"
#define PLOTS_MODULE "cordon_plots"

extern const char mcp_plots_text[];

/* The source's path follows the words. Python is unbuffered, so that what it printed before a
 * timeout is not lost. A compiled program lies outside the workspace, where it is no output. */
static const struct language {
    const char *name, *source, *words[4];
} languages[] = {
    { "python", SOURCE ".py", { "python3", "-B", "-u" } },
    { "node", SOURCE ".cjs", { "node" } },
    { "shell", SOURCE ".sh", { NULL } },
    { "c",
      SOURCE ".c",
      { "sh", "-c", "cc -O2 -pthread -o /tmp/run_code \"$0\" -lm && exec /tmp/run_code" } },
};

struct program {
    struct strings command;
    struct job_files files;
    struct plan plan;
};

static void program_free(struct program *program)
{
    strings_free(&program->command);
    job_files_free(&program->files);
    plan_free(&program->plan);
}

void add_shell(struct strings *command)
{
    strings_add(command, "sh");
    strings_add(command, "-c");
    strings_add(command, "exec \"$(command -v bash || echo sh)\" \"$@\"");
    strings_add(command, "sh");
}

/* Only the newest versions of Node find that out for themselves. */
static bool is_module(const char *code)
{
    static const char *const signs[] = { "import ", "import{", "export ", "await ", "for await" };
    for (const char *line = code; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        for (size_t i = 0; i < ARRAY_LEN(signs); i++)
            if (strncmp(line, signs[i], strlen(signs[i])) == 0)
                return true;
        size_t length = strcspn(line, "\n");
        if (!strchr(" \t/", *line) && memmem(line, length, "await ", 6) &&
            !memmem(line, length, "async", 5))
            return true;
    }
    return false;
}

static int add_plots(struct program *program, struct error *err)
{
    VECTOR_EACH (variable, &program->plan.env)
        if (strcmp(variable->name, "MPLBACKEND") == 0)
            return 0;
    *VECTOR_ADD(&program->plan.env) =
        (struct env_grant){ xstrdup("MPLBACKEND"), xstrdup("module://" PLOTS_MODULE), NULL };
    return job_files_add(&program->files, PLOTS_MODULE ".py", mcp_plots_text,
                         strlen(mcp_plots_text), err);
}

static int add_source(struct program *program, const json_t *arguments, struct error *err)
{
    const struct language *language = languages;
    while (!json_field_is(arguments, "language", language->name))
        language++;
    const char *code = json_field(arguments, "code"), *source = language->source;
    if (strcmp(language->name, "node") == 0 && is_module(code))
        source = SOURCE ".mjs";
    if (!*language->words)
        add_shell(&program->command);
    for (const char *const *word = language->words; *word; word++)
        strings_add(&program->command, *word);
    strings_add(&program->command, source);
    if (strcmp(language->name, "python") == 0 && strstr(code, "show(") &&
        add_plots(program, err) < 0)
        return -1;
    return job_files_add(&program->files, source, code, strlen(code), err);
}

static int prepare(const struct tool_call *call, struct program *program, struct error *err)
{
    uint64_t *timeout = &program->plan.limits.of[LIMIT_TIMEOUT];
    if (tool_plan(call, &program->plan, err) < 0 ||
        arguments_timeout(call->arguments, *timeout, timeout, err) < 0 ||
        add_source(program, call->arguments, err) < 0)
        return -1;
    const char *path;
    const json_t *text;
    json_object_foreach (json_object_get(call->arguments, "files"), path, text)
        if (job_files_add(&program->files, path, json_string_value(text), json_string_length(text),
                          err) < 0)
            return -1;
    const char *own = program->command.items[program->command.count - 1];
    if (json_object_get(json_object_get(call->arguments, "files"), path_name(own)))
        return error_set(err, "%s is where the code goes; name that file otherwise", own);
    return 0;
}

int run_code(const struct tool_call *call, struct result *result, struct error *err)
{
    __attribute__((cleanup(program_free))) struct program program = { 0 };
    AUTO_TRAY struct tray tray = NO_TRAY;
    struct notifier notifier = result_notifier(result);
    struct job_order order = { .plan = &program.plan,
                               .command = &program.command,
                               .files = &program.files,
                               .record_fd = -1,
                               .signal_fd = call->signal_fd,
                               .state = call->ceiling->state,
                               .notifier = &notifier };
    if (prepare(call, &program, err) < 0 || tray_open(order.state, &tray, err) < 0 ||
        arguments_console(call->arguments, &order.console, err) < 0)
        return -1;
    AUTO_CLOSE int input_fd = order.console.input_fd;
    struct job job;
    order.destination = tray.path;
    job_run(&order, &job);
    result_add_command(result, job_conclude(&job), job.record, &job.console);
    result_advise_timeout(result, program.plan.limits.of[LIMIT_TIMEOUT],
                          call->ceiling->plan->limits.of[LIMIT_TIMEOUT]);
    result_enclose_all(result, tray.fd, json_object_get(job.record, "outputs"));
    json_object_set_new(result->facts, "job", json_string(job.id.text));
    job_free(&job);
    return 0;
}
