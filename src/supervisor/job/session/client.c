#include "supervisor/job/session/client.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "api/jobs.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "supervisor/job/session/protocol.h"
#include "supervisor/plan/draft.h"
#include "supervisor/record/store.h"

#define RESIZE_CHECK_MS 100

static const struct plan no_additions;

struct feed request_details(void)
{
    int fd = memfd_create("request", MFD_CLOEXEC);
    return (struct feed){ .fd = fd, .cancel_fd = -1, .failure = fd < 0 ? errno : 0 };
}

/* If the supervisor has died, this cleans up after it first, so that there is a record to read. */
static int explain_absence(const struct client *client, struct error *err)
{
    json_auto_t *reaped = json_array();
    bool valid = job_id_valid(client->id);
    if (valid)
        reap_one(client->options->state, client->id, reaped, err);
    json_auto_t *record = valid ? record_read(client->options->state, client->id) : NULL;
    const char *reason = json_field(json_object_get(record, "outcome"), "reason");
    const json_t *changes = json_object_get(record, "changes");
    const char *waiting = json_field(json_object_get(changes, "waiting"), "id");
    if (!json_object_get(record, "session")) {
        error_set(err, "you have no session %s", client->id);
        return error_classify(err, ERROR_NO_SANDBOX, REMEDY_LIST_JOBS, NULL);
    }
    error_set(err, "session %s has ended (%s)", client->id, reason ? reason : "it was stopped");
    bool in_place = json_is_true(json_object_get(changes, "in_place"));
    return error_classify(err, ERROR_NO_SANDBOX,
                          !waiting   ? REMEDY_START_ANOTHER
                          : in_place ? REMEDY_APPLY
                                     : REMEDY_RELEASE,
                          waiting);
}

