#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/text.h"
#include "base/units.h"
#include "base/verdict.h"
#include "front/common/cli.h"
#include "front/image/import.h"
#include "supervisor/plan/fields.h"

#define DEFAULT_MOST_SIZE "64G"
#define MOST_LINES_SHOWN 20

/* One command, once its words are read and the store is open. */
struct call {
    const struct state *state;
    struct image_store store;
    struct strings operands;
    const char *json, *most_size;
};

/* What is known of a stored image. `facts` is NULL where they cannot be read. */
static json_t *image_json(const char *name, struct digest digest, const struct image_facts *facts)
{
    AUTO_FREE char *reference = reference_format(name, digest);
    json_t *image = json_pack("{ss ss ss}", "image", reference, "name", name, "digest",
                              strchr(reference, '@') + 1);
    if (facts)
        json_object_update_new(image, json_pack("{ss sI sI so}", "kind", facts->kind, "size",
                                                (json_int_t)facts->size, "files",
                                                (json_int_t)facts->entries, "imported",
                                                json_text(facts->imported.text)));
    return image;
}

static void print_report(const char *schema, json_t *fields)
{
    json_t *report = json_pack("{ss}", "schema", schema);
    json_object_update_new(report, fields);
    print_json(report);
}

static void print_imported(const struct call *call, const struct imported *imported)
{
    const struct image_facts *facts = &imported->facts;
    json_auto_t *image = image_json(facts->name, facts->digest, facts);
    json_object_set_new(image, "dropped",
                        json_pack("{sI sI}", "special_files",
                                  (json_int_t)imported->specials_dropped, "setuid_bits",
                                  (json_int_t)imported->bits_dropped));
    note_action(call->state, "image-import",
                json_pack("{sO}", "image", json_object_get(image, "image")));
    if (imported->lacks_system)
        say("%s has neither /bin nor /usr; if its root lies in a folder of it, import that folder",
            facts->name);
    json_object_set_new(image, "credential_files", json_texts(&imported->credentials));
    AUTO_FREE char *names = text_few_of(&imported->credentials);
    if (imported->credentials.count)
        say("%s has credential files, which its jobs do not get: %s", facts->name, names);
    if (call->json)
        print_report("cordon.image-import/1", json_incref(image));
    else
        print_line("%s", json_field(image, "image"));
}

/* `remote` is NULL to import the first operand. */
static int bring(const struct call *call, const char *name, const struct reference *remote)
{
    struct error err;
    struct import_order order = { .store = &call->store, .show = image_progress_bar() };
    if (reference_parse(name, &order.wanted, &err) < 0)
        return fail(&err, EXIT_USAGE);
    if (strcmp(order.wanted.name, IMAGE_HOST) == 0) {
        say("the name " IMAGE_HOST " stands for this machine's own system; choose another");
        return EXIT_USAGE;
    }
    if (amount_parse(call->most_size ? call->most_size : DEFAULT_MOST_SIZE, UNIT_BYTES,
                     &order.most_bytes, &err) < 0) {
        say("--max-size: %s", err.text);
        return EXIT_USAGE;
    }
    struct imported imported = { 0 };
    int result = remote ? image_pull(&order, remote, &imported, &err)
                        : image_import(&order, call->operands.items[0], &imported, &err);
    progress_end();
    if (result == 0)
        print_imported(call, &imported);
    image_facts_free(&imported.facts);
    strings_free(&imported.credentials);
    return result < 0 ? fail(&err, EXIT_USAGE) : EXIT_YES;
}

static int import(struct call *call)
{
    return bring(call, call->operands.items[1], NULL);
}

static int pull(struct call *call)
{
    static const char transport[] = "docker://";
    const char *text = call->operands.items[0];
    text += starts_with(text, transport) ? strlen(transport) : 0;
    struct reference remote;
    struct error err;
    if (reference_parse(text, &remote, &err) < 0)
        return fail(&err, EXIT_USAGE);
    return bring(call, call->operands.count > 1 ? call->operands.items[1] : text, &remote);
}

