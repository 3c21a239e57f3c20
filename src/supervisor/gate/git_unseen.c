/* A tracked file that is kept from the job looks deleted to its git, and `git commit -a` then
 * removes it. So an index is held if it drops a file that the job was not shown. */
#include <errno.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/git_index.h"
#include "base/path.h"
#include "base/text.h"
#include "supervisor/gate/steps.h"

#define STOPS_TRACKING "it stops tracking "
#define MAY_STOP_TRACKING "it may stop tracking a file that the job was not shown; "

struct unseen {
    const struct gate_order *order;
    struct manifest files; /* whose fate is INPUT_INTACT if the new index has them too */
    int failure;           /* why an index could not be read, or 0 */
};

static void add_unseen(void *context, const char *path, struct cursor id)
{
    struct unseen *unseen = context;
    (void)id;
    if (manifest_find(unseen->order->inputs, path))
        return;
    AUTO_CLOSE int fd = work_tree_open(gate_destination(unseen->order), path, O_PATH | O_NOFOLLOW);
    if (fd >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
        *VECTOR_ADD(&unseen->files) = (struct manifest_entry){ .path = xstrdup(path),
                                                               .mode = S_IFREG,
                                                               .fate = INPUT_DELETED };
}

static void note_kept(void *context, const char *path, struct cursor id)
{
    struct manifest_entry *file = manifest_find(&((struct unseen *)context)->files, path);
    (void)id;
    if (file)
        file->fate = INPUT_INTACT;
}

static void read_index(struct work_tree tree, const char *path, git_entry_visitor *visit,
                       struct unseen *unseen)
{
    AUTO_BUFFER struct buffer index = { 0 };
    AUTO_CLOSE int fd = work_tree_open(tree, path, O_RDONLY | O_NONBLOCK);
    if (fd >= 0 && read_all(fd, GIT_LARGEST_INDEX, &index) == 0)
        git_index_list(index.data, index.size, visit, unseen);
    else if (errno != ENOENT)
        unseen->failure = errno;
}

static void judge_index(const struct gate_order *order, struct output *index)
{
    struct unseen unseen = { order };
    read_index(gate_destination(order), index->path, add_unseen, &unseen);
    manifest_sort(&unseen.files);
    if (unseen.files.count)
        read_index(gate_source(order), index->path, note_kept, &unseen);
    if (unseen.failure)
        output_find(index, order->rules, FINDING_OVERWRITE,
                    MAY_STOP_TRACKING "the project could not be read: %s",
                    strerror(unseen.failure));
    VECTOR_EACH (file, &unseen.files) {
        if (file->fate != INPUT_DELETED || unseen.failure)
            continue;
        output_find(index, order->rules, FINDING_OVERWRITE,
                    STOPS_TRACKING "%.200s, which the job was not shown", file->path);
        break;
    }
    manifest_free(&unseen.files);
}

void judge_unseen_files(const struct gate_order *order, struct outputs *outputs)
{
    const struct project *project = order->project;
    if (!order->in_place || !order->inputs || !project || !project->git_folder)
        return;
    const char *own =
        project->repository ? path_below(project->git_folder, project->repository) : "";
    AUTO_FREE char *folder = path_join(GIT_NAME, own), *path = path_join(folder, "index");
    VECTOR_EACH (output, outputs)
        if (S_ISREG(output->mode) && strcmp(output->path, path) == 0)
            judge_index(order, output);
}

void judge_unseen_again(const struct change *change, const struct output_rules *rules,
                        struct output *output)
{
    VECTOR_EACH (finding, &change->findings)
        if (finding->kind == FINDING_OVERWRITE && (starts_with(finding->detail, STOPS_TRACKING) ||
                                                   starts_with(finding->detail, MAY_STOP_TRACKING)))
            output_find(output, rules, FINDING_OVERWRITE, "%s", finding->detail);
}
