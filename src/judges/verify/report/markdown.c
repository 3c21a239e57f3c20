/* The page as Markdown with tables, for a pull request or a ticket. */
#include <string.h>

#include "base/text.h"
#include "judges/verify/report/report.h"

/* Text never starts a line, so only inline markup needs escaping. Bare addresses become links by
 * their "://" or "www.". */
static void add_text(struct buffer *out, const char *text)
{
    AUTO_FREE char *line = text_escape(text);
    for (const char *at = line; *at; at++) {
        bool links = starts_with(at, "://") ||
                     (*at == '.' && at - line >= 3 && strncasecmp(at - 3, "www", 3) == 0);
        if (*at == '<')
            buffer_add_text(out, "&lt;");
        else
            buffer_format(out, "%s%c", links || strchr("\\`*_[]>|&~#$@", *at) ? "\\" : "", *at);
    }
}

static void add_verdict(struct buffer *out, const char *verdict)
{
    buffer_format(out, "**%s**", verdict);
}

static const struct markup markdown = {
    .title = { "# ", "\n" },
    .section = { "\n## ", "\n\n" },
    .folded = { "\n## ", "\n\n", "" },
    .table = { "", "" },
    .row = { "|", "\n" },
    .head = { " ", " |" },
    .cell = { " ", " |" },
    .rule = "---|",
    .separator = " \u00b7 ",
    .add_text = add_text,
    .add_verdict = add_verdict,
};

void render_markdown(const json_t *record, struct buffer *out)
{
    render_page(record, &markdown, out);
}
