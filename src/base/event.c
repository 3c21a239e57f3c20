#include "base/event.h"

static void ignore(void *context, const struct event *event)
{
    (void)context;
    (void)event;
}

const struct notifier silent_notifier = { .receive = ignore };

void notify_send(const struct notifier *notifier, struct event event)
{
    notifier->receive(notifier->context, &event);
}

void notify(const struct notifier *notifier, const char *format, ...)
{
    FORMATTED(text, format);
    notify_send(notifier, (struct event){ EVENT_NOTICE, text });
}

void notify_event(const struct notifier *notifier, struct event event, const char *format, ...)
{
    FORMATTED(text, format);
    event.text = text;
    notify_send(notifier, event);
}

void notify_error(const struct notifier *notifier, const struct error *err)
{
    notify_send(notifier, (struct event){ err->code == ERROR_LIMIT ? EVENT_LIMIT : EVENT_ERROR,
                                          err->text, err->remedy, err->detail });
}

char *event_sentence(const struct event *event)
{
    return event->text ? remedy_sentence(event->text, event->remedy, event->detail) : NULL;
}
