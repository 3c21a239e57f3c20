/* What cordon-http could send once it is taken over. Only an order of the protocol is accepted, and
 * no descriptor is left open. None is carried out.
 *
 * An input is a byte for the descriptors, a struct server_order, and the details. */
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "front/serve/serve.h"
#include "fuzz.h"

#define KEY_COUNT 2
#define DETAILS_ARE_NO_FILE 0x80

/* Written apart from the table in orders.c, so that a row added there must be added here. */
static bool is_in_protocol(const struct server_order *order, size_t streams)
{
    bool is_request = order->kind == ORDER_REQUEST;
    if (order->kind == ORDER_CREATE || (is_request && order->request == REQUEST_PORT))
        return streams == 1;
    if (is_request && order->request == REQUEST_EXEC)
        return streams == 2 || streams == 3;
    if (is_request)
        return !streams && (order->request == REQUEST_READ || order->request == REQUEST_PAUSE ||
                            order->request == REQUEST_RESUME || order->request == REQUEST_USAGE);
    return !streams && (order->kind == ORDER_PROOF || order->kind == ORDER_RECORD ||
                        order->kind == ORDER_RECORD_SO_FAR);
}

static void check_accepted(const struct received_order *received)
{
    const struct server_order *order = &received->order;
    AUTO_STRINGS struct strings variables = { 0 };
    struct error err;
    REQUIRE(order->key < KEY_COUNT && json_is_object(received->details));
    REQUIRE(is_in_protocol(order, received->streams.count) && received->answer_fd >= 0);
    /* An id becomes a file's name in the state folder. */
    size_t length = strnlen(order->id.text, sizeof(order->id.text));
    REQUIRE(order->kind == ORDER_CREATE || (length && length < sizeof(order->id.text) &&
                                            strspn(order->id.text, "0123456789abcdef-") == length));
    if (variables_of_order(received->details, &variables, &err) < 0)
        return;
    /* A variable with no value would stand for the server's own. */
    const json_t *given = json_object_get(received->details, "variables");
    VECTOR_EACH (variable, &variables) {
        AUTO_FREE char *name = xstrndup(*variable, strcspn(*variable, "="));
        REQUIRE(json_field_is(given, name, *variable + strlen(name) + 1));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct serving serving = { .keys.all.count = KEY_COUNT };
    struct received_order received = { .serving = &serving };
    size_t fixed = 1 + sizeof(received.order);
    if (size < fixed)
        return 0;
    memcpy(&received.order, data + 1, sizeof(received.order));
    struct message_fds fds = { .count = (*data & ~DETAILS_ARE_NO_FILE) % (MESSAGE_MOST_FDS + 1) };
    for (size_t i = 0; i < fds.count; i++) {
        fds.fds[i] = i == 1 && !(*data & DETAILS_ARE_NO_FILE)
                         ? memory_file("order", data + fixed, size - fixed)
                         : open("/dev/zero", O_RDONLY);
        REQUIRE(fds.fds[i] >= 0);
    }
    struct message_fds sent = fds;
    if (order_read(&received, &fds))
        check_accepted(&received);
    order_free(&received);
    for (size_t i = 0; i < sent.count; i++)
        REQUIRE(fcntl(sent.fds[i], F_GETFD) < 0);
    return 0;
}
