#include "front/batch/cluster/shards.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define BLOCK 65536

struct cutting {
    struct shards *shards;
    struct batch *batch;
    uint64_t size, last_number;
    json_t *starts;
    struct buffer pending; /* for the last shard */
};

char *shard_file(const char *folder, size_t shard, const char *kind)
{
    return xformat("%s/%zu.%s", folder, shard, kind);
}

char *shard_results(const char *folder, size_t shard, size_t attempt)
{
    return xformat("%s/%zu.%zu.results", folder, shard, attempt);
}

json_t *shards_terms(const struct sandbox_options *order)
{
    struct hasher variables;
    hasher_start(&variables);
    VECTOR_EACH (variable, &order->plan->env) {
        hasher_add(&variables, variable->name, strlen(variable->name) + 1);
        hasher_add(&variables, variable->value, strlen(variable->value) + 1);
    }
    return json_pack("{ss ss ss ss}", "cordon's version", CORDON_VERSION, "the profile's digest",
                     digest_hex(order->plan->profile_digest).text, "the image",
                     order->image ? digest_hex(order->image->digest).text : order->plan->image,
                     "the variables' digest", digest_hex(hasher_digest(&variables)).text);
}

static int flush(struct cutting *cutting, struct error *err)
{
    const struct shards *shards = cutting->shards;
    if (!cutting->pending.size)
        return 0;
    AUTO_FREE char *path = shard_file(shards->folder, shards->all.count - 1, "jobs");
    AUTO_CLOSE int fd =
        openat(shards->fd, path_name(path), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0 || write_all(fd, cutting->pending.data, cutting->pending.size) < 0 ||
        close(take_fd(&fd)) < 0)
        return error_errno(err, "write %s", path);
    buffer_drop(&cutting->pending, cutting->pending.size);
    return 0;
}

static int cut_line(void *context, const struct batch_line *line, struct error *err)
{
    struct cutting *cutting = context;
    struct shards *shards = cutting->shards;
    if (line->fault)
        return results_add_error(cutting->batch, line, NULL, line->fault, err);
    if (!shards->all.count || shards->all.items[shards->all.count - 1].left == cutting->size) {
        if (flush(cutting, err) < 0)
            return -1;
        *VECTOR_ADD(&shards->all) = (struct shard){ 0 };
        cutting->last_number = line->number - 1;
        json_array_append_new(cutting->starts, json_integer((json_int_t)cutting->last_number));
    }
    while (++cutting->last_number < line->number)
        buffer_add_text(&cutting->pending, "\n");
    buffer_format(&cutting->pending, "%s\n", line->text);
    shards->all.items[shards->all.count - 1].left++;
    return cutting->pending.size < BLOCK ? 0 : flush(cutting, err);
}

static int write_brief(const struct cutting *cutting, struct error *err)
{
    const struct batch *batch = cutting->batch;
    json_auto_t *terms_file =
        json_pack("{ss so sO so sO}", "schema", ARRAY_SCHEMA, "terms",
                  shards_terms(&batch->order.job), RESULT_TERMS, batch->terms, "ignored",
                  json_texts(&batch->ignored), "lines_before", cutting->starts);
    if (json_write_file(cutting->shards->fd, ARRAY_FILE, terms_file) < 0)
        return error_errno(err, "write %s/" ARRAY_FILE, cutting->shards->folder);
    return 0;
}

/* Whoever else could write there could forge results. */
static int open_folder(struct shards *shards, const char *folder, struct error *err)
{
    struct stat status;
    shards->folder = xstrdup(folder);
    AUTO_CLOSE int fd = open_canonical(folder, O_RDONLY | O_DIRECTORY);
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_errno(err, "open %s", folder);
    if (status.st_uid != geteuid() || status.st_mode & 022)
        return error_set(err, "%s is not yours alone; name another folder with --shared", folder);
    shards->fd = take_fd(&fd);
    return 0;
}

