#include <stdio.h>
#include <string.h>
#include <termios.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "front/common/cli.h"

static void say_text(const char *text, bool mid_line)
{
    AUTO_FREE char *masked = secret_mask(text);
    AUTO_FREE char *escaped = text_escape(masked);
    struct termios settings;
    /* While a job has the terminal, that is raw, and a newline alone would keep the column. */
    bool is_raw = tcgetattr(STDERR_FILENO, &settings) == 0 && !(settings.c_oflag & OPOST);
    const char *end = is_raw ? "\r\n" : "\n";
    AUTO_FREE char *line = xformat("%scordon: %s%s", mid_line ? end : "", escaped, end);
    write_all(STDERR_FILENO, line, strlen(line));
}

static void say_event(void *context, const struct event *event)
{
    (void)context;
    AUTO_FREE char *sentence = event_sentence(event);
    if (sentence)
        say_text(sentence, event->mid_line);
    else if (event->kind == EVENT_PROGRESS)
        progress_of_release(event->progress);
}

const struct notifier say_notifier = { .receive = say_event };

void say(const char *format, ...)
{
    FORMATTED(text, format);
    say_text(text, false);
}

int fail(const struct error *err, int status)
{
    notify_error(&say_notifier, err);
    return status;
}

void print_line(const char *format, ...)
{
    FORMATTED(text, format);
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
