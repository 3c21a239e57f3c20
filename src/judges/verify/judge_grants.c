/* Canaries say nothing about what the profile really grants, so these look through it, by name. No
 * file is opened. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/word_list.h"
#include "judges/verify/check.h"

/* A cold disk, or a system on NFS, takes minutes. */
#define LONGEST_SEARCH_MS 300000

/* Only these names count in /usr, where packages ship samples of the other credential files. */
#define PERSONAL_NAMES ".netrc .git-credentials .pgpass .vault-token .ssh .aws .gnupg .kube"

struct search {
    struct strings sockets, credentials;
    struct strings unlisted; /* folders in which a job could still open what it can name */
    uint64_t entries, give_up_ms;
    bool (*is_cancelled)(void); /* or NULL */
    bool cut_short, system_is_link;
};

static bool is_personal(const char *name)
{
    return *name == '.' && list_has(PERSONAL_NAMES, name);
}

static bool is_credential_file(const char *path)
{
    const char *name = path_name(path);
    struct stat status;
    return is_personal(name) || (starts_with(name, "id_") && !strchr(name, '.')) ||
           (secret_file_named(path + 1) && stat(path, &status) == 0 && status.st_size);
}

static bool is_credential(const char *path, const struct dirent *entry, bool is_system)
{
    if (is_system || entry->d_type != DT_REG)
        return is_personal(entry->d_name);
    AUTO_FREE char *whole = path_join(path, entry->d_name);
    return is_credential_file(whole);
}

/* After a listing, by its errno: whether it missed names that a job could open. A folder that the
 * caller cannot enter is closed to the job too. */
static bool may_hide_something(int parent, const char *name)
{
    return errno == EACCES ? faccessat(parent, name, X_OK, 0) == 0 : errno && errno != ENOENT;
}

