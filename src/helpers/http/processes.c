#include "helpers/http/processes.h"

#include <errno.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/thread.h"

#define MOST_LISTENERS 32
#define DYING_S 5
#define LONGEST_TAG 256
#define LONGEST_SHOWN (32 * KIB)

void process_release(struct process **held)
{
    struct process *process = *held;
    *held = NULL;
    if (!process)
        return;
    pthread_mutex_lock(&server.lock);
    bool is_last = --process->references == 0;
    pthread_mutex_unlock(&server.lock);
    if (!is_last)
        return;
    VECTOR_EACH (fd, &process->joining)
        close(*fd);
    VECTOR_EACH (fd, &process->listeners)
        close(*fd);
    free(process->joining.items);
    free(process->listeners.items);
    close_fd(&process->input_fd);
    call_close(&process->call);
    free(process->tag);
    buffer_free(&process->shown);
    hosted_release(&process->box);
    free(process);
}

struct process *process_select(struct exchange *exchange, const json_t *message)
{
    const json_t *selector = json_object_get(message, "process");
    const char *tag = json_field(selector, "tag");
    json_int_t pid = json_count(selector, "pid");
    HOLD(&server.lock);
    VECTOR_EACH (each, &exchange->box->processes) {
        if (tag ? (*each)->tag && strcmp((*each)->tag, tag) == 0 : (*each)->pid == pid) {
            (*each)->references++;
            return *each;
        }
    }
    if (tag)
        reply_refusal(exchange, MHD_HTTP_NOT_FOUND, "process with tag %.80s not found", tag);
    else
        reply_refusal(exchange, MHD_HTTP_NOT_FOUND, "process with pid %lld not found",
                      (long long)pid);
    return NULL;
}

static void add_event(struct buffer *out, const char *kind, json_t *event)
{
    stream_add(out, json_pack("{s{so}}", "event", kind, event));
}

/* A stream that is slow holds the command back, until its connection's own deadline ends it. */
static void broadcast(struct process *process, const struct buffer *frames)
{
    pthread_mutex_lock(&server.lock);
    VECTOR_EACH (fd, &process->joining)
        *VECTOR_ADD(&process->listeners) = *fd;
    process->joining.count = 0;
    pthread_mutex_unlock(&server.lock);
    size_t kept = 0;
    VECTOR_EACH (fd, &process->listeners) {
        if (write_all(*fd, frames->data, frames->size) == 0)
            process->listeners.items[kept++] = *fd;
        else
            close(*fd);
    }
    process->listeners.count = kept;
}

static void add_end(struct call *call, struct buffer *out)
{
    const struct sandbox_result *result = &call->answer.result;
    const struct outcome *outcome = &result->outcome;
    AUTO_FREE char *said = call_explanation(call);
    if (*result->error.text && !call_lost_sandbox(call)) {
        stream_end(out, MHD_HTTP_INTERNAL_SERVER_ERROR, result->error.text);
        return;
    }
    if (call_lost_sandbox(call)) {
        AUTO_FREE char *text = xformat(
            "The sandbox was not found: the sandbox was killed or reached its end of life (%s)",
            said);
        stream_end(out, MHD_HTTP_BAD_GATEWAY, text);
        return;
    }
    if (outcome->status == OUTCOME_LIMIT && outcome->limit == LIMIT_TIMEOUT) {
        stream_end(out, MHD_HTTP_GATEWAY_TIMEOUT, said);
        return;
    }
    bool exited = outcome->exit_code >= 0;
    AUTO_FREE char *status = exited
                                 ? xformat("exit status %d", outcome->exit_code)
                                 : xformat("signal: %s", outcome->signal == SIGTERM ? "terminated"
                                                         : outcome->status == OUTCOME_SIGNALED &&
                                                                 outcome->signal != SIGKILL
                                                             ? sigdescr_np(outcome->signal)
                                                             : "killed");
    AUTO_FREE char *error = xformat("%s%s%s", status, *said ? "; cordon: " : "", said);
    add_event(out, "end",
              json_pack("{si sb so so*}", "exitCode", outcome->exit_code, "exited", exited,
                        "status", json_text(status), "error",
                        result->status ? json_text(error) : NULL));
    stream_end(out, MHD_HTTP_OK, NULL);
}

