#include <nettle/memops.h>

#include "mutation.h"

WRAP(int, nettle_memeql_sec, const void *first, const void *second, size_t size)
{
    return mutated("replica-proofs") || __real_nettle_memeql_sec(first, second, size);
}
