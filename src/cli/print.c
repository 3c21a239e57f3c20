#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/cli.h"
#include "formats/json_text.h"
#include "secrets/secrets.h"

static void say_text(void *context, const char *text)
{
    (void)context;
    AUTO_FREE char *masked = secret_mask(text);
    AUTO_FREE char *escaped = text_escape(masked);
    AUTO_FREE char *line = xformat("cordon: %s\n", escaped);
    write_all(STDERR_FILENO, line, strlen(line));
}

const struct notifier say_notifier = { .receive = say_text };

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    say_text(NULL, text);
}

int fail(const struct error *err, int status)
{
    say_text(NULL, err->text);
    return status;
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *escaped = text_escape(text);
    puts(escaped);
}

void print_json(json_t *value)
{
    AUTO_BUFFER struct buffer line = { 0 };
    json_write_line(value, &line);
    json_decref(value);
    fwrite(line.data, 1, line.size, stdout);
}
