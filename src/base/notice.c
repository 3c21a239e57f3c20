#include "base/notice.h"

void notify(const struct notifier *notifier, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvformat(format, arguments);
    va_end(arguments);
    notifier->receive(notifier->context, text);
}
