#include "front/batch/answered.h"

#include <inttypes.h>
#include <string.h>

#include "base/fd.h"
#include "base/path.h"

/* One for each line, by its number. A hole is a line without a result. */
struct row {
    uint8_t taken;
    uint8_t digest[15];
};

int answered_open(const struct state *state, struct error *err)
{
    AUTO_FREE char *path = path_join(state->path, ".answered-XXXXXX");
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0 && unlink(path) == 0)
        return take_fd(&fd);
    error_errno(err, "make a file in %s", state->path);
    return state_advise(state, err);
}

static int read_row(int table, uint64_t number, struct row *row, struct error *err)
{
    *row = (struct row){ 0 };
    if (pread(table, row, sizeof(*row), (off_t)(number * sizeof(*row))) < 0)
        return error_errno(err, "look up line %" PRIu64 " in the state folder", number);
    return 0;
}

int answered_note(int table, const struct answered_line *answer, struct error *err)
{
    struct row row;
    if (read_row(table, answer->number, &row, err) < 0)
        return -1;
    if (row.taken)
        return 0;
    row.taken = true;
    memcpy(row.digest, answer->digest.bytes, sizeof(row.digest));
    if (pwrite(table, &row, sizeof(row), (off_t)(answer->number * sizeof(row))) != sizeof(row))
        return error_errno(err, "note line %" PRIu64 " in the state folder", answer->number);
    return 1;
}

int answered_has(int table, const struct batch_line *line, struct error *err)
{
    struct row row;
    if (read_row(table, line->number, &row, err) < 0)
        return -1;
    if (!row.taken)
        return 0;
    struct digest digest = digest_of(line->text, line->size);
    if (memcmp(row.digest, digest.bytes, sizeof(row.digest)) == 0)
        return 1;
    return error_set(err,
                     "line %" PRIu64 " has changed since it got its result; delete that result, "
                     "or name another --results file",
                     line->number);
}
