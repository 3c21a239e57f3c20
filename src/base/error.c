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

#define FORMATTED(text, format)                                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    AUTO_FREE char *text = xvformat(format, arguments); /* NOLINT(bugprone-macro-parentheses) */   \
    va_end(arguments)

void error_write(struct error *err, const char *format, ...)
{
    FORMATTED(text, format);
    err->code = 0;
    store(err, xstrdup(text));
}

void error_write_errno(struct error *err, const char *format, ...)
{
    err->code = errno;
    FORMATTED(text, format);
    store(err, xformat("cannot %s: %s", text, strerror(err->code)));
    errno = err->code;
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
