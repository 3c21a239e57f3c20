#include "supervisor/network/credentials.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/message.h"
#include "base/spawn.h"
#include "supervisor/network/mint/note.h"
#include "supervisor/network/mint/protocol.h"

/* One value, shared by the grants that have its name. */
struct credential {
    const struct secret_grant *source;
    uint64_t longest_ttl_ms, obtained_ms;
    struct buffer value;
    enum secret_status status;
    bool noted;
    int lifeline_fd, holder_pidfd;
};

struct credentials {
    const struct network_plan *network;
    const struct state *state;
    char *id;
    const char *project;             /* or NULL */
    const struct strings *variables; /* of the commands; only until they are started */
    VECTOR(struct credential) all;
};

static struct credential *find(const struct credentials *credentials, const char *name)
{
    VECTOR_EACH (credential, &credentials->all)
        if (strcmp(credential->source->name, name) == 0)
            return credential;
    return NULL;
}

static void enlist(struct credentials *credentials, const struct secret_grant *grant)
{
    struct credential *known = find(credentials, grant->name);
    if (!known) {
        *VECTOR_ADD(&credentials->all) = (struct credential){
            grant, grant->ttl_ms, .status = SECRET_UNUSED, .lifeline_fd = -1, .holder_pidfd = -1,
        };
        return;
    }
    if (!known->source->file && !known->source->mint.count)
        known->source = grant;
    if (known->longest_ttl_ms)
        known->longest_ttl_ms = grant->ttl_ms ? MAX(known->longest_ttl_ms, grant->ttl_ms) : 0;
}

static int start_holder(const struct credentials *credentials, struct credential *credential,
                        struct error *err)
{
    AUTO_CLOSE int note = note_create(credentials->state, credentials->id, credential->source,
                                      credentials->project, err);
    if (note < 0)
        return -1;
    credential->noted = true;
    AUTO_STRINGS struct strings words = { 0 };
    strings_add(&words, "cordon-mint");
    strings_add(&words, credentials->id);
    strings_add(&words, credential->source->name);
    strings_take(&words, xformat("%" PRIu64, credential->longest_ttl_ms));
    strings_add_all(&words, &credential->source->mint);
    int pair[2] = { -1, -1 };
    credential->holder_pidfd =
        message_pair(pair) < 0 ? error_errno(err, "start cordon-mint")
                               : helper_spawn((const char *const *)words.items,
                                              (const char *const *)credentials->variables->items,
                                              (int[]){ -1, -1, -1, pair[1], note }, 5, err);
    credential->lifeline_fd = pair[0];
    close_fd(&pair[1]);
    if (credential->holder_pidfd < 0)
        note_set_status(note, SECRET_UNUSED, "");
    return credential->holder_pidfd < 0 ? -1 : 0;
}

static int await_mint(struct credential *credential, int cancel_fd, struct error *err)
{
    const char *name = credential->source->name;
    credential->status = SECRET_ACTIVE;
    struct pollfd fds[] = { { credential->lifeline_fd, POLLIN }, { cancel_fd, POLLIN } };
    if (TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), -1)) < 0 || fds[1].revents) {
        errno = ECANCELED;
        return error_errno(err, "mint the secret %s", name);
    }
    struct holder_answer answer;
    if (message_receive(credential->lifeline_fd, &answer, sizeof(answer), NULL) != sizeof(answer))
        return error_set(err, "cordon-mint ended before it had the secret %s", name);
    buffer_add(&credential->value, answer.value, MIN(answer.size, sizeof(answer.value)));
    explicit_bzero(answer.value, sizeof(answer.value));
    credential->obtained_ms = answer.minted_ms;
    if (*answer.trouble && credential->value.size <= SECRET_MOST_BYTES)
        return error_set(err, "the mint command of the secret %s %.127s; run it from / to see why",
                         name, answer.trouble);
    return 0;
}

