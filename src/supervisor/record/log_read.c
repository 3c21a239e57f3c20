#include <inttypes.h>
#include <string.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/units.h"
#include "supervisor/record/log_files.h"

#define MOST_PROBLEMS 20

struct walk {
    const struct log_reading *reading;
    struct log_survey *survey;
    struct log_head head;
    uint64_t next; /* the number that the next entry should have */
    bool linked;   /* the survey's head is the hash of the entry before that */
    bool has_anchor;
};

static void find(struct walk *walk, enum verdict verdict, char *problem)
{
    walk->survey->verdict = verdict_worst(walk->survey->verdict, verdict);
    if (walk->survey->problems.count < MOST_PROBLEMS)
        strings_take(&walk->survey->problems, problem);
    else
        free(problem);
}

static void find_missing(struct walk *walk, uint64_t last)
{
    find(walk, VERDICT_FAIL,
         walk->next == last
             ? xformat("entry %" PRIu64 " is missing", last)
             : xformat("entries %" PRIu64 " to %" PRIu64 " are missing", walk->next, last));
}

static void find_edited(struct walk *walk, uint64_t number)
{
    find(walk, VERDICT_FAIL, xformat("entry %" PRIu64 " was edited", number));
}

static void take_line(struct walk *walk, const char *line, size_t size)
{
    struct log_survey *survey = walk->survey;
    json_auto_t *entry = json_loadb(line, size, JSON_REJECT_DUPLICATES, NULL);
    json_int_t stated = json_count(entry, "seq");
    bool sound = stated > 0 && json_field_is(entry, "schema", LOG_SCHEMA);
    uint64_t number = sound ? (uint64_t)stated : walk->next;
    if (!sound)
        find(walk, VERDICT_FAIL, xformat("entry %" PRIu64 " cannot be read", number));
    else if (number > walk->next)
        find_missing(walk, number - 1);
    else if (number < walk->next)
        find(walk, VERDICT_FAIL, xformat("entry %" PRIu64 " is out of order", number));
    else if (walk->linked && !json_field_is(entry, "previous", digest_hex(survey->head).text))
        find_edited(walk, number - 1);
    survey->head = digest_of(line, size);
    survey->entries++;
    walk->linked = sound;
    walk->next = number + 1;
    walk->has_anchor |= walk->reading->anchor && digest_equal(walk->reading->anchor, &survey->head);
    if (sound && number == walk->head.last && !digest_equal(&walk->head.hash, &survey->head))
        find_edited(walk, number);
    if (json_field_is(entry, "action", LOG_REBUILT))
        find(walk, VERDICT_UNKNOWN,
             xformat("the head was lost before entry %" PRIu64 ", so some may be missing", number));
    if (sound && walk->reading->visit)
        walk->reading->visit(walk->reading->context, entry);
}

/* A part of a line at the end is what a crash leaves. If it was an entry, that is found missing. */
static void take_text(struct walk *walk, const struct buffer *text)
{
    const char *line = buffer_text(text), *stop = line + text->size;
    for (const char *end; (end = memchr(line, '\n', (size_t)(stop - line))); line = end + 1)
        take_line(walk, line, (size_t)(end + 1 - line));
}

/* All of it is read under the lock, and shown after, so that a slow reader holds up no job. */
static int load(const struct state *state, struct walk *walk, struct buffer *text,
                struct error *err)
{
    AUTO_LOG_FILES struct log_files files;
    if (log_files_open(state, &files, err) < 0)
        return -1;
    struct log_segments segments = log_list_segments(&files);
    AUTO_FREE uint64_t *items = segments.items;
    walk->head = files.head_is_sound ? files.head : (struct log_head){ items ? items[0] : 1 };
    if (!files.head_is_sound && items)
        find(walk, VERDICT_FAIL, xstrdup("the log's head is missing or damaged"));
    VECTOR_EACH (first, &segments)
        if (*first >= walk->head.first &&
            read_file(files.folder_fd, log_segment_name(*first).text, 4 * GIB, text) < 0)
            return error_errno(err, "read the action log in %s", state->path);
    return 0;
}

int log_read(const struct state *state, const struct log_reading *reading,
             struct log_survey *survey, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    struct walk walk = { reading, survey };
    *survey = (struct log_survey){ .verdict = VERDICT_PASS };
    if (load(state, &walk, &text, err) < 0)
        return -1;
    survey->first = walk.next = walk.head.first;
    take_text(&walk, &text);
    if (walk.next <= walk.head.last)
        find_missing(&walk, walk.head.last);
    if (reading->anchor && !walk.has_anchor)
        find(&walk, survey->first > 1 ? VERDICT_UNKNOWN : VERDICT_FAIL,
             xformat("no entry has that head: the log was rewritten%s",
                     survey->first > 1 ? ", or that entry was dropped for its age" : ""));
    return 0;
}
