#include "supervisor/record/keys.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"

#define SCHEMA "cordon.key/1"
#define RETRY_MS 20

/* Whoever held it before may have taken its name away. */
static int lock_attempt(struct key *key, const struct key_claim *claim, struct error *err)
{
    for (bool told = false;;) {
        struct stat status;
        close_fd(&key->fd);
        key->fd =
            openat(key->folder_fd, key->name.text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
        bool locked = key->fd >= 0 && flock(key->fd, LOCK_EX | LOCK_NB) == 0;
        if (locked ? fstat(key->fd, &status) < 0 : errno != EWOULDBLOCK)
            return error_errno(err, "take the idempotency key");
        if (locked && status.st_nlink)
            return 0;
        if (!locked && !told)
            notify(claim->notifier, "waiting for the job that has this idempotency key");
        told |= !locked;
        if (poll(&(struct pollfd){ claim->cancel_fd, POLLIN, 0 }, 1, locked ? 0 : RETRY_MS) > 0)
            return error_set(err, "the job was stopped before it started");
    }
}

static int begin(const struct state *state, struct key *key, const struct key_claim *claim,
                 struct error *err)
{
    AUTO_BUFFER struct buffer line = { 0 };
    key->facts = json_pack("{ss ss ss}", "schema", SCHEMA, "request",
                           digest_hex(claim->request).text, "job", claim->job.text);
    json_write_line(key->facts, &line);
    if (write_all(key->fd, line.data, line.size) < 0 || fsync(key->fd) < 0 ||
        fsync(key->folder_fd) < 0 || fsync(state->fd) < 0) {
        error_errno(err, "note the idempotency key");
        key_withdraw(key);
        return state_advise(state, err);
    }
    key->standing = KEY_NEW;
    return 0;
}

int key_claim(const struct state *state, const struct key_claim *claim, struct key *key,
              struct error *err)
{
    size_t length = strlen(claim->text);
    if (!length || length > KEY_MOST_BYTES)
        return error_set(err, "--idempotency-key takes 1 to %d bytes", KEY_MOST_BYTES);
    key->name = digest_hex(digest_of(claim->text, length));
    if ((key->folder_fd = state_folder(state, "attempts", err)) < 0 ||
        lock_attempt(key, claim, err) < 0)
        return -1;
    AUTO_FREE char *finished = path_join("keys", key->name.text);
    if (faccessat(state->fd, finished, F_OK, 0) == 0 || errno != ENOENT) {
        key_withdraw(key);
        key->facts = json_read_file(state->fd, finished);
    } else if (lseek(key->fd, 0, SEEK_END) == 0) {
        return begin(state, key, claim, err);
    } else {
        key->facts = json_read_file(key->folder_fd, key->name.text);
    }
    close_fd(&key->fd);
    if (!json_field_is(key->facts, "schema", SCHEMA) || !json_field(key->facts, "job"))
        return error_set(err,
                         "what is kept of this idempotency key is damaged or of a later version, "
                         "so its job's end is unknown; look at cordon log, then use a new key");
    if (!json_field_is(key->facts, "request", digest_hex(claim->request).text))
        return error_set(err,
                         "job %s used this idempotency key with another command or other grants; "
                         "give this one a key of its own",
                         json_field(key->facts, "job"));
    key->standing = json_object_get(key->facts, "record") ? KEY_FINISHED : KEY_UNKNOWN;
    return 0;
}

static char *output_name(const struct key *key, const char *stream)
{
    return xformat("%s.%s", json_field(key->facts, "job"), stream);
}

int key_keep_output(const struct state *state, const struct key *key, const char *stream,
                    const struct buffer *output, struct error *err)
{
    AUTO_CLOSE int printed = state_folder(state, "printed", err);
    AUTO_FREE char *name = output_name(key, stream);
    if (printed < 0)
        return -1;
    if (replace_file(printed, name, buffer_text(output), output->size) == 0)
        return 0;
    error_errno(err, "keep the job's %s for the idempotency key", stream);
    return state_advise(state, err);
}

int key_read_output(const struct state *state, const struct key *key, const char *stream,
                    size_t most, struct buffer *output)
{
    AUTO_FREE char *name = output_name(key, stream), *path = path_join("printed", name);
    return read_file(state->fd, path, most, output);
}

int key_finish(const struct state *state, struct key *key, int exit_status, json_t *record,
               struct error *err)
{
    AUTO_CLOSE int keys = state_folder(state, "keys", err);
    json_object_set_new(key->facts, "exit_status", json_integer(exit_status));
    json_object_set(key->facts, "record", record);
    if (keys < 0)
        return -1;
    if (json_write_file(keys, key->name.text, key->facts) < 0) {
        error_errno(err, "keep the outcome for the idempotency key");
        return state_advise(state, err);
    }
    return 0;
}

void key_withdraw(struct key *key)
{
    unlinkat(key->folder_fd, key->name.text, 0);
    close_fd(&key->fd);
}

void key_close(struct key *key)
{
    close_fd(&key->fd);
    close_fd(&key->folder_fd);
    json_decref(key->facts);
    key->facts = NULL;
}
