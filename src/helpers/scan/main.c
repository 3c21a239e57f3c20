/* cordon-scan. It finds the credentials in texts for a supervisor, so that no pattern engine reads
 * a job's bytes with the caller's rights. It can open no file and no socket. */
#include "base/confine/helper.h"
#include "base/fd.h"
#include "base/secrets/protocol.h"
#include "base/units.h"

#define MOST_MEMORY GIB

static int answer(const struct scan_request *request)
{
    AUTO_FREE char *text = xcalloc(request->size + 1, 1);
    if (read_full(SCAN_SOCKET_FD, text, request->size) != (ssize_t)request->size)
        return -1;
    struct secret_span begun = { NULL, request->begun.start, request->begun.end };
    if (begun.end)
        begun.rule = &secret_rules[request->begun.rule];
    struct secret_spans spans = secret_spans_resume(text, request->size, begun);
    AUTO_BUFFER struct buffer out = { 0 };
    struct scan_reply reply = { spans.found.count, spans.unsettled };
    buffer_add(&out, &reply, sizeof(reply));
    VECTOR_EACH (span, &spans.found) {
        struct scan_span sent = { (uint64_t)(span->rule - secret_rules), span->start, span->end };
        buffer_add(&out, &sent, sizeof(sent));
    }
    free(spans.found.items);
    return write_all(SCAN_SOCKET_FD, out.data, out.size);
}

int main(void)
{
    struct scan_request request;
    struct error err;
    if (helper_confine(&filter_inspector, MOST_MEMORY, &err) < 0)
        return 2;
    while (read_full(SCAN_SOCKET_FD, &request, sizeof(request)) == sizeof(request))
        if (answer(&request) < 0)
            return 1;
    return 0;
}
