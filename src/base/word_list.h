/* A list of words in one string, with commas, spaces or newlines between them. */
#pragma once

#include <stdbool.h>
#include <string.h>

/* Case matters, and no list has the empty word. */
static inline bool list_has(const char *list, const char *word)
{
    for (size_t length; *list; list += length + (list[length] != '\0')) {
        length = strcspn(list, ", \n");
        if (length && strncmp(list, word, length) == 0 && !word[length])
            return true;
    }
    return false;
}
