/* One order of cordon-http, which is not trusted. */
#include <sys/stat.h>

#include "api/jobs.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "front/common/cli.h"
#include "front/serve/serve.h"

/* The requests that it may pass on, with their streams. None of them names a path of this machine.
 */
static const struct {
    enum request_kind kind;
    size_t least_streams, most_streams;
} passed_on[] = {
    { REQUEST_EXEC, 2, 3 }, { REQUEST_READ },   { REQUEST_PORT, 1, 1 },
    { REQUEST_PAUSE },      { REQUEST_RESUME }, { REQUEST_USAGE },
};

static bool is_allowed(const struct server_order *order, size_t streams)
{
    if (order->kind == ORDER_CREATE)
        return streams == 1;
    if (!memchr(order->id.text, '\0', sizeof(order->id.text)) || !job_id_valid(order->id.text))
        return false;
    for (size_t i = 0; order->kind == ORDER_REQUEST && i < ARRAY_LEN(passed_on); i++)
        if (order->request == passed_on[i].kind)
            return streams >= passed_on[i].least_streams && streams <= passed_on[i].most_streams &&
                   order->number <= limit_kinds[LIMIT_TIMEOUT].most;
    return order->kind >= ORDER_PROOF && order->kind <= ORDER_RECORD_SO_FAR && !streams;
}

bool order_read(struct received_order *received, struct message_fds *fds)
{
    received->answer_fd = fds->count > 0 ? fds->fds[0] : -1;
    AUTO_CLOSE int details = fds->count > 1 ? fds->fds[1] : -1;
    for (size_t i = 2; i < fds->count; i++)
        received->streams.fds[received->streams.count++] = fds->fds[i];
    fds->count = 0;
    AUTO_BUFFER struct buffer text = { 0 };
    struct stat status;
    if (details < 0 || fstat(details, &status) < 0 || !S_ISREG(status.st_mode) ||
        read_all(details, LONGEST_ORDER_DETAILS, &text) < 0)
        return false;
    received->details = json_loadb(buffer_text(&text), text.size, 0, NULL);
    return json_is_object(received->details) &&
           received->order.key < received->serving->keys.all.count &&
           is_allowed(&received->order, received->streams.count);
}

bool order_is_slow(const struct received_order *received)
{
    return received->order.kind == ORDER_CREATE || received->order.kind == ORDER_RECORD_SO_FAR;
}

static void send_answer(const struct received_order *received, const struct order_answer *answer,
                        int fd)
{
    fcntl(received->answer_fd, F_SETFL, O_NONBLOCK);
    message_send(received->answer_fd, answer, sizeof(*answer),
                 &(struct message_fds){ { fd }, fd >= 0 });
}

/* Only the words are copied, so that nothing else of this process's memory goes along. */
void order_refuse(const struct received_order *received, const struct error *err)
{
    struct order_answer answer;
    AUTO_FREE char *text = secret_mask(err->text);
    memset(&answer, 0, sizeof(answer));
    answer.error.code = err->code;
    snprintf(answer.error.text, sizeof(answer.error.text), "%s", text);
    send_answer(received, &answer, -1);
}

static struct sandbox_options options_for(const struct received_order *received,
                                          const struct plan *plan)
{
    const struct serving *serving = received->serving;
    struct sandbox_options options = sandbox_defaults(plan, &serving->state, &silent_notifier);
    options.owner = serving->keys.all.items[received->order.key].digest.text;
    return options;
}

struct creation {
    struct plan plan;
    struct job_files files;
    struct sandbox_options options;
};

static void creation_free(struct creation *creation)
{
    plan_free(&creation->plan);
    job_files_free(&creation->files);
}

#define AUTO_CREATION __attribute__((cleanup(creation_free)))

/* The workspace is the home folder, so the profile's files for that arrive as inputs do. */
static int plan_creation(const struct received_order *received, struct creation *creation,
                         struct error *err)
{
    if (plan_for_order(received->serving, received->details, &creation->plan, err) < 0)
        return -1;
    VECTOR_EACH (file, &creation->plan.home)
        if (job_files_add(&creation->files, file->path, file->text, strlen(file->text), err) < 0)
            return -1;
    creation->options = options_for(received, &creation->plan);
    creation->options.files = &creation->files;
    creation->options.idle_ms = creation->plan.limits.of[LIMIT_TIMEOUT];
    return 0;
}

