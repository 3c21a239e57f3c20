/* The host's side of the share, spoken to as a guest's kernel would, and as no kernel would. */
#include <errno.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/tree.h"
#include "inside/bridge/share.h"
#include "unit.h"

static struct {
    char folder[32];
    int root_fd, guest_fd, host_fd;
    bool with_system;
    pthread_t thread;
    int result;
    struct error err;
} scene;

static struct {
    size_t size;
    union {
        struct fuse_entry_out entry;
        char data[SHARE_MOST_DATA];
    };
} reply;

static void *serve(void *context)
{
    scene.result = share_serve(scene.host_fd, scene.root_fd, scene.with_system, &scene.err);
    close(scene.host_fd);
    return context;
}

static void put(const char *path, const char *content)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int folder = make_folders_beneath(scene.root_fd, parent, 0700);
    AUTO_CLOSE int fd = openat(folder, path_name(path), O_WRONLY | O_CREAT | O_CLOEXEC, 0640);
    assert_int_equal(write_all(fd, content, strlen(content)), 0);
}

static void connect_guest(bool with_system)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    scene.guest_fd = pair[0];
    scene.host_fd = pair[1];
    scene.with_system = with_system;
    assert_int_equal(pthread_create(&scene.thread, NULL, serve, NULL), 0);
}

static int hang_up(void)
{
    close_fd(&scene.guest_fd);
    pthread_join(scene.thread, NULL);
    return scene.result;
}

static int set_up(__attribute__((unused)) void **state)
{
    strcpy(scene.folder, "/tmp/cordon-share-XXXXXX");
    assert_non_null(mkdtemp(scene.folder));
    scene.root_fd = open(scene.folder, O_PATH | O_CLOEXEC);
    put("grants/file", "granted");
    put("usr/tool", "system");
    put("workspace/canary", "hidden");
    assert_int_equal(symlinkat("../workspace", scene.root_fd, "grants/link"), 0);
    assert_int_equal(mkfifoat(scene.root_fd, "grants/fifo", 0600), 0);
    connect_guest(false);
    return 0;
}

static int tear_down(__attribute__((unused)) void **state)
{
    if (scene.guest_fd >= 0)
        assert_int_equal(hang_up(), 0);
    assert_int_equal(tree_empty(scene.root_fd), 0);
    close(scene.root_fd);
    return rmdir(scene.folder);
}

static void send_request(uint32_t opcode, uint64_t node, const void *body, size_t size)
{
    struct fuse_in_header header = { (uint32_t)(sizeof(header) + size), opcode, 7, node };
    assert_int_equal(write_all(scene.guest_fd, &header, sizeof(header)), 0);
    assert_int_equal(write_all(scene.guest_fd, body, size), 0);
}

/* Returns the errno. */
static int ask(uint32_t opcode, uint64_t node, const void *body, size_t size)
{
    struct fuse_out_header header;
    send_request(opcode, node, body, size);
    assert_int_equal(read_full(scene.guest_fd, &header, sizeof(header)), sizeof(header));
    assert_int_equal(header.unique, 7);
    reply.size = header.len - sizeof(header);
    assert_true(reply.size <= SHARE_MOST_DATA);
    assert_int_equal(read_full(scene.guest_fd, reply.data, reply.size), reply.size);
    return -header.error;
}

static int look_up(uint64_t folder, const char *name)
{
    return ask(FUSE_LOOKUP, folder, name, strlen(name) + 1);
}

/* 0 if the guest is told that it is missing. */
static uint64_t node_of(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    uint64_t node = FUSE_ROOT_ID;
    for (char *rest = copy, *name; node && (name = strsep(&rest, "/")); node = reply.entry.nodeid)
        assert_int_equal(look_up(node, name), 0);
    return node;
}

static int read_from(uint32_t opcode, uint64_t node, uint64_t offset, uint32_t size)
{
    struct fuse_read_in asked = { .offset = offset, .size = size };
    return ask(opcode, node, &asked, sizeof(asked));
}

/* "/NAME/NAME/", in pieces of at most `size` bytes. */
static char *listing_of(uint64_t node, uint32_t size)
{
    struct buffer names = { 0 };
    buffer_add_text(&names, "/");
    for (uint64_t offset = 0; read_from(FUSE_READDIRPLUS, node, offset, size) == 0 && reply.size;) {
        assert_true(reply.size <= size);
        for (size_t at = 0; at < reply.size;) {
            const struct fuse_direntplus *line = (const void *)(reply.data + at);
            buffer_format(&names, "%.*s/", (int)line->dirent.namelen, line->dirent.name);
            offset = line->dirent.off;
            at += FUSE_DIRENTPLUS_SIZE(line);
        }
    }
    return buffer_take(&names);
}

TEST(a_granted_file_has_its_attributes_and_content)
{
    uint64_t node = node_of("grants/file");
    assert_int_equal(reply.entry.attr.size, 7);
    assert_true(S_ISREG(reply.entry.attr.mode));
    assert_int_equal(node_of("grants/file"), node);
    assert_int_equal(read_from(FUSE_READ, node, 2, 100), 0);
    assert_int_equal(reply.size, 5);
    assert_memory_equal(reply.data, "anted", 5);
    assert_int_equal(read_from(FUSE_READ, node, 0, SHARE_MOST_DATA + 1), EINVAL);
}

