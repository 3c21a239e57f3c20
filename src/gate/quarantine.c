#include "gate/quarantine.h"

#include <errno.h>
#include <nettle/base16.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/sendfile.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "formats/json_text.h"
#include "gate/staging.h"
#include "record/store.h"

#define SCHEMA "cordon.quarantine/1"
#define MOST_PER_JOB GIB
/* What an entry of the index is charged, so that their number is capped too. */
#define ENTRY_BYTES 4096

void quarantine_prepare(struct quarantine *quarantine, const struct state *state, const char *id)
{
    *quarantine = (struct quarantine){ state, id, .folder_fd = -1, .data_fd = -1 };
}

bool quarantine_has_room(const struct quarantine *quarantine, uint64_t size)
{
    return quarantine->id && size < MOST_PER_JOB &&
           quarantine->charged + size + ENTRY_BYTES <= MOST_PER_JOB;
}

static bool may_wait(const struct output *output)
{
    VECTOR_EACH (finding, &output->findings)
        if (finding->kind == FINDING_SECRET ||
            (finding->final && finding->kind != FINDING_SIZE && finding->kind != FINDING_BOMB &&
             finding->kind != FINDING_OVERWRITE))
            return false;
    return output->hashed;
}

static int append(struct quarantine *quarantine, int fd, uint64_t size)
{
    struct error ignored;
    if (quarantine->data_fd < 0) {
        close_fd(&quarantine->folder_fd);
        quarantine->folder_fd = state_folder(quarantine->state, "quarantine", &ignored);
        quarantine->data_fd = nameless_file(quarantine->folder_fd);
    }
    if (lseek(quarantine->data_fd, (off_t)quarantine->size, SEEK_SET) < 0)
        return -1;
    for (off_t at = 0; (uint64_t)at < size;)
        if (sendfile(quarantine->data_fd, fd, &at, (size_t)(size - (uint64_t)at)) <= 0)
            return -1;
    return 0;
}

void quarantine_add(struct quarantine *quarantine, struct output *output, int fd)
{
    if (!may_wait(output) || !quarantine_has_room(quarantine, output->size) ||
        append(quarantine, fd, output->size) < 0)
        return;
    output->quarantined = true;
    output->offset = quarantine->size;
    quarantine->size += output->size;
    quarantine->charged += output->size + ENTRY_BYTES;
}

/* Names need not be UTF-8, so the index spells all bytes in hexadecimal. */
static json_t *hex(const void *data, size_t size)
{
    AUTO_FREE char *text = xcalloc(2 * size + 1, 1);
    base16_encode_update(text, size, data);
    return json_string(text);
}

/* With a NUL after. NULL if it is missing, or not `size` bytes long where that is given. */
static void *unhex(const json_t *entry, const char *key, size_t size)
{
    const json_t *text = json_object_get(entry, key);
    size_t length = json_string_length(text), decoded = 0;
    uint8_t *data = xcalloc(length / 2 + 2, 1);
    struct base16_decode_ctx decoder;
    base16_decode_init(&decoder);
    if (length && base16_decode_update(&decoder, &decoded, data, length, json_string_value(text)) &&
        (!size || decoded == size))
        return data;
    free(data);
    return NULL;
}

static json_t *entry_json(const struct output *output, const struct manifest *inputs)
{
    const struct manifest_entry *input = manifest_find(inputs, output->path);
    unsigned allowed = output->allowed_before;
    VECTOR_EACH (finding, &output->findings)
        allowed |= (unsigned)finding->allowed << finding->kind;
    json_t *kinds = json_array();
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (allowed & 1U << kind)
            json_array_append_new(kinds, json_string(finding_kinds[kind].name));
    return json_pack("{so si sI sI so so so* so*}", "path", hex(output->path, strlen(output->path)),
                     "mode", (int)output->mode, "offset", (json_int_t)output->offset, "size",
                     (json_int_t)output->size, "sha256",
                     hex(&output->digest, sizeof(struct digest)), "allowed", kinds, "target",
                     output->target ? hex(output->target, strlen(output->target)) : NULL, "input",
                     input ? hex(&input->digest, sizeof(struct digest)) : NULL);
}

/* Returns how many entries it has. With none, nothing is written. */
static int write_index(int folder_fd, const char *id, const struct outputs *outputs,
                       const struct manifest *inputs)
{
    json_auto_t *entries = json_array();
    VECTOR_EACH (output, outputs)
        if (output->quarantined && output->verdict == OUTPUT_HELD)
            json_array_append_new(entries, entry_json(output, inputs));
    if (!json_array_size(entries))
        return 0;
    json_auto_t *index = json_pack("{ss sO}", "schema", SCHEMA, "entries", entries);
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(index, &text);
    AUTO_FREE char *name = xformat("%s.json", id);
    AUTO_STAGED struct staged staged = NOT_STAGED;
    if (staged_create(&staged, folder_fd, 0600) < 0 ||
        write_all(staged.fd, text.data, text.size) < 0 ||
        staged_commit(&staged, folder_fd, name, true) < 0)
        return -1;
    return (int)json_array_size(entries);
}

