#include "supervisor/boundary/channel/steps.h"

#include <string.h>

#include "base/fd.h"

bool step_read(int fd, struct read_step *step)
{
    struct step_header *header = &step->header;
    if (read_full(fd, header, sizeof(*header)) != sizeof(*header))
        return false;
    size_t size = (size_t)header->first_size + header->second_size + 2;
    if (size > STEP_MOST_TEXT + 2)
        return false;
    char *text = buffer_reserve(&step->text, size);
    if (read_full(fd, text, size) != (ssize_t)size || text[size - 1])
        return false;
    step->first = text;
    step->second = text + header->first_size + 1;
    return strlen(text) == header->first_size;
}
