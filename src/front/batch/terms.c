#include "front/batch/terms.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/path.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "base/tree.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/egress_grants.h"

/* Digests are cut to this length. Every result has them, and they only guard against accidents. */
#define DIGITS 16

struct walk {
    const struct sandbox_options *order;
    const struct path_grant *grant;
    const struct strings *ignored;
    bool is_input;
    uint64_t bytes;
    struct hasher hasher;
};

static void set_term(json_t *terms, const char *kind, const char *name, const char *value)
{
    AUTO_FREE char *masked = secret_mask(name), *shown = text_escape(masked);
    AUTO_FREE char *key = xformat("%s%s", kind, shown), *masked_value = secret_mask(value);
    json_object_set_new(terms, key, json_text(masked_value));
}

static void set_digest(json_t *terms, const char *kind, const char *name, struct digest digest)
{
    AUTO_FREE char *start = xstrndup(digest_hex(digest).text, DIGITS);
    set_term(terms, kind, name, start);
}

/* An input counts by its bytes, so a fresh checkout is the same input. A mount may be too large to
 * read, so it counts by sizes and times. */
static void hash_entry(struct walk *walk, int folder, const char *name, const char *path,
                       const struct stat *status)
{
    struct digest content = { 0 };
    char target[PATH_MAX] = "";
    int failure = 0;
    bool is_file = S_ISREG(status->st_mode);
    if (is_file && walk->is_input) {
        AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
        failure = fd < 0 || digest_of_file(fd, &content) < 0 ? errno : 0;
        walk->bytes += (uint64_t)status->st_size;
    } else if (S_ISLNK(status->st_mode) && readlinkat(folder, name, target, PATH_MAX - 1) < 0) {
        failure = errno;
    }
    AUTO_FREE char *facts = xformat("%o %d %jd %ju %s %s", status->st_mode & (S_IFMT | S_IXUSR),
                                    failure, is_file ? (intmax_t)status->st_size : 0,
                                    is_file && !walk->is_input ? (uintmax_t)modified_ns(status) : 0,
                                    digest_hex(content).text, target);
    hasher_add(&walk->hasher, path, strlen(path) + 1);
    hasher_add(&walk->hasher, facts, strlen(facts) + 1);
}

/* With `--in . --out .`, the lines' folders lie among the inputs. */
static bool is_folder_of_a_line(const char *destination, const char *source)
{
    const char *name = destination ? path_below(source, destination) : NULL;
    return name && *name && !name[strspn(name, "0123456789")];
}

static bool is_ignored(const struct walk *walk, const char *path)
{
    AUTO_FREE char *source = path_join(walk->grant->source, path);
    AUTO_FREE char *target = path_join(walk->grant->target, path);
    const struct strings *exclude = &walk->order->plan->exclude;
    VECTOR_EACH (ignored, walk->ignored)
        if (strcmp(*ignored, source) == 0)
            return true;
    return strcmp(walk->order->state->path, source) == 0 ||
           is_folder_of_a_line(walk->order->destination, source) ||
           (walk->is_input &&
            (any_glob_matches(exclude, target) || any_glob_matches(exclude, path)));
}

/* It stops at an input that no job has room for, and at a signal, which ends the batch. */
static enum tree_step visit(void *context, const struct tree_entry *entry, struct error *err)
{
    struct walk *walk = context;
    (void)err;
    if (entry->unlisted || is_ignored(walk, entry->path))
        return TREE_SKIP;
    /* A folder counts by what it holds, since those above --out appear with the first job. */
    if (!S_ISDIR(entry->status.st_mode))
        hash_entry(walk, entry->parent_fd, entry->name, entry->path, &entry->status);
    return walk->bytes > walk->order->plan->limits.of[LIMIT_DISK] ||
                   is_readable(walk->order->signal_fd)
               ? TREE_STOP
               : TREE_ENTER;
}

