/* POST /run_code, as SandboxFusion defines it: one program, in a sandbox of its own. */
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/file_commands.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/job_names.h"
#include "helpers/http/calls.h"

#define DEFAULT_TIMEOUT_S 10
#define RETRY_MS 50
#define BINARY "/tmp/program"
/* The most that a program may print, and that its files may hold. */
#define LONGEST_RESULT (16 * MIB)
/* So that the program has all of the memory that was asked for. */
#define RUNNER_MEMORY (4 * MIB)

/* The source lies in the home folder, where the program runs, beside the request's files. Its name
 * is one that they will not have, except where the language chooses it. */
#define SOURCE(ending) ("run_code_main." ending)

static const struct language {
    const char *name, *source, *compile[8], *run[6];
} languages[] = {
    { "python", SOURCE("py"), { NULL }, { "python3", "-B", SOURCE("py") } },
    { "pytest", SOURCE("py"), { NULL }, { "python3", "-B", "-m", "pytest", SOURCE("py") } },
    { "bash", SOURCE("sh"), { NULL }, { "bash", SOURCE("sh") } },
    { "nodejs", SOURCE("js"), { NULL }, { "node", SOURCE("js") } },
    { "js", SOURCE("js"), { NULL }, { "node", SOURCE("js") } },
    { "c", SOURCE("c"), { "cc", "-O2", "-pthread", "-o", BINARY, SOURCE("c"), "-lm" }, { BINARY } },
    { "cpp",
      SOURCE("cpp"),
      { "c++", "-std=c++17", "-O2", "-pthread", "-o", BINARY, SOURCE("cpp") },
      { BINARY } },
    { "go", SOURCE("go"), { "go", "build", "-o", BINARY, SOURCE("go") }, { BINARY } },
    { "rust",
      SOURCE("rs"),
      { "rustc", "--edition=2021", "-O", "-o", BINARY, SOURCE("rs") },
      { BINARY } },
    { "java", "Main.java", { "javac", "Main.java" }, { "java", "-ea", "Main" } },
    { "perl", SOURCE("pl"), { NULL }, { "perl", SOURCE("pl") } },
};

struct run {
    struct exchange *exchange;
    const struct language *language;
    json_t *reply;
    struct buffer said;
    bool has_failed;  /* the program did */
    bool was_not_run; /* for want of its compiler or its interpreter */
};

static void say(struct run *run, const char *text)
{
    if (text && *text)
        buffer_format(&run->said, "%s%s", run->said.size ? "; " : "", text);
}

static int check_request(struct run *run)
{
    struct exchange *exchange = run->exchange;
    const json_t *request = exchange->json, *files = json_object_get(request, "files"),
                 *input = json_object_get(request, "stdin");
    for (size_t i = 0; i < ARRAY_LEN(languages); i++)
        if (json_field_is(request, "language", languages[i].name))
            run->language = &languages[i];
    if (!json_field(request, "code") || (input && !json_is_null(input) && !json_is_string(input)))
        return refuse(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "code and stdin must be strings");
    if (files && !json_is_null(files) && !json_is_object(files))
        return refuse(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "files must be an object");
    if (!run->language) {
        AUTO_BUFFER struct buffer names = { 0 };
        for (size_t i = 0; i < ARRAY_LEN(languages); i++)
            buffer_format(&names, "%s%s", i ? ", " : "", languages[i].name);
        return refuse(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "language must be one of %s",
                      names.data);
    }
    return need_type(exchange, request, "compile_timeout", JSON_REAL) ||
                   need_type(exchange, request, "run_timeout", JSON_REAL) ||
                   need_type(exchange, request, "memory_limit_MB", JSON_REAL) ||
                   need_type(exchange, request, "fetch_files", JSON_ARRAY) ||
                   need_type(exchange, request, "args", JSON_ARRAY)
               ? -1
               : 0;
}

static int put(struct exchange *exchange, const char *given, const char *data, size_t size)
{
    AUTO_FREE char *path = path_for(exchange, given), *doing = xformat("write %s", given);
    AUTO_BUFFER struct buffer frames = { 0 };
    AUTO_CALL struct call call = NO_CALL;
    json_auto_t *entries = json_array();
    frames_of_file(&frames, data, size);
    if (!path || file_start(exchange, "write", path, NULL, &call) < 0)
        return -1;
    return file_finish(exchange, &call, &frames, doing, entries);
}

