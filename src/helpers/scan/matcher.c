#include "helpers/scan/matcher.h"

#include <hs/hs_runtime.h>
#include <limits.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <sys/platform/x86.h>
#endif

#include "base/memory.h"

static _Thread_local hs_database_t *database;
static _Thread_local hs_scratch_t *scratch;

struct delivery {
    match_receiver *receive;
    void *context;
};

static int deliver(unsigned id, unsigned long long from, unsigned long long to, unsigned flags,
                   void *context)
{
    (void)from;
    (void)flags;
    const struct delivery *delivery = context;
    delivery->receive(delivery->context, &secret_rules[id], (size_t)to);
    return 0;
}

/* Only a lack of memory fails here. Going on would show credentials unmasked. */
static void require(hs_error_t result)
{
    if (result != HS_SUCCESS)
        abort();
}

/* One call maps all of the pages, which is far cheaper than a fault for each. */
static hs_database_t *load_database(void)
{
    const char *bytes = (const char *)secret_database;
    size_t size = 0;
    require(hs_serialized_database_size(bytes, secret_database_size, &size));
    hs_database_t *loaded =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    require(loaded == MAP_FAILED ? HS_NOMEM
                                 : hs_deserialize_database_at(bytes, secret_database_size, loaded));
    return loaded;
}

/* Vectorscan's own check asks only for SSSE3, though its code uses SSE4.2. */
static bool cpu_is_supported(void)
{
#ifdef __x86_64__
    return CPU_FEATURE_ACTIVE(SSE4_2) && CPU_FEATURE_ACTIVE(POPCNT);
#else
    return true;
#endif
}

void matcher_run(const char *text, size_t size, match_receiver *receive, void *context)
{
    require(size > INT_MAX ? HS_INVALID : HS_SUCCESS);
    if (!database && !cpu_is_supported()) {
        matcher_run_slowly(text, size, receive, context);
        return;
    }
    if (!database) {
        database = load_database();
        require(hs_alloc_scratch(database, &scratch));
    }
    struct delivery delivery = { receive, context };
    require(hs_scan(database, text, (unsigned)size, 0, scratch, deliver, &delivery));
}
