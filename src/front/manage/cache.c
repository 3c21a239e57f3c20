#include <errno.h>
#include <string.h>
#include <sys/file.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/tree.h"
#include "front/common/cli.h"
#include "supervisor/plan/caches.h"

static void list_folders(const struct state *state, struct strings *names)
{
    AUTO_CLOSEDIR DIR *folder = folder_open(state->fd, CACHES_FOLDER);
    for (struct dirent *entry; folder && (entry = folder_next(folder));)
        strings_take(names, path_join(CACHES_FOLDER, entry->d_name));
    strings_sort(names);
}

/* Keeps the lock in `*fd` if the cache is free. One whose facts are lost still has its name. */
static json_t *look_at(const struct state *state, const char *folder, int *fd)
{
    *fd = open_beneath(state->fd, folder, O_RDONLY | O_DIRECTORY, 0);
    json_auto_t *facts = json_read_file(*fd, CACHE_FACTS);
    const char *dash = strchr(folder, '-');
    return json_pack("{so so so sI so sb}", "name", json_text(dash ? dash + 1 : folder), "project",
                     json_text(json_field(facts, "project")), "profile",
                     json_text(json_field(facts, "profile")), "bytes", json_count(facts, "bytes"),
                     "used", json_text(json_field(facts, "used")), "in_use",
                     flock(*fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK);
}

static int list_all(const struct state *state, bool json)
{
    AUTO_STRINGS struct strings folders = { 0 };
    json_auto_t *caches = json_array();
    list_folders(state, &folders);
    if (!json)
        print_line("%-10s  %-7s  %-12s  %-10s  %s", "NAME", "SIZE", "PROFILE", "USED", "PROJECT");
    VECTOR_EACH (folder, &folders) {
        AUTO_CLOSE int fd = -1;
        json_t *cache = look_at(state, *folder, &fd);
        json_array_append_new(caches, cache);
        if (!json)
            print_line("%-10s  %-7s  %-12s  %-10.10s  %s", json_field(cache, "name"),
                       size_format_roughly((uint64_t)json_count(cache, "bytes")).text,
                       json_field_or(cache, "profile", "-"),
                       json_is_true(json_object_get(cache, "in_use"))
                           ? "now"
                           : json_field_or(cache, "used", "-"),
                       json_field_or(cache, "project", "-"));
    }
    if (json)
        print_json(json_pack("{ss sO}", "schema", "cordon.caches/1", "caches", caches));
    return EXIT_YES;
}

static int list(char **argv)
{
    const struct command_line line = {
        .name = "cache list",
        .summary = "List the caches of all your projects.",
        .example = "cordon cache list",
    };
    return cli_report(line, argv, list_all);
}

/* `here` is NULL for those of every project. */
static bool is_chosen(const json_t *cache, const struct strings *names, const char *here)
{
    bool is_named = !names->count;
    VECTOR_EACH (name, names)
        is_named |= json_field_is(cache, "name", *name);
    const char *project = json_field(cache, "project");
    return is_named &&
           (!here || (project && (path_within(here, project) || path_within(project, here))));
}

static int clear_one(const struct state *state, const char *folder, const json_t *cache)
{
    const char *name = json_field(cache, "name"), *project = json_field_or(cache, "project", "-");
    if (json_is_true(json_object_get(cache, "in_use"))) {
        say("the cache %s of %s is in use; end its job, which cordon ps lists", name, project);
        return EXIT_NO;
    }
    AUTO_FREE char *files = path_join(folder, CACHE_FILES);
    if ((fchmodat(state->fd, files, 0700, 0) < 0 && errno != ENOENT) ||
        tree_remove(state->fd, folder) < 0) {
        say("cannot remove the cache %s of %s: %s", name, project, strerror(errno));
        return EXIT_USAGE;
    }
    note_action(state, "cache-clear",
                json_pack("{ss so}", "name", name, "project", json_text(project)));
    return EXIT_YES;
}

static int clear_chosen(const struct state *state, const struct strings *names, const char *here,
                        bool json)
{
    AUTO_STRINGS struct strings folders = { 0 };
    json_auto_t *cleared = json_array();
    int status = EXIT_YES;
    list_folders(state, &folders);
    VECTOR_EACH (folder, &folders) {
        AUTO_CLOSE int lock = -1;
        json_auto_t *cache = look_at(state, *folder, &lock);
        if (!is_chosen(cache, names, here))
            continue;
        int result = clear_one(state, *folder, cache);
        status = result > status ? result : status;
        if (result == EXIT_YES)
            json_array_append(cleared, cache);
        if (result == EXIT_YES && !json)
            print_line("cleared the cache %s of %s", json_field(cache, "name"),
                       json_field_or(cache, "project", "-"));
    }
    if (json)
        print_json(json_pack("{ss sO}", "schema", "cordon.caches/1", "caches", cleared));
    if (status != EXIT_YES || json_array_size(cleared))
        return status;
    say("there is no such cache%s; see cordon cache list", here ? " here" : "");
    return names->count ? EXIT_NO : EXIT_YES;
}

static int clear(char **argv)
{
    const char *json = NULL, *all = NULL;
    const struct command_line line = {
        .name = "cache clear",
        .operands = "[NAME...]",
        .summary = "Remove the caches of the project that you are in, or those with these names.",
        .example = "cordon cache clear npm",
        .flags = (const struct flag[]){ { "--all", NULL, "Of every project.", &all },
                                        JSON_FLAG(&json),
                                        { 0 } },
        .most_operands = SIZE_MAX,
    };
    AUTO_STRINGS struct strings names = { 0 };
    AUTO_STATE struct state state = { .fd = -1 };
    struct error err;
    int status;
    if (!cli_read(&line, argv, &names, &status))
        return status;
    AUTO_FREE char *here = all ? NULL : place_resolve(".", &err);
    if ((!all && !here) || state_open(&state, &err) < 0)
        return fail(&err, EXIT_USAGE);
    return clear_chosen(&state, &names, here, json != NULL);
}

int command_cache(char **argv)
{
    static const struct subcommand subcommands[] = {
        { "list", list, "List the caches of all your projects." },
        { "clear", clear, "Remove caches." },
        { 0 },
    };
    return cli_dispatch(subcommands, "cordon cache clear npm", argv, EXIT_USAGE);
}
