/* Errors gather context on the way up and are printed once, by cli/. Each setter returns -1.
 * The text may quote anybody's bytes; whoever prints it escapes it. */
#pragma once

#include "base/memory.h"

struct error {
    int code; /* errno, or 0 */
    char text[1024];
};

void error_write(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_write_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_write_before(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_write_after(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

static inline int error_result(void)
{
    return -1;
}

/* "TEXT" */
#define error_set(...) (error_write(__VA_ARGS__), error_result())
/* "cannot TEXT: No such file or directory" */
#define error_errno(...) (error_write_errno(__VA_ARGS__), error_result())
/* "TEXT: what was there" */
#define error_context(...) (error_write_before(__VA_ARGS__), error_result())
/* "what was there; TEXT", for the next step */
#define error_advise(...) (error_write_after(__VA_ARGS__), error_result())
