#include <errno.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "supervisor/boundary/channel/steps.h"
#include "supervisor/boundary/channel/tree.h"

/* These get their modes at the end, once they are filled. */
struct read_only_folders {
    struct read_only_folder {
        char *path;
        mode_t mode;
    } * items;
    size_t count, capacity;
};

static int open_parent(int folder_fd, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return open_beneath(folder_fd, parent, O_PATH | O_DIRECTORY, 0);
}

static int make_entry(int folder_fd, const struct read_step *record)
{
    AUTO_CLOSE int parent = open_parent(folder_fd, record->first);
    const char *name = path_name(record->first);
    mode_t mode = record->header.flags;
    if (parent < 0)
        return -1;
    if (record->header.kind == RECORD_FOLDER)
        return mkdirat(parent, name, 0700) < 0 ? -1
                                               : fchmodat(parent, name, (mode & 07777) | 0700, 0);
    if (record->header.kind == RECORD_SYMLINK)
        return symlinkat(record->second, parent, name) < 0
                   ? -1
                   : stamp_file(parent, name, record->header.number);
    if (record->header.kind == RECORD_HARD_LINK) {
        AUTO_CLOSE int other = open_parent(folder_fd, record->second);
        return other < 0 ? -1 : linkat(other, path_name(record->second), parent, name, 0);
    }
    errno = EPROTO;
    if (record->header.kind != RECORD_SPECIAL || !(S_ISFIFO(mode) || S_ISSOCK(mode)))
        return -1;
    return mknodat(parent, name, mode & (S_IFMT | 0777), 0);
}

static int finish_file(int *file_fd, const struct step_header *header)
{
    AUTO_CLOSE int fd = take_fd(file_fd);
    if (fchmod(fd, header->flags & 07777) < 0 || stamp_file(fd, "", header->number) < 0)
        return -1;
    struct timespec long_ago[2] = { { 0 }, { .tv_nsec = UTIME_OMIT } };
    return header->flags & RECORD_WRITTEN ? futimens(fd, long_ago) : 0;
}

static int take_record(int folder_fd, int *file_fd, const struct read_step *record)
{
    const struct step_header *header = &record->header;
    errno = EPROTO;
    if ((*file_fd >= 0) != (header->kind == RECORD_DATA || header->kind == RECORD_FILE_END))
        return -1;
    switch (header->kind) {
    case RECORD_END:
        return 0;
    case RECORD_FILE:
        *file_fd = open_beneath(folder_fd, record->first, O_WRONLY | O_CREAT | O_EXCL, 0600);
        return *file_fd < 0 ? -1 : ftruncate(*file_fd, (off_t)header->number);
    case RECORD_DATA:
        return lseek(*file_fd, (off_t)header->number, SEEK_SET) < 0
                   ? -1
                   : write_all(*file_fd, record->second, header->second_size);
    case RECORD_FILE_END:
        return finish_file(file_fd, header);
    default:
        return make_entry(folder_fd, record);
    }
}

int tree_receive(int stream_fd, int folder_fd, struct error *err)
{
    struct read_step record = { 0 };
    AUTO_CLOSE int file_fd = -1;
    struct read_only_folders folders = { 0 };
    int result = 0;
    while (result == 0 && record.header.kind != RECORD_END) {
        if (!step_read(stream_fd, &record))
            result = error_set(err, "the workspace did not arrive whole");
        else if (take_record(folder_fd, &file_fd, &record) < 0)
            result = error_errno(err, "take over the workspace");
        else if (record.header.kind == RECORD_FOLDER && !(record.header.flags & S_IWUSR))
            *VECTOR_ADD(&folders) =
                (struct read_only_folder){ xstrdup(record.first), record.header.flags };
    }
    VECTOR_EACH (folder, &folders) {
        AUTO_CLOSE int fd = open_beneath(folder_fd, folder->path, O_RDONLY | O_DIRECTORY, 0);
        if (result == 0 && fchmod(fd, (folder->mode & 07777) | 0500) < 0)
            result = error_errno(err, "take over the workspace");
        free(folder->path);
    }
    free(folders.items);
    buffer_free(&record.text);
    return result;
}
