#include "api/files.h"

#include <limits.h>
#include <string.h>

#include "base/job_names.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/plan/draft.h"

static bool is_too_long(const char *path)
{
    for (const char *part = path; *part; part += strcspn(part, "/"), part += *part == '/')
        if (strcspn(part, "/") > NAME_MAX)
            return true;
    return strlen(path) + sizeof(JOB_WORKSPACE) >= PATH_MAX;
}

int job_files_add(struct job_files *files, const char *path, const char *content, size_t size,
                  struct error *err)
{
    if (is_too_long(path))
        return error_set(err, "the path %.40s... is too long; give a shorter one", path);
    AUTO_FREE char *place = workspace_place(path);
    if (!place || !*place || ends_with(path, "/"))
        return error_set(err,
                         "\"%s\" names no file in %s; give a relative path such as src/main.py",
                         path, JOB_WORKSPACE);
    struct job_file *file = VECTOR_ADD(files);
    file->path = xstrdup(place);
    file->was_absolute = *path == '/';
    buffer_add(&file->content, content, size);
    return 0;
}

void job_files_move(struct job_files *files, const char *folder)
{
    VECTOR_EACH (file, files) {
        AUTO_FREE char *given = file->path;
        file->path = path_join(file->was_absolute ? "" : folder, given);
    }
}

void job_files_free(struct job_files *files)
{
    VECTOR_EACH (file, files) {
        free(file->path);
        buffer_free(&file->content);
    }
    free(files->items);
    *files = (struct job_files){ 0 };
}