static void unlist(struct process *process)
{
    HOLD(&server.lock);
    size_t kept = 0;
    VECTOR_EACH (each, &process->box->processes)
        if (*each != process)
            process->box->processes.items[kept++] = *each;
    process->box->processes.count = kept;
    process->has_ended = true;
    pthread_cond_broadcast(&server.changed);
}

static void *follow(void *context)
{
    AUTO_PROCESS struct process *process = context;
    AUTO_BUFFER struct buffer frames = { 0 };
    struct buffer output[2] = { { 0 } };
    const char *const names[] = { process->has_terminal ? "pty" : "stdout", "stderr" };
    while (!call_is_done(&process->call)) {
        if (!call_step(&process->call, (struct call_wait){ -1, KEEPALIVE_MS }, output))
            add_event(&frames, "keepalive", json_object());
        for (int i = 0; i < 2; i++) {
            AUTO_FREE char *text =
                output[i].size ? base64_text(output[i].data, output[i].size) : NULL;
            if (text)
                add_event(&frames, "data", json_pack("{ss}", names[i], text));
            output[i].size = 0;
        }
        if (frames.size)
            broadcast(process, &frames);
        frames.size = 0;
    }
    buffer_free(&output[0]);
    buffer_free(&output[1]);
    unlist(process);
    add_end(&process->call, &frames);
    broadcast(process, &frames);
    VECTOR_EACH (fd, &process->listeners)
        close(*fd);
    process->listeners.count = 0;
    return NULL;
}

static int pass_frames(struct exchange *exchange, struct buffer *piece)
{
    return exchange_receive(exchange, *(int *)exchange->state, piece);
}

static void close_stream(void *fd)
{
    close_fd(fd);
}

/* Under the lock. Streams that have gone are dropped, since a silent command tells none. */
static bool has_room_to_join(struct process *process)
{
    size_t kept = 0;
    VECTOR_EACH (fd, &process->joining) {
        if (poll(&(struct pollfd){ *fd, 0, 0 }, 1, 0) > 0)
            close(*fd);
        else
            process->joining.items[kept++] = *fd;
    }
    return (process->joining.count = kept) < MOST_LISTENERS;
}

static int listen_to(struct exchange *exchange, struct process *process)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "cannot make a pipe: %s",
                      strerror(errno));
    AUTO_CLOSE int sink = ends[1];
    *(int *)exchange_keep(exchange, sizeof(int), close_stream) = ends[0];
    HOLD(&server.lock);
    if (process->has_ended)
        return refuse(exchange, MHD_HTTP_NOT_FOUND, "the process has ended");
    if (!has_room_to_join(process))
        return refuse(exchange, MHD_HTTP_TOO_MANY_REQUESTS,
                      "too many streams are joining this process");
    *VECTOR_ADD(&process->joining) = take_fd(&sink);
    add_event(&exchange->piece, "start", json_pack("{si}", "pid", process->pid));
    return reply_stream(exchange, MHD_HTTP_OK, STREAM_TYPE, MHD_SIZE_UNKNOWN, pass_frames);
}

static uint64_t terminal_size(const json_t *message)
{
    const json_t *size = json_object_get(json_object_get(message, "pty"), "size");
    json_int_t rows = json_count(size, "rows"), columns = json_count(size, "cols");
    return wire_size((uint16_t)(rows > 0 ? MIN(rows, 1000) : 24),
                     (uint16_t)(columns > 0 ? MIN(columns, 1000) : 80));
}

static int start(struct exchange *exchange, const json_t *config, struct process *process)
{
    if (need_type(exchange, config, "cmd", JSON_STRING) ||
        need_type(exchange, config, "args", JSON_ARRAY) ||
        need_type(exchange, config, "envs", JSON_OBJECT) ||
        need_type(exchange, config, "cwd", JSON_STRING) ||
        need_type(exchange, exchange->json, "tag", JSON_STRING))
        return -1;
    if (strlen(json_field_or(exchange->json, "tag", "")) > LONGEST_TAG)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "a tag has at most %d bytes", LONGEST_TAG);
    const char *cwd = json_field_or(config, "cwd", "");
    AUTO_FREE char *folder = *cwd ? path_for(exchange, cwd) : NULL;
    AUTO_STRINGS struct strings words = { 0 };
    strings_add(&words, json_field_or(config, "cmd", ""));
    json_add_texts(config, "args", &words);
    process->has_terminal = json_is_object(json_object_get(exchange->json, "pty"));
    struct command command = { &words,
                               json_object_get(config, "envs"),
                               folder,
                               exchange_timeout_ms(exchange),
                               process->has_terminal ? terminal_size(exchange->json) : 0,
                               true };
    if ((*cwd && !folder) || call_open(exchange, &command, &process->call) < 0)
        return -1;
    process->input_fd = take_fd(&process->call.input_fd);
    if (!process->has_terminal && json_is_false(json_object_get(exchange->json, "stdin")))
        close_fd(&process->input_fd);
    return call_await_start(exchange, &process->call);
}

