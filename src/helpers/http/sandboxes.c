/* The sandboxes that the server holds, from their start to the proof that they are gone. Each has a
 * lifeline that only this process holds, so none outlives it. */
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/thread.h"
#include "helpers/http/server.h"

#define PAUSING_MS 1000

struct token token_new(void)
{
    struct token token;
    struct digest random;
    if (getrandom(&random, sizeof(random), 0) != sizeof(random))
        abort();
    snprintf(token.text, sizeof(token.text), "%.32s", digest_hex(random).text);
    return token;
}

static int take_room(uint32_t key, struct error *err)
{
    HOLD(&server.lock);
    struct client_key *its = &server.keys.items[key];
    if (server.is_draining) {
        error_set(err, "the server is stopping, and starts no new sandbox");
        return error_classify(err, ERROR_PAUSED, REMEDY_NONE, NULL);
    }
    if (server.used >= server.capacity)
        error_set(err, "the server has %zu sandboxes, which is its capacity", (size_t)server.used);
    else if (its->used >= its->quota)
        error_set(err, "your key has %zu sandboxes, which is its quota", (size_t)its->used);
    else {
        its->used++;
        server.used++;
        return 0;
    }
    server.counters.refused++;
    return error_classify(err, ERROR_LIMIT, REMEDY_NONE, NULL);
}

/* Under the lock. */
static void give_room(uint32_t key)
{
    server.keys.items[key].used--;
    server.used--;
    pthread_cond_broadcast(&server.changed);
}

/* Returns the lifeline. */
static int start(uint32_t key, const json_t *details, struct order_answer *answer)
{
    int pair[2];
    if (message_pair(pair) < 0)
        return error_errno(&answer->error, "make the sandbox's lifeline");
    AUTO_CLOSE int ours = pair[0], theirs = pair[1];
    return order_send((struct server_order){ ORDER_CREATE, key }, details,
                      &(struct message_fds){ { theirs }, 1 }, answer) < 0
               ? -1
               : take_fd(&ours);
}

struct hosted *hosted_create(const struct hosted *wanted, const json_t *details, struct error *err)
{
    struct order_answer answer;
    uint64_t asked_ms = clock_wall_ms();
    if (take_room(wanted->key, err) < 0)
        return NULL;
    struct share *shares = server.keys.items[wanted->key].shares;
    share_await(&shares[SHARED_STARTS], -1);
    int lifeline = start(wanted->key, details, &answer);
    share_give(&shares[SHARED_STARTS], 1);
    HOLD(&server.lock);
    if (lifeline < 0) {
        *err = answer.error;
        give_room(wanted->key);
        return NULL;
    }
    struct hosted *box = xcalloc(1, sizeof(*box));
    *box = (struct hosted){
        answer.id,
        wanted->key,
        lifeline,
        answer.limits,
        asked_ms,
        token_new(),
        token_new(),
        token_new(),
        json_incref(wanted->asked),
        wanted->is_for_run,
        PTHREAD_MUTEX_INITIALIZER,
        .long_calls = { MOST_LONG_CALLS, &shares[SHARED_LONG_CALLS] },
        .short_calls = { MOST_SHORT_CALLS },
        .visitors = { MOST_VISITORS, &shares[SHARED_REQUESTS] },
        .downloads = { answer.limits.of[LIMIT_DISK] },
        .name = sandbox_name_of(&answer.id, server.replica),
        .references = 2,
        .state = HOSTED_RUNNING,
        .timeout_ms = wanted->timeout_ms,
        .ends_ms =
            MIN(clock_wall_ms() + wanted->timeout_ms, asked_ms + answer.limits.of[LIMIT_TIMEOUT]),
    };
    if (epoll_ctl(server.watch_fd, EPOLL_CTL_ADD, lifeline,
                  &(struct epoll_event){ EPOLLIN | EPOLLONESHOT, { box } }) < 0)
        abort();
    server.counters.created++;
    return *VECTOR_ADD(&server.sandboxes) = box;
}

struct hosted *hosted_search(bool (*fits)(const struct hosted *box, const void *context),
                             const void *context)
{
    HOLD(&server.lock);
    VECTOR_EACH (each, &server.sandboxes) {
        if ((*each)->state != HOSTED_ENDING && !(*each)->is_for_run && fits(*each, context)) {
            (*each)->references++;
            return *each;
        }
    }
    return NULL;
}

static bool has_id(const struct hosted *box, const void *id)
{
    return strcmp(box->name.text, id) == 0;
}

struct hosted *hosted_find(const char *id)
{
    return hosted_search(has_id, id);
}

struct hosted *hosted_hold(struct hosted *box)
{
    HOLD(&server.lock);
    box->references++;
    return box;
}

