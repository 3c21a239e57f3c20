#include "helpers/inspect/words.h"

#include <string.h>

bool is_word(const char *text, const char *word)
{
    return strcasecmp(text, word) == 0;
}

bool begins_with(const char *text, const char *start)
{
    return strncasecmp(text, start, strlen(start)) == 0;
}

bool listed(const char *list, const char *word)
{
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = (size_t)(strchrnul(list, ' ') - list);
        if ((*list | 0x20) != (*word | 0x20))
            continue;
        bool is_open = list[length - 1] == '*';
        if (strncasecmp(list, word, length - is_open) == 0 && (is_open || !word[length]))
            return true;
    }
    return false;
}

bool mentions(const char *text, size_t size, const char *list)
{
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (memmem(text, size, list, length))
            return true;
    }
    return false;
}
