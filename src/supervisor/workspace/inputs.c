#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "supervisor/workspace/layer.h"
#include "supervisor/workspace/selection.h"

/* Once the inputs cannot fit, counting goes on this long, to name the largest folders. */
#define OVERRUN_MS 500
#define ENTRIES_BETWEEN_SIGNAL_CHECKS 1024
/* A smaller input is faster to copy than to put an overlay on. */
#define LARGE_BYTES (128 * MIB)
#define LARGE_ENTRIES 20000
/* Each takes some 200 bytes of the supervisor's memory. */
#define MOST_LAYERED_ENTRIES 5000000

struct share {
    char *name;
    uint64_t bytes, entries;
};

struct survey {
    struct inputs *inputs;
    const struct plan *plan;
    unsigned input;
    int protected_input; /* or -1 */
    struct selection selection;
    uint64_t bytes, entries, room;
    uint64_t give_up_ms; /* 0 while they fit */
    VECTOR(struct share) shares;
    struct layer_choice *choice; /* while the input is listed that an overlay may show */
};

static bool is_past_room(const struct survey *survey)
{
    return survey->bytes > survey->room || survey->entries > survey->plan->limits.of[LIMIT_INODES];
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
    if (!survey->give_up_ms && !survey->choice && is_past_room(survey))
        survey->give_up_ms = clock_steady_ms() + OVERRUN_MS;
}