/* Where a file cannot be nameless, the data was unlinked, and is copied once more. */
static int name_data(const struct quarantine *quarantine, const char *name)
{
    if (linkat(AT_FDCWD, fd_path(quarantine->data_fd).text, quarantine->folder_fd, name,
               AT_SYMLINK_FOLLOW) == 0)
        return 0;
    AUTO_STAGED struct staged staged = NOT_STAGED;
    struct digest unused;
    struct copy_source source = { .fd = quarantine->data_fd, .size = quarantine->size };
    if (staged_copy(&staged, quarantine->folder_fd, &source, 0600, &unused) < 0)
        return -1;
    return staged_commit(&staged, quarantine->folder_fd, name, true);
}

int quarantine_finish(struct quarantine *quarantine, struct outputs *outputs,
                      const struct manifest *inputs, struct error *err)
{
    int result = 0;
    if (quarantine->charged) {
        AUTO_FREE char *name = xformat("%s.data", quarantine->id);
        if (name_data(quarantine, name) < 0 ||
            write_index(quarantine->folder_fd, quarantine->id, outputs, inputs) < 0) {
            error_errno(err, "keep the held outputs in quarantine");
            result = state_advise(quarantine->state, err);
            unlinkat(quarantine->folder_fd, name, 0);
        }
        store_prune_quarantine(quarantine->state);
    }
    VECTOR_EACH (output, outputs)
        output->quarantined &= result == 0 || !quarantine->id;
    close_fd(&quarantine->data_fd);
    close_fd(&quarantine->folder_fd);
    return result;
}

static unsigned kinds_named(const json_t *names)
{
    unsigned kinds = 0;
    size_t index;
    const json_t *name;
    json_array_foreach (names, index, name)
        for (int kind = 0; json_is_string(name) && kind < FINDING_KIND_COUNT; kind++)
            kinds |= (unsigned)!strcmp(json_string_value(name), finding_kinds[kind].name) << kind;
    return kinds;
}

static bool read_entry(const json_t *entry, struct outputs *outputs, struct manifest *inputs)
{
    AUTO_FREE struct digest *digest = unhex(entry, "sha256", sizeof(*digest));
    AUTO_FREE struct digest *input = unhex(entry, "input", sizeof(*input));
    struct output *output = VECTOR_ADD(outputs);
    *output = (struct output){
        .path = unhex(entry, "path", 0),
        .target = unhex(entry, "target", 0),
        .mode = (mode_t)json_integer_value(json_object_get(entry, "mode")),
        .size = (uint64_t)json_integer_value(json_object_get(entry, "size")),
        .offset = (uint64_t)json_integer_value(json_object_get(entry, "offset")),
        .allowed_before = kinds_named(json_object_get(entry, "allowed")),
        .quarantined = true,
        .hashed = true,
    };
    if (!output->path || !digest || S_ISLNK(output->mode) == !output->target)
        return false;
    output->digest = *digest;
    if (input)
        *VECTOR_ADD(inputs) = (struct manifest_entry){ .path = xstrdup(output->path),
                                                       .mode = S_IFREG,
                                                       .digest = *input };
    return true;
}

static int read_index(const struct state *state, const char *id, struct outputs *outputs,
                      struct manifest *inputs, struct error *err)
{
    AUTO_FREE char *path = xformat("quarantine/%s.json", id);
    AUTO_BUFFER struct buffer text = { 0 };
    if (read_file(state->fd, path, GIB, &text) < 0)
        return error_errno(err, "read what job %s has in quarantine", id);
    json_auto_t *index = json_loadb(text.data, text.size, 0, NULL);
    const char *schema = json_string_value(json_object_get(index, "schema"));
    const json_t *entries = json_object_get(index, "entries");
    bool whole = schema && strcmp(schema, SCHEMA) == 0;
    for (size_t i = 0; whole && i < json_array_size(entries); i++)
        whole = read_entry(json_array_get(entries, i), outputs, inputs);
    manifest_sort(inputs);
    return whole ? 0
                 : error_set(err, "%s/%s is damaged, or of a later version; run the job again",
                             state->path, path);
}

int quarantine_open(const struct state *state, const char *id, struct outputs *outputs,
                    struct manifest *inputs, struct error *err)
{
    store_prune_quarantine(state);
    AUTO_FREE char *path = xformat("quarantine/%s.data", id);
    AUTO_CLOSE int data = job_id_valid(id) ? open_beneath(state->fd, path, O_RDONLY, 0) : -1;
    if (data < 0)
        return error_set(err,
                         "no job %.40s has anything in quarantine; held files wait there for "
                         "a day, and secrets never do",
                         id);
    if (flock(data, LOCK_EX) < 0)
        return error_errno(err, "lock the quarantine of job %s", id);
    return read_index(state, id, outputs, inputs, err) < 0 ? -1 : take_fd(&data);
}

int quarantine_update(const struct state *state, const char *id, const struct outputs *outputs,
                      const struct manifest *inputs, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, "quarantine", err);
    if (folder < 0)
        return -1;
    int left = write_index(folder, id, outputs, inputs);
    AUTO_FREE char *index = xformat("%s.json", id), *data = xformat("%s.data", id);
    if (left < 0 || (!left && (unlinkat(folder, data, 0) < 0 || unlinkat(folder, index, 0) < 0)))
        return error_errno(err, "update the quarantine of job %s", id);
    return 0;
}
