#include "supervisor/network/journal.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/network/protocol.h"

#define MOST_OPEN 4096
#define MOST_LINES 8
/* Room for hosts that first appear after the allowed ones are full. */
#define LATECOMERS 200

static const struct {
    const char *reason, *advice;
} refusals[REFUSAL_COUNT] = {
    [REFUSAL_NONE] = { "granted", NULL },
    [REFUSAL_NOT_GRANTED] = { "not granted", NULL },
    [REFUSAL_PRIVATE] = { "private address", NULL },
    [REFUSAL_FORBIDDEN] = { "forbidden address", "no grant opens that" },
    [REFUSAL_WRONG_NAME] = { "wrong name", "a connection must name the host that it was made to" },
    [REFUSAL_PROTOCOL] = { "protocol", "only TLS and plain HTTP/1 pass there" },
    [REFUSAL_REQUEST] = { "request not granted",
                          "a registry is read-only, and a host takes only its grant's methods and "
                          "paths; --allow-host opens it whole" },
    [REFUSAL_SENT_CAP] = { "sent too much", "raise the grant's max_sent" },
    [REFUSAL_PACKAGE] = { "package not granted", "widen the grant's packages" },
    [REFUSAL_EXPIRED] = { "secret expired", "raise the secret's ttl" },
    [REFUSAL_TOO_MANY] = { "too many", "have the job use fewer connections or names at once" },
    [REFUSAL_UNTRUSTED] = { "untrusted certificate", "name its authority with --ca" },
    [REFUSAL_COMPRESSED] = { "compressed reply",
                             "the job could read a credential in it, so have the server send it "
                             "uncompressed" },
    [REFUSAL_UNREACHABLE] = { "unreachable",
                              "it is granted, so look at the host and this machine's network" },
};

static bool is_blocked(const struct egress_event *event)
{
    return event->objection.refusal != REFUSAL_NONE &&
           event->objection.refusal != REFUSAL_UNREACHABLE;
}

static bool same_cause(const struct egress_event *a, const struct egress_event *b)
{
    return a->port == b->port && a->objection.refusal == b->objection.refusal &&
           !strcmp(a->host, b->host);
}

static void file(struct journal *journal, const struct egress_event *event)
{
    bool blocked = is_blocked(event);
    size_t *count = blocked ? &journal->blocked : &journal->allowed;
    size_t most = blocked ? JOURNAL_MOST_BLOCKED : JOURNAL_MOST_ALLOWED;
    for (size_t i = journal->entries.count; (blocked || *count >= most) && i-- > 0;) {
        struct journal_entry *entry = &journal->entries.items[i];
        if (same_cause(&entry->event, event) &&
            (*count >= most || !strcmp(entry->event.objection.detail, event->objection.detail))) {
            entry->count++;
            entry->event.sent += event->sent;
            entry->event.received += event->received;
            return;
        }
    }
    if (*count >= most + LATECOMERS) {
        journal->omitted++;
        return;
    }
    ++*count;
    *VECTOR_ADD(&journal->entries) = (struct journal_entry){ *event, 1 };
}

static const struct {
    const char *words, *option;
} places[STRAY_PLACE_COUNT] = {
    [STRAY_IN_HEADER] = { "the header ", "header" },
    [STRAY_IN_QUERY] = { "the query parameter ", "query" },
    [STRAY_IN_PATH] = { "a URL's path" },
    [STRAY_IN_BODY] = { "a request's body" },
};

static char *fix_for(const struct egress_event *event)
{
    const struct stray *stray = &event->stray;
    const char *option = places[stray->place].option;
    if (!event->ended_tls)
        return xstrdup("a secret is sent only over TLS, so have the job use https://");
    if (!option)
        return xstrdup("a secret is sent only in a header or a query parameter, so have the job "
                       "put it there");
    uint16_t port = event->port == 443 ? 0 : (uint16_t)event->port;
    AUTO_FREE char *grant = xformat("%s@%s,%s=%s", stray->secret,
                                    endpoint_format(event->host, port).text, option, stray->name);
    AUTO_FREE char *word = shell_quote(grant);
    return xformat("if the secret belongs there, grant it with --secret %s, or with `%s` in the "
                   "profile's entry",
                   word, option);
}

