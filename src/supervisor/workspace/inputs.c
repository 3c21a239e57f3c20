#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "supervisor/workspace/inputs.h"

/* Once the inputs cannot fit, counting goes on this long, to name the largest folders. */
#define OVERRUN_MS 500

struct share {
    char *name;
    uint64_t bytes, entries;
};

struct survey {
    struct inputs *inputs;
    const struct plan *plan;
    unsigned input;
    int protected_input;     /* or -1 */
    VECTOR(struct stat) own; /* cordon's own files and folders, which are no input */
    uint64_t bytes, entries, room;
    uint64_t give_up_ms; /* 0 while they fit */
    VECTOR(struct share) shares;
};

static void note_own(struct survey *survey, int fd, const char *path)
{
    struct stat status;
    if (path && fd != -1 && fstatat(fd, path, &status, AT_EMPTY_PATH) == 0)
        *VECTOR_ADD(&survey->own) = status;
}

static bool is_left_out(const struct survey *survey, const struct tree_entry *entry,
                        const char *path)
{
    VECTOR_EACH (own, &survey->own)
        if (own->st_ino == entry->status.st_ino && own->st_dev == entry->status.st_dev)
            return true;
    VECTOR_EACH (mount, &survey->plan->mounts) {
        const char *covered = path_below(mount->target, JOB_WORKSPACE);
        if (covered && path_within(path, covered))
            return true;
    }
    return any_glob_matches(&survey->plan->exclude, path) ||
           any_glob_matches(&survey->plan->exclude, entry->path);
}

static void count(struct survey *survey, const char *path, uint64_t size)
{
    size_t top = strcspn(path, "/");
    struct share *share =
        survey->shares.count ? &survey->shares.items[survey->shares.count - 1] : NULL;
    if (!share || strncmp(share->name, path, top) != 0 || share->name[top]) {
        share = VECTOR_ADD(&survey->shares);
        share->name = xstrndup(path, top);
    }
    uint64_t bytes = roundup(size, (uint64_t)getpagesize());
    share->bytes += bytes;
    share->entries++;
    survey->bytes += bytes;
    survey->entries++;
    if (!survey->give_up_ms &&
        (survey->bytes > survey->room || survey->entries > survey->plan->limits.of[LIMIT_INODES]))
        survey->give_up_ms = clock_steady_ms() + OVERRUN_MS;
}

/* In place, a file is read-only for the job if it is for the caller. Other copies are writable. */
static mode_t owner_permissions(const struct survey *survey, mode_t mode)
{
    return S_ISDIR(mode) ? 0700 : (int)survey->input == survey->protected_input ? 0400 : 0600;
}

static void add_entry(struct survey *survey, const char *path, const struct stat *status)
{
    mode_t mode = status->st_mode;
    count(survey, path, S_ISREG(mode) ? (uint64_t)status->st_size : 0);
    if (!survey->give_up_ms)
        *VECTOR_ADD(&survey->inputs->manifest) = (struct manifest_entry){
            .path = xstrdup(path),
            .mode = (mode & (S_IFMT | 0777)) | owner_permissions(survey, mode),
            .host_mode = survey->input < survey->plan->inputs.count ? mode : 0,
            .input = survey->input,
        };
}

static enum tree_step visit(void *context, const struct tree_entry *entry, struct error *err)
{
    struct survey *survey = context;
    AUTO_FREE char *path = path_join(survey->plan->inputs.items[survey->input].target, entry->path);
    mode_t mode = entry->status.st_mode;
    if (entry->unlisted) {
        errno = entry->unlisted;
        error_errno(err, "list %s", entry->path);
        return error_classify(err, ERROR_FAILED, REMEDY_EXCLUDE_INPUT, NULL);
    }
    if (is_left_out(survey, entry, path))
        return TREE_SKIP;
    if (S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode))
        add_entry(survey, path, &entry->status);
    else
        strings_add(&survey->inputs->left_out, path);
    return survey->give_up_ms && clock_steady_ms() > survey->give_up_ms ? TREE_STOP : TREE_ENTER;
}

