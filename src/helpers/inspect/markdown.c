#include <ctype.h>
#include <string.h>

#include "helpers/inspect/html.h"
#include "helpers/inspect/markup.h"
#include "helpers/inspect/reading.h"
#include "helpers/inspect/url.h"

/* Backticks mean nothing inside HTML, so they mark code only where no HTML can be open. */
struct blocks {
    char fence; /* the character of the open fence, or 0 */
    size_t fence_length;
    bool doubtful; /* until the next empty line */
    bool lost;     /* for good: a block has begun that an empty line does not end */
};

/* Gives the last character of the span that opens at `start`, or of its backticks. */
static char *erase_span(struct blocks *blocks, char *start, const char *end)
{
    size_t length = strspn(start, "`");
    for (char *at = start + length; !blocks->doubtful && at < end && *at != '|'; at++) {
        size_t closing = strspn(at, "`");
        if (closing == length) {
            memset(start, 'x', (size_t)(at - start) + length);
            return at + length - 1;
        }
        at += closing ? closing - 1 : 0;
    }
    blocks->doubtful = true;
    return start + length - 1;
}

static void erase_spans(struct blocks *blocks, char *line, const char *end)
{
    for (char *at = line; at < end && !blocks->lost; at++) {
        if (*at == '`') {
            at = erase_span(blocks, at, end);
        } else if (*at == '\\' && at[1] == '`') {
            blocks->doubtful = true;
        } else if (*at == '<' && !isspace((unsigned char)at[1])) {
            blocks->doubtful = true;
            blocks->lost =
                at[1] == '!' || at[1] == '?' || opens_tag(at, "pre script style textarea");
        }
    }
}

static void erase_code(struct blocks *blocks, char *line, const char *end)
{
    const char *text = line + strspn(line, " \t");
    size_t length = strspn(text, *text == '~' ? "~" : "`");
    if (blocks->fence) {
        if (*text == blocks->fence && length >= blocks->fence_length) {
            blocks->lost = text - line > 3 || text + length + strspn(text + length, " \t") < end;
            blocks->fence = 0;
        } else {
            memset(line, ' ', (size_t)(end - line));
        }
    } else if (length >= 3 && !memchr(text + length, '`', (size_t)(end - text) - length)) {
        /* An indented fence ends with the list around it. */
        blocks->lost = blocks->doubtful || text != line;
        blocks->fence = *text;
        blocks->fence_length = length;
    } else if (text == end) {
        blocks->doubtful = false;
    } else {
        erase_spans(blocks, line, end);
    }
}

/* [text](url), [name]: url and <url> */
static const char *link_danger(const char *text, const char *end)
{
    const char *danger = NULL;
    for (const char *at = text; at < end && !danger; at++) {
        bool is_link = *at == ']' && (at[1] == '(' || at[1] == ':');
        if (!is_link && *at != '<')
            continue;
        const char *url = is_link ? at + 2 + strspn(at + 2, BLANKS) : at + 1;
        size_t size = strnlen(url, 200);
        bool is_image = is_link && strncmp(url, "data:image/", 11) == 0;
        AUTO_FREE char *plain = is_link && memchr(url, '&', size) ? html_resolve(url, size) : NULL;
        danger = is_image ? NULL : url_danger(plain ? plain : url, URL_LINK);
    }
    return danger;
}

void inspect_markdown(struct inspection *inspection, char *text, size_t size)
{
    struct blocks blocks = { 0 };
    for (char *line = text, *end; line < text + size && !blocks.lost; line = end + 1) {
        end = line + strcspn(line, "\r\n");
        erase_code(&blocks, line, end);
        blocks.lost |= !*end;
        end += end[0] == '\r' && end[1] == '\n';
    }
    inspect_html_text(inspection, text, size);
    const char *danger = link_danger(text, text + size);
    if (danger)
        inspection_find(inspection, FINDING_ACTIVE, "a link with %s", danger);
}
