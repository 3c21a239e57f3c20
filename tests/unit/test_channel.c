/* The channel's two sides, joined by a socket. */
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "base/fd.h"
#include "supervisor/boundary/channel/mux.h"
#include "unit.h"

enum {
    KIND_FIRST,
    KIND_SECOND,
    KIND_REFUSED
};

struct side {
    struct mux *mux;
    pthread_t thread;
    int result;
};

static struct {
    struct side host, guest;
    int channel_fd;     /* a copy of the guest's end */
    int far_ends[2][2]; /* by kind: the test's, then the host's */
} scene;

static struct stream_ends accept_two(void *context, const struct stream_opening *opening)
{
    (void)context;
    return stream_ends_of(opening->kind == KIND_REFUSED ? -1 : scene.far_ends[opening->kind][1]);
}

static void *carry(void *context)
{
    struct side *side = context;
    struct error err;
    side->result = mux_run(side->mux, &err);
    return NULL;
}

static int join_sides(void **state)
{
    (void)state;
    int pair[2];
    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, scene.far_ends[i]), 0);
    scene.channel_fd = dup(pair[1]);
    scene.host.mux = mux_new(stream_ends_of(pair[0]), (struct mux_hooks){ .accept = accept_two });
    scene.guest.mux = mux_new(stream_ends_of(pair[1]), (struct mux_hooks){ 0 });
    return pthread_create(&scene.host.thread, NULL, carry, &scene.host) ||
           pthread_create(&scene.guest.thread, NULL, carry, &scene.guest);
}

/* Returns what the host made of the channel. */
static int part_sides(void)
{
    shutdown(scene.channel_fd, SHUT_RDWR);
    pthread_join(scene.host.thread, NULL);
    pthread_join(scene.guest.thread, NULL);
    mux_free(scene.host.mux);
    mux_free(scene.guest.mux);
    return scene.host.result;
}

static void assert_reads(int fd, const char *expected)
{
    AUTO_BUFFER struct buffer got = { 0 };
    assert_int_equal(read_all(fd, 100, &got), 0);
    assert_string_equal(buffer_text(&got), expected);
}

static void each_direction_ends_by_itself(void **state)
{
    (void)state;
    int near = mux_connect(scene.guest.mux, KIND_FIRST), far = scene.far_ends[KIND_FIRST][0];
    assert_int_equal(write_all(near, "ask", 3) | shutdown(near, SHUT_WR), 0);
    assert_reads(far, "ask");
    assert_true(mux_await(scene.guest.mux, 1U << KIND_FIRST, -1));
    assert_int_equal(write_all(far, "answer", 6) | close(far), 0);
    assert_reads(near, "answer");
    assert_reads(mux_connect(scene.guest.mux, KIND_REFUSED), "");
    assert_int_equal(part_sides(), 0);
}

static void a_stalled_stream_is_bounded_and_holds_up_no_other(void **state)
{
    (void)state;
    static char block[4096];
    int stalled = mux_connect(scene.guest.mux, KIND_FIRST);
    size_t sent = 0;
    assert_int_equal(fcntl(stalled, F_SETFL, O_NONBLOCK), 0);
    while (sent < 64 * (size_t)MUX_WINDOW &&
           write_patiently(stalled, block, sizeof(block), 200) == 0)
        sent += sizeof(block);
    assert_true(sent >= MUX_WINDOW && sent <= 16 * MUX_WINDOW);
    assert_false(mux_await(scene.guest.mux, 1U << KIND_FIRST, 10));
    int other = mux_connect(scene.guest.mux, KIND_SECOND);
    assert_int_equal(write_all(other, "through", 7) | close(other), 0);
    assert_reads(scene.far_ends[KIND_SECOND][0], "through");
    assert_int_equal(part_sides(), 0);
}

static void a_frame_for_a_stream_that_never_was_is_an_error(void **state)
{
    (void)state;
    const uint32_t credit_for_stream_seven[] = { 3, 7, 1 };
    assert_int_equal(write_all(scene.channel_fd, credit_for_stream_seven, 12), 0);
    assert_int_equal(part_sides(), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(each_direction_ends_by_itself, join_sides),
        cmocka_unit_test_setup(a_stalled_stream_is_bounded_and_holds_up_no_other, join_sides),
        cmocka_unit_test_setup(a_frame_for_a_stream_that_never_was_is_an_error, join_sides),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
