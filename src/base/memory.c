#include "base/memory.h"

#include <stdio.h>
#include <string.h>

static void *present(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return present(calloc(count ? count : 1, size ? size : 1));
}

void *xrealloc(void *old, size_t count, size_t size)
{
    return present(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return present(strdup(text));
}

char *xstrdup_or_null(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return present(strndup(text, length));
}

char *xvformat(const char *format, va_list arguments)
{
    char *text;
    return present(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xformat(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvformat(format, arguments);
    va_end(arguments);
    return text;
}

void *vector_grow(void *items, size_t count, size_t *capacity, size_t size)
{
    if (count >= *capacity) {
        *capacity = count ? 2 * count : 8;
        items = xrealloc(items, *capacity, size);
    }
    memset((char *)items + count * size, 0, size);
    return items;
}

void strings_take(struct strings *list, char *text)
{
    *VECTOR_ADD(list) = text;
    list->items = vector_grow(list->items, list->count, &list->capacity, sizeof(char *));
}

void strings_add(struct strings *list, const char *text)
{
    strings_take(list, xstrdup(text));
}

void strings_add_all(struct strings *list, const struct strings *more)
{
    VECTOR_EACH (text, more)
        strings_add(list, *text);
}

struct strings strings_copy(const struct strings *list)
{
    struct strings copy = { 0 };
    strings_add_all(&copy, list);
    return copy;
}

static int by_text(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

void strings_sort(struct strings *list)
{
    VECTOR_SORT(list, by_text);
}

size_t strings_count_before(const struct strings *list, const char *text)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(list->items[middle], text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void strings_free(struct strings *list)
{
    VECTOR_EACH (text, list)
        free(*text);
    free(list->items);
    *list = (struct strings){ 0 };
}