static json_t *describe(const struct image_store *store, const struct reference *reference)
{
    struct error err;
    struct digest named;
    struct reference bare = *reference;
    bare.has_digest = false;
    AUTO_CLOSE int folder =
        open_beneath(store->fd, digest_hex(reference->digest).text, O_PATH | O_DIRECTORY, 0);
    AUTO_IMAGE_FACTS struct image_facts facts = { 0 };
    bool readable = image_facts_read(folder, &facts, &err) == 0;
    if (!readable)
        say("image %s: %s", reference->name, err.text);
    json_t *image = image_json(reference->name, reference->digest, readable ? &facts : NULL);
    json_object_set_new(image, "current",
                        json_boolean(image_store_find(store, &bare, &named, &err) == 0 &&
                                     digest_equal(&named, &reference->digest)));
    return image;
}

static void print_row(const json_t *image)
{
    const char *imported = json_field(image, "imported");
    json_int_t size = json_count(image, "size");
    print_line("%-10.10s  %6s  %s%s", imported ? imported : "-",
               imported ? size_format_roughly((uint64_t)size).text : "-",
               json_field(image, "image"),
               json_is_true(json_object_get(image, "current")) ? "" : "  (by digest only)");
}

static int list(struct call *call)
{
    struct error err;
    struct reference reference;
    AUTO_STRINGS struct strings stored = { 0 };
    if (image_store_list(&call->store, &stored, &err) < 0)
        return fail(&err, EXIT_USAGE);
    json_auto_t *images = json_array();
    VECTOR_EACH (text, &stored)
        if (reference_parse(*text, &reference, &err) == 0)
            json_array_append_new(images, describe(&call->store, &reference));
    if (call->json) {
        print_report("cordon.image-list/1", json_pack("{sO}", "images", images));
        return EXIT_YES;
    }
    print_line("%-10s  %6s  %s", "IMPORTED", "SIZE", "IMAGE");
    for (size_t i = 0; i < json_array_size(images); i++)
        print_row(json_array_get(images, i));
    return EXIT_YES;
}

static void print_check(const char *image, enum verdict verdict, const struct strings *problems)
{
    print_line("%-5s %s", verdict_name(verdict), image);
    for (size_t i = 0; i < problems->count && i < MOST_LINES_SHOWN; i++)
        print_line("  %s", problems->items[i]);
    if (problems->count > MOST_LINES_SHOWN)
        print_line("  and %zu more, which --json lists", problems->count - MOST_LINES_SHOWN);
}

/* An image whose facts are damaged fails, and one whose files cannot be read is unknown. */
static enum verdict check_one(const struct call *call, const struct reference *reference,
                              json_t *reports)
{
    struct error err;
    AUTO_IMAGE struct image image = { 0 };
    AUTO_STRINGS struct strings problems = { 0 };
    bool opened = image_open_in(&call->store, reference, &image, &err) == 0;
    bool read = opened && image_check(&image, image_progress_bar(), &problems, &err) == 0;
    progress_end();
    if (!read)
        strings_add(&problems, err.text);
    enum verdict verdict = !problems.count                           ? VERDICT_PASS
                           : opened && !read && err.number != ENOENT ? VERDICT_UNKNOWN
                                                                     : VERDICT_FAIL;
    json_t *report = image_json(reference->name, image.digest, NULL);
    json_object_update_new(report, json_pack("{ss so}", "verdict", verdict_name(verdict),
                                             "problems", json_texts(&problems)));
    if (!call->json)
        print_check(json_field(report, "image"), verdict, &problems);
    json_array_append_new(reports, report);
    return verdict;
}

static int check(struct call *call)
{
    struct error err;
    if (!call->operands.count && image_store_list(&call->store, &call->operands, &err) < 0)
        return fail(&err, EXIT_USAGE);
    json_auto_t *reports = json_array();
    enum verdict verdict = VERDICT_PASS;
    VECTOR_EACH (text, &call->operands) {
        struct reference reference;
        struct digest digest;
        if (reference_parse(*text, &reference, &err) < 0 ||
            image_store_find(&call->store, &reference, &digest, &err) < 0)
            return fail(&err, EXIT_USAGE);
        verdict = verdict_worst(verdict, check_one(call, &reference, reports));
    }
    if (call->json)
        print_report("cordon.image-check/1",
                     json_pack("{ss sO}", "verdict", verdict_name(verdict), "images", reports));
    else if (verdict == VERDICT_FAIL)
        say("to repair an image, " STORE_REPAIR);
    else if (!call->operands.count)
        say("there are no images to check");
    return verdict_status(verdict);
}

