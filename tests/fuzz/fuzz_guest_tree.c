/* What a subverted guest could send as its workspace: nothing beside the folder changes, and no
 * device is made. The input is either the stream itself, or short records that are spread out. */
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/fd.h"
#include "base/tree.h"
#include "fuzz.h"
#include "supervisor/boundary/channel/tree.h"
#include "supervisor/boundary/feed.h"

static char folder[] = "/tmp/cordon-fuzz-XXXXXX";
static int top = -1;

static void remove_top(void)
{
    tree_empty(top);
    rmdir(folder);
}

/* Few letters, so that names meet, and no absolute path but the canary's. */
static char *spell_path(struct cursor *cursor)
{
    const char *const parts[] = { "a", "b", "/", "..", "canary", "." };
    struct buffer path = { 0 };
    buffer_add_text(&path, cursor_number(cursor, 1) & 1 ? "./" : "");
    for (uint32_t left = cursor_number(cursor, 1) % 6; left; left--) {
        const char *part = parts[cursor_number(cursor, 1) % ARRAY_LEN(parts)];
        buffer_add_text(&path, !path.size && *part == '/' ? folder : part);
    }
    return buffer_take(&path);
}

static void spread(int fd, struct cursor cursor)
{
    struct feed feed = { .fd = dup(fd), .cancel_fd = -1 };
    struct error err;
    while (cursor.left) {
        struct step_header record = { .kind = STEP_TREE_FOLDER + cursor_number(&cursor, 1) % 9 };
        record.flags = cursor_number(&cursor, 2);
        record.number = cursor_number(&cursor, 1);
        AUTO_FREE char *first = spell_path(&cursor), *second = spell_path(&cursor);
        feed_step(&feed, record, first, second);
    }
    REQUIRE(feed_flush(&feed, &err) == 0);
    feed_close(&feed);
}

static enum tree_step check(void *context, const struct tree_entry *entry, struct error *err)
{
    (void)context;
    (void)err;
    const struct stat *status = &entry->status;
    REQUIRE(!S_ISCHR(status->st_mode) && !S_ISBLK(status->st_mode));
    if (strcmp(entry->path, "canary") == 0)
        REQUIRE(status->st_mode == (S_IFREG | 0600) && !status->st_size && status->st_nlink == 1);
    else
        REQUIRE(strncmp(entry->path, "in", 2) == 0);
    return TREE_ENTER;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    if (top < 0) {
        REQUIRE(mkdtemp(folder) && atexit(remove_top) == 0);
        top = open(folder, O_RDONLY | O_CLOEXEC);
        REQUIRE(mkdirat(top, "in", 0700) == 0 && mknodat(top, "canary", S_IFREG | 0600, 0) == 0);
    }
    AUTO_CLOSE int stream = memfd_create("tree", MFD_CLOEXEC);
    AUTO_CLOSE int inside = openat(top, "in", O_RDONLY | O_CLOEXEC);
    if (size && data[0] & 1)
        spread(stream, (struct cursor){ data + 1, size - 1, false });
    else
        REQUIRE(write_all(stream, data, size) == 0);
    REQUIRE(lseek(stream, 0, SEEK_SET) == 0);
    tree_receive(stream, inside, TREE_ADDS, &err);
    tree_walk(top, check, NULL, &err);
    REQUIRE(tree_empty(inside) == 0);
    return 0;
}
