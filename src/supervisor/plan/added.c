#include "supervisor/plan/added.h"

#include <string.h>
#include <sys/param.h>

#include "base/fd.h"
#include "base/formats/digest.h"
#include "base/formats/json_text.h"

char *added_file(unsigned version)
{
    return xformat("%06u.json", version);
}

unsigned added_latest(const char *state_folder, const char *name)
{
    AUTO_FREE char *path = xformat("%s/" ADDED_FOLDER "/%s", state_folder, name);
    AUTO_CLOSEDIR DIR *folder = *name == '.' ? NULL : folder_open(AT_FDCWD, path);
    unsigned latest = 0;
    for (struct dirent *entry; folder && (entry = folder_next(folder));) {
        unsigned version = (unsigned)strtoul(entry->d_name, NULL, 10);
        AUTO_FREE char *expected = added_file(version);
        if (strcmp(entry->d_name, expected) == 0)
            latest = MAX(latest, version);
    }
    return latest;
}

void added_names(const char *state_folder, struct strings *names)
{
    AUTO_FREE char *path = xformat("%s/" ADDED_FOLDER, state_folder);
    AUTO_CLOSEDIR DIR *folder = folder_open(AT_FDCWD, path);
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        if (added_latest(state_folder, entry->d_name))
            strings_add(names, entry->d_name);
    strings_sort(names);
}

json_t *added_read(const char *state_folder, const char *name, unsigned version, struct error *err)
{
    AUTO_FREE char *file = added_file(version),
                   *path = xformat("%s/" ADDED_FOLDER "/%s/%s", state_folder, name, file);
    json_auto_t *approved = json_read_file(AT_FDCWD, path);
    const char *text = json_field(approved, "text");
    if (json_field_is(approved, "schema", ADDED_SCHEMA) && text &&
        json_field_is(approved, "text_sha256", digest_hex(digest_of(text, strlen(text))).text))
        return json_incref(approved);
    error_set(err, "version %u of the profile %s is not as it was verified", version, name);
    return NULL;
}