static int remove_images(struct call *call)
{
    int status = EXIT_YES;
    json_auto_t *removed = json_array();
    VECTOR_EACH (text, &call->operands) {
        struct error err;
        struct reference reference;
        struct digest digest;
        bool freed;
        if (reference_parse(*text, &reference, &err) < 0 ||
            image_store_remove(&call->store, &reference, &digest, &freed, &err) < 0) {
            status = fail(&err, EXIT_USAGE);
            continue;
        }
        json_t *image = image_json(reference.name, digest, NULL);
        json_object_set_new(image, "freed", json_boolean(freed));
        json_array_append_new(removed, image);
        note_action(call->state, "image-remove",
                    json_pack("{sO}", "image", json_object_get(image, "image")));
        if (!call->json && freed)
            print_line("removed %s", json_field(image, "image"));
        else if (!call->json)
            print_line("removed the name %s; the image has others", reference.name);
    }
    if (call->json)
        print_report("cordon.image-remove/1", json_pack("{sO}", "removed", removed));
    return status;
}

static const struct action {
    int (*run)(struct call *call);
    bool takes_size;
    struct command_line line;
} actions[] = {
    { import,
      true,
      { "image import", "SOURCE NAME[@DIGEST]",
        "Store a folder, a root tarball, an OCI layout or a docker save archive (- is stdin).",
        "cordon image import rootfs.tar.xz debian", .least_operands = 2, .most_operands = 2 } },
    { pull,
      true,
      { "image pull", "REF [NAME]", "Fetch an image from a registry, with skopeo.",
        "cordon image pull registry.example.com/tools/node:22 node", .least_operands = 1,
        .most_operands = 2 } },
    { list, false, { "image list", NULL, "List the stored images.", "cordon image list --json" } },
    { check,
      false,
      { "image check", "[IMAGE...]", "Read these images, or all, and name each file that changed.",
        "cordon image check debian", .most_operands = SIZE_MAX } },
    { remove_images,
      false,
      { "image remove", "IMAGE...", "Remove a name, and an image with its last name or by digest.",
        "cordon image remove debian", .least_operands = 1, .most_operands = SIZE_MAX } },
};

static int perform(const struct action *action, char **argv)
{
    struct call call = { .store = { .fd = -1 } };
    const struct flag flags[] = {
        { "--max-size", "SIZE", "Refuse an image that unpacks to more (" DEFAULT_MOST_SIZE ").",
          &call.most_size },
        JSON_FLAG(&call.json),
        { 0 },
    };
    struct command_line line = action->line;
    line.flags = flags + !action->takes_size;
    struct error err;
    AUTO_STATE struct state state = { .fd = -1 };
    int status;
    call.state = &state;
    if (cli_read(&line, argv, &call.operands, &status))
        status = state_open(&state, &err) < 0 || image_store_open(&state, &call.store, &err) < 0
                     ? fail(&err, EXIT_USAGE)
                     : action->run(&call);
    image_store_close(&call.store);
    strings_free(&call.operands);
    return status;
}

int command_image(char **argv)
{
    const char *names[ARRAY_LEN(actions) + 1] = { NULL }, *word = argv[1];
    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        names[i] = strchr(actions[i].line.name, ' ') + 1;
    if (!word) {
        say("cordon image needs import, pull, list, check or remove; see cordon image --help");
        return EXIT_USAGE;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        puts("Usage: cordon image import|pull|list|check|remove [flags]\n");
        for (size_t i = 0; i < ARRAY_LEN(actions); i++)
            print_line("  %-9s %s", names[i], actions[i].line.summary);
        puts("\nExample:\n  cordon run --image \"$(cordon image import rootfs debian)\" -- ls /");
        return EXIT_YES;
    }
    struct error err;
    int found = choose("image command", word, names, &err);
    return found < 0 ? fail(&err, EXIT_USAGE) : perform(&actions[found], argv + 1);
}
