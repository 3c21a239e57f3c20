/* Allocation and growable arrays. Running out of memory aborts, and the job dies with its
 * supervisor. That is safer than a hundred untested error paths. Callers own what is returned. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define RETURNS_MEMORY __attribute__((returns_nonnull, warn_unused_result))
#define AUTO_FREE __attribute__((cleanup(free_pointer), unused))

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

RETURNS_MEMORY void *xcalloc(size_t count, size_t size);
RETURNS_MEMORY void *xrealloc(void *old, size_t count, size_t size);
RETURNS_MEMORY char *xstrdup(const char *text);
char *xstrdup_or_null(const char *text);
RETURNS_MEMORY char *xstrndup(const char *text, size_t length);
RETURNS_MEMORY char *xformat(const char *format, ...) PRINTF_LIKE(1, 2);
RETURNS_MEMORY char *xvformat(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/* A zeroed vector is empty. Free `items` when done. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Appends a zeroed item and gives its address, which holds until the next append. */
#define VECTOR_ADD(vector)                                                                         \
    ((vector)->items = vector_grow((vector)->items, (vector)->count, &(vector)->capacity,          \
                                   sizeof(*(vector)->items)),                                      \
     &(vector)->items[(vector)->count++])

/* qsort() may not be given the NULL of an empty vector. */
#define VECTOR_SORT(vector, compare)                                                               \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare)  \
                     : (void)0)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define VECTOR_EACH(item, vector)                                                                  \
    for (__typeof__(*(vector)->items) *item = (vector)->items;                                     \
         item && item < (vector)->items + (vector)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

RETURNS_MEMORY void *vector_grow(void *items, size_t count, size_t *capacity, size_t size);

/* Owned strings. Once one is added, `items` ends with NULL, as argv does. */
struct strings {
    char **items;
    size_t count, capacity;
};

#define AUTO_STRINGS __attribute__((cleanup(strings_free)))

void strings_add(struct strings *list, const char *text);
void strings_take(struct strings *list, char *text);
void strings_add_all(struct strings *list, const struct strings *more);
struct strings strings_copy(const struct strings *list);
void strings_sort(struct strings *list);
/* How many of a sorted list come before `text`. */
size_t strings_count_before(const struct strings *list, const char *text);
void strings_free(struct strings *list);

/* Declares `text`, made from a function's `format` and the arguments that follow it. */
#define FORMATTED(text, format)                                                                    \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    AUTO_FREE char *text = xvformat(format, arguments); /* NOLINT(bugprone-macro-parentheses) */   \
    va_end(arguments)
