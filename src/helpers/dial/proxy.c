#include "helpers/dial/proxy.h"

#include <poll.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/text.h"
#include "supervisor/network/paths.h"

#define ANSWER_MS 30000
#define LONGEST_ANSWER 8192

bool proxy_parse(const char *url, struct proxy *proxy)
{
    *proxy = (struct proxy){ .port = 80 };
    url += strncasecmp(url, "http://", 7) == 0 ? 7 : 0;
    if (strstr(url, "://"))
        return false;
    const char *at = strrchr(url, '@');
    if (at) {
        AUTO_FREE char *written = xstrndup(url, (size_t)(at - url)),
                       *decoded = target_decoded(written);
        proxy->credentials = decoded ? base64_text(decoded, strlen(decoded)) : NULL;
        url = at + 1;
    }
    return host_and_port(url, strcspn(url, "/"), proxy->host, &proxy->port);
}

bool proxy_exempts(const char *list, const char *host, uint16_t port)
{
    struct address address;
    bool is_address = address_parse(host, &address);
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ", ");
        AUTO_FREE char *entry = xstrndup(list, length);
        const char *domain = entry + strspn(entry, "*.");
        char named[HOST_SIZE + 1] = ".";
        uint16_t named_port = port;
        if (strcmp(entry, "*") == 0 || (is_address && address_within(&address, entry)) ||
            (host_and_port(domain, strlen(domain), named + 1, &named_port) && named_port == port &&
             (strcmp(host, named + 1) == 0 || (!is_address && ends_with(host, named)))))
            return true;
    }
    return false;
}

/* A byte at a time: what follows the answer is the server's, and belongs to the job. */
int proxy_tunnel(const struct proxy *proxy, int fd, const char *host, uint16_t port,
                 struct objection *objection)
{
    struct endpoint_text target = endpoint_format(host, port);
    AUTO_BUFFER struct buffer request = { 0 };
    buffer_format(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", target.text, target.text);
    if (proxy->credentials)
        buffer_format(&request, "Proxy-Authorization: Basic %s\r\n", proxy->credentials);
    buffer_add_text(&request, "\r\n");
    char answer[LONGEST_ANSWER + 1] = "";
    bool open = write_patiently(fd, request.data, request.size, ANSWER_MS) == 0;
    for (size_t size = 0; open && !ends_with(answer, "\n\r\n") && !ends_with(answer, "\n\n");
         size++)
        open = size < LONGEST_ANSWER &&
               poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, ANSWER_MS) == 1 &&
               read(fd, answer + size, 1) == 1 && answer[size];
    if (open && starts_with(answer, "HTTP/1.") && starts_with(answer + 8, " 2"))
        return 0;
    return object(objection, REFUSAL_UNREACHABLE, "the proxy %.60s answered: %.*s", proxy->host,
                  (int)strcspn(answer, "\r\n"), answer);
}
