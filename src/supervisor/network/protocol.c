#include "supervisor/network/protocol.h"

#include <stdarg.h>
#include <stdio.h>

int object(struct objection *objection, enum refusal refusal, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    objection->refusal = refusal;
    vsnprintf(objection->detail, sizeof(objection->detail), format, arguments);
    va_end(arguments);
    return -1;
}
