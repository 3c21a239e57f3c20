/* The file is a row of 32-byte marks, each the SHA-256 of a path and a content. Every release
 * appends the version's mark and then its own, so two at once need no lock. */
#include "supervisor/gate/ledger.h"

#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/units.h"

#define MOST_BYTES (64 * MIB)

static const struct digest version = { "cordon.releases/1" };

static struct digest mark_of(const char *path, const struct digest *content)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, content, sizeof(*content));
    hasher_add(&hasher, path, strlen(path));
    return hasher_digest(&hasher);
}

void ledger_start(struct ledger *ledger, const struct state *state, const char *destination)
{
    *ledger = (struct ledger){ state, digest_hex(digest_of(destination, strlen(destination))) };
}

static char *path_of(const struct ledger *ledger)
{
    return xformat("releases/%s", ledger->name.text);
}

void ledger_forget(const struct state *state, const char *destination)
{
    struct ledger ledger;
    ledger_start(&ledger, state, destination);
    AUTO_FREE char *path = path_of(&ledger);
    unlinkat(state->fd, path, 0);
}

static void load(struct ledger *ledger)
{
    AUTO_FREE char *path = path_of(ledger);
    AUTO_BUFFER struct buffer marks = { 0 };
    ledger->loaded = true;
    if (read_file(ledger->state->fd, path, 4 * MOST_BYTES, &marks) < 0 ||
        marks.size < sizeof(version) || digest_compare(marks.data, &version) != 0)
        return;
    ledger->known.count = ledger->known.capacity = marks.size / sizeof(struct digest);
    ledger->known.items = (struct digest *)buffer_take(&marks);
    qsort(ledger->known.items, ledger->known.count, sizeof(struct digest), digest_compare);
}

static bool is_known(const struct ledger *ledger, const struct digest *mark)
{
    return ledger->known.count &&
           bsearch(mark, ledger->known.items, ledger->known.count, sizeof(*mark), digest_compare);
}

bool ledger_has(struct ledger *ledger, const char *path, const struct digest *content)
{
    struct digest mark = mark_of(path, content);
    if (!ledger->loaded)
        load(ledger);
    return is_known(ledger, &mark);
}

void ledger_add(struct ledger *ledger, const char *path, const struct digest *content)
{
    if (!ledger->added.count)
        *VECTOR_ADD(&ledger->added) = version;
    *VECTOR_ADD(&ledger->added) = mark_of(path, content);
}

/* A full ledger starts again with this release; a write that was cut short is cut off. */
static int store(const struct ledger *ledger, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(ledger->state, "releases", err);
    if (folder < 0)
        return -1;
    AUTO_CLOSE int fd =
        openat(folder, ledger->name.text, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        off_t size = status.st_size, whole = size - size % (off_t)sizeof(struct digest);
        off_t kept = size > (off_t)MOST_BYTES ? 0 : whole;
        if ((kept == size || ftruncate(fd, kept) == 0) &&
            write_all(fd, ledger->added.items, ledger->added.count * sizeof(struct digest)) == 0)
            return 0;
    }
    error_errno(err, "note what was released");
    return state_advise(ledger->state, err);
}

int ledger_finish(struct ledger *ledger, struct error *err)
{
    int result = ledger->added.count ? store(ledger, err) : 0;
    free(ledger->known.items);
    free(ledger->added.items);
    return result;
}
