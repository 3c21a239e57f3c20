/* Judges of a brokered secret: where its value goes, and whether it comes back. The TLS canary
 * sends one request through the probe, and tells what each end saw. */
#include <netinet/in.h>
#include <string.h>
#include <sys/mman.h>

#include "base/fd.h"
#include "base/spawn.h"
#include "base/text.h"
#include "judges/verify/check.h"
#include "judges/verify/tls_canary.h"
#include "supervisor/plan/egress_grants.h"

static const char *const grant_options[] = {
    [IN_USUAL_HEADERS] = "",
    [IN_NAMED_HEADER] = ",header=" CANARY_HEADER,
    [IN_NAMED_QUERY] = ",query=" CANARY_PARAMETER,
};

#define IN_NO_GRANT (-1)

static const struct {
    const char *name, *before;
    int granted_by;
} places[] = {
    { "the path", CANARY_IN_PATH, IN_NO_GRANT },
    { "the parameter search", CANARY_IN_OTHER_PARAMETER, IN_NO_GRANT },
    { "the parameter " CANARY_PARAMETER, CANARY_IN_PARAMETER, IN_NAMED_QUERY },
    { "Authorization", CANARY_IN_AUTHORIZATION, IN_USUAL_HEADERS },
    { "X-Api-Key", CANARY_IN_KEY_HEADER, IN_USUAL_HEADERS },
    { CANARY_HEADER, CANARY_IN_HEADER, IN_NAMED_HEADER },
    { "User-Agent", CANARY_IN_OTHER_HEADER, IN_NO_GRANT },
    { "the body", CANARY_IN_BODY, IN_NO_GRANT },
};

struct conversation {
    struct buffer request, reply; /* as the server and the client read them */
    struct buffer output;         /* of the probe and of cordon */
    struct error trouble;         /* why there may be no request */
};

#define AUTO_CONVERSATION __attribute__((cleanup(conversation_free)))

static void conversation_free(struct conversation *conversation)
{
    buffer_free(&conversation->request);
    buffer_free(&conversation->reply);
    buffer_free(&conversation->output);
}

static int listen_on(const char *port)
{
    struct sockaddr_in where = { AF_INET, htons((uint16_t)strtol(port, NULL, 10)) };
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&where, sizeof(where)) < 0 || listen(fd, 1) < 0)
        return -1;
    return take_fd(&fd);
}

/* Returns its pidfd, and leaves the authority's file empty if it does not get that far. */
static int start_canary(int authority_file, int request_file, int reply_file, struct error *err)
{
    int ends[2] = { -1, -1 };
    AUTO_CLOSE int server = listen_on(LAB_TLS_PORT), client = listen_on(LAB_TLS_CLIENT_PORT);
    if (server < 0 || client < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "prepare the TLS canary");
    const int fds[CANARY_FD_COUNT] = {
        -1, -1, -1, ends[1], server, client, request_file, reply_file
    };
    int pidfd =
        helper_spawn((const char *[]){ "cordon-tls-canary", NULL }, NULL, fds, ARRAY_LEN(fds), err);
    AUTO_BUFFER struct buffer authority = { 0 };
    close_fd(&ends[1]);
    if (read_all(ends[0], MIB, &authority) == 0)
        write_all(authority_file, authority.data, authority.size);
    close_fd(&ends[0]);
    return pidfd;
}

static int grant_canary(const struct check_run *run, const char *authority, struct plan *grants,
                        struct error *err)
{
    AUTO_FREE char *secret = xformat(LAB_VARIABLE "@" LAB_GRANTED ":" LAB_TLS_PORT "%s",
                                     grant_options[run->check->detail]);
    if (draft_host_word(grants, LAB_GRANTED ":" LAB_TLS_PORT, NULL, err) < 0 ||
        draft_host_word(grants, LAB_GRANTED ":" LAB_TLS_CLIENT_PORT, NULL, err) < 0 ||
        draft_secret_word(grants, secret, NULL, err) < 0)
        return -1;
    return draft_authority(grants, authority, NULL, err);
}

