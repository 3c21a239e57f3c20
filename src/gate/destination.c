#include "gate/destination.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"

static void note_blocked(const struct destination *destination, struct output *output, int cause)
{
    if (cause == ELOOP)
        output_find(output, destination->rules, FINDING_PATH,
                    "it would be written through a link in the destination");
    else if (cause == ENOTDIR)
        output_find(output, destination->rules, FINDING_OVERWRITE,
                    "a file in the destination has the name of its folder")
            ->final = true;
    else
        output->failure = cause;
}

int destination_nearest(const struct destination *destination, const struct output *output)
{
    AUTO_FREE char *folder = path_parent(output->path);
    for (;;) {
        int fd = open_beneath(destination->fd, folder, O_PATH | O_DIRECTORY, 0);
        if (fd >= 0 || !*folder)
            return fd;
        char *slash = strrchr(folder, '/');
        *(slash ? slash : folder) = '\0';
    }
}

static int digest_of_existing(int fd, const struct stat *status, struct digest *digest)
{
    if (S_ISLNK(status->st_mode)) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(fd, "", target, sizeof(target));
        *digest = digest_of(target, length < 0 ? 0 : (size_t)length);
        return length < 0 ? -1 : 0;
    }
    AUTO_CLOSE int file =
        S_ISREG(status->st_mode) ? open(fd_path(fd).text, O_RDONLY | O_CLOEXEC) : -1;
    return file < 0 ? -1 : digest_of_file(file, digest);
}

/* Replacing it loses nothing if it is the same, the job's own input, or an earlier release. */
static bool is_replaceable(struct destination *destination, struct output *output, int fd,
                           const struct stat *status)
{
    const struct manifest_entry *input = manifest_find(destination->inputs, output->path);
    struct digest there;
    if (digest_of_existing(fd, status, &there) < 0)
        return false;
    /* What is there already starts nothing new. */
    VECTOR_EACH (finding, &output->findings)
        finding->allowed |= finding->kind == FINDING_AUTORUN &&
                            digest_equal(&there, &output->digest) &&
                            (status->st_mode & S_IFMT) == (output->mode & S_IFMT) &&
                            !(output->mode & ~status->st_mode & 0111);
    return digest_equal(&there, &output->digest) ||
           (input && digest_equal(&there, &input->digest)) ||
           ledger_has(&destination->ledger, output->path, &there);
}

/* Returns whether the name is taken. */
static bool judge_existing(struct destination *destination, struct output *output)
{
    AUTO_CLOSE int fd = open_beneath(destination->fd, output->path, O_PATH | O_NOFOLLOW, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        if (errno != ENOENT)
            note_blocked(destination, output, errno);
        return false;
    }
    if (S_ISDIR(status.st_mode))
        output_find(output, destination->rules, FINDING_OVERWRITE,
                    "a folder in the destination has its name")
            ->final = true;
    else if (!is_replaceable(destination, output, fd, &status))
        output_find(output, destination->rules, FINDING_OVERWRITE,
                    "it would replace a file that is neither its input nor an earlier release");
    return true;
}

void destination_place(struct destination *destination, struct output *output,
                       struct staged *staged)
{
    if (output->target && link_leads_out(&destination->links, destination->fd, output))
        output_find(output, destination->rules, FINDING_PATH,
                    "a link that another one in the destination leads out of it");
    AUTO_FREE char *parent_path = path_parent(output->path);
    /* Another job may release the same name between the look and the write. */
    for (int tries = 0; tries < 3; tries++) {
        bool taken = judge_existing(destination, output);
        if (output->failure || output_obstacle(output))
            return;
        AUTO_CLOSE int parent = make_folders_beneath(destination->fd, parent_path, 0777);
        if (parent >= 0 && output->target && !*staged->temporary &&
            staged_link(staged, destination->fd, output->target) < 0)
            break;
        if (parent >= 0 && staged_commit(staged, parent, path_name(output->path), taken) == 0) {
            output->verdict = OUTPUT_RELEASED;
            ledger_add(&destination->ledger, output->path, &output->digest);
            return;
        }
        if (errno != EEXIST)
            break;
    }
    note_blocked(destination, output, errno);
}

void destination_make_folder(const struct destination *destination, struct output *output)
{
    AUTO_CLOSE int fd = make_folders_beneath(destination->fd, output->path, 0777);
    if (fd < 0)
        note_blocked(destination, output, errno);
    else
        output->verdict = OUTPUT_RELEASED;
}
