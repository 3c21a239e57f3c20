#include <stdio.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/host/cgroup_caps.h"
#include "base/host/namespaces.h"
#include "base/text.h"
#include "front/common/cli.h"
#include "front/serve/serve.h"
#include "supervisor/plan/profile.h"
#include "supervisor/plan/suffix.h"

#define DEFAULT_LISTEN "127.0.0.1:7420"
#define DEFAULT_DRAIN_MS 60000

struct serve_flags {
    const char *listen, *key_file, *domain, *drain, *prepare, *peer_key_file, *no_verify;
    struct strings peers;
};

/* A ceiling that no sandbox could start under is refused before any client comes. */
static int check_ceiling(const struct serving *serving, const char *template, uint64_t *capacity,
                         struct error *err)
{
    AUTO_PLAN struct plan plan = { 0 };
    json_auto_t *details = json_pack("{ss*}", "template", template);
    struct sandbox_options options = sandbox_defaults(&plan, &serving->state, &say_notifier);
    if (plan_for_order(serving, details, &plan, err) < 0 ||
        (sandbox_foresee(&options, err) < 0 && err->code != ERROR_PAUSED))
        return -1;
    suffix_warn(&plan.network, &say_notifier);
    *capacity = plan.limits.of[LIMIT_CONCURRENCY];
    return 0;
}

static int check_templates(const struct serving *serving, struct error *err)
{
    VECTOR_EACH (name, &serving->templates) {
        uint64_t its_own;
        if (profile_vet_name(*name, err) < 0 || check_ceiling(serving, *name, &its_own, err) < 0)
            return error_context(err, "--template %s", *name);
    }
    return 0;
}

/* By default, one of several keys cannot take the last quarter. */
static json_t *keys_json(const struct keys *keys, uint64_t capacity)
{
    json_t *list = json_array();
    uint64_t share = keys->all.count > 1 ? capacity - capacity / 4 : capacity;
    VECTOR_EACH (key, &keys->all)
        json_array_append_new(list, json_pack("{ss sI}", "digest", key->digest.text, "quota",
                                              (json_int_t)(key->quota ? key->quota : share)));
    return list;
}

static json_t *make_settings(const struct serving *serving, const struct serve_flags *flags,
                             uint64_t capacity, struct error *err)
{
    uint64_t drain_ms = DEFAULT_DRAIN_MS;
    char host[HOST_SIZE] = "localhost";
    uint16_t port = flags->domain ? 0 : serving->where.port;
    if (flags->drain && limit_parse(LIMIT_TIMEOUT, flags->drain, &drain_ms, err) < 0) {
        error_write_before(err, "--drain");
        return NULL;
    }
    if (flags->domain && !host_and_port(flags->domain, strlen(flags->domain), host, &port)) {
        error_write(err, "--domain takes a name, such as sandboxes.example.org");
        return NULL;
    }
    return json_pack("{so sI si ss sI}", "keys", keys_json(&serving->keys, capacity), "capacity",
                     (json_int_t)capacity, "run_slots",
                     (int)MIN(RUNS_PER_CPU * cpus_usable(), capacity), "domain",
                     endpoint_format(host, port).text, "drain_ms", (json_int_t)drain_ms);
}

static void announce(const struct serving *serving)
{
    struct address_text host = address_format(&serving->where.address);
    bool is_any = strcmp(host.text, "0.0.0.0") == 0 || strcmp(host.text, "::") == 0;
    AUTO_FREE char *plain = xformat(
        "http://%s", endpoint_format(is_any ? "127.0.0.1" : host.text, serving->where.port).text);
    AUTO_FREE char *url = shell_quote(plain), *key = shell_quote(serving->keys.first);
    if (!address_is_loopback(&serving->where.address))
        say("other machines can reach this server, and it speaks plain HTTP; put TLS in front of "
            "it");
    printf("export E2B_API_URL=%s\nexport E2B_SANDBOX_URL=%s\n", url, url);
    /* A replica's output goes to the cluster's logs. */
    if (!serving->peers.count)
        printf("export E2B_API_KEY=%s\n", key);
    fflush(stdout);
}

static int serve(struct serving *serving, const struct serve_flags *flags, struct error *err)
{
    uint64_t capacity = 0;
    if (spares_read_flag(flags->prepare, &serving->spares, err) < 0 ||
        state_open(&serving->state, err) < 0 ||
        keys_load(flags->key_file, &serving->state, &serving->keys, err) < 0)
        return -1;
    if (flags->key_file)
        serving_note_key_file(serving, flags->key_file);
    if (replica_configure(serving, &flags->peers, flags->peer_key_file, err) < 0)
        return -1;
    AUTO_CLOSE int listener =
        listener_open(flags->listen ? flags->listen : DEFAULT_LISTEN, &serving->where, err);
    if (listener < 0 || check_ceiling(serving, NULL, &capacity, err) < 0 ||
        check_templates(serving, err) < 0 || namespaces_try(err) < 0)
        return -1;
    json_auto_t *settings = make_settings(serving, flags, capacity, err);
    if (!settings || (flags->peers.count && !flags->no_verify && replica_verify(serving, err) < 0))
        return -1;
    if (flags->peers.count && flags->no_verify)
        say("this replica takes work without having passed verify");
    int peers = flags->peers.count ? replica_join(serving, settings, err) : -1;
    if (flags->peers.count && peers < 0)
        return -1;
    return controller_run(serving, take_fd(&listener), peers, settings, announce, err);
}

int command_serve(char **argv)
{
    struct serve_flags flags = { 0 };
    struct serving serving = { request_new(), .state.fd = -1 };
    const struct command_line line = {
        .name = "serve",
        .summary = "Serve sandboxes to E2B's clients, and POST /run_code. No request can pass "
                   "these grants.",
        .example = "cordon serve --allow-registry pip --memory 1G",
        .flags =
            (const struct flag[]){
                { "--listen", "ADDRESS:PORT", "Where to listen (" DEFAULT_LISTEN ").",
                  &flags.listen },
                { "--key-file", "FILE",
                  "The keys, one a line (one that is kept in the state folder).", &flags.key_file },
                { "--template", "PROFILE",
                  "Let clients choose this added profile; may be repeated.",
                  .values = &serving.templates },
                { "--domain", "NAME[:PORT]",
                  "The name under which sandboxes' ports are (localhost).", &flags.domain },
                { "--drain", "TIME", "After SIGTERM, wait at most this long for requests (1m).",
                  &flags.drain },
                { "--peers", "NAME[:PORT]",
                  "Be one of the replicas that NAME lists (port 7421); may be repeated.",
                  .values = &flags.peers },
                { "--peer-key-file", "FILE", "The key that the replicas show each other.",
                  &flags.peer_key_file },
                { "--no-verify", NULL, "As a replica, take work without passing verify first.",
                  &flags.no_verify },
                PREPARE_FLAG(&flags.prepare),
                { 0 } },
        .request = serving.request,
    };
    struct error err;
    enum parsed parsed = cli_parse(&line, argv, NULL, &err);
    bool failed =
        parsed == PARSED_WRONG || (parsed == PARSED_OK && serve(&serving, &flags, &err) < 0);
    request_free(serving.request);
    strings_free(&serving.templates);
    state_close(&serving.state);
    keys_free(&serving.keys);
    strings_free(&serving.key_files);
    strings_free(&flags.peers);
    free(serving.peers.items);
    return failed ? fail(&err, STATUS_FAILED) : 0;
}
