/* The profile's `home`: settings for programs that read them only from a file. Nothing of the
 * host's is read, and the job could write the same itself, so these are not grants. */
#include "base/path.h"
#include "supervisor/plan/fields.h"
#include "supervisor/plan/profile.h"

static int read_file_entry(void *context, const struct node *item, struct error *err)
{
    static const char *const keys[] = { "path", "text", NULL };
    struct plan *plan = context;
    const char *given, *text;
    if (fields_check(item, "a file of the home folder", keys, err) < 0 ||
        field_needed(item, "path", &given, err) < 0 || field_needed(item, "text", &text, err) < 0)
        return -1;
    AUTO_FREE char *path = path_normal(given);
    if (!path || !*path || *path == '/' || *path == '~')
        return error_at(err, item->at,
                        "a path here starts from the job's home folder, as .config/tool.toml does");
    VECTOR_EACH (earlier, &plan->home)
        if (path_within(path, earlier->path) || path_within(earlier->path, path))
            return error_at(err, item->at, "%.200s is in the way of an earlier file; keep one",
                            path);
    *VECTOR_ADD(&plan->home) = (struct home_file){ xstrdup(path), xstrdup(text) };
    return 0;
}

int home_files_read(const struct node *root, struct plan *plan, struct error *err)
{
    return field_each(root, "home", read_file_entry, plan, err);
}

void home_files_free(struct plan *plan)
{
    VECTOR_EACH (file, &plan->home) {
        free(file->path);
        free(file->text);
    }
    free(plan->home.items);
}
