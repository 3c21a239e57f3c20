/* Files that packaging tools act on by themselves, where only the content can tell. */
#include <jansson.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"
#include "helpers/inspect/inspect.h"

#define LARGEST ((size_t)8 << 20)

static const char *const install_scripts[] = {
    "preinstall", "install", "postinstall", "prepublish",
    "preprepare", "prepare", "postprepare", "dependencies",
};

static json_t *parse(const char *text, size_t size)
{
    size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return json_loadb(text + mark, size - mark, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
}

/* Only a script that the job added or changed counts. */
static void inspect_npm(struct inspection *inspection, const struct subject *subject)
{
    AUTO_BUFFER struct buffer storage = { 0 }, original = { 0 };
    const char *text = subject_load(subject, LARGEST, &storage);
    json_auto_t *now = text ? parse(text, (size_t)subject->size) : NULL, *before = NULL;
    if (!now && (!text || memmem(text, (size_t)subject->size, "\"", 1)))
        inspection_find(inspection, FINDING_UNINSPECTED, "its scripts cannot be read as JSON");
    if (inspection->original_fd >= 0 && read_all(inspection->original_fd, LARGEST, &original) == 0)
        before = parse(original.data, original.size);
    for (size_t i = 0; i < ARRAY_LEN(install_scripts); i++) {
        const char *name = install_scripts[i];
        const json_t *script = json_object_get(json_object_get(now, "scripts"), name);
        if (script &&
            !json_equal(script, json_object_get(json_object_get(before, "scripts"), name)))
            inspection_find(inspection, FINDING_AUTORUN, "npm install runs its %s script", name);
    }
}

/* PyTorch's checkpoints have the same ending, and start as a zip or a pickle. */
static bool is_path_file(const struct subject *subject)
{
    return subject_named(subject, ".pth") && !subject_has(subject, 0, "PK\3\4", 4) &&
           !subject_has(subject, 0, "\x80", 1);
}

/* npm does not run the scripts of a package that is already installed, or only packed. */
static bool claims(const struct subject *subject)
{
    return is_path_file(subject) ||
           (strcmp(path_name(subject->name), "package.json") == 0 && !subject->is_member &&
            !glob_matches("node_modules", subject->name));
}

static void inspect(struct inspection *inspection, const struct subject *subject)
{
    if (is_path_file(subject))
        inspection_find(inspection, FINDING_AUTORUN,
                        "Python reads it at start-up, and runs its imports");
    else
        inspect_npm(inspection, subject);
}

const struct format format_package = { claims, inspect };
