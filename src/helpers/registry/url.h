/* A registry's address, with its login kept apart. It owns its strings. */
#pragma once

#include "base/error.h"
#include "base/host/address.h"

struct url {
    bool tls;
    char host[HOST_SIZE];
    uint16_t port;
    char *path;          /* "/", or with no last slash */
    char *site;          /* "host", or "host:8443" where that is not the scheme's port */
    char *text;          /* with no login and no last slash: safe to show to the job */
    char *authorization; /* the header's value, or NULL */
};

#define AUTO_URL __attribute__((cleanup(url_free)))

bool url_is_http(const char *text);
/* Fills a zeroed URL. The error does not quote `text`, which may hold a password. */
int url_parse(const char *text, struct url *url, struct error *err);
/* Sets Basic authorization, unless there is one already. */
void url_log_in(struct url *url, const char *user, const char *password);
void url_free(struct url *url);
