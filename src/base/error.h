/* An error is a code, a cause and a remedy. The cause gathers context on the way up, and only a
 * front end joins the three into a sentence. Each setter returns -1. The cause may quote anybody's
 * bytes, so whoever prints it escapes it. */
#pragma once

#include "base/remedy.h"

enum error_code {
    ERROR_FAILED, /* cordon could not do its part */
    ERROR_USAGE,
    ERROR_REFUSED, /* by a rule, a profile or the host policy */
    ERROR_PAUSED,
    ERROR_LIMIT,
    ERROR_NOT_FOUND, /* the command */
    ERROR_CANNOT_RUN,
    ERROR_KILLED,
    ERROR_NO_SANDBOX,
};

struct error {
    enum error_code code;
    int number; /* errno, or 0 */
    enum remedy_kind remedy;
    char detail[32]; /* of the remedy */
    char text[1024]; /* the cause */
};

/* As --json gives it: "not_found". */
const char *error_code_name(enum error_code code);
/* The cause and the remedy, in the command line's words. The caller frees. */
RETURNS_MEMORY char *error_sentence(const struct error *err);
void error_write_remedy(struct error *err, enum error_code code, enum remedy_kind remedy,
                        const char *detail);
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
/* "what was there; TEXT", for a next step that suits every front end */
#define error_advise(...) (error_write_after(__VA_ARGS__), error_result())
/* After one of those: gives the error its code, and a remedy, whose detail may be NULL. */
#define error_classify(...) (error_write_remedy(__VA_ARGS__), error_result())
