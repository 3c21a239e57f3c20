#include "helpers/inspect/edit.h"

#include <search.h>
#include <string.h>

#include "base/formats/digest.h"

#define MOST_KNOWN 100000
#define COMPARED_KINDS (1U << FINDING_ACTIVE | 1U << FINDING_SECRET)

struct known_dangers {
    bool learning;
    size_t count;
    void *digests; /* a search tree */
};

/* The rules for URLs are pure functions of a text, and are not given the inspection. */
static struct inspection *being_compared;

static bool is_known(struct known_dangers *known, struct digest digest)
{
    if (tfind(&digest, &known->digests, digest_compare))
        return true;
    if (known->learning && known->count++ < MOST_KNOWN)
        tsearch(memcpy(xcalloc(1, sizeof(digest)), &digest, sizeof(digest)), &known->digests,
                digest_compare);
    return known->learning;
}

bool credential_is_old(void *known, const char *value, size_t size)
{
    return is_known(known, digest_of(value, size));
}

/* The key leaves out the line number, which an edit moves, but keeps the archive member's name. */
static bool is_known_here(const struct inspection *inspection, const char *detail)
{
    const char *line = strstr(detail, " on line ");
    AUTO_FREE char *key = xformat("\n%s%.*s", buffer_text(&inspection->where),
                                  (int)(line ? (size_t)(line - detail) : strlen(detail)), detail);
    return is_known(inspection->known, digest_of(key, strlen(key)));
}

bool value_is_old(struct inspection *inspection, struct digest value)
{
    return inspection->known && is_known_here(inspection, digest_hex(value).text);
}

bool host_is_old(const char *host, size_t size, unsigned use)
{
    if (!being_compared)
        return false;
    AUTO_FREE char *key = xformat("host %u %.*s", use, (int)size, host);
    return is_known_here(being_compared, key);
}

/* If the original had a <script>, no new construct counts: editing that script gives as much. */
bool construct_is_old(struct inspection *inspection, const char *detail)
{
    return inspection->known &&
           (is_known_here(inspection, detail) || is_known_here(inspection, "<script>"));
}

/* Only the first reading is charged. Each further one starts from a copy of the unused budget. */
static struct inspect_reply read_again(const struct inspection *unused, const char *path, int fd,
                                       struct known_dangers *known)
{
    struct inspection inspection = *unused;
    inspection.known = known;
    being_compared = &inspection;
    inspect_file(&inspection, path, fd);
    being_compared = NULL;
    buffer_free(&inspection.where);
    return inspection.reply;
}

void inspect_edit(struct inspection *inspection, const struct edit *edit)
{
    const struct inspection unused = *inspection;
    struct inspect_reply *reply = &inspection->reply;
    /* A package's scripts run by where it lies, so those of a moved one are new. */
    if (strcmp(edit->path, edit->original_path) == 0)
        inspection->original_fd = edit->original_fd;
    inspect_file(inspection, edit->path, edit->fd);
    unsigned whole_kinds =
        edit->same_bytes ? 1U << FINDING_EXECUTABLE | 1U << FINDING_UNINSPECTED : 0;
    if (reply->kind != REPLY_DONE || !(reply->found & (COMPARED_KINDS | whole_kinds)))
        return;
    struct known_dangers known = { .learning = true };
    struct inspect_reply before =
        read_again(&unused, edit->original_path, edit->original_fd, &known);
    known.learning = false;
    struct inspect_reply added = read_again(&unused, edit->path, edit->fd, &known);
    tdestroy(known.digests, free);
    if (before.kind != REPLY_DONE || added.kind != REPLY_DONE) {
        reply->kind = REPLY_NEEDS_LIBRARIES;
        return;
    }
    /* The last reading can get further than the first, which stopped at an old danger. */
    unsigned fresh = added.found & (COMPARED_KINDS | ~reply->found);
    for (int kind = 0; kind < FINDING_KIND_COUNT; kind++)
        if (fresh & 1U << kind)
            memcpy(reply->details[kind], added.details[kind], FINDING_DETAIL);
    reply->old = reply->found & ((COMPARED_KINDS & ~added.found) | (whole_kinds & before.found));
    reply->found = (reply->found | fresh) & ~reply->old;
}
