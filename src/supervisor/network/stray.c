#include "supervisor/network/stray.h"

#include "base/secrets/secrets.h"
#include "base/text.h"

static const struct {
    const char *words, *option;
} places[STRAY_PLACE_COUNT] = {
    [STRAY_IN_HEADER] = { "the header ", "header" },
    [STRAY_IN_QUERY] = { "the query parameter ", "query" },
    [STRAY_IN_PATH] = { "a URL's path" },
    [STRAY_IN_BODY] = { "a request's body" },
};

static char *fix_for(const struct egress_event *event)
{
    const struct stray *stray = &event->stray;
    const char *option = places[stray->place].option;
    if (!event->ended_tls)
        return xstrdup("a secret is sent only over TLS, so have the job use https://");
    if (!option)
        return xstrdup("a secret is sent only in a header or a query parameter, so have the job "
                       "put it there");
    uint16_t port = event->port == 443 ? 0 : (uint16_t)event->port;
    AUTO_FREE char *grant = xformat("%s@%s,%s=%s", stray->secret,
                                    endpoint_format(event->host, port).text, option, stray->name);
    AUTO_FREE char *word = shell_quote(grant);
    return xformat("if the secret belongs there, grant it with --secret %s, or with `%s` in the "
                   "profile's entry",
                   word, option);
}

char *stray_notice(const struct egress_event *event)
{
    AUTO_FREE char *fix = fix_for(event);
    AUTO_FREE char *text =
        xformat("%s got the placeholder of %s, and not its value, in %s%s; %s",
                endpoint_format(event->host, (uint16_t)event->port).text, event->stray.secret,
                places[event->stray.place].words, event->stray.name, fix);
    return secret_mask(text);
}