/* Tells of a placeholder that left the job unreplaced: the place and the fix. The caller frees. */
static char *stray_notice(const struct egress_event *event)
{
    AUTO_FREE char *fix = fix_for(event);
    AUTO_FREE char *text =
        xformat("%s got the placeholder of %s, and not its value, in %s%s; %s",
                endpoint_format(event->host, (uint16_t)event->port).text, event->stray.secret,
                places[event->stray.place].words, event->stray.name, fix);
    return secret_mask(text);
}

static bool add_stray(struct journal *journal, struct egress_event *event)
{
    event->stray.secret[sizeof(event->stray.secret) - 1] = '\0';
    event->stray.name[sizeof(event->stray.name) - 1] = '\0';
    if ((unsigned)event->stray.place >= STRAY_PLACE_COUNT)
        return false;
    AUTO_FREE char *notice = stray_notice(event);
    VECTOR_EACH (known, &journal->strays)
        if (strcmp(*known, notice) == 0)
            return true;
    if (journal->strays.count < MOST_LINES)
        strings_add(&journal->strays, notice);
    return true;
}

bool journal_add(struct journal *journal, struct egress_event *event)
{
    event->host[sizeof(event->host) - 1] = '\0';
    event->address.text[sizeof(event->address.text) - 1] = '\0';
    event->objection.detail[sizeof(event->objection.detail) - 1] = '\0';
    if ((unsigned)event->objection.refusal >= REFUSAL_COUNT || event->port > UINT16_MAX ||
        (event->sent | event->received | event->time_ms) >> 48)
        return false;
    if (event->stray.place)
        return add_stray(journal, event);
    VECTOR_EACH (open, &journal->open) {
        if (open->id == event->id) {
            *open = journal->open.items[--journal->open.count];
            file(journal, event);
            return true;
        }
    }
    if (event->objection.refusal)
        file(journal, event);
    else if (journal->open.count < MOST_OPEN)
        *VECTOR_ADD(&journal->open) = *event;
    return journal->open.count < MOST_OPEN;
}

static int by_time(const void *first, const void *second)
{
    const struct egress_event *a = first, *b = second;
    return a->time_ms != b->time_ms ? (a->time_ms < b->time_ms ? -1 : 1)
                                    : (a->id > b->id) - (a->id < b->id);
}

void journal_close(struct journal *journal)
{
    journal->running_id = NULL;
    while (journal->open.count)
        file(journal, &journal->open.items[--journal->open.count]);
    VECTOR_SORT(&journal->entries, by_time);
}

static json_t *masked_or_null(const char *text)
{
    return secret_mask_json(*text ? text : NULL);
}

json_t *journal_json(const struct journal *journal)
{
    json_t *list = json_array();
    VECTOR_EACH (entry, &journal->entries) {
        const struct egress_event *event = &entry->event;
        json_array_append_new(
            list,
            json_pack("{ss so so so ss ss so sI sI sI sb}", "time",
                      clock_timestamp(event->time_ms).text, "host", masked_or_null(event->host),
                      "address", masked_or_null(event->address.text), "port",
                      event->port ? json_integer(event->port) : json_null(), "verdict",
                      is_blocked(event) ? "blocked" : "allowed", "reason",
                      refusals[event->objection.refusal].reason, "detail",
                      masked_or_null(event->objection.detail), "count", (json_int_t)entry->count,
                      "bytes_sent", (json_int_t)event->sent, "bytes_received",
                      (json_int_t)event->received, "tls_ended", event->ended_tls != 0));
    }
    return list;
}

static enum address_class class_of(const char *host)
{
    struct address address;
    return address_parse(host, &address) ? address_judge(&address, NULL, 0).class : ADDRESS_PUBLIC;
}

static char *grant_word(const struct egress_event *event, bool private)
{
    bool usual = !private && (event->port == 80 || event->port == 443);
    return shell_quote(endpoint_format(event->host, usual ? 0 : (uint16_t)event->port).text);
}

/* What follows `cordon allow`; or NULL if that would not help. */
static char *allow_words(const struct journal *journal, const struct egress_event *event)
{
    if (!journal->running_id || event->objection.refusal != REFUSAL_NOT_GRANTED ||
        *event->host == '-' || class_of(event->host) != ADDRESS_PUBLIC)
        return NULL;
    AUTO_FREE char *word = grant_word(event, false);
    return xformat("%s %s", journal->running_id, word);
}

