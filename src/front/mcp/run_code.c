/* The tool run_code: one job, from source text. */
#include <string.h>

#include "api/outbox.h"
#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "front/mcp/tools.h"

#define SOURCE "run_code"
#define PLOTS_MODULE "cordon_plots"

extern const char mcp_plots_text[];

/* The program lies outside the workspace, where it is no output. */
static const char compile_and_run[] =
    "cc -O2 -pthread -o /tmp/run_code \"$0\" -x c - -lm <<END && exec /tmp/run_code\n"
    "#include <stdio.h>\n"
    "__attribute__((constructor)) static void by_line(void) { setvbuf(stdout, 0, _IOLBF, 0); }\n"
    "END\n";

/* The sources' paths follow the words. Python and C do not hold back their output, so what they
 * printed before a timeout or a crash is not lost. */
static const struct language {
    const char *name, *sources[3], *words[4];
} languages[] = {
    { "python", { SOURCE ".py" }, { "python3", "-B", "-u" } },
    { "node", { SOURCE ".cjs" }, { "node" } },
    { "shell", { SOURCE ".sh" }, { NULL } },
    { "c", { SOURCE ".c" }, { "sh", "-c", compile_and_run } },
};

/* Only recent versions of Node detect an ES module, so a syntax check decides how the code is run.
 */
static const struct language script_or_module = {
    "node",
    { SOURCE ".cjs", SOURCE ".mjs" },
    { "sh", "-c", "node --check \"$0\" 2>/dev/null && exec node \"$0\"; exec node \"$1\"" },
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

static const struct language *language_of(const json_t *arguments)
{
    const char *code = json_field(arguments, "code");
    if (json_field_is(arguments, "language", "node") &&
        (strstr(code, "import") || strstr(code, "export") || strstr(code, "await")))
        return &script_or_module;
    const struct language *language = languages;
    while (!json_field_is(arguments, "language", language->name))
        language++;
    return language;
}

static int add_plots(struct program *program, struct error *err)
{
    if (!tool_default_variable(&program->plan, "MPLBACKEND", "module://" PLOTS_MODULE))
        return 0;
    return job_files_add(&program->files, PLOTS_MODULE ".py", mcp_plots_text,
                         strlen(mcp_plots_text), err);
}

static int add_source(struct program *program, const json_t *arguments, struct error *err)
{
    const struct language *language = language_of(arguments);
    const char *code = json_field(arguments, "code");
    AUTO_FREE char *folder = path_join(plan_workspace(&program->plan), plan_part(&program->plan));
    if (!*language->words)
        add_shell(&program->command);
    for (const char *const *word = language->words; *word; word++)
        strings_add(&program->command, *word);
    for (const char *const *source = language->sources; *source; source++) {
        strings_take(&program->command, path_join(folder, *source));
        if (job_files_add(&program->files, *source, code, strlen(code), err) < 0)
            return -1;
    }
    bool shows_plots = strcmp(language->name, "python") == 0 && strstr(code, "show(");
    return shows_plots ? add_plots(program, err) : 0;
}

static int add_encoded_files(json_t *encoded, struct job_files *files, struct error *err)
{
    const char *path;
    const json_t *text;
    json_object_foreach (encoded, path, text) {
        AUTO_BUFFER struct buffer bytes = { 0 };
        if (!base64_read_whole(json_string_value(text), json_string_length(text), &bytes))
            return error_set(err,
                             "files_base64: %.200s is not base64, or lacks its end; for text, "
                             "use files",
                             path);
        if (job_files_add(files, path, buffer_text(&bytes), bytes.size, err) < 0)
            return -1;
    }
    return 0;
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
    return add_encoded_files(json_object_get(call->arguments, "files_base64"), &program->files,
                             err);
}

int run_code(const struct tool_call *call, struct reply *reply, struct error *err)
{
    __attribute__((cleanup(program_free))) struct program program = { 0 };
    AUTO_OUTBOX struct outbox outbox = NO_OUTBOX;
    if (prepare(call, &program, err) < 0 || outbox_open(call->ceiling->state, &outbox, err) < 0)
        return -1;
    job_files_move(&program.files, plan_part(&program.plan));
    program.plan.outputs.review = false;
    AUTO_BUFFER struct buffer input = arguments_stdin(call->arguments);
    const struct sandbox_command command = {
        .words = &program.command,
        .program = language_of(call->arguments) == &script_or_module ? "node" : NULL,
        .input = &input,
        .capture = true,
    };
    struct sandbox_options options = tool_options(call, &program.plan);
    options.only_command = &command;
    options.files = &program.files;
    options.destination = outbox.path;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_run(&options);
    const struct sandbox_result *result = sandbox_result(sandbox);
    reply_add_command(reply, result, program.plan.limits.of[LIMIT_TIMEOUT],
                      call->ceiling->plan->limits.of[LIMIT_TIMEOUT]);
    reply_attach_all(reply, &outbox, &program.plan.outputs, result);
    json_object_set_new(reply->facts, "job", json_string(result->id.text));
    return 0;
}