static int connect_to(const struct client *client, struct error *err)
{
    if (!job_id_valid(client->id))
        return explain_absence(client, err);
    int type = SOCK_SEQPACKET | SOCK_CLOEXEC | (client->never_waits ? SOCK_NONBLOCK : 0);
    AUTO_CLOSE int folder = openat(client->options->state->fd, SESSIONS_FOLDER, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int fd = folder < 0 ? -1 : socket(AF_UNIX, type, 0);
    struct sockaddr_un address = wire_address(folder, client->id);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return take_fd(&fd);
    if (errno == ENOENT || errno == ECONNREFUSED)
        return explain_absence(client, err);
    return error_errno(err, "reach session %s", client->id);
}

int request_send(const struct client *client, struct wire_request request, struct feed *details,
                 const struct message_fds *streams, struct error *err)
{
    AUTO_CLOSE int fd = feed_flush(details, err) < 0 ? -1 : connect_to(client, err);
    struct message_fds fds = { { details->fd }, 1 };
    for (size_t i = 0; streams && i < streams->count; i++)
        fds.fds[fds.count++] = streams->fds[i];
    request.version = WIRE_VERSION;
    /* If the supervisor has just gone, waiting for its answer says so. */
    if (fd >= 0 && message_send(fd, &request, sizeof(request), &fds) < 0 && errno != EPIPE &&
        errno != ECONNRESET) {
        error_errno(err, "ask session %s", client->id);
        close_fd(&fd);
    }
    feed_close(details);
    return take_fd(&fd);
}

static void pass_on_signal(const struct client *client, int fd)
{
    int signal = signals_take(client->options->signal_fd);
    if (signal)
        wire_tell(fd, REQUEST_SIGNAL, (uint64_t)(signal == SIGNAL_KILL_JOB ? SIGKILL : signal));
}

static void pass_on_size(struct console *console, int fd)
{
    if (console_resize(console))
        wire_tell(fd, REQUEST_RESIZE, size_number(console->terminal.size));
}

int request_await(struct client *client, int fd, struct console *console, struct error *err)
{
    /* Static, because the console reads it after this function has returned. */
    static uint64_t input_read;
    input_read = 0;
    if (console)
        console->input.read_by_job = &input_read;
    for (;;) {
        struct pollfd waits[2 + CONSOLE_WAITS] = { { fd, POLLIN, 0 },
                                                   { client->options->signal_fd, POLLIN, 0 } };
        struct wire_reply reply;
        if (console)
            console_waits(console, waits + 2);
        poll(waits, console ? ARRAY_LEN(waits) : 2,
             console && console->terminal_streams ? RESIZE_CHECK_MS : -1);
        if (console) {
            pass_on_size(console, fd);
            console_move(console, waits + 2);
        }
        if (console && console->input.may_detach && !waits[0].revents &&
            (console->input.detached || waits[1].revents)) {
            client->answer.result.detached = true;
            return 0;
        }
        if (waits[1].revents)
            pass_on_signal(client, fd);
        if (!waits[0].revents)
            continue;
        if (wire_receive(fd, &reply, &client->answer) < 0)
            return errno == EPROTO ? error_set(err, OTHER_VERSION) : explain_absence(client, err);
        input_read = reply.input_read;
        if (reply.kind == REPLY_ANSWER)
            return 0;
        if (reply.kind == REPLY_EVENTS && console && console->terminal_streams)
            answer_replay(&client->answer, client->options->notifier);
    }
}

void request_ask(struct client *client, enum request_kind kind, struct feed *details)
{
    struct wire_request request = { 0, kind, client->options->at_terminal };
    struct error err;
    AUTO_CLOSE int fd = request_send(client, request, details, NULL, &err);
    if (fd < 0 || request_await(client, fd, NULL, &err) < 0)
        answer_fail(&client->answer, &err);
}

static struct feed exec_details(const struct strings *words, const struct plan *additions)
{
    struct feed details = request_details();
    VECTOR_EACH (word, words)
        feed_text(&details, DETAIL_ARGUMENT, *word, NULL);
    VECTOR_EACH (variable, &additions->env) {
        AUTO_FREE char *text = xformat("%s=%s", variable->name, variable->value);
        feed_text(&details, DETAIL_VARIABLE, text, NULL);
    }
    if (additions->workdir)
        feed_text(&details, DETAIL_FOLDER, additions->workdir, NULL);
    return details;
}

static void add_terminal(struct feed *details, struct console *console)
{
    struct terminal_order order = { .streams = console->terminal_streams };
    const char *name = getenv("TERM");
    order.has_settings = console_take_terminal(console, &order.settings);
    order.size = console->terminal.size;
    feed_record(details, (struct step_header){ .kind = DETAIL_TERMINAL }, name ? name : "", &order,
                sizeof(order));
}

void client_exec(struct client *client, const struct sandbox_command *command,
                 enum request_kind kind, struct console *console)
{
    const struct plan *additions = command->additions ? command->additions : &no_additions;
    struct error err;
    if (console_open(console, &err) < 0) {
        answer_fail(&client->answer, &err);
        return;
    }
    struct feed details = exec_details(command->words, additions);
    if (command->puts)
        feed_text(&details, DETAIL_PUT, command->puts, NULL);
    uint64_t timeout = additions->limits.of[LIMIT_TIMEOUT];
    if (console->terminal_streams)
        add_terminal(&details, console);
    if (!timeout)
        timeout = console->terminal_streams ? limit_kinds[LIMIT_TIMEOUT].most : DEFAULT_TIMEOUT_MS;
    console->input.may_detach = kind != REQUEST_EXEC;
    const int *ends = console->job_fds;
    struct message_fds streams = { { ends[0], ends[1], ends[2] }, console->merged ? 2 : 3 };
    struct wire_request request = { 0, kind, timeout };
    AUTO_CLOSE int fd = request_send(client, request, &details, &streams, &err);
    console_connect(console, -1);
    if (fd < 0 || request_await(client, fd, console, &err) < 0)
        answer_fail(&client->answer, &err);
    close_fd(&fd);
    console_collect(console);
}

int sandbox_begin(const struct sandbox_options *options, const char *id,
                  const struct sandbox_request *request, struct error *err)
{
    AUTO_FREE char *own_id = xstrdup(id);
    struct client client = { options, own_id, .never_waits = true };
    struct feed details = exec_details(request->words, &no_additions);
    feed_text(&details, DETAIL_OWNER, options->owner, NULL);
    VECTOR_EACH (variable, request->variables)
        feed_text(&details, DETAIL_VARIABLE, *variable, NULL);
    if (request->path)
        feed_text(&details, request->kind == REQUEST_READ ? DETAIL_PATH : DETAIL_FOLDER,
                  request->path, NULL);
    if (request->is_crowded)
        feed_text(&details, DETAIL_CROWDED, NULL, NULL);
    struct terminal_order terminal = { 07, size_of_number(request->terminal_size) };
    if (request->terminal_size)
        feed_record(&details, (struct step_header){ .kind = DETAIL_TERMINAL }, "xterm-256color",
                    &terminal, sizeof(terminal));
    return request_send(&client, (struct wire_request){ 0, request->kind, request->number },
                        &details, request->streams, err);
}

static struct feed release_details(const struct sandbox_release *release)
{
    const struct plan *additions = release->additions ? release->additions : &no_additions;
    const struct output_rules *rules = &additions->outputs;
    struct feed details = request_details();
    if (release->destination)
        feed_text(&details, DETAIL_DESTINATION, release->destination, NULL);
    feed_text(&details, DETAIL_PATH, release->path ? release->path : "", NULL);
    VECTOR_EACH (glob, &rules->keep)
        feed_text(&details, DETAIL_KEEP, *glob, NULL);
    VECTOR_EACH (glob, &rules->require)
        feed_text(&details, DETAIL_REQUIRE, *glob, NULL);
    VECTOR_EACH (allowance, &rules->allow)
        feed_step(&details, (struct step_header){ .kind = DETAIL_ALLOW, .flags = allowance->kind },
                  allowance->match, NULL);
    struct output_rules budgets = *rules;
    for (enum budget part = 0; part < BUDGET_COUNT; part++) {
        struct step_header budget = { .kind = DETAIL_BUDGET,
                                      .flags = part,
                                      .number = *budget_part(&budgets, part) };
        if (budget.number)
            feed_step(&details, budget, NULL, NULL);
    }
    return details;
}

void client_release(struct client *client, const struct sandbox_release *release)
{
    struct feed details = release_details(release);
    request_ask(client, release->destination ? REQUEST_RELEASE : REQUEST_CHANGES, &details);
}

void client_folder(struct client *client, const char *here)
{
    struct feed details = release_details(&(struct sandbox_release){ .path = here });
    request_ask(client, REQUEST_FOLDER, &details);
}

void client_review(struct client *client)
{
    struct feed details = release_details(&(struct sandbox_release){ 0 });
    request_ask(client, REQUEST_REVIEW, &details);
}

void client_apply(struct client *client, const struct plan *additions, const char *flags)
{
    struct feed details = release_details(&(struct sandbox_release){ .additions = additions });
    feed_text(&details, DETAIL_FLAGS, flags, NULL);
    VECTOR_EACH (glob, &additions->exclude)
        feed_text(&details, DETAIL_EXCLUDE, *glob, NULL);
    request_ask(client, REQUEST_APPLY, &details);
}

/* To destroy a session that has ended is no failure, unless its files were wanted, or went with a
 * supervisor that died before it could release or keep them. */
void client_destroy(struct client *client, const struct sandbox_release *last)
{
    struct sandbox_result *result = &client->answer.result;
    struct feed details = release_details(last);
    request_ask(client, REQUEST_DESTROY, &details);
    bool has_ended = result->error.code == ERROR_NO_SANDBOX && job_id_valid(client->id);
    json_auto_t *record = has_ended ? record_read(client->options->state, client->id) : NULL;
    if (!json_object_get(record, "session"))
        return;
    result->parts[RESULT_RECORD] = json_incref(record);
    result->cleanup = verdict_named(json_field(json_object_get(record, "cleanup"), "verdict"));
    struct notifier notifier = answer_notifier(&client->answer);
    if (result->cleanup != VERDICT_PASS) {
        notify_send(&notifier,
                    (struct event){ EVENT_ERROR, "cannot prove that it is gone", REMEDY_CLEAN_UP });
    } else if (!last->destination && !json_is_null(json_object_get(record, "outputs_omitted"))) {
        result->status = 0;
        result->error = (struct error){ 0 };
    }
}