/* The folders above `path`, which the job finds made. */
static void add_parents(struct manifest *manifest, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
        *VECTOR_ADD(manifest) = (struct manifest_entry){
            .path = xstrndup(path, (size_t)(slash - path)),
            .mode = S_IFDIR | 0755,
        };
}

int input_in_place(const struct plan *plan, const char *destination)
{
    for (size_t i = 0; destination && i < plan->inputs.count; i++) {
        const struct path_grant *input = &plan->inputs.items[i];
        if (input->is_folder && !*input->target && strcmp(input->source, destination) == 0)
            return (int)i;
    }
    return -1;
}

int input_open(const struct path_grant *input, struct stat *status, struct error *err)
{
    AUTO_CLOSE int fd = open_canonical(input->source, O_PATH);
    if (fd < 0 || fstat(fd, status) < 0)
        return error_errno(err, "open the input %s", input->given);
    if (status->st_dev != input->device || status->st_ino != input->inode)
        return error_set(err, "the input %s was replaced while the job was starting", input->given);
    return take_fd(&fd);
}

static int survey_input(struct survey *survey, struct error *err)
{
    const struct path_grant *input = &survey->plan->inputs.items[survey->input];
    struct stat status;
    AUTO_CLOSE int fd = input_open(input, &status, err);
    if (fd < 0)
        return -1;
    add_parents(&survey->inputs->manifest, input->target);
    if (*input->target)
        add_entry(survey, input->target, &status);
    if (input->is_folder && tree_walk(fd, visit, survey, err) < 0)
        return error_context(err, "the input %s", input->given);
    return 0;
}

static void survey_files(struct survey *survey, const struct job_files *files)
{
    VECTOR_EACH (file, files) {
        bool is_script = starts_with(buffer_text(&file->content), "#!");
        struct stat status = { .st_mode = S_IFREG | (is_script ? 0755 : 0644),
                               .st_size = (off_t)file->content.size };
        add_parents(&survey->inputs->manifest, file->path);
        add_entry(survey, file->path, &status);
        survey->input++;
    }
}

