/* Walks all that a PDF's trailer leads to. qpdf opens object streams, resolves the escapes in names
 * and decrypts with the empty password. */
#include <qpdf/qpdf-c.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "base/secrets/scanner.h"
#include "helpers/inspect/inspect.h"
#include "helpers/inspect/url.h"
#include "helpers/inspect/words.h"

/* The most that the format allows. */
#define MOST_OBJECTS (1 << 23)

static const struct {
    const char *key, *names, *danger; /* any value counts if `names` is NULL */
} rules[] = {
    { "/JS", NULL, "JavaScript" },
    { "/S", "/JavaScript", "JavaScript" },
    { "/S", "/Launch", "a Launch action" },
    { "/S", "/SubmitForm /ImportData", "an action that sends or loads form data" },
    { "/S", "/GoToE /Rendition /Movie /Sound /RichMediaExecute", "an action that opens media" },
    { "/EF", NULL, "an embedded file" },
    { "/Type", "/EmbeddedFile", "an embedded file" },
    { "/Subtype", "/FileAttachment", "an embedded file" },
    { "/XFA", NULL, "an XFA form" },
    { "/Subtype", "/RichMedia /Movie /Sound /Screen /3D", "rich media" },
};

struct walk {
    struct inspection *inspection;
    qpdf_data pdf;
    VECTOR(qpdf_oh) waiting;
    unsigned char *seen; /* a bit for each object number */
    bool damaged;
};

/* The name under `key`, or "". It holds until the next call. */
static const char *name_at(const struct walk *walk, qpdf_oh dictionary, const char *key)
{
    static char name[32];
    qpdf_oh value = qpdf_oh_get_key(walk->pdf, dictionary, key);
    *name = '\0';
    if (qpdf_oh_is_name(walk->pdf, value))
        snprintf(name, sizeof(name), "%s", qpdf_oh_get_name(walk->pdf, value));
    qpdf_oh_release(walk->pdf, value);
    return name;
}

static void find(const struct walk *walk, const char *danger)
{
    if (danger)
        inspection_find(walk->inspection, FINDING_ACTIVE, "%s in a PDF", danger);
}

/* A destination is not a dictionary. /Next chains more actions to one. */
static bool only_turns_pages(const struct walk *walk, qpdf_oh action)
{
    if (!qpdf_oh_is_dictionary(walk->pdf, action))
        return true;
    const char *kind = name_at(walk, action, "/S");
    return (!*kind || is_word(kind, "/GoTo")) && !qpdf_oh_has_key(walk->pdf, action, "/Next");
}

static void list_keys(const struct walk *walk, qpdf_oh dictionary, struct strings *keys)
{
    qpdf_oh_begin_dict_key_iter(walk->pdf, dictionary);
    while (qpdf_oh_dict_more_keys(walk->pdf))
        strings_add(keys, qpdf_oh_dict_next_key(walk->pdf));
}

static void judge_triggers(const struct walk *walk, qpdf_oh triggers)
{
    AUTO_STRINGS struct strings events = { 0 };
    list_keys(walk, triggers, &events);
    for (size_t i = 0; i < events.count; i++)
        if (!only_turns_pages(walk, qpdf_oh_get_key(walk->pdf, triggers, events.items[i])))
            find(walk, "an action on an event (AA)");
}

static void judge_entry(const struct walk *walk, qpdf_oh dictionary, const char *key, qpdf_oh value)
{
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        if (strcmp(key, rules[i].key) == 0 &&
            (!rules[i].names || listed(rules[i].names, name_at(walk, dictionary, key))))
            find(walk, rules[i].danger);
    if (!qpdf_oh_is_string(walk->pdf, value))
        return;
    if (is_word(key, "/URI"))
        find(walk, url_danger(qpdf_oh_get_utf8_value(walk->pdf, value), URL_LINK));
    /* Windows sends the user's credentials to the host of such a path. */
    if (listed("/F /UF", key) && listed("//* \\\\*", qpdf_oh_get_utf8_value(walk->pdf, value)))
        find(walk, "a file on another host");
}

static void visit_dictionary(struct walk *walk, qpdf_oh dictionary)
{
    AUTO_STRINGS struct strings keys = { 0 };
    list_keys(walk, dictionary, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        qpdf_oh value = qpdf_oh_get_key(walk->pdf, dictionary, keys.items[i]);
        judge_entry(walk, dictionary, keys.items[i], value);
        if (strcmp(keys.items[i], "/OpenAction") == 0 && !only_turns_pages(walk, value))
            find(walk, "an OpenAction");
        if (strcmp(keys.items[i], "/AA") == 0 && qpdf_oh_is_dictionary(walk->pdf, value))
            judge_triggers(walk, value);
        *VECTOR_ADD(&walk->waiting) = value;
    }
}