static int create(struct received_order *received, bool reaped_lately, struct order_answer *answer,
                  struct error *err)
{
    AUTO_CREATION struct creation creation = { 0 };
    if (plan_creation(received, &creation, err) < 0)
        return -1;
    struct sandbox_options options = creation.options;
    options.spare = &received->spare;
    options.lifeline_fd = received->streams.fds[0];
    options.reaped_lately = reaped_lately;
    AUTO_SANDBOX struct sandbox *sandbox = sandbox_create(&options);
    const struct sandbox_result *result = sandbox_result(sandbox);
    answer->id = result->id;
    answer->limits = creation.plan.limits;
    if (!result->status)
        return 0;
    *err = result->error;
    if (!*err->text)
        error_set(err, "the sandbox ended as it started");
    if (err->code == ERROR_FAILED)
        fail(err, 0);
    return -1;
}

static int pass_on(const struct received_order *received, struct error *err)
{
    const struct server_order *order = &received->order;
    AUTO_STRINGS struct strings words = { 0 }, variables = { 0 };
    json_add_texts(received->details, "words", &words);
    if (variables_of_order(received->details, &variables, err) < 0)
        return -1;
    struct sandbox_options options = options_for(received, NULL);
    struct sandbox_request request = {
        order->request,
        order->number,
        &words,
        &variables,
        json_field(received->details, "path"),
        order->terminal_size,
        &received->streams,
        json_is_true(json_object_get(received->details, "crowded")),
    };
    return sandbox_begin(&options, order->id.text, &request, err);
}

static int give_record(const struct received_order *received, struct error *err)
{
    const struct server_order *order = &received->order;
    struct sandbox_options options = options_for(received, NULL);
    json_auto_t *record = job_record_for(options.state, order->id.text, options.owner,
                                         order->kind == ORDER_RECORD_SO_FAR, err);
    AUTO_BUFFER struct buffer text = { 0 };
    if (!record)
        return -1;
    json_write_line(record, &text);
    int fd = memory_file("record", text.data, text.size);
    return fd < 0 ? error_errno(err, "copy the record") : fd;
}

void order_carry_out(struct received_order *received, bool reaped_lately)
{
    struct order_answer answer;
    struct error err;
    AUTO_CLOSE int fd = -1;
    int result;
    memset(&answer, 0, sizeof(answer));
    if (received->order.kind == ORDER_CREATE)
        result = create(received, reaped_lately, &answer, &err);
    else if (received->order.kind == ORDER_PROOF)
        result = job_prove_gone(&received->serving->state, received->order.id.text, &err);
    else
        result = fd =
            (received->order.kind == ORDER_REQUEST ? pass_on : give_record)(received, &err);
    if (result < 0)
        order_refuse(received, &err);
    else
        send_answer(received, &answer, fd);
}

/* Some clients send an empty set of variables, and others none. */
bool order_give_to_spare(const struct received_order *received, struct spares *spares,
                         struct worker *worker)
{
    json_auto_t *kind = json_copy(received->details);
    if (!json_object_size(json_object_get(kind, "variables")))
        json_object_del(kind, "variables");
    struct spare_request request = { received->order.key,
                                     { { received->answer_fd, received->streams.fds[0] }, 2 } };
    struct spare taken;
    if (received->order.kind != ORDER_CREATE ||
        !spares_take(spares, kind, json_object_get(kind, "variables"), &request, &taken))
        return false;
    *worker = taken.worker;
    return true;
}

int order_await(const struct serving *serving, const struct spare *spare, int signal_fd)
{
    struct received_order received = { { .kind = ORDER_CREATE }, spare->kind, .serving = serving };
    AUTO_CREATION struct creation creation = { 0 };
    struct spare_request request;
    struct error err;
    if (plan_creation(&received, &creation, &err) == 0) {
        creation.options.owner = NULL;
        creation.options.signal_fd = signal_fd;
        received.spare = sandbox_prepare(&creation.options);
    }
    if (spare_await(spare, signal_fd, &request)) {
        received.order.key = request.number;
        received.answer_fd = request.fds.fds[0];
        received.streams = (struct message_fds){ { request.fds.fds[1] }, 1 };
        order_carry_out(&received, true);
    }
    return sandbox_discard(&received.spare, &err) < 0;
}

void order_free(struct received_order *received)
{
    json_decref(received->details);
    close_fd(&received->answer_fd);
    message_fds_close(&received->streams);
}