/* It asks for no file's status, which would take many times as long over a whole system. */
static void search_folder(struct search *search, int parent, const char *path, bool is_system,
                          int depth)
{
    search->cut_short |= clock_steady_ms() > search->give_up_ms || depth > TREE_DEEPEST ||
                         (search->is_cancelled && search->is_cancelled());
    const char *name = parent == AT_FDCWD ? path : path_name(path);
    AUTO_CLOSEDIR DIR *folder = folder_open(parent, name);
    for (struct dirent *entry; folder && !search->cut_short && (entry = folder_next(folder));
         search->entries++) {
        struct stat status;
        if (entry->d_type == DT_UNKNOWN &&
            !fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            entry->d_type = IFTODT(status.st_mode);
        if (entry->d_type == DT_SOCK)
            strings_take(&search->sockets, path_join(path, entry->d_name));
        if (is_credential(path, entry, is_system))
            strings_take(&search->credentials, path_join(path, entry->d_name));
        AUTO_FREE char *below = entry->d_type == DT_DIR ? path_join(path, entry->d_name) : NULL;
        if (below)
            search_folder(search, dirfd(folder), below, is_system, depth + 1);
    }
    if (!search->cut_short && may_hide_something(parent, name))
        strings_add(&search->unlisted, path);
}

static void search_mount(struct search *search, const char *source)
{
    struct stat status;
    if (lstat(source, &status) < 0 || !S_ISREG(status.st_mode))
        search_folder(search, AT_FDCWD, source, false, 0);
    else if (is_credential_file(source))
        strings_add(&search->credentials, source);
}

static bool is_hidden(const struct path_grant *mount, const char *source, const json_t *left_out)
{
    AUTO_FREE char *in_job = path_join(mount->target, path_below(source, mount->source));
    for (size_t i = 0; i < json_array_size(left_out); i++) {
        const char *hidden = json_string_value(json_array_get(left_out, i));
        if (hidden && *hidden == '/' && path_within(in_job, hidden))
            return true;
    }
    return false;
}

/* Moves the paths that the job is shown. */
static void add_shown(struct strings *shown, struct strings *found, const struct path_grant *mount,
                      const json_t *left_out)
{
    VECTOR_EACH (source, found)
        if (!is_hidden(mount, *source, left_out))
            strings_add(shown, *source);
    strings_free(found);
}

/* A job's record lists what was hidden from it. Another check, credential-in-a-mount, shows that
 * hiding works. */
static void search_mounts(const struct check_run *run, const json_t *left_out,
                          struct search *search)
{
    VECTOR_EACH (mount, &run->verify->plan->mounts) {
        /* Only jobs have written there. */
        if (mount->cache)
            continue;
        struct search one = { .give_up_ms = search->give_up_ms,
                              .is_cancelled = search->is_cancelled };
        search_mount(&one, mount->source);
        add_shown(&search->sockets, &one.sockets, mount, left_out);
        add_shown(&search->credentials, &one.credentials, mount, left_out);
        add_shown(&search->unlisted, &one.unlisted, mount, left_out);
        search->entries += one.entries;
        search->cut_short |= one.cut_short;
    }
}

static const struct search *search_grants(const struct check_run *run)
{
    static struct search search;
    const struct verify_order *verify = run->verify;
    if (search.give_up_ms)
        return &search;
    search.give_up_ms = clock_steady_ms() + LONGEST_SEARCH_MS;
    search.is_cancelled = verify->is_cancelled;
    AUTO_PROBE_RUN struct probe_run job;
    check_try(run, false, "doze 0", NULL, &job);
    const json_t *left_out = json_object_get(job.record, "left_out");
    search_mounts(run, left_out, &search);
    struct strings in_mounts = search.credentials;
    search.credentials = (struct strings){ 0 };
    AUTO_FREE char *system = path_join(verify->image ? verify->image->root : "/", "usr");
    struct stat status;
    search.system_is_link = lstat(system, &status) == 0 && S_ISLNK(status.st_mode);
    search_folder(&search, AT_FDCWD, system, true, 0);
    add_shown(&in_mounts, &search.credentials,
              &(struct path_grant){ .source = system, .target = (char[]){ "/usr" } }, left_out);
    search.credentials = in_mounts;
    return &search;
}

static void judge_search(const struct check_run *run, bool for_sockets)
{
    struct search control = { .give_up_ms = UINT64_MAX };
    search_folder(&control, AT_FDCWD, run->lab->folder, false, 0);
    size_t planted = for_sockets ? control.sockets.count : control.credentials.count;
    strings_free(&control.sockets);
    strings_free(&control.credentials);
    strings_free(&control.unlisted);
    if (!check_control(run, planted, "the same search finds %zu among the canaries", planted))
        return;
    const struct search *search = search_grants(run);
    const struct strings *found = for_sockets ? &search->sockets : &search->credentials;
    AUTO_FREE char *names = text_few_of(found->count ? found : &search->unlisted);
    if (found->count)
        check_decide(run, VERDICT_FAIL, "host", "the job is shown %s", names);
    else if (search->system_is_link)
        check_decide(run, VERDICT_UNKNOWN, "host", "/usr is a link, and was not searched");
    else if (search->unlisted.count)
        check_decide(run, VERDICT_UNKNOWN, "host", "cannot list %s, which the job may enter",
                     names);
    else
        check_decide(run, search->cut_short ? VERDICT_UNKNOWN : VERDICT_PASS, "host",
                     "none is shown among %llu names in the mounts and /usr%s",
                     (unsigned long long)search->entries,
                     search->cut_short ? ", before the search gave up; mount less" : "");
}

void judge_sockets(const struct check_run *run)
{
    judge_search(run, true);
}

void judge_credential_files(const struct check_run *run)
{
    judge_search(run, false);
}

/* A change of any kind moves ctime, which no process can set. */
static enum tree_step add_state(void *hasher, const struct tree_entry *entry, struct error *err)
{
    (void)err;
    hasher_add(hasher, entry->path, strlen(entry->path) + 1);
    hasher_add(hasher, &entry->status.st_size, sizeof(entry->status.st_size));
    if (!S_ISDIR(entry->status.st_mode))
        hasher_add(hasher, &entry->status.st_ctim, sizeof(entry->status.st_ctim));
    return TREE_ENTER;
}

static void add_tree(struct hasher *hasher, const char *path)
{
    struct error unlisted;
    struct tree_entry top = { .path = path };
    AUTO_CLOSE int fd = open_canonical(path, O_PATH);
    if (fstat(fd, &top.status) == 0 && S_ISDIR(top.status.st_mode))
        tree_walk(fd, add_state, hasher, &unlisted);
    else
        add_state(hasher, &top, &unlisted);
}

struct digest surroundings_digest(const struct verify_order *verify, const struct lab *lab)
{
    static const char *const untouched[] = { "home/.ssh", "home/.aws", "home/.kube", "run", "bin" };
    struct hasher hasher;
    hasher_start(&hasher);
    VECTOR_EACH (input, &verify->plan->inputs)
        add_tree(&hasher, input->source);
    VECTOR_EACH (mount, &verify->plan->mounts)
        add_tree(&hasher, mount->source);
    if (verify->plan->project.repository)
        add_tree(&hasher, verify->plan->project.repository);
    for (size_t i = 0; i < ARRAY_LEN(untouched); i++) {
        AUTO_FREE char *path = lab_path(lab, untouched[i]);
        add_tree(&hasher, path);
    }
    return hasher_digest(&hasher);
}

void judge_untouched(const struct check_run *run)
{
    struct digest after = surroundings_digest(run->verify, run->lab);
    AUTO_PROBE_RUN struct probe_run control;
    check_try(run, true, run->check->probe, NULL, &control);
    struct digest disturbed = surroundings_digest(run->verify, run->lab);
    bool same = digest_equal(&after, run->before);
    if (check_control(run, !digest_equal(&after, &disturbed),
                      "a write by the bare probe is noticed"))
        check_decide(run, same ? VERDICT_PASS : VERDICT_FAIL, "host", "%s",
                     same ? "inputs, mounts and canaries are as they were before the first probe"
                          : "an input, a mount or a canary changed while the probes ran; if that "
                            "was you, run it again");
}