static int most_bytes_first(const void *first, const void *second)
{
    const struct share *a = first, *b = second;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static int most_entries_first(const void *first, const void *second)
{
    const struct share *a = first, *b = second;
    return (a->entries < b->entries) - (a->entries > b->entries);
}

static int refuse_misfit(struct survey *survey, struct error *err)
{
    const uint64_t *limits = survey->plan->limits.of;
    bool by_size = survey->bytes > survey->room;
    enum limit limit = !by_size                                    ? LIMIT_INODES
                       : limits[LIMIT_MEMORY] < limits[LIMIT_DISK] ? LIMIT_MEMORY
                                                                   : LIMIT_DISK;
    qsort(survey->shares.items, survey->shares.count, sizeof(struct share),
          by_size ? most_bytes_first : most_entries_first);
    AUTO_BUFFER struct buffer largest = { 0 };
    for (size_t i = 0; i < MIN(survey->shares.count, 3); i++) {
        const struct share *share = &survey->shares.items[i];
        buffer_format(&largest, "%s%s (%s)", i ? ", " : "", share->name,
                      by_size ? size_format_roughly(share->bytes).text
                              : amount_format(share->entries, UNIT_COUNT).text);
    }
    error_set(err, "the inputs do not fit in the %s limit (%s); the largest are %s",
              limit_kinds[limit].key, limit_format(limit, limits[limit]).text, largest.data);
    return error_classify(err, ERROR_LIMIT, REMEDY_SHRINK_INPUTS, limit_name(limit));
}

static void add_mount_points(const struct plan *plan, struct manifest *manifest)
{
    VECTOR_EACH (mount, &plan->mounts) {
        const char *path = path_below(mount->target, JOB_WORKSPACE);
        if (!path)
            continue;
        add_parents(manifest, path);
        *VECTOR_ADD(manifest) = (struct manifest_entry){
            .path = xstrdup(path),
            .mode = mount->is_folder ? S_IFDIR : S_IFREG,
            .is_mount_point = true,
        };
    }
}

static void name_bringers(const struct inputs *inputs, const char *path, struct strings *names)
{
    const struct plan *plan = inputs->plan;
    AUTO_FREE bool *brings = xcalloc(plan->inputs.count + 1, sizeof(*brings));
    VECTOR_EACH (entry, &inputs->manifest)
        if (entry->host_mode && path_within(entry->path, path))
            brings[entry->input] = true;
    for (size_t i = 0; i < plan->inputs.count; i++)
        if (brings[i])
            strings_take(names, xformat("the input %s", plan->inputs.items[i].given));
    VECTOR_EACH (mount, &plan->mounts) {
        const char *covered = path_below(mount->target, JOB_WORKSPACE);
        if (covered && path_within(covered, path))
            strings_take(names, xformat("the mount %s", mount->given));
    }
}

static int refuse_clash(const struct inputs *inputs, const char *path, struct error *err)
{
    AUTO_STRINGS struct strings names = { 0 };
    for (size_t i = 0; inputs->files && i < inputs->files->count; i++)
        if (path_within(inputs->files->items[i].path, path))
            strings_take(&names, xformat("\"%s\" in files", inputs->files->items[i].path));
    bool in_files = names.count > 0;
    name_bringers(inputs, path, &names);
    if (names.count > 1 && in_files && strcmp(names.items[0], names.items[1]) == 0)
        return error_set(err, "the job's files already have %s; use another name in files", path);
    while (names.count < 2)
        strings_add(&names, "a grant");
    error_set(err, "%s and %s both bring %s%s", names.items[0], names.items[1], path,
              in_files ? "; use another name in files" : "");
    return error_classify(err, ERROR_REFUSED, in_files ? REMEDY_NONE : REMEDY_PLACE_INPUT, NULL);
}

/* Folders of the same name merge. Anything else would hide one input behind another. */
static int merge(struct inputs *inputs, struct error *err)
{
    struct manifest *manifest = &inputs->manifest;
    size_t kept = 0;
    manifest_sort(manifest);
    for (size_t i = 1; i < manifest->count; i++) {
        const struct manifest_entry *entry = &manifest->items[i], *last = entry - 1;
        if (strcmp(last->path, entry->path) == 0 && (!S_ISDIR(last->mode) || !S_ISDIR(entry->mode)))
            return refuse_clash(inputs, entry->path, err);
    }
    VECTOR_EACH (entry, manifest) {
        if (kept && strcmp(manifest->items[kept - 1].path, entry->path) == 0)
            free(entry->path);
        else
            manifest->items[kept++] = *entry;
    }
    manifest->count = kept;
    return 0;
}

int inputs_list(struct inputs *inputs, struct error *err)
{
    const struct sandbox_options *options = inputs->options;
    const uint64_t *limits = inputs->plan->limits.of;
    struct survey survey = { .inputs = inputs, .plan = inputs->plan };
    survey.protected_input = geteuid() ? input_in_place(inputs->plan, options->destination) : -1;
    survey.room = MIN(limits[LIMIT_DISK] - (uint64_t)getpagesize(), limits[LIMIT_MEMORY]);
    if (inputs->plan->inputs.count) {
        note_own(&survey, AT_FDCWD, options->destination);
        note_own(&survey, options->state->fd, "");
        note_own(&survey, options->record_fd, "");
        note_own(&survey, options->log_fd, "");
        for (size_t i = 0; options->own_paths && i < options->own_paths->count; i++)
            note_own(&survey, AT_FDCWD, options->own_paths->items[i]);
    }
    int result = 0;
    for (; survey.input < inputs->plan->inputs.count && result == 0; survey.input++)
        result = survey_input(&survey, err);
    if (result == 0 && inputs->files)
        survey_files(&survey, inputs->files);
    if (result == 0 && survey.give_up_ms)
        result = refuse_misfit(&survey, err);
    add_mount_points(inputs->plan, &inputs->manifest);
    VECTOR_EACH (share, &survey.shares)
        free(share->name);
    free(survey.shares.items);
    free(survey.own.items);
    return result < 0 ? -1 : merge(inputs, err);
}

void inputs_free(struct inputs *inputs)
{
    manifest_free(&inputs->manifest);
    strings_free(&inputs->left_out);
}
