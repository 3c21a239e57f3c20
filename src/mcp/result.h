/* A tool's result. Its first block is cordon's own words, so a job cannot pass for them. */
#pragma once

#include <jansson.h>

#include "base/notice.h"
#include "console/console.h"

struct result {
    char *headline;
    json_t *facts;  /* the structured content, with "notices" */
    json_t *blocks; /* the content after the first */
    bool failed;
};

struct result result_new(void);
void result_headline(struct result *result, const char *format, ...) PRINTF_LIKE(2, 3);
/* It masks and escapes each line. */
struct notifier result_notifier(struct result *result);
void result_add_text(struct result *result, const char *title, const char *text);
/* How a command went. `account` has "outcome" and "connections", as a record has. */
void result_add_command(struct result *result, int status, const json_t *account,
                        const struct console *console);
/* After that: if it timed out sooner than the operator requires, says how to ask for longer. */
void result_advise_timeout(struct result *result, uint64_t timeout_ms, uint64_t most_ms);
void result_fail(struct result *result, const struct error *err);
/* Frees the result. The caller owns what is returned. */
json_t *result_finish(struct result *result);
/* The same for a call that only failed. */
json_t *result_of_error(const struct error *err);

/* enclosures.c: the files that the gate has released into a tray. `outputs` is as in a record. */
void result_enclose_all(struct result *result, int tray_fd, const json_t *outputs);
/* One page of one file, from `offset`. With `as_bytes`, text and images are not told apart. */
int result_enclose_page(struct result *result, int tray_fd, const char *path, size_t offset,
                        bool as_bytes, struct error *err);
