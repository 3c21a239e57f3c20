#include "supervisor/plan/reference.h"

#include <ctype.h>
#include <string.h>

static bool is_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-/:[]", *at))
            return false;
    return (isalnum((unsigned char)*name) || *name == '[') && !strstr(name, "//") &&
           !strchr("/:", name[strlen(name) - 1]);
}

int reference_parse(const char *text, struct reference *reference, struct error *err)
{
    size_t length = strcspn(text, "@");
    *reference = (struct reference){ .has_digest = text[length] == '@' };
    if (length > IMAGE_MOST_NAME)
        return error_set(err, "an image's name has at most %d characters", IMAGE_MOST_NAME);
    memcpy(reference->name, text, length);
    if (!is_name(reference->name))
        return error_set(err,
                         "\"%s\" is not an image's name; use letters, digits and . _ - / : as in "
                         "node:22",
                         reference->name);
    if (reference->has_digest && !digest_parse(text + length + 1, &reference->digest))
        return error_set(err, "the digest of image %s must be sha256: and all 64 of its hex digits",
                         reference->name);
    if (reference->has_digest && strcmp(reference->name, IMAGE_HOST) == 0)
        return error_set(err, "the image " IMAGE_HOST " is this machine's own, and has no digest");
    return 0;
}

char *reference_format(const char *name, struct digest digest)
{
    return xformat("%s@sha256:%s", name, digest_hex(digest).text);
}