static int put_all(struct run *run)
{
    struct exchange *exchange = run->exchange;
    const json_t *code = json_object_get(exchange->json, "code"), *content;
    const char *path;
    json_object_foreach (json_object_get(exchange->json, "files"), path, content) {
        AUTO_BUFFER struct buffer bytes = { 0 };
        if (json_is_null(content))
            continue;
        if (!json_is_string(content) ||
            !base64_read_whole(json_string_value(content), json_string_length(content), &bytes))
            return refuse(exchange, MHD_HTTP_UNPROCESSABLE_CONTENT, "the file %.200s is not base64",
                          path);
        if (put(exchange, path, buffer_text(&bytes), bytes.size) < 0)
            return -1;
    }
    return put(exchange, run->language->source, json_string_value(code), json_string_length(code));
}

static json_t *step_json(struct run *run, struct call *call, const struct buffer output[2],
                         bool printed_too_much)
{
    const struct sandbox_result *result = &call->answer.result;
    const struct outcome *outcome = &result->outcome;
    bool timed_out = outcome->status == OUTCOME_LIMIT &&
                     (outcome->limit == LIMIT_TIMEOUT || outcome->limit == LIMIT_CPU_TIME);
    AUTO_FREE char *said = call_explanation(call);
    say(run,
        printed_too_much ? "stopped the program, as it printed more than a result can hold" : said);
    run->was_not_run =
        !printed_too_much && (outcome->status == OUTCOME_ERROR ||
                              (outcome->status == OUTCOME_KILLED && call_lost_sandbox(call)));
    run->has_failed = printed_too_much || result->status;
    int code = printed_too_much          ? -SIGKILL
               : outcome->exit_code >= 0 ? outcome->exit_code
               : outcome->signal         ? -outcome->signal
                                         : -SIGKILL;
    return json_pack("{ss sf so so so}", "status",
                     run->was_not_run ? "Error"
                     : timed_out      ? "TimeLimitExceeded"
                                      : "Finished",
                     "execution_time", (double)result->wall_ms / 1000, "return_code",
                     timed_out || run->was_not_run ? json_null() : json_integer(code), "stdout",
                     json_text_sized(buffer_text(&output[0]), output[0].size), "stderr",
                     json_text_sized(buffer_text(&output[1]), output[1].size));
}

static int run_step(struct run *run, bool compiles)
{
    struct exchange *exchange = run->exchange;
    const json_t *limit =
        json_object_get(exchange->json, compiles ? "compile_timeout" : "run_timeout");
    const json_t *text = compiles ? NULL : json_object_get(exchange->json, "stdin");
    double seconds = json_number_value(limit) > 0 ? json_number_value(limit) : DEFAULT_TIMEOUT_S;
    AUTO_STRINGS struct strings words = { 0 };
    for (const char *const *word = compiles ? run->language->compile : run->language->run; *word;
         word++)
        strings_add(&words, *word);
    if (strcmp(run->language->name, "pytest") == 0)
        json_add_texts(exchange->json, "args", &words);
    struct command command = { &words, .folder = SERVED_HOME, .is_crowded = true,
                               .timeout_ms =
                                   (uint64_t)MIN(MAX(seconds * 1000, 1),
                                                 (double)exchange->box->limits.of[LIMIT_TIMEOUT]) };
    AUTO_CALL struct call call = NO_CALL;
    if (call_open(exchange, &command, &call) < 0)
        return -1;
    struct buffer input = { (char *)json_string_value(text), json_string_length(text) },
                  output[2] = { { 0 } };
    bool is_wanted = true, is_small = true;
    while (is_wanted && is_small && !call_is_done(&call)) {
        is_wanted =
            call_step(&call, (struct call_wait){ exchange->client_fd, -1, &input }, output) >= 0;
        is_small = output[0].size + output[1].size <= LONGEST_RESULT;
    }
    json_object_set_new(run->reply, compiles ? "compile_result" : "run_result",
                        step_json(run, &call, output, !is_small));
    buffer_free(&output[0]);
    buffer_free(&output[1]);
    if (!is_wanted)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, CLIENT_LEFT);
    return *call.answer.result.error.text ? refuse_error(exchange, &call.answer.result.error) : 0;
}