TEST(the_system_is_shown_only_when_asked_and_the_rest_never)
{
    for (int with_system = 0; with_system < 2; with_system++) {
        assert_int_equal(hang_up(), 0);
        connect_guest(with_system);
        AUTO_FREE char *names = listing_of(FUSE_ROOT_ID, 4096);
        assert_non_null(strstr(names, "/grants/"));
        assert_int_equal(strstr(names, "/usr/") != NULL, with_system);
        assert_int_equal(node_of("usr/tool") != 0, with_system);
        assert_null(strstr(names, "workspace"));
        assert_int_equal(node_of("workspace"), 0);
    }
}

TEST(a_name_is_never_a_path)
{
    static const char *const names[] = { "..", ".", "", "../workspace", "link/canary", "/usr" };
    uint64_t grants = node_of("grants");
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        assert_int_equal(look_up(grants, names[i]), EINVAL);
    assert_int_equal(ask(FUSE_LOOKUP, grants, "file", 4), EINVAL);
}

TEST(the_host_follows_no_link)
{
    uint64_t link = node_of("grants/link");
    assert_int_equal(ask(FUSE_READLINK, link, "", 0), 0);
    assert_memory_equal(reply.data, "../workspace", 12);
    assert_int_equal(look_up(link, "canary"), ENOTDIR);
    assert_int_equal(read_from(FUSE_READDIR, link, 0, 4096), EACCES);
}

TEST(a_folder_that_became_a_link_leads_nowhere)
{
    put("grants/folder/canary", "granted");
    uint64_t node = node_of("grants/folder/canary");
    assert_int_equal(renameat(scene.root_fd, "grants/folder", scene.root_fd, "grants/old"), 0);
    assert_int_equal(symlinkat("../workspace", scene.root_fd, "grants/folder"), 0);
    assert_int_equal(read_from(FUSE_READ, node, 0, 100), ELOOP);
}

TEST(a_fifo_is_not_opened)
{
    assert_int_equal(read_from(FUSE_READ, node_of("grants/fifo"), 0, 100), EACCES);
}

TEST(nothing_can_be_changed)
{
    static const uint32_t changes[] = { FUSE_SETATTR, FUSE_SYMLINK, FUSE_MKNOD,    FUSE_MKDIR,
                                        FUSE_UNLINK,  FUSE_RMDIR,   FUSE_RENAME,   FUSE_LINK,
                                        FUSE_WRITE,   FUSE_CREATE,  FUSE_SETXATTR, FUSE_FALLOCATE };
    const char body[256] = "file";
    uint64_t grants = node_of("grants");
    for (size_t i = 0; i < ARRAY_LEN(changes); i++)
        assert_int_equal(ask(changes[i], grants, body, sizeof(body)), ENOSYS);
    assert_int_equal(faccessat(scene.root_fd, "grants/file", F_OK, 0), 0);
}

TEST(a_number_that_was_not_given_out_is_stale)
{
    const uint64_t numbers[] = { 0, node_of("grants") + 1, ((uint64_t)1 << 32) + 1, UINT64_MAX };
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        assert_int_equal(ask(FUSE_GETATTR, numbers[i], "", 0), ESTALE);
        assert_int_equal(look_up(numbers[i], "grants"), ESTALE);
        assert_int_equal(read_from(FUSE_READDIR, numbers[i], 0, 4096), ESTALE);
    }
}

TEST(a_long_listing_comes_in_pieces_with_each_name_once)
{
    for (int i = 100; i < 700; i++) {
        AUTO_FREE char *path = xformat("grants/many/%d", i);
        put(path, "");
    }
    AUTO_FREE char *names = listing_of(node_of("grants/many"), 1000);
    assert_int_equal(strlen(names), strlen("/./../") + 600 * strlen("100/"));
    for (int i = 100; i < 700; i++) {
        AUTO_FREE char *name = xformat("/%d/", i);
        assert_non_null(strstr(names, name));
    }
}

TEST(a_request_of_an_impossible_size_is_an_error)
{
    static const uint32_t sizes[] = { 0, sizeof(struct fuse_in_header), SHARE_MOST_REQUEST + 1 };
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        struct fuse_in_header header = { sizes[i], FUSE_READ, 7, FUSE_ROOT_ID };
        assert_int_equal(write_all(scene.guest_fd, &header, sizeof(header)), 0);
        assert_int_equal(hang_up(), -1);
        assert_non_null(strstr(scene.err.text, "the guest sent the share a request"));
        connect_guest(false);
    }
}

#define IN_SCENE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCENE(a_granted_file_has_its_attributes_and_content),
        IN_SCENE(the_system_is_shown_only_when_asked_and_the_rest_never),
        IN_SCENE(a_name_is_never_a_path),
        IN_SCENE(the_host_follows_no_link),
        IN_SCENE(a_folder_that_became_a_link_leads_nowhere),
        IN_SCENE(a_fifo_is_not_opened),
        IN_SCENE(nothing_can_be_changed),
        IN_SCENE(a_number_that_was_not_given_out_is_stale),
        IN_SCENE(a_long_listing_comes_in_pieces_with_each_name_once),
        IN_SCENE(a_request_of_an_impossible_size_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
