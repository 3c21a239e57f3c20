/* Whatever a stranger sends, to either side, it is not taken for a replica. */
#include "base/fd.h"
#include "fuzz.h"
#include "helpers/peers/handshake.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct peer_identity self = { digest_of("key", 3) };
    for (int is_dialler = 0; is_dialler < 2 && size <= 4096; is_dialler++) {
        int pair[2];
        struct peer_hello hello;
        REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
        AUTO_CLOSE int ours = pair[0], theirs = pair[1];
        REQUIRE(write_all(theirs, data, size) == 0 && shutdown(theirs, SHUT_WR) == 0);
        REQUIRE((is_dialler ? handshake_offer(ours, &self, &self.own, true)
                            : handshake_accept(ours, &self, &hello)) != HANDSHAKE_DONE);
    }
    return 0;
}