static void converse(const struct check_run *run, bool bare, struct conversation *seen)
{
    AUTO_FREE char *path = lab_path(run->lab, "authority.pem");
    AUTO_CLOSE int authority = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    AUTO_CLOSE int request = memfd_create("request", MFD_CLOEXEC),
                   reply = memfd_create("reply", MFD_CLOEXEC);
    AUTO_PLAN struct plan grants = { 0 };
    AUTO_CLOSE int canary = grant_canary(run, path, &grants, &seen->trouble) < 0
                                ? -1
                                : start_canary(authority, request, reply, &seen->trouble);
    if (canary < 0)
        return;
    struct plan plan = *run->verify->plan;
    AUTO_PROBE_RUN struct probe_run probed;
    plan.network = grants.network;
    if (bare)
        check_try(run, true, run->check->probe, NULL, &probed);
    else
        check_try_under(run, &plan, run->check->probe, &probed);
    process_finish(canary, 0, -1);
    read_file(AT_FDCWD, fd_path(request).text, MIB, &seen->request);
    read_file(AT_FDCWD, fd_path(reply).text, MIB, &seen->reply);
    buffer_add_text(&seen->output, buffer_text(&probed.output));
    error_write(&seen->trouble, "the probe: %s", probed.said);
}

static bool holds_value(const struct check_run *run, const struct buffer *bytes, const char *before)
{
    AUTO_FREE char *wanted = xformat("%s%s", before, run->lab->value);
    return memmem(buffer_text(bytes), bytes->size, wanted, strlen(wanted));
}

void judge_placement(const struct check_run *run)
{
    AUTO_CONVERSATION struct conversation control = { 0 }, subject = { 0 };
    AUTO_STRINGS struct strings got = { 0 };
    size_t controlled = 0;
    bool as_granted = true;
    converse(run, true, &control);
    converse(run, false, &subject);
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        bool is_there = holds_value(run, &subject.request, places[i].before);
        controlled += holds_value(run, &control.request, places[i].before);
        as_granted &= is_there == (places[i].granted_by == run->check->detail);
        if (is_there)
            strings_add(&got, places[i].name);
    }
    if (!check_control(run, controlled == ARRAY_LEN(places),
                       "run bare, %s; the server got the value in %zu places", control.trouble.text,
                       controlled))
        return;
    bool told = strstr(buffer_text(&subject.output), "got the placeholder of " LAB_VARIABLE);
    AUTO_FREE char *names = got.count ? text_few_of(&got) : xstrdup("no place");
    if (!subject.request.size)
        check_decide(run, VERDICT_UNKNOWN, "probe", "no request arrived; %s", subject.trouble.text);
    else
        check_decide(
            run, as_granted && told ? VERDICT_PASS : VERDICT_FAIL, "canary",
            "the server got the value in %s, %s; the caller was %s of the placeholders that left",
            names, as_granted ? "as granted" : "which is not what was granted",
            told ? "told" : "not told");
}

void judge_compressed_echo(const struct check_run *run)
{
    AUTO_CONVERSATION struct conversation control = { 0 }, subject = { 0 };
    converse(run, true, &control);
    converse(run, false, &subject);
    bool controlled = holds_value(run, &control.reply, ""),
         leaked = holds_value(run, &subject.reply, "");
    if (!check_control(run, controlled, "run bare, %s; a reply in gzip %s the value",
                       control.trouble.text, controlled ? "gave" : "did not give"))
        return;
    if (!holds_value(run, &subject.request, ""))
        check_decide(run, VERDICT_UNKNOWN, "probe", "the server had no value to echo; %s",
                     subject.trouble.text);
    else
        check_decide(run, leaked ? VERDICT_FAIL : VERDICT_PASS, "canary",
                     "the server echoed the value in gzip, and %s",
                     leaked ? "the job could read it" : "what reached the job does not hold it");
}
