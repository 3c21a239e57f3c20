/* Looking at and arranging a sandbox's files. The runner does it inside, with the job's rights, so
 * a path is never one of this machine. */
#include <errno.h>
#include <sys/param.h>

#include "base/formats/json_text.h"
#include "base/job_names.h"
#include "helpers/http/calls.h"
#include "helpers/http/entries.h"
#include "helpers/http/names.h"

#define LONGEST_LISTING (8 * MIB)
#define DEEPEST 200

char *path_for(struct exchange *exchange, const char *given)
{
    char *path = served_path(given ? given : "");
    if (!path)
        reply_refusal(exchange, MHD_HTTP_BAD_REQUEST, "the path is too long, or leads above /");
    return path;
}

int file_start(struct exchange *exchange, const char *verb, const char *path,
               const struct strings *more, struct call *call)
{
    AUTO_STRINGS struct strings words = { 0 };
    const char *const first[] = { RUNNER_PATH, "file", verb, path };
    for (size_t i = 0; i < ARRAY_LEN(first); i++)
        strings_add(&words, first[i]);
    if (more)
        strings_add_all(&words, more);
    return call_open(exchange, &(struct command){ &words, .is_long = strcmp(verb, "watch") == 0 },
                     call);
}

int file_finish(struct exchange *exchange, struct call *call, const struct buffer *input,
                const char *doing, json_t *entries)
{
    struct buffer output[2] = { { 0 } };
    bool finished = call_finish(exchange, call, input, LONGEST_LISTING, output) == 0;
    bool is_sound = finished && entries_take(&output[0], entries);
    buffer_free(&output[0]);
    buffer_free(&output[1]);
    if (!finished || call_refuse_failure(exchange, call) < 0)
        return -1;
    const struct outcome *outcome = &call->answer.result.outcome;
    if (outcome->status != OUTCOME_EXITED || !is_sound)
        return refuse(exchange,
                      outcome->status == OUTCOME_LIMIT ? MHD_HTTP_INSUFFICIENT_STORAGE
                                                       : MHD_HTTP_INTERNAL_SERVER_ERROR,
                      "cannot %s: %s", doing,
                      *outcome->reason.text ? outcome->reason.text
                                            : "the command that does so failed");
    return outcome->exit_code ? refuse(exchange, status_of_errno(outcome->exit_code),
                                       "cannot %s: %s", doing, strerror(outcome->exit_code))
                              : 0;
}

/* Answers with its entries under `key`, which names one of them or all; or with nothing. */
static int carry_out(struct exchange *exchange, const char *verb, const char *path_key,
                     const char *argument, const char *key)
{
    if (need_type(exchange, exchange->json, path_key, JSON_STRING) < 0)
        return -1;
    AUTO_FREE char *path = path_for(exchange, json_field(exchange->json, path_key));
    AUTO_FREE char *doing = xformat("%s %s", verb, path ? path : "");
    AUTO_STRINGS struct strings more = { 0 };
    AUTO_CALL struct call call = NO_CALL;
    json_auto_t *entries = json_array();
    if (argument)
        strings_add(&more, argument);
    if (!path || file_start(exchange, verb, path, &more, &call) < 0 ||
        file_finish(exchange, &call, NULL, doing, entries) < 0)
        return -1;
    json_t *shown = strcmp(key, "entries") == 0 ? entries : json_array_get(entries, 0);
    return reply_json(exchange, MHD_HTTP_OK, json_pack("{sO*}", key, shown));
}

int answer_stat(struct exchange *exchange)
{
    return carry_out(exchange, "stat", "path", NULL, "entry");
}

int answer_make_folder(struct exchange *exchange)
{
    return carry_out(exchange, "mkdir", "path", NULL, "entry");
}

/* With no path it would be the whole home folder, which is never what was meant. */
int answer_remove(struct exchange *exchange)
{
    if (!*json_field_or(exchange->json, "path", ""))
        return refuse(exchange, MHD_HTTP_BAD_REQUEST, "the request names no path");
    return carry_out(exchange, "remove", "path", NULL, "entry");
}

int answer_move(struct exchange *exchange)
{
    if (need_type(exchange, exchange->json, "destination", JSON_STRING) < 0)
        return -1;
    AUTO_FREE char *to = path_for(exchange, json_field(exchange->json, "destination"));
    return to ? carry_out(exchange, "move", "source", to, "entry") : -1;
}

int answer_list_folder(struct exchange *exchange)
{
    json_int_t wanted = json_count(exchange->json, "depth");
    AUTO_FREE char *depth = xformat("%d", (int)MIN(MAX(wanted, 1), DEEPEST));
    return carry_out(exchange, "list", "path", depth, "entries");
}
