#include "supervisor/boundary/guest/engine.h"

int engine_add_file(struct engine_launch *launch, const char *path, const char *target,
                    struct error *err)
{
    char *source = realpath(path, NULL);
    if (!source)
        return error_errno(err, "find %s", path);
    *VECTOR_ADD(&launch->files) = (struct engine_file){ source, xstrdup(target) };
    return 0;
}

void engine_launch_free(struct engine_launch *launch)
{
    strings_free(&launch->command);
    VECTOR_EACH (file, &launch->files) {
        free(file->source);
        free(file->target);
    }
    free(launch->files.items);
    provisions_free(&launch->provisions);
    free(launch->description);
}
