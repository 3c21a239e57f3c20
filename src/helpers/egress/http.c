#include "helpers/egress/http.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_CHUNK_LINE 8192
#define TOKEN_MARKS "!#$%&'*+-.^_`|~"

bool http_is_token(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(TOKEN_MARKS, *at))
            return false;
    return *text;
}

/* The length without CR LF, or -1 if it has a control character. `*next` is the next line. */
static ssize_t line_length(const char *line, const char *newline, const char **next)
{
    size_t length = (size_t)(newline - line);
    *next = newline + 1;
    length -= length && line[length - 1] == '\r';
    for (size_t i = 0; i < length; i++)
        if (((unsigned char)line[i] < ' ' && line[i] != '\t') || line[i] == 0x7f)
            return -1;
    return (ssize_t)length;
}

static bool read_start_line(const char *line, size_t length, struct http_head *head)
{
    const char *end = line + length;
    for (int i = 0; i < 3; i++) {
        const char *space = i < 2 ? memchr(line, ' ', (size_t)(end - line)) : NULL;
        head->parts[i] = xstrndup(line, (size_t)((space ? space : end) - line));
        line = space ? space + 1 : end;
    }
    return *head->parts[0] && *head->parts[1] && !strchr(head->parts[1], '\t');
}

/* A folded line, or a space before the colon, fails as a name that is no token. */
static bool read_header(const char *line, size_t length, struct http_head *head)
{
    const char *colon = memchr(line, ':', length), *end = line + length;
    if (!colon || head->names.count == HTTP_MOST_HEADERS)
        return false;
    const char *value = colon + 1;
    while (value < end && isblank((unsigned char)*value))
        value++;
    while (end > value && isblank((unsigned char)end[-1]))
        end--;
    strings_take(&head->names, xstrndup(line, (size_t)(colon - line)));
    strings_take(&head->values, xstrndup(value, (size_t)(end - value)));
    return http_is_token(head->names.items[head->names.count - 1]);
}

ssize_t http_head_read(const char *data, size_t size, struct http_head *head)
{
    const char *end = data + MIN(size, HTTP_LONGEST_HEAD), *line = data, *next, *newline;
    for (; (newline = memchr(line, '\n', (size_t)(end - line))); line = next) {
        ssize_t length = line_length(line, newline, &next);
        if (length == 0 && head->parts[0])
            return next - data;
        if (length < 0 || (length && !(head->parts[0] ? read_header : read_start_line)(
                                         line, (size_t)length, head)))
            return -1;
    }
    return size < HTTP_LONGEST_HEAD ? 0 : -1;
}

void http_head_write(const struct http_head *head, struct buffer *out)
{
    buffer_format(out, "%s %s %s\r\n", head->parts[0], head->parts[1], head->parts[2]);
    for (size_t i = 0; i < head->names.count; i++)
        if (*head->names.items[i])
            buffer_format(out, "%s: %s\r\n", head->names.items[i], head->values.items[i]);
    buffer_add_text(out, "\r\n");
}

void http_head_free(struct http_head *head)
{
    for (int i = 0; i < 3; i++)
        free(head->parts[i]);
    strings_free(&head->names);
    strings_free(&head->values);
}

const char *http_header(const struct http_head *head, const char *name, size_t *count)
{
    const char *first = NULL;
    size_t found = 0;
    for (size_t i = 0; i < head->names.count; i++)
        if (strcasecmp(head->names.items[i], name) == 0 && !found++)
            first = head->values.items[i];
    if (count)
        *count = found;
    return first;
}

/* A removed header keeps its place, with no name. */
void http_header_set(struct http_head *head, const char *name, const char *value)
{
    for (size_t i = 0; i < head->names.count; i++) {
        if (strcasecmp(head->names.items[i], name) != 0)
            continue;
        AUTO_FREE char *old = head->values.items[i];
        head->values.items[i] = xstrdup(value ? value : "");
        if (!value)
            *head->names.items[i] = '\0';
        value = NULL;
    }
    if (value) {
        strings_add(&head->names, name);
        strings_add(&head->values, value);
    }
}

bool http_body_start(const struct http_head *head, bool is_request, struct http_body *body)
{
    size_t lengths, codings;
    const char *length = http_header(head, "Content-Length", &lengths);
    const char *coding = http_header(head, "Transfer-Encoding", &codings);
    *body = (struct http_body){ .state = is_request ? BODY_ENDED : BODY_UNTIL_CLOSE };
    if (lengths + codings > 1)
        return false;
    if (coding) {
        *body = (struct http_body){ .state = BODY_CHUNK_SIZE, .chunked = true };
        return strcasecmp(coding, "chunked") == 0 &&
               strcmp(head->parts[is_request ? 2 : 0], "HTTP/1.1") == 0;
    }
    if (!length)
        return true;
    body->left = strtoull(length, NULL, 10);
    body->state = body->left ? BODY_COUNTED : BODY_ENDED;
    return *length && strlen(length) <= 18 && !length[strspn(length, "0123456789")];
}

static bool read_chunk_size(struct http_body *body, const char *line, size_t length)
{
    size_t digits = 0;
    for (body->left = 0; digits < length && digits < 15 && isxdigit((unsigned char)line[digits]);
         digits++)
        body->left =
            body->left * 16 +
            (uint64_t)(line[digits] <= '9' ? line[digits] - '0' : (line[digits] | 32) - 'a' + 10);
    body->state = body->left ? BODY_CHUNK_DATA : BODY_TRAILERS;
    return digits && (digits == length || strchr("; \t", line[digits]));
}

static ssize_t read_framing(struct http_body *body, const char *data, size_t size)
{
    const char *newline = memchr(data, '\n', MIN(size, LONGEST_CHUNK_LINE)), *next;
    if (!newline)
        return size < LONGEST_CHUNK_LINE ? 0 : -1;
    ssize_t length = line_length(data, newline, &next);
    if (length < 0 || (body->state == BODY_CHUNK_END && length))
        return -1;
    if (body->state == BODY_CHUNK_END)
        body->state = BODY_CHUNK_SIZE;
    else if (body->state == BODY_TRAILERS)
        body->state = length ? BODY_TRAILERS : BODY_ENDED;
    else if (!read_chunk_size(body, data, (size_t)length))
        return -1;
    return next - data;
}

ssize_t http_body_read(struct http_body *body, const char *data, size_t size, bool *is_content)
{
    *is_content = body->state == BODY_COUNTED || body->state == BODY_CHUNK_DATA ||
                  body->state == BODY_UNTIL_CLOSE;
    if (!*is_content)
        return body->state == BODY_ENDED ? 0 : read_framing(body, data, size);
    if (body->state == BODY_UNTIL_CLOSE)
        return (ssize_t)size;
    size = (size_t)MIN(size, body->left);
    body->left -= size;
    if (!body->left)
        body->state = body->chunked ? BODY_CHUNK_END : BODY_ENDED;
    return (ssize_t)size;
}

void http_body_write(const struct http_body *body, const char *data, size_t size,
                     struct buffer *out)
{
    bool framed = body->chunked && (size || body->state == BODY_ENDED);
    if (framed)
        buffer_format(out, "%zx\r\n", size);
    buffer_add(out, data, size);
    if (framed)
        buffer_add_text(out, "\r\n");
}
