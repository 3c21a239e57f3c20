#include <string.h>

#include "base/path.h"
#include "helpers/registry/settings.h"

static void split_words(const char *text, struct strings *words)
{
    while (*(text += strspn(text, " \t\r\n"))) {
        bool quoted = *text == '"';
        size_t length = strcspn(text + quoted, quoted ? "\"\n" : " \t\r\n");
        bool is_password = words->count && strcmp(words->items[words->count - 1], "password") == 0;
        if (*text == '#' && !is_password) {
            text = strchrnul(text, '\n');
            continue;
        }
        strings_take(words, xstrndup(text + quoted, length));
        text += quoted + length;
        text += *text == '"';
    }
}

/* apt lets a machine have a scheme, a port and a path. */
static bool names_url(const char *machine, const struct url *url)
{
    if (url_is_http(machine))
        machine = strstr(machine, "://") + strlen("://");
    const char *path = strchrnul(machine, '/');
    AUTO_FREE char *within = xformat("%s/", url->path);
    char host[HOST_SIZE];
    uint16_t port = url->port;
    return host_and_port(machine, (size_t)(path - machine), host, &port) &&
           strcmp(host, url->host) == 0 && port == url->port && path_within(within, path);
}

/* A `default` entry is passed over: it was not written with this registry in mind. */
void netrc_log_in(const char *text, struct url *url)
{
    AUTO_STRINGS struct strings words = { 0 };
    split_words(text, &words);
    const char *user = "", *password = NULL;
    bool found = false;
    for (size_t i = 0; i + 1 < words.count; i++) {
        const char *word = words.items[i];
        if (found && (strcmp(word, "machine") == 0 || strcmp(word, "default") == 0))
            break;
        if (strcmp(word, "machine") == 0)
            found = names_url(words.items[++i], url);
        else if (found && strcmp(word, "login") == 0)
            user = words.items[++i];
        else if (found && strcmp(word, "password") == 0)
            password = words.items[++i];
    }
    if (password)
        url_log_in(url, user, password);
}

void netrc_log_in_as_caller(struct url *url)
{
    AUTO_FREE char *path = settings_place("NETRC", ".netrc");
    AUTO_BUFFER struct buffer text = { 0 };
    settings_file(path, &text);
    netrc_log_in(buffer_text(&text), url);
}