/* A file that is missing is left out. So is one that cannot leave, and the message says why. */
static void fetch_all(struct run *run)
{
    struct exchange *exchange = run->exchange;
    json_t *files = json_object_get(run->reply, "files");
    size_t index, room = LONGEST_RESULT;
    const json_t *name;
    json_array_foreach (json_object_get(exchange->json, "fetch_files"), index, name) {
        AUTO_FREE char *path = path_for(exchange, json_string_value(name));
        AUTO_CLOSE int fd = path ? file_fetch(exchange, path) : -1;
        AUTO_BUFFER struct buffer bytes = { 0 };
        if (fd >= 0 && read_all(fd, room, &bytes) < 0)
            reply_refusal(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "%s is more than a result can hold",
                          path);
        json_auto_t *refusal = exchange->response
                                   ? json_loadb(exchange->piece.data, exchange->piece.size, 0, NULL)
                                   : NULL;
        if (refusal && exchange->status != MHD_HTTP_NOT_FOUND)
            say(run, json_field(refusal, "message"));
        reply_with(exchange, 0, NULL);
        AUTO_FREE char *text = refusal ? NULL : base64_text(buffer_text(&bytes), bytes.size);
        if (text)
            json_object_set_new(files, json_string_value(name), json_string(text));
        room -= text ? bytes.size : 0;
    }
}

static int run_program(struct run *run)
{
    if (put_all(run) < 0 || (*run->language->compile && run_step(run, true) < 0) ||
        (!run->has_failed && run_step(run, false) < 0))
        return -1;
    if (hosted_state(run->exchange->box) == HOSTED_RUNNING)
        fetch_all(run);
    return 0;
}

/* If other programs fill the room for sandboxes, one of them will soon end. */
static struct hosted *create(struct exchange *exchange, const struct hosted *wanted,
                             const json_t *details, struct error *err)
{
    for (;; sleep_ms(RETRY_MS)) {
        bool may_come_free = server.running_code > 0;
        struct hosted *box = hosted_create(wanted, details, err);
        if (box || err->code != ERROR_LIMIT || !may_come_free || exchange_client_left(exchange))
            return box;
    }
}

static int run_in_sandbox(struct run *run)
{
    struct exchange *exchange = run->exchange;
    double megabytes = json_number_value(json_object_get(exchange->json, "memory_limit_MB"));
    json_auto_t *asked = json_object();
    json_auto_t *details = json_pack("{sI}", "memory",
                                     megabytes > 0 ? (json_int_t)(MIN(megabytes, INT32_MAX) * MIB) +
                                                         (json_int_t)RUNNER_MEMORY
                                                   : 0);
    struct hosted wanted = {
        .key = exchange->key, .asked = asked, .is_for_run = true, .timeout_ms = INT32_MAX
    };
    struct error err;
    if (exchange_client_left(exchange))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, CLIENT_LEFT);
    if (!(exchange->box = create(exchange, &wanted, details, &err)))
        return refuse_error(exchange, &err);
    server.counters.runs++;
    server.running_code++;
    int result = run_program(run);
    if (hosted_destroy(exchange->box, &err) < 0) {
        say(run, err.text);
        run->was_not_run = true;
    }
    server.running_code--;
    return result;
}

/* Programs wait for a turn, since on a crowded machine a right one could miss its time limit. */
int answer_run_code(struct exchange *exchange)
{
    json_auto_t *reply =
        json_pack("{sn sn sn s{}}", "compile_result", "run_result", "executor_pod_name", "files");
    struct run run = { exchange, .reply = reply };
    struct share *turns = &server.keys.items[exchange->key].shares[SHARED_RUNS];
    if (check_request(&run) < 0)
        return -1;
    if (!share_await(turns, exchange->client_fd))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, CLIENT_LEFT);
    int result = run_in_sandbox(&run);
    share_give(turns, 1);
    AUTO_FREE char *said = buffer_take(&run.said);
    if (result < 0)
        return -1;
    json_object_update_new(reply, json_pack("{ss so ss}", "status",
                                            run.was_not_run  ? "SandboxError"
                                            : run.has_failed ? "Failed"
                                                             : "Success",
                                            "message", json_text(said), "sandbox_id",
                                            exchange->box->name.text));
    return reply_json(exchange, MHD_HTTP_OK, json_incref(reply));
}