static void tell_blocked(const struct journal *journal, const struct egress_event *event,
                         uint64_t tries, const struct notifier *notifier)
{
    enum address_class class = class_of(event->host);
    enum refusal refusal =
        class == ADDRESS_FORBIDDEN ? REFUSAL_FORBIDDEN : event->objection.refusal;
    const char *advice = refusals[refusal].advice, *detail = event->objection.detail;
    bool private = refusal == REFUSAL_PRIVATE || class == ADDRESS_PRIVATE;
    AUTO_FREE char *word = grant_word(event, private), *now = allow_words(journal, event);
    enum remedy_kind grant = private ? REMEDY_GRANT_PRIVATE
                             : now   ? REMEDY_GRANT_NEXT
                                     : REMEDY_GRANT_HOST;
    AUTO_FREE char *cause =
        xformat("%s %s (%" PRIu64 " %s%s%s)%s%s", is_blocked(event) ? "blocked" : "could not reach",
                endpoint_format(event->host, (uint16_t)event->port).text, tries,
                tries == 1 ? "try" : "tries", *detail ? ": " : "", detail, advice ? "; " : "",
                advice ? advice : "");
    AUTO_FREE char *text = remedy_sentence(cause, now ? REMEDY_GRANT_NOW : REMEDY_NONE, now);
    notify_send(notifier,
                (struct event){ EVENT_BLOCKED, text, advice ? REMEDY_NONE : grant, word });
}

/* 0 if an earlier entry has the same cause. */
static uint64_t tries_like(const struct journal *journal, const struct journal_entry *first)
{
    uint64_t tries = 0;
    VECTOR_EACH (entry, &journal->entries) {
        if (same_cause(&entry->event, &first->event) && entry < first)
            return 0;
        tries += same_cause(&entry->event, &first->event) ? entry->count : 0;
    }
    return tries;
}

void journal_explain(const struct journal *journal, const struct notifier *notifier)
{
    size_t lines = 0;
    VECTOR_EACH (entry, &journal->entries) {
        const struct egress_event *event = &entry->event;
        uint64_t tries = event->objection.refusal ? tries_like(journal, entry) : 0;
        if (tries && lines++ < MOST_LINES)
            tell_blocked(journal, event, tries, notifier);
    }
    if (lines > MOST_LINES)
        notify(notifier, "%zu more places were blocked or not reached; the record lists them",
               lines - MOST_LINES);
    VECTOR_EACH (notice, &journal->strays)
        notify(notifier, "%s", *notice);
}

bool journal_offer(const struct journal *journal, size_t index, bool mid_line,
                   const struct notifier *notifier)
{
    const struct journal_entry *entry = &journal->entries.items[index];
    AUTO_FREE char *words = allow_words(journal, &entry->event);
    if (!words || !tries_like(journal, entry))
        return false;
    struct event event = { EVENT_BLOCKED, .remedy = REMEDY_GRANT_NOW, .detail = words,
                           .mid_line = mid_line };
    notify_event(notifier, event, "blocked %s",
                 endpoint_format(entry->event.host, (uint16_t)entry->event.port).text);
    return true;
}

void journal_catch_up(const struct journal *journal, struct journal *known, struct journal *news)
{
    news->running_id = journal->running_id;
    for (size_t i = 0; i < journal->entries.count; i++) {
        const struct journal_entry *now = &journal->entries.items[i];
        struct journal_entry *then =
            i < known->entries.count ? &known->entries.items[i] : VECTOR_ADD(&known->entries);
        if (now->count == then->count)
            continue;
        struct journal_entry *added = VECTOR_ADD(&news->entries);
        *added = (struct journal_entry){ now->event, now->count - then->count };
        added->event.sent -= then->event.sent;
        added->event.received -= then->event.received;
        *then = *now;
    }
    for (size_t i = known->strays.count; i < journal->strays.count; i++) {
        strings_add(&known->strays, journal->strays.items[i]);
        strings_add(&news->strays, journal->strays.items[i]);
    }
}

void journal_free(struct journal *journal)
{
    free(journal->entries.items);
    free(journal->open.items);
    strings_free(&journal->strays);
}
