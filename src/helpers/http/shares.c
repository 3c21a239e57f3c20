/* What all clients draw on: no key may take all of it, and no sandbox more than its session holds.
 */
#include <poll.h>
#include <sys/param.h>

#include "helpers/http/server.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t given_back = PTHREAD_COND_INITIALIZER;
static unsigned waiting;

static bool fits(const struct share *share, uint64_t amount)
{
    for (; share; share = share->whole)
        if (share->used + amount > share->most)
            return false;
    return true;
}

static void add(struct share *share, uint64_t amount)
{
    for (; share; share = share->whole)
        share->used += amount;
}

bool share_take(struct share *share, uint64_t amount)
{
    HOLD(&lock);
    if (!fits(share, amount))
        return false;
    add(share, amount);
    return true;
}

bool share_await(struct share *share, int client_fd)
{
    HOLD(&lock);
    while (!fits(share, 1)) {
        if (poll(&(struct pollfd){ client_fd, POLLRDHUP, 0 }, 1, 0) > 0)
            return false;
        struct timespec look_again = { time(NULL) + 2 };
        waiting++;
        pthread_cond_timedwait(&given_back, &lock, &look_again);
        waiting--;
    }
    add(share, 1);
    return true;
}

void share_give(struct share *share, uint64_t amount)
{
    HOLD(&lock);
    add(share, -amount);
    if (amount && waiting)
        pthread_cond_broadcast(&given_back);
}

uint64_t share_used(const struct share *share)
{
    HOLD(&lock);
    return share->used;
}

/* Of several keys, one may take three quarters. */
void shares_divide(const uint64_t most[SHARED_COUNT])
{
    for (int kind = 0; kind < SHARED_COUNT; kind++) {
        server.shared[kind].most = most[kind];
        VECTOR_EACH (key, &server.keys)
            key->shares[kind] =
                (struct share){ most[kind] - (server.keys.count > 1 ? most[kind] / 4 : 0),
                                &server.shared[kind] };
    }
    VECTOR_EACH (key, &server.keys)
        key->shares[SHARED_RUNS].most = MIN(key->shares[SHARED_RUNS].most, key->quota);
}