/* qpdf would inflate it all into memory, before the budget could object. */
static void scan_deflated(const struct walk *walk, unsigned char *data, size_t size)
{
    static unsigned char block[SUBJECT_HEAD];
    z_stream stream = { .next_in = data, .avail_in = (uInt)size };
    struct secret_scanner *scanner = secret_scanner_new("");
    for (int status = inflateInit(&stream); status == Z_OK;) {
        stream.next_out = block;
        stream.avail_out = sizeof(block);
        status = inflate(&stream, Z_NO_FLUSH);
        if (!inspection_spend(walk->inspection, sizeof(block) - stream.avail_out, 0))
            break;
        secret_scanner_add(scanner, (char *)block, sizeof(block) - stream.avail_out);
    }
    inflateEnd(&stream);
    struct secret_sighting seen = secret_scanner_finish(scanner);
    if (seen.kind)
        inspection_find(walk->inspection, FINDING_SECRET, "%s in a PDF stream", seen.kind);
}

static void visit_stream(struct walk *walk, qpdf_oh stream)
{
    qpdf_oh dictionary = qpdf_oh_get_dict(walk->pdf, stream);
    qpdf_oh filter = qpdf_oh_get_key(walk->pdf, dictionary, "/Filter");
    AUTO_FREE unsigned char *data = NULL;
    size_t size = 0;
    visit_dictionary(walk, dictionary);
    if (qpdf_oh_has_key(walk->pdf, dictionary, "/F"))
        find(walk, "a stream from another file");
    if (qpdf_oh_is_or_has_name(walk->pdf, filter, "/FlateDecode") &&
        !is_word(name_at(walk, dictionary, "/Subtype"), "/Image") &&
        !(qpdf_oh_get_stream_data(walk->pdf, stream, qpdf_dl_none, NULL, &data, &size) &
          QPDF_ERRORS))
        scan_deflated(walk, data, size);
    qpdf_oh_release(walk->pdf, filter);
    qpdf_oh_release(walk->pdf, dictionary);
}

static bool is_new(struct walk *walk, qpdf_oh object)
{
    int number = qpdf_oh_get_object_id(walk->pdf, object);
    /* A reference to nothing, as with a wrong generation, must not use up the number. */
    if (!number || qpdf_oh_is_null(walk->pdf, object))
        return true;
    if (number < 0 || number >= MOST_OBJECTS) {
        walk->damaged = true;
        return false;
    }
    bool seen = walk->seen[number / 8] & 1U << number % 8;
    walk->seen[number / 8] |= 1U << number % 8;
    return !seen;
}

static void visit(struct walk *walk, qpdf_oh object)
{
    if (qpdf_oh_is_dictionary(walk->pdf, object))
        visit_dictionary(walk, object);
    else if (qpdf_oh_is_stream(walk->pdf, object))
        visit_stream(walk, object);
    else if (qpdf_oh_is_array(walk->pdf, object))
        for (int i = qpdf_oh_get_array_n_items(walk->pdf, object); i > 0; i--)
            *VECTOR_ADD(&walk->waiting) = qpdf_oh_get_array_item(walk->pdf, object, i - 1);
}

static void walk_objects(struct walk *walk)
{
    *VECTOR_ADD(&walk->waiting) = qpdf_get_trailer(walk->pdf);
    while (walk->waiting.count && !qpdf_has_error(walk->pdf)) {
        qpdf_oh object = walk->waiting.items[--walk->waiting.count];
        if (is_new(walk, object))
            visit(walk, object);
        qpdf_oh_release(walk->pdf, object);
        inspection_progress(walk->inspection, 64);
    }
}

/* Each viewer repairs a file in its own way, so one that needs repair may hide anything. */
static void inspect_bytes(struct inspection *inspection, const char *bytes, uint64_t size)
{
    struct walk walk = { inspection, qpdf_init(), .seen = xcalloc(MOST_OBJECTS / 8, 1) };
    qpdf_silence_errors(walk.pdf);
    qpdf_set_suppress_warnings(walk.pdf, QPDF_TRUE);
    if (!(qpdf_read_memory(walk.pdf, "PDF", bytes, size, "") & QPDF_ERRORS))
        walk_objects(&walk);
    qpdf_error error = qpdf_has_error(walk.pdf) ? qpdf_get_error(walk.pdf) : NULL;
    if (error && qpdf_get_error_code(walk.pdf, error) == qpdf_e_password)
        inspection_find(inspection, FINDING_UNINSPECTED, "a PDF that needs a password");
    else if (error || walk.damaged || qpdf_more_warnings(walk.pdf))
        inspection_find(inspection, FINDING_UNINSPECTED, "a damaged PDF");
    qpdf_cleanup(&walk.pdf);
    free(walk.waiting.items);
    free(walk.seen);
}

/* Mapped, so that the images of a large file are never read. */
void inspect_with_qpdf(struct inspection *inspection, const struct subject *subject)
{
    if (subject->bytes) {
        inspect_bytes(inspection, subject->bytes, subject->size);
        return;
    }
    size_t slack = subject->offset % (size_t)getpagesize(), size = slack + subject->size;
    char *map =
        mmap(NULL, size, PROT_READ, MAP_PRIVATE, subject->fd, (off_t)(subject->offset - slack));
    if (map == MAP_FAILED) {
        inspection_find(inspection, FINDING_UNINSPECTED, "it cannot be read");
        return;
    }
    inspect_bytes(inspection, map + slack, subject->size);
    munmap(map, size);
}
