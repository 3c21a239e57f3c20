#include "helpers/registry/url.h"

#include <string.h>

#include "base/formats/base64.h"
#include "supervisor/network/paths.h"

bool url_is_http(const char *text)
{
    return strncasecmp(text, "https://", 8) == 0 || strncasecmp(text, "http://", 7) == 0;
}

void url_log_in(struct url *url, const char *user, const char *password)
{
    if (url->authorization)
        return;
    AUTO_FREE char *pair = xformat("%s:%s", user, password);
    AUTO_FREE char *coded = base64_text(pair, strlen(pair));
    url->authorization = xformat("Basic %s", coded);
}

static void read_login(struct url *url, const char *text, size_t size)
{
    AUTO_FREE char *written = xstrndup(text, size);
    char *rest = written;
    AUTO_FREE char *user = target_decoded(strsep(&rest, ":"));
    AUTO_FREE char *password = target_decoded(rest ? rest : "");
    if (user && password)
        url_log_in(url, user, password);
}

static void spell(struct url *url, const char *path)
{
    size_t length = strlen(path);
    while (length && path[length - 1] == '/')
        length--;
    url->path = length ? xstrndup(path, length) : xstrdup("/");
    url->site = xstrdup(endpoint_format(url->host, url->port).text);
    if (url->port == (url->tls ? 443 : 80))
        *strrchr(url->site, ':') = '\0';
    url->text = xformat("http%s://%s%.*s", url->tls ? "s" : "", url->site, (int)length, path);
}

int url_parse(const char *text, struct url *url, struct error *err)
{
    if (!url_is_http(text))
        return error_set(err, "its address starts with neither https:// nor http://; correct it");
    url->tls = text[strlen("http")] != ':';
    url->port = url->tls ? 443 : 80;
    const char *start = strstr(text, "://") + strlen("://"), *path = strchrnul(start, '/');
    const char *at = memrchr(start, '@', (size_t)(path - start)), *host = at ? at + 1 : start;
    if (!host_and_port(host, (size_t)(path - host), url->host, &url->port) ||
        strpbrk(path, "?# \t\r\n\"\\"))
        return error_set(err,
                         "its address is not of the form https://HOST[:PORT]/PATH; correct it");
    if (at)
        read_login(url, start, (size_t)(at - start));
    spell(url, path);
    return 0;
}

void url_free(struct url *url)
{
    free(url->path);
    free(url->site);
    free(url->text);
    free(url->authorization);
}