int shards_cut(struct shards *shards, const char *folder, struct batch *batch, uint64_t count,
               struct error *err)
{
    if (mkdir(folder, 0700) < 0) {
        error_errno(err, "make %s", folder);
        return error_advise(err, "give --shared a folder that you and the nodes can write");
    }
    if (open_folder(shards, folder, err) < 0)
        return -1;
    json_auto_t *starts = json_array();
    struct cutting cutting = { shards, batch,
                               howmany(batch->tally.lines - batch->tally.results, count),
                               .starts = starts };
    bool failed = batch_each(batch, cut_line, &cutting, err) < 0 || flush(&cutting, err) < 0;
    buffer_free(&cutting.pending);
    return failed ? -1 : write_brief(&cutting, err);
}

/* With no such file, it was never submitted. */
int shards_open(struct shards *shards, const char *folder, struct error *err)
{
    if (open_folder(shards, folder, err) < 0)
        return -1;
    json_auto_t *terms_file = json_read_file(shards->fd, ARRAY_FILE);
    if (terms_file && !json_field_is(terms_file, "schema", ARRAY_SCHEMA))
        return error_set(err, "%s is from another version of cordon; resume with that", folder);
    for (size_t i = 0; i < json_array_size(json_object_get(terms_file, "lines_before")); i++)
        VECTOR_ADD(&shards->all)->left = UINT64_MAX;
    return 0;
}

/* Each time anew, since NFS shows what another machine wrote only to a fresh open. */
static int merge_shard(struct shards *shards, size_t index, struct batch *batch, struct error *err)
{
    struct shard *shard = &shards->all.items[index];
    for (size_t attempt = 0; shard->left; attempt++) {
        AUTO_FREE char *path = shard_results(shards->folder, index, attempt);
        AUTO_CLOSE int fd = openat(shards->fd, path_name(path), O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return errno == ENOENT ? 0 : error_errno(err, "read %s", path);
        if (attempt == shard->merged.count)
            *VECTOR_ADD(&shard->merged) = 0;
        uint64_t before = batch->tally.results;
        if (results_merge(batch, fd, &shard->merged.items[attempt], true, err) < 0)
            return error_context(err, "%s", path);
        shard->left -= MIN(shard->left, batch->tally.results - before);
    }
    return 0;
}

int shards_merge(struct shards *shards, struct batch *batch, struct error *err)
{
    for (size_t i = 0; i < shards->all.count; i++)
        if (merge_shard(shards, i, batch, err) < 0)
            return -1;
    return 0;
}

char *task_words(const char *number, const char *log)
{
    const char *newline = *log ? memrchr(log, '\n', strlen(log) - 1) : NULL;
    const char *last = newline ? newline + 1 : log;
    last += starts_with(last, "cordon: ") ? strlen("cordon: ") : 0;
    return xformat("task %s said: %.*s", number, (int)MIN(strcspn(last, "\n"), 600), last);
}

char *shards_last_words(const struct shards *shards)
{
    for (size_t i = 0; i < shards->all.count; i++) {
        AUTO_FREE char *path = shard_file(shards->folder, i, "log");
        AUTO_BUFFER struct buffer log = { 0 };
        if (!shards->all.items[i].left || read_file(AT_FDCWD, path, MIB, &log) < 0 || !log.size)
            continue;
        AUTO_FREE char *number = xformat("%zu", i);
        return task_words(number, log.data);
    }
    return NULL;
}

void shards_remove(const struct shards *shards, const struct notifier *notifier)
{
    if (shards->fd >= 0 && (tree_empty(shards->fd) < 0 || rmdir(shards->folder) < 0))
        notify(notifier, "cannot remove %s: %s; delete it yourself", shards->folder,
               strerror(errno));
}

void shards_free(struct shards *shards)
{
    VECTOR_EACH (shard, &shards->all)
        free(shard->merged.items);
    free(shards->all.items);
    free(shards->folder);
    close_fd(&shards->fd);
}
