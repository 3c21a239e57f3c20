/* What a subverted guest could send on the channel. No stream gets a byte that was not sent, and
 * the host always comes to the end. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "fuzz.h"
#include "supervisor/boundary/channel/mux.h"

static struct stream_ends accept_some(void *context, const struct stream_opening *opening)
{
    const int *sink = context;
    REQUIRE(opening->kind < MUX_MOST_KINDS);
    return (struct stream_ends){ opening->kind & 1 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1,
                                 opening->kind & 2 ? -1 : fcntl(*sink, F_DUPFD_CLOEXEC, 0) };
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int pair[2];
    struct error err;
    struct stat delivered;
    size = MIN(size, 16384);
    signal(SIGPIPE, SIG_IGN);
    AUTO_CLOSE int sink = memfd_create("sink", MFD_CLOEXEC);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    AUTO_CLOSE int guest = pair[1];
    REQUIRE(write_all(guest, data, size) == 0 && shutdown(guest, SHUT_WR) == 0);
    struct mux *mux =
        mux_new(stream_ends_of(pair[0]), (struct mux_hooks){ accept_some, .context = &sink });
    REQUIRE(mux && mux_run(mux, &err) <= 0);
    mux_free(mux);
    REQUIRE(fstat(sink, &delivered) == 0 && (size_t)delivered.st_size <= size);
    return 0;
}
