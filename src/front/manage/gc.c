#include <string.h>

#include "api/jobs.h"
#include "api/outbox.h"
#include "base/formats/json_text.h"
#include "base/text.h"
#include "front/common/cli.h"
#include "supervisor/gate/changes/turn.h"
#include "supervisor/image/store.h"

static const char *cleanup_of(const json_t *job)
{
    return json_field(json_object_get(job, "cleanup"), "verdict");
}

static size_t sweep_images(const struct state *state)
{
    struct error unusable;
    AUTO_IMAGE_STORE struct image_store store;
    return image_store_open(state, &store, &unusable) < 0 ? 0 : image_store_sweep(&store);
}

static int clean_up(const struct state *state, bool json)
{
    struct error err;
    int status = EXIT_YES;
    if (!turns_mend(state, &say_notifier))
        status = EXIT_NO;
    size_t pruned = store_prune(state) + sweep_images(state), index;
    outboxes_sweep(state);
    json_auto_t *reaped = json_array();
    if (reap_orphans(state, reaped, &err) < 0)
        status = fail(&err, EXIT_NO);
    reap_strays(state);
    const json_t *job;
    json_array_foreach (reaped, index, job) {
        if (strcmp(cleanup_of(job), "pass") != 0 && status != EXIT_NO)
            status = strcmp(cleanup_of(job), "fail") == 0 ? EXIT_NO : EXIT_UNKNOWN;
        if (!json)
            print_line("reaped %s; cleanup: %s", json_field(job, "id"), cleanup_of(job));
        if (!json && json_field(job, "waiting"))
            print_line("its work waits; see cordon diff %s", json_field(job, "waiting"));
        if (!json && json_field(job, "trouble"))
            print_line("%s", json_field(job, "trouble"));
    }
    if (json)
        print_json(json_pack("{ss sO sI}", "schema", "cordon.gc/1", "reaped", reaped, "pruned",
                             (json_int_t)pruned));
    else if (pruned)
        print_line("removed %zu old file%s from %s", pruned, plural(pruned), state->path);
    return status;
}

int command_gc(char **argv)
{
    const struct command_line line = {
        .name = "gc",
        .summary = "Clean up after jobs whose supervisor died, and remove old records.",
        .example = "cordon gc",
    };
    return cli_report(line, argv, clean_up);
}