void hosted_release(struct hosted **held)
{
    struct hosted *box = *held;
    *held = NULL;
    if (!box)
        return;
    pthread_mutex_lock(&server.lock);
    bool is_last = --box->references == 0;
    pthread_mutex_unlock(&server.lock);
    if (!is_last)
        return;
    watchers_free(box);
    close(box->lifeline_fd);
    json_decref(box->asked);
    json_decref(box->contexts);
    json_decref(box->samples);
    free(box->processes.items);
    free(box);
}

enum hosted_state hosted_state(const struct hosted *box)
{
    HOLD(&server.lock);
    return box->state;
}

void hosted_set_timeout(struct hosted *box, uint64_t timeout_ms, bool may_shorten)
{
    uint64_t ends_ms =
        MIN(clock_wall_ms() + timeout_ms, box->started_ms + box->limits.of[LIMIT_TIMEOUT]);
    HOLD(&server.lock);
    box->ends_ms = may_shorten ? ends_ms : MAX(ends_ms, box->ends_ms);
}

static bool change_state(struct hosted *box, enum hosted_state from, enum hosted_state to)
{
    HOLD(&server.lock);
    bool is_so = box->state == from;
    box->state = is_so ? to : box->state;
    return is_so;
}

int hosted_pause(struct hosted *box, bool pause, struct error *err)
{
    enum hosted_state from = pause ? HOSTED_RUNNING : HOSTED_PAUSED,
                      to = pause ? HOSTED_PAUSED : HOSTED_RUNNING;
    AUTO_ANSWER struct answer answer = { 0 };
    HOLD(&box->pausing);
    if (hosted_state(box) == to)
        return 0;
    if (order_brief(box, pause ? REQUEST_PAUSE : REQUEST_RESUME, 0, NULL, &answer) < 0) {
        *err = answer.result.error;
        return -1;
    }
    if (!pause)
        hosted_set_timeout(box, box->timeout_ms, true);
    change_state(box, from, to);
    return 1;
}

/* Under the lock. */
static void end(struct hosted *box, enum farewell farewell)
{
    char word = (char)farewell;
    if (box->state == HOSTED_ENDING || box->state == HOSTED_GONE)
        return;
    box->state = HOSTED_ENDING;
    if (word)
        send(box->lifeline_fd, &word, sizeof(word), MSG_DONTWAIT | MSG_NOSIGNAL);
    shutdown(box->lifeline_fd, SHUT_WR);
}

void hosted_end(struct hosted *box, enum farewell farewell)
{
    HOLD(&server.lock);
    end(box, farewell);
}

int hosted_destroy(struct hosted *box, struct error *err)
{
    HOLD(&server.lock);
    end(box, FAREWELL_STOP);
    while (box->state != HOSTED_GONE)
        pthread_cond_wait(&server.changed, &server.lock);
    *err = box->unproved;
    return *err->text ? -1 : 0;
}

static void *take_proof(void *context)
{
    AUTO_HOSTED struct hosted *box = context;
    struct order_answer answer;
    bool is_proved = order_send((struct server_order){ ORDER_PROOF, box->key, box->id }, NULL, NULL,
                                &answer) == 0;
    HOLD(&server.lock);
    if (!is_proved)
        box->unproved = answer.error;
    server.counters.unproved += !is_proved;
    box->state = HOSTED_GONE;
    struct hosted **place = server.sandboxes.items, **last = place + --server.sandboxes.count;
    while (*place != box)
        place++;
    memmove(place, place + 1, (size_t)(last - place) * sizeof(struct hosted *));
    give_room(box->key);
    return NULL;
}

void hosted_note_hang_up(struct hosted *box)
{
    hosted_end(box, FAREWELL_NONE);
    if (!thread_start(take_proof, box, THREAD_STACK))
        take_proof(box);
}

static void *pause_at_timeout(void *context)
{
    AUTO_HOSTED struct hosted *box = context;
    struct error err;
    if (hosted_pause(box, true, &err) < 0)
        hosted_end(box, FAREWELL_EXPIRED);
    return NULL;
}

/* Under the lock. While it is being paused, it has a little longer. */
static void expire(struct hosted *box)
{
    if (json_field_is(json_object_get(box->asked, "lifecycle"), "onTimeout", "pause") &&
        thread_start(pause_at_timeout, box, THREAD_STACK)) {
        box->references++;
        box->ends_ms += PAUSING_MS;
    } else {
        end(box, FAREWELL_EXPIRED);
    }
}

size_t sandboxes_expire(bool all)
{
    uint64_t now = clock_wall_ms();
    HOLD(&server.lock);
    VECTOR_EACH (each, &server.sandboxes) {
        if (all)
            end(*each, FAREWELL_NONE);
        else if ((*each)->state == HOSTED_RUNNING && (*each)->ends_ms <= now)
            expire(*each);
    }
    return server.used;
}