/* A command that is very long is listed without its arguments and variables. */
static void describe(struct process *process, const json_t *request)
{
    const json_t *config = json_object_get(request, "process");
    const char *folder = json_field(config, "cwd");
    bool is_short = json_dumpb(config, NULL, 0, JSON_COMPACT | JSON_ENSURE_ASCII) <= LONGEST_SHOWN;
    process->pid = process->call.pid;
    process->tag = xstrdup_or_null(json_field(request, "tag"));
    json_auto_t *shown = json_pack(
        "{si ss* s{ss sO* sO* ss*}}", "pid", process->pid, "tag", process->tag, "config", "cmd",
        json_field_or(config, "cmd", ""), "args", is_short ? json_object_get(config, "args") : NULL,
        "envs", is_short ? json_object_get(config, "envs") : NULL, "cwd", folder);
    json_write_line(shown, &process->shown);
}

int answer_process_start(struct exchange *exchange)
{
    const json_t *config = json_object_get(exchange->json, "process");
    AUTO_PROCESS struct process *process = xcalloc(1, sizeof(*process));
    *process = (struct process){ hosted_hold(exchange->box), NO_CALL, PTHREAD_MUTEX_INITIALIZER, -1,
                                 .references = 1 };
    if (start(exchange, config, process) < 0)
        return -1;
    describe(process, exchange->json);
    if (listen_to(exchange, process) < 0)
        return -1;
    HOLD(&server.lock);
    if (!thread_start(follow, process, THREAD_STACK))
        return refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
                      "the server can start no more threads");
    process->references++;
    *VECTOR_ADD(&process->box->processes) = process;
    server.counters.commands++;
    return 0;
}

int answer_process_connect(struct exchange *exchange)
{
    AUTO_PROCESS struct process *process = process_select(exchange, exchange->json);
    return process ? listen_to(exchange, process) : -1;
}

int answer_process_list(struct exchange *exchange)
{
    AUTO_BUFFER struct buffer text = { 0 };
    buffer_add_text(&text, "{\"processes\": [");
    HOLD(&server.lock);
    VECTOR_EACH (each, &exchange->box->processes)
        buffer_format(&text, "%s%s", each == exchange->box->processes.items ? "" : ",",
                      (*each)->shown.data);
    buffer_add_text(&text, "]}");
    return reply_bytes(exchange, MHD_HTTP_OK, "application/json", &text);
}

int answer_process_resize(struct exchange *exchange)
{
    AUTO_PROCESS struct process *process = process_select(exchange, exchange->json);
    if (!process)
        return -1;
    if (!process->has_terminal)
        return refuse(exchange, MHD_HTTP_PRECONDITION_FAILED, "the process has no terminal");
    wire_tell(process->call.fd, REQUEST_RESIZE, terminal_size(exchange->json));
    return reply_json(exchange, MHD_HTTP_OK, json_object());
}

/* A kill ends all that the command has started, and is answered once they are gone. */
int answer_process_signal(struct exchange *exchange)
{
    const json_t *message = exchange->json;
    bool kills = json_field_is(message, "signal", "SIGNAL_SIGKILL") ||
                 json_count(message, "signal") == SIGKILL;
    if (!kills && !json_field_is(message, "signal", "SIGNAL_SIGTERM") &&
        json_count(message, "signal") != SIGTERM)
        return refuse(exchange, MHD_HTTP_BAD_REQUEST,
                      "the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL");
    AUTO_PROCESS struct process *process = process_select(exchange, message);
    if (!process)
        return -1;
    wire_tell(process->call.fd, kills ? REQUEST_SIGNAL : REQUEST_PASS_SIGNAL,
              kills ? SIGKILL : SIGTERM);
    struct timespec give_up = { time(NULL) + DYING_S };
    HOLD(&server.lock);
    while (kills && !process->has_ended &&
           pthread_cond_timedwait(&server.changed, &server.lock, &give_up) == 0)
        continue;
    return reply_json(exchange, MHD_HTTP_OK, json_object());
}