static void add_files(json_t *terms, struct walk walk)
{
    const struct path_grant *grant = walk.grant;
    struct stat status = { 0 };
    struct error err;
    AUTO_CLOSE int fd = open_canonical(grant->source, O_PATH);
    hasher_start(&walk.hasher);
    if (fd >= 0 && fstat(fd, &status) == 0 && !grant->is_folder && is_ignored(&walk, ""))
        status = (struct stat){ 0 };
    hash_entry(&walk, AT_FDCWD, grant->source, grant->target, &status);
    if (S_ISDIR(status.st_mode) && tree_walk(fd, visit, &walk, &err) < 0)
        hasher_add(&walk.hasher, err.text, strlen(err.text));
    set_digest(terms, walk.is_input ? "the input " : "the mount ", grant->given,
               hasher_digest(&walk.hasher));
}

static json_t *terms_of_inputs(const struct sandbox_options *order, const struct strings *ignored)
{
    json_t *terms = json_object();
    VECTOR_EACH (input, &order->plan->inputs)
        add_files(terms, (struct walk){ order, input, ignored, true });
    return terms;
}

static void add_settings(json_t *terms, const struct sandbox_options *order)
{
    const struct plan *plan = order->plan;
    struct output_rules outputs = plan->outputs;
    /* Concurrency, the last limit, belongs to the batch and not to one job. */
    for (enum limit limit = 0; limit < LIMIT_CONCURRENCY; limit++)
        set_term(terms, "", limit_kinds[limit].flag,
                 limit_format(limit, plan->limits.of[limit]).text);
    for (enum budget part = 0; order->destination && part < BUDGET_COUNT; part++)
        set_term(terms, "", budget_kinds[part].flag,
                 amount_format(*budget_part(&outputs, part), budget_kinds[part].unit).text);
    AUTO_FREE char *image =
        xstrdup(order->image ? digest_hex(order->image->digest).text : plan->image);
    AUTO_FREE char *keep = command_text(&outputs.keep), *require = command_text(&outputs.require);
    const char *const settings[][2] = {
        { "--isolation", plan->isolation }, { "--image", image },
        { "--workdir", plan->workdir },     { "--keep", keep },
        { "--require", require },           { "--out", order->destination ? "given" : "" },
    };
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        if (*settings[i][1])
            set_term(terms, "", settings[i][0], settings[i][1]);
}

json_t *terms_of(const struct sandbox_options *order, const struct strings *ignored)
{
    static const char *const by_content[] = { "input", "mount", "env" };
    const struct plan *plan = order->plan;
    json_t *terms = terms_of_inputs(order, ignored);
    VECTOR_EACH (mount, &plan->mounts)
        if (!mount->cache)
            add_files(terms, (struct walk){ order, mount, ignored, false });
    VECTOR_EACH (variable, &plan->env)
        set_digest(terms, "the variable ", variable->name,
                   digest_of(variable->value, strlen(variable->value)));
    VECTOR_EACH (grant, &plan->grants) {
        bool counted = false;
        for (size_t i = 0; i < ARRAY_LEN(by_content); i++)
            counted |= strcmp(grant->kind, by_content[i]) == 0;
        AUTO_FREE char *kind = xformat("the %s grant ", grant->kind);
        if (!counted)
            set_term(terms, kind, grant->what, "granted");
    }
    add_settings(terms, order);
    return terms;
}

char *terms_changed_inputs(json_t *before, const struct sandbox_options *order,
                           const struct strings *ignored)
{
    json_auto_t *now = json_copy(before);
    json_object_update_new(now, terms_of_inputs(order, ignored));
    return terms_changes(before, now);
}

static char *describe_change(const char *term, const char *before, const char *now)
{
    if (*term == '-')
        return xformat("%s was %s and is %s", term, before ? before : "not given",
                       now ? now : "not given");
    return xformat("%s %s", term, !before ? "is new" : !now ? "is gone" : "has changed");
}

char *terms_changes(json_t *before, json_t *now)
{
    AUTO_STRINGS struct strings changes = { 0 };
    const char *term;
    const json_t *value;
    json_object_foreach (now, term, value)
        if (!json_equal(value, json_object_get(before, term)))
            strings_take(&changes,
                         describe_change(term, json_field(before, term), json_field(now, term)));
    json_object_foreach (before, term, value)
        if (!json_object_get(now, term))
            strings_take(&changes, describe_change(term, json_field(before, term), NULL));
    return changes.count ? text_few_of(&changes) : NULL;
}
