#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* A text too long for the error loses its middle: the cause and the next step are at the ends. */
static void store(struct error *err, char *text)
{
    size_t length = strlen(text), half = sizeof(err->text) / 2 - 4;
    if (length < sizeof(err->text))
        memcpy(err->text, text, length + 1);
    else
        snprintf(err->text, sizeof(err->text), "%.*s ... %s", (int)half, text,
                 text + length - half);
    free(text);
}

const char *error_code_name(enum error_code code)
{
    static const char *const names[] = {
        [ERROR_FAILED] = "failed",         [ERROR_USAGE] = "usage",
        [ERROR_REFUSED] = "refused",       [ERROR_PAUSED] = "paused",
        [ERROR_LIMIT] = "limit",           [ERROR_NOT_FOUND] = "not_found",
        [ERROR_CANNOT_RUN] = "cannot_run", [ERROR_KILLED] = "killed",
        [ERROR_NO_SANDBOX] = "no_sandbox",
    };
    return names[code];
}

char *error_sentence(const struct error *err)
{
    return remedy_sentence(err->text, err->remedy, err->detail);
}

void error_write_remedy(struct error *err, enum error_code code, enum remedy_kind remedy,
                        const char *detail)
{
    err->code = code;
    err->remedy = remedy;
    snprintf(err->detail, sizeof(err->detail), "%s", detail ? detail : "");
}

void error_write(struct error *err, const char *format, ...)
{
    FORMATTED(text, format);
    err->number = 0;
    error_write_remedy(err, ERROR_FAILED, REMEDY_NONE, NULL);
    store(err, xstrdup(text));
}

void error_write_errno(struct error *err, const char *format, ...)
{
    err->number = errno;
    error_write_remedy(err, ERROR_FAILED, REMEDY_NONE, NULL);
    FORMATTED(text, format);
    store(err, xformat("cannot %s: %s", text, strerror(err->number)));
    errno = err->number;
}

void error_write_before(struct error *err, const char *format, ...)
{
    FORMATTED(text, format);
    store(err, xformat("%s: %s", text, err->text));
}

void error_write_after(struct error *err, const char *format, ...)
{
    FORMATTED(text, format);
    store(err, xformat("%s; %s", err->text, text));
}