static int read_source_file(struct credential *credential, struct error *err)
{
    const struct secret_grant *grant = credential->source;
    AUTO_CLOSE int fd = open(grant->file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    char *room = buffer_reserve(&credential->value, SECRET_READ_BYTES);
    /* Opening a FIFO must not wait for a writer, but reading waits for one that is there. */
    ssize_t got = fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? -1 : read_full(fd, room, SECRET_READ_BYTES);
    if (got < 0)
        return error_errno(err, "read the secret %s from %s", grant->name, grant->file);
    buffer_commit(&credential->value, (size_t)got);
    secret_value_trim(&credential->value);
    return 0;
}

static int read_variable(struct credential *credential, struct error *err)
{
    const char *name = credential->source->name, *value = getenv(name);
    if (!value)
        return error_set(err, "the secret %s has no value; export %s before running cordon", name,
                         name);
    buffer_add_text(&credential->value, value);
    secret_value_trim(&credential->value);
    return 0;
}

static int fetch(const struct credentials *credentials, struct credential *credential,
                 int cancel_fd, struct error *err)
{
    const struct secret_grant *grant = credential->source;
    credential->obtained_ms = clock_steady_ms();
    if (grant->mint.count) {
        if (start_holder(credentials, credential, err) < 0 ||
            await_mint(credential, cancel_fd, err) < 0)
            return -1;
    } else if ((grant->file ? read_source_file : read_variable)(credential, err) < 0) {
        return -1;
    }
    const char *fault = secret_value_fault(&credential->value);
    if (fault)
        return error_set(err, "the secret %s %s; check %s", grant->name, fault,
                         grant->mint.count ? "what its mint command prints"
                         : grant->file     ? grant->file
                                           : "the variable");
    credential->status = SECRET_ACTIVE;
    return 0;
}

static void hand_out(const struct network_plan *network, const struct credential *credential,
                     struct rules *rules, struct provisions *provisions)
{
    uint64_t random[2];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        abort();
    AUTO_FREE char *placeholder =
        xformat("cordon-placeholder-%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    strings_take(&provisions->variables, xformat("%s=%s", credential->source->name, placeholder));
    VECTOR_EACH (grant, &network->secrets)
        if (strcmp(grant->name, credential->source->name) == 0)
            *VECTOR_ADD(&rules->secrets) = (struct brokered_secret){
                .name = xstrdup(grant->name),
                .host = xstrdup(grant->host),
                .header = xstrdup_or_null(grant->header),
                .query = xstrdup_or_null(grant->query),
                .placeholder = xstrdup(placeholder),
                .value = xstrdup(buffer_text(&credential->value)),
                .port = grant->port,
                .ends_ms = grant->ttl_ms ? credential->obtained_ms + grant->ttl_ms : 0,
            };
}

int credentials_obtain(const struct plan *plan, const struct strings *variables,
                       const struct state *state, const char *id, int cancel_fd,
                       struct credentials **credentials, struct rules *rules,
                       struct provisions *provisions, struct error *err)
{
    const struct network_plan *network = &plan->network;
    *credentials = NULL;
    if (!network->secrets.count)
        return 0;
    struct credentials *made = *credentials = xcalloc(1, sizeof(*made));
    *made = (struct credentials){ network, state, xstrdup(id), plan->project.top, variables };
    VECTOR_EACH (grant, &network->secrets)
        enlist(made, grant);
    /* Minting comes last, so that a missing variable mints nothing. */
    for (int minted = 0; minted <= 1; minted++)
        VECTOR_EACH (credential, &made->all)
            if ((credential->source->mint.count > 0) == minted &&
                fetch(made, credential, cancel_fd, err) < 0)
                return -1;
    VECTOR_EACH (credential, &made->all)
        hand_out(network, credential, rules, provisions);
    return 0;
}

struct tally {
    size_t revoked, withdrawn;
    struct observation failure;
};

static void count(struct tally *tally, const char *name, const struct settlement *settlement)
{
    tally->revoked += settlement->status == SECRET_REVOKED;
    tally->withdrawn += settlement->status == SECRET_WITHDRAWN;
    if (settlement->status == SECRET_UNREVOKED)
        tally->failure =
            observe(VERDICT_FAIL, "the secret %s is not revoked: %s", name, settlement->trouble);
}

static struct observation conclude(const struct tally *tally)
{
    if (tally->failure.verdict == VERDICT_FAIL)
        return tally->failure;
    return observe(VERDICT_PASS, "%zu revoked, %zu withdrawn", tally->revoked, tally->withdrawn);
}

static struct settlement end_one(const struct credentials *credentials,
                                 struct credential *credential)
{
    struct settlement settlement = {
        credential->status == SECRET_ACTIVE ? SECRET_WITHDRAWN : credential->status,
    };
    if (credential->noted)
        settlement = note_settle(credentials->state, credentials->id, credential->source->name,
                                 &credential->value, false);
    if (credential->holder_pidfd >= 0)
        process_wait(credential->holder_pidfd, 1000);
    close_fd(&credential->holder_pidfd);
    secret_value_wipe(&credential->value);
    credential->status = settlement.status;
    credential->noted = settlement.status == SECRET_UNREVOKED;
    return settlement;
}

struct observation credentials_end(struct credentials *credentials)
{
    struct tally tally = { 0 };
    if (!credentials)
        return conclude(&tally);
    VECTOR_EACH (credential, &credentials->all)
        close_fd(&credential->lifeline_fd);
    VECTOR_EACH (credential, &credentials->all) {
        struct settlement settlement = end_one(credentials, credential);
        count(&tally, credential->source->name, &settlement);
    }
    return conclude(&tally);
}

static json_t *describe(const char *name, const char *host, uint16_t port, const char *source,
                        enum secret_status status)
{
    return json_pack("{ss ss si ss ss}", "name", name, "host", host, "port", port, "source", source,
                     "status", secret_status_name(status));
}

json_t *credentials_json(const struct credentials *credentials)
{
    json_t *list = json_array();
    if (!credentials)
        return list;
    VECTOR_EACH (grant, &credentials->network->secrets) {
        const struct credential *credential = find(credentials, grant->name);
        const char *source = credential->source->mint.count ? "mint"
                             : credential->source->file     ? "file"
                                                            : "variable";
        json_array_append_new(
            list, describe(grant->name, grant->host, grant->port, source, credential->status));
    }
    return list;
}

void credentials_free(struct credentials *credentials)
{
    if (!credentials)
        return;
    VECTOR_EACH (credential, &credentials->all) {
        close_fd(&credential->lifeline_fd);
        close_fd(&credential->holder_pidfd);
        secret_value_wipe(&credential->value);
    }
    free(credentials->all.items);
    free(credentials->id);
    free(credentials);
}

/* Gives `status` to each secret whose `key` is `text`, and returns how many there are. */
static size_t mark(json_t *secrets, const char *key, const char *text, enum secret_status status)
{
    size_t index, marked = 0;
    json_t *secret;
    json_array_foreach (secrets, index, secret) {
        const char *found = json_field(secret, key);
        if (found && strcmp(found, text) == 0) {
            json_object_set_new(secret, "status", json_string(secret_status_name(status)));
            marked++;
        }
    }
    return marked;
}

struct observation credentials_reap(const struct state *state, const char *id, json_t *secrets)
{
    AUTO_STRINGS struct strings names = { 0 };
    if (note_list(state, id, &names) < 0)
        return observe(VERDICT_UNKNOWN, "cannot list %s/minted: %s", state->path, strerror(errno));
    struct tally tally = { 0 };
    VECTOR_EACH (name, &names) {
        struct settlement settled = note_settle(state, id, *name, NULL, true);
        count(&tally, *name, &settled);
        if (!mark(secrets, "name", *name, settled.status) && settled.port)
            json_array_append_new(
                secrets, describe(*name, settled.host, settled.port, "mint", settled.status));
    }
    tally.withdrawn += mark(secrets, "status", secret_status_name(SECRET_ACTIVE), SECRET_WITHDRAWN);
    return conclude(&tally);
}
