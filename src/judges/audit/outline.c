#include "judges/audit/outline.h"

#include <string.h>

#include "base/host/places.h"
#include "base/text.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/profile.h"
#include "supervisor/plan/request.h"

#define MOST_TRIES 200
#define LONGEST_LINE 2000

static const char *const headings[SECTION_COUNT] = {
    "", "inputs:\n", "mounts:\n", "env:\n", "network:\n", "limits:\n", "waive:\n",
};

void outline_write(const struct outline *outline, struct buffer *out)
{
    for (size_t i = 0; i < SECTION_COUNT; i++)
        if (outline->sections[i].size)
            buffer_format(out, "%s%s", headings[i], buffer_text(&outline->sections[i]));
}

static int check(const struct outline *outline, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    AUTO_TREE struct tree tree = { 0 };
    AUTO_FREE char *state_folder = state_path(err);
    struct plan plan;
    outline_write(outline, &text);
    draft_start(&plan);
    bool accepted = tree_parse(&tree, buffer_text(&text), text.size, err) == 0 &&
                    profile_vet(&tree, err) == 0 && profile_read(&tree, &plan, err) == 0 &&
                    request_settle(&plan, state_folder, err) == 0;
    plan_free(&plan);
    /* The error's line and column are in a draft that the user never sees, so they are dropped. */
    const char *cause = starts_with(err->text, "line ") ? strstr(err->text, ": ") : NULL;
    if (!accepted && cause)
        memmove(err->text, cause + 2, strlen(cause + 2) + 1);
    return accepted ? 0 : -1;
}

int outline_try(struct outline *outline, enum section section, const char *line, struct error *err)
{
    struct buffer *text = &outline->sections[section];
    size_t before = text->size;
    bool grants = section > SECTION_TOP && section < SECTION_NETWORK;
    *err = (struct error){ 0 };
    if (strlen(line) > LONGEST_LINE || (grants && ++outline->tries > MOST_TRIES))
        return error_set(err, "it is more than a suggestion holds; add it yourself");
    buffer_format(text, "%s%s\n", section == SECTION_TOP ? "" : "  ", line);
    if (check(outline, err) == 0)
        return 0;
    text->data[text->size = before] = '\0';
    return -1;
}

void outline_free(struct outline *outline)
{
    for (size_t i = 0; i < SECTION_COUNT; i++)
        buffer_free(&outline->sections[i]);
}

/* YAML has no place for the two last characters of the first plane. */
static bool needs_escape(uint32_t character)
{
    return character_hides(character) || character == 0xfffe || character == 0xffff;
}

static void add_escaped(struct buffer *out, const char *text, const char *special)
{
    for (size_t left = strlen(text); left;) {
        uint32_t character = 0xfffd;
        int length = utf8_decode(text, left, &character);
        size_t size = length > 0 ? (size_t)length : 1;
        if (length <= 0 || needs_escape(character))
            buffer_format(out, "\\u%04x", length > 0 ? character : 0xfffd);
        else
            buffer_format(out, "%s%.*s", strchr(special, *text) ? "\\" : "", length, text);
        text += size;
        left -= size;
    }
}

char *outline_quote(const char *text)
{
    struct buffer out = { 0 };
    buffer_add_text(&out, "\"");
    add_escaped(&out, text, "\"\\");
    buffer_add_text(&out, "\"");
    return buffer_take(&out);
}

char *outline_comment(const char *text)
{
    struct buffer out = { 0 };
    add_escaped(&out, text, "");
    return buffer_take(&out);
}