static bool is_large(const struct survey *survey)
{
    return survey->bytes >= LARGE_BYTES || survey->entries >= LARGE_ENTRIES;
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

/* A project keeps its modes. Another input's read-only files are writable for the job, so they are
 * copied, but for git's objects. */
static void note_below(struct survey *survey, const struct tree_entry *listed)
{
    struct manifest *manifest = &survey->inputs->manifest;
    struct manifest_entry *entry = &manifest->items[manifest->count - 1];
    const struct stat *status = &listed->status;
    bool keeps_mode = survey->plan->project.top || !(entry->mode & ~status->st_mode) ||
                      strstr(entry->path, GIT_NAME "/objects/");
    if (!keeps_mode || !layer_can_show(survey->choice, listed))
        return;
    entry->is_below = true;
    entry->is_unread = !S_ISDIR(entry->mode);
    entry->mode = status->st_mode & (S_IFMT | 0777);
    entry->size = S_ISREG(entry->mode) ? (uint64_t)status->st_size : 0;
    entry->modified_ns = modified_ns(status);
    entry->inode = status->st_ino;
    entry->changed_ns = time_ns(status->st_ctim);
}

/* A project often has a folder that only a database's container can read. */
static enum tree_step leave_unlisted(struct survey *survey, const struct tree_entry *entry,
                                     struct error *err)
{
    struct manifest *manifest = &survey->inputs->manifest;
    errno = entry->unlisted;
    if (errno != EACCES || !survey->plan->project.top || survey->input) {
        error_errno(err, "list %s", entry->path);
        return error_classify(err, ERROR_FAILED, REMEDY_EXCLUDE_INPUT, NULL);
    }
    if (!survey->give_up_ms)
        free(manifest->items[--manifest->count].path);
    strings_add(&survey->inputs->unreadable, entry->path);
    strings_add(&survey->inputs->layer.hidden, entry->path);
    return TREE_SKIP;
}

static enum tree_step visit(void *context, const struct tree_entry *entry, struct error *err)
{
    struct survey *survey = context;
    AUTO_FREE char *path = path_join(survey->plan->inputs.items[survey->input].target, entry->path);
    mode_t mode = entry->status.st_mode;
    if (entry->unlisted)
        return leave_unlisted(survey, entry, err);
    bool is_unwanted = selection_leaves_out(&survey->selection, survey->input, entry, path);
    if (is_unwanted || !(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode))) {
        if (!is_unwanted)
            strings_add(&survey->inputs->left_out, path);
        if (survey->choice)
            strings_add(&survey->inputs->layer.hidden, path);
        return TREE_SKIP;
    }
    add_entry(survey, path, &entry->status);
    if (survey->entries % ENTRIES_BETWEEN_SIGNAL_CHECKS == 0 &&
        is_readable(survey->inputs->options->signal_fd))
        return error_set(err, "the job was stopped before it started");
    if (survey->choice && survey->entries > MOST_LAYERED_ENTRIES) {
        error_set(err, "it has more than %d files and folders", MOST_LAYERED_ENTRIES);
        return error_classify(err, ERROR_LIMIT, REMEDY_EXCLUDE_INPUT, NULL);
    }
    if (survey->choice && survey->inputs->is_layered)
        note_below(survey, entry);
    else if (survey->choice && is_large(survey))
        return TREE_STOP;
    return survey->give_up_ms && clock_steady_ms() > survey->give_up_ms ? TREE_STOP : TREE_ENTER;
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

struct work_tree input_open(const struct plan *plan, unsigned index, struct stat *status,
                            struct error *err)
{
    const struct path_grant *input = &plan->inputs.items[index];
    struct work_tree tree = { -1 };
    if (input->is_folder)
        tree = work_tree_at(input->source, index ? NULL : plan->project.repository);
    else
        tree.fd = open_canonical(input->source, O_PATH);
    if (tree.fd < 0 || fstat(tree.fd, status) < 0)
        error_errno(err, "open the input %s", input->given);
    else if (status->st_dev != input->device || status->st_ino != input->inode)
        error_set(err, "the input %s was replaced while the job was starting", input->given);
    else
        return tree;
    work_tree_close(&tree);
    return tree;
}

static int survey_input(struct survey *survey, struct error *err)
{
    const struct path_grant *input = &survey->plan->inputs.items[survey->input];
    struct stat status = { 0 };
    AUTO_WORK_TREE struct work_tree tree = input_open(survey->plan, survey->input, &status, err);
    if (tree.fd < 0)
        return -1;
    /* Root's job is shown the files of the folder's owner as its own. */
    if (survey->choice) {
        survey->choice->uid = geteuid() ? geteuid() : status.st_uid;
        survey->choice->gid = geteuid() ? getegid() : status.st_gid;
    }
    manifest_add_parents(&survey->inputs->manifest, input->target);
    if (*input->target)
        add_entry(survey, input->target, &status);
    if (input->is_folder && work_tree_walk(tree, visit, survey, err) < 0)
        return error_context(err, "the input %s", input->given);
    return 0;
}

static void survey_files(struct survey *survey, const struct job_files *files)
{
    VECTOR_EACH (file, files) {
        bool is_script = starts_with(buffer_text(&file->content), "#!");
        struct stat status = { .st_mode = S_IFREG | (is_script ? 0755 : 0644),
                               .st_size = (off_t)file->content.size };
        manifest_add_parents(&survey->inputs->manifest, file->path);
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
    enum limit limit = !by_size                               ? LIMIT_INODES
                       : survey->room == limits[LIMIT_MEMORY] ? LIMIT_MEMORY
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

static void forget_shares(struct survey *survey)
{
    VECTOR_EACH (share, &survey->shares)
        free(share->name);
    survey->shares.count = survey->bytes = survey->entries = 0;
}

/* Whether an input is large shows only while it is listed. One that is not a project is listed
 * again then, so that a small one costs nothing more. */
static int survey_for_layer(struct survey *survey, struct error *err)
{
    struct inputs *inputs = survey->inputs;
    struct layer_choice choice;
    struct stat status;
    survey->choice = &choice;
    inputs->is_layered = survey->plan->project.top;
    int result = survey_input(survey, err);
    if (result == 0 && !inputs->is_layered && is_large(survey)) {
        inputs_free(inputs);
        forget_shares(survey);
        inputs->is_layered = true;
        result = survey_input(survey, err);
    }
    survey->choice = NULL;
    if (result == 0 && is_past_room(survey))
        refuse_misfit(survey, &inputs->misfit);
    if (!inputs->is_layered && *inputs->misfit.text) {
        *err = inputs->misfit;
        return -1;
    }
    if (result < 0 || !inputs->is_layered)
        return result;
    forget_shares(survey);
    inputs->layer.originals = input_open(survey->plan, 0, &status, err);
    return inputs->layer.originals.fd < 0 ? -1 : 0;
}

int inputs_list(struct inputs *inputs, struct error *err)
{
    const struct sandbox_options *options = inputs->options;
    const struct plan *plan = inputs->plan;
    const uint64_t *limits = plan->limits.of;
    struct survey survey = { .inputs = inputs, .plan = inputs->plan };
    survey.protected_input = geteuid() ? input_in_place(inputs->plan, options->destination) : -1;
    survey.room = limits[LIMIT_DISK] - (uint64_t)getpagesize();
    if (plan->scratch != SCRATCH_DISK)
        survey.room = MIN(survey.room, limits[LIMIT_MEMORY]);
    survey.selection = selection_for(inputs);
    inputs->listed_ms = clock_wall_ms();
    int result = 0;
    for (; survey.input < plan->inputs.count && result == 0; survey.input++) {
        const struct path_grant *input = &plan->inputs.items[survey.input];
        bool may_layer = inputs->may_layer && !survey.input && input->is_folder && !*input->target;
        result = may_layer ? survey_for_layer(&survey, err) : survey_input(&survey, err);
    }
    if (result == 0 && inputs->files)
        survey_files(&survey, inputs->files);
    if (result == 0 && survey.give_up_ms)
        result = refuse_misfit(&survey, err);
    forget_shares(&survey);
    free(survey.shares.items);
    selection_free(&survey.selection);
    if (result < 0 || inputs_merge(inputs, err) < 0)
        return -1;
    if (inputs->is_layered)
        layer_prepare(inputs);
    return 0;
}

void inputs_free(struct inputs *inputs)
{
    manifest_free(&inputs->manifest);
    strings_free(&inputs->left_out);
    strings_free(&inputs->unreadable);
    strings_free(&inputs->layer.hidden);
    if (inputs->layer.originals.fd)
        work_tree_close(&inputs->layer.originals);
}
