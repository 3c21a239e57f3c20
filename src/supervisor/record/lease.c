#include "supervisor/record/lease.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/units.h"

#define END_BYTES 200

/* These locks belong to the open file, and can be tested without being taken. */
static int lock(int fd, int command)
{
    struct flock whole = { .l_type = F_WRLCK };
    if (TEMP_FAILURE_RETRY(fcntl(fd, command, &whole)) < 0)
        return -1;
    return command == F_OFD_GETLK && whole.l_type != F_UNLCK ? -1 : 0;
}

static bool is_listed(const struct lease *lease)
{
    return faccessat(lease->folder_fd, lease->id.text, F_OK, 0) == 0 || errno != ENOENT;
}

int lease_create(const struct state *state, const char *folder, struct job_id id,
                 struct lease *lease, struct error *err)
{
    *lease = (struct lease){ id, state_folder(state, folder, err), -1 };
    if (lease->folder_fd < 0)
        return -1;
    /* Until it is locked it looks like an orphan, and gc may take it away. */
    do {
        close_fd(&lease->fd);
        lease->fd = openat(lease->folder_fd, id.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
        if (lease->fd < 0 || lock(lease->fd, F_OFD_SETLKW) < 0) {
            error_errno(err, "note the job in %s", state->path);
            return state_advise(state, err);
        }
    } while (!is_listed(lease));
    return 0;
}

int lease_promote(const struct state *state, struct lease *lease, struct error *err)
{
    AUTO_CLOSE int running = state_folder(state, RUNNING_FOLDER, err);
    if (running < 0)
        return -1;
    if (renameat(lease->folder_fd, lease->id.text, running, lease->id.text) < 0)
        return error_errno(err, "note the job in %s", state->path);
    close(lease->folder_fd);
    lease->folder_fd = take_fd(&running);
    return 0;
}

int lease_add(const struct state *state, struct lease *lease, json_t *facts, struct error *err)
{
    AUTO_BUFFER struct buffer line = { 0 };
    json_write_line(facts, &line);
    json_decref(facts);
    if (!lease->end_offset) {
        lease->end_offset = (off_t)line.size;
        buffer_format(&line, "%-*s\n", END_BYTES, "{}");
    }
    if (write_all(lease->fd, line.data, line.size) == 0)
        return 0;
    error_errno(err, "note the job in %s", state->path);
    return state_advise(state, err);
}

void lease_note_end(const struct lease *lease, json_t *end)
{
    json_auto_t *facts = json_pack("{so}", "end", end);
    char line[END_BYTES];
    memset(line, ' ', sizeof(line));
    /* If it fails, a later gc says what it does of any supervisor that died. */
    if (lease->fd >= 0 && lease->end_offset &&
        json_dumpb(facts, line, sizeof(line), JSON_COMPACT) <= sizeof(line))
        (void)!pwrite(lease->fd, line, sizeof(line), lease->end_offset);
}

/* Making one file and removing another costs ten times as much on ext4. A write within one page
 * happens whole or not at all, and needs no new space on a full disk. */
static bool become_record(const struct state *state, const struct lease *lease,
                          const struct buffer *record)
{
    AUTO_FREE char *path = xformat("records/%s.json", lease->id.text);
    return lease->fd >= 0 && record->size <= (size_t)getpagesize() &&
           pwrite(lease->fd, record->data, record->size, 0) == (ssize_t)record->size &&
           (lseek(lease->fd, 0, SEEK_END) == (off_t)record->size ||
            ftruncate(lease->fd, (off_t)record->size) == 0) &&
           renameat(lease->folder_fd, lease->id.text, state->fd, path) == 0;
}

int lease_settle(const struct state *state, struct lease *lease, const char *id,
                 const struct buffer *record, struct error *err)
{
    if (become_record(state, lease, record))
        lease_close(lease);
    else if (record_store(state, id, record->data, record->size, err) < 0)
        return -1;
    lease_end(lease);
    return 0;
}

void lease_end(struct lease *lease)
{
    if (lease->fd >= 0)
        unlinkat(lease->folder_fd, lease->id.text, 0);
    lease_close(lease);
}

void lease_close(struct lease *lease)
{
    close_fd(&lease->fd);
    close_fd(&lease->folder_fd);
}

int lease_list_in(const struct state *state, const char *folder, struct strings *ids,
                  struct error *err)
{
    AUTO_CLOSEDIR DIR *leases = folder_open(state->fd, folder);
    for (struct dirent *entry; leases && (entry = folder_next(leases));)
        if (job_id_valid(entry->d_name))
            strings_add(ids, entry->d_name);
    if (errno && errno != ENOENT)
        return error_errno(err, "list %s/%s", state->path, folder);
    strings_sort(ids);
    return 0;
}

enum lease_status lease_open_in(const struct state *state, const char *folder, const char *id,
                                bool claim, struct lease *lease)
{
    *lease = NO_LEASE;
    if (!job_id_valid(id))
        return LEASE_GONE;
    snprintf(lease->id.text, sizeof(lease->id.text), "%s", id);
    lease->folder_fd = openat(state->fd, folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    lease->fd = openat(lease->folder_fd, id, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (lease->fd < 0)
        return LEASE_GONE;
    if (lock(lease->fd, claim ? F_OFD_SETLK : F_OFD_GETLK) < 0)
        return LEASE_LIVE;
    return is_listed(lease) ? LEASE_ORPHANED : LEASE_GONE;
}

json_t *lease_read(const struct lease *lease)
{
    AUTO_BUFFER struct buffer text = { 0 };
    json_t *all = json_object();
    read_all(lease->fd, 64 * MIB, &text);
    for (const char *line = buffer_text(&text), *end; (end = strchr(line, '\n')); line = end + 1) {
        json_t *facts = json_loadb(line, (size_t)(end - line), 0, NULL);
        json_object_update_recursive(all, facts);
        json_decref(facts);
        if (json_object_get(all, "cleanup"))
            break;
    }
    return all;
}
