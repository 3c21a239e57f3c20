#include "judges/assess/screen.h"

#include <ctype.h>
#include <string.h>

#include "base/secrets/scanner.h"
#include "base/secrets/secrets.h"
#include "judges/assess/seed.h"

#define SEED "seed phrase"
/* Stands for an escaped line end, which must part words and must not move line numbers. */
#define SOFT_BREAK ' '

static struct sighting sighted(const char *kind, const char *text, size_t offset)
{
    return (struct sighting){ kind, kind ? position_of(text, offset).line : 0 };
}

static struct sighting scan_text(const char *text, size_t size)
{
    struct secret_scanner *scanner = secret_scanner_new("input");
    secret_scanner_add(scanner, text, size);
    struct secret_sighting found = secret_scanner_finish(scanner);
    if (found.kind)
        return (struct sighting){ found.kind, (unsigned)found.line };
    size_t offset = 0;
    const char *kind =
        seed_locate(text, size, SEED_BY_CHECKSUM, &offset) ? SEED : cue_locate(text, size, &offset);
    return sighted(kind, text, offset);
}

/* The length of the escape at `text`, or 0: JSON's, YAML's or a URL's. */
static size_t read_escape(const char *text, char *character)
{
    if (*text == '\\' && text[1] && strchr("nrt/\"\\", text[1])) {
        *character = (char)(isalpha((unsigned char)text[1]) ? SOFT_BREAK : text[1]);
        return 2;
    }
    size_t lead = *text == '%' ? 1 : *text == '\\' && text[1] && strchr("xuU", text[1]) ? 2 : 0;
    size_t digits = lead < 2 || text[1] == 'x' ? 2 : text[1] == 'u' ? 4 : 8;
    char hex[9] = "";
    for (size_t i = 0; lead && i < digits && isxdigit((unsigned char)text[lead + i]); i++)
        hex[i] = text[lead + i];
    if (strlen(hex) < digits)
        return 0;
    unsigned long value = strtoul(hex, NULL, 16);
    *character = (char)(value > ' ' && value < 0x7f ? value : SOFT_BREAK);
    return lead + digits;
}

static bool unescape(struct buffer *text)
{
    size_t kept = 0, before = text->size;
    for (size_t at = 0; at < before;) {
        char character = text->data[at];
        size_t length = strchr("\\%", character) ? read_escape(text->data + at, &character) : 0;
        at += length ? length : 1;
        text->data[kept++] = character;
    }
    text->size = kept;
    text->data[kept] = '\0';
    return kept < before;
}

struct sighting screen_bytes(const char *data, size_t size)
{
    AUTO_BUFFER struct buffer text = { 0 };
    buffer_add(&text, data, size);
    struct sighting found = scan_text(text.data, text.size);
    /* Twice, for JSON that is quoted in JSON. */
    for (int round = 0; round < 2 && !found.kind && unescape(&text); round++)
        found = scan_text(text.data, text.size);
    return found;
}

static const char *kind_in_scalar(const struct node *node)
{
    size_t offset;
    if (seed_locate(node->text, node->text_size, SEED_BY_LOOKS, &offset))
        return SEED;
    const char *kind = secret_find(node->text, node->text_size);
    return kind ? kind : cue_locate(node->text, node->text_size, &offset);
}

static const char *kind_in_pair(const struct node *name, const struct node *value)
{
    if (!name || !value || !name->text || value->type != NODE_SCALAR)
        return NULL;
    const char *kind = secret_in_variable(name->text, value->text);
    if (kind)
        return kind;
    size_t offset;
    AUTO_FREE char *pair = xformat("%s=%.300s", name->text, value->text);
    return cue_locate(pair, strlen(pair), &offset);
}

/* A list may be a phrase, word by word, or a command line with its password. */
static const char *kind_in_list(const struct node *list)
{
    AUTO_BUFFER struct buffer words = { 0 };
    const struct node *flag = NULL;
    VECTOR_EACH (member, &list->members) {
        const char *text = member->value->text, *kind = kind_in_pair(flag, member->value);
        if (kind)
            return kind;
        flag = text && *text == '-' && !strchr(text, '=') ? member->value : NULL;
        buffer_format(&words, "%s ", text ? text : "");
    }
    size_t offset;
    return seed_locate(buffer_text(&words), words.size, SEED_BY_LOOKS, &offset) ? SEED : NULL;
}

/* What shows only in the structure. `values` gathers every value, without the keys between. */
static struct sighting walk(const struct node *node, struct buffer *values)
{
    if (node->text)
        buffer_format(values, "%s ", node->text);
    const char *kind = node->type == NODE_LIST
                           ? kind_in_list(node)
                           : kind_in_pair(node_get(node, "name"), node_get(node, "value"));
    struct sighting found = { kind, node->at.line };
    for (size_t i = 0; !found.kind && i < node->members.count; i++) {
        const struct member *member = &node->members.items[i];
        kind = kind_in_pair(member->key, member->value);
        found =
            kind ? (struct sighting){ kind, member->key->at.line } : walk(member->value, values);
    }
    return found;
}

struct sighting screen_tree(const struct tree *tree)
{
    struct sighting found = screen_bytes(buffer_text(&tree->text), tree->text.size);
    VECTOR_EACH (node, &tree->nodes)
        if (!found.kind && (*node)->text)
            found = (struct sighting){ kind_in_scalar(*node), (*node)->at.line };
    const struct node *root = tree->documents.count ? tree->documents.items[0] : NULL;
    if (found.kind || !root || root->text_size > SCREEN_MOST_TEXT)
        return found;
    AUTO_BUFFER struct buffer values = { 0 };
    size_t offset;
    found = walk(root, &values);
    if (!found.kind && seed_locate(buffer_text(&values), values.size, SEED_BY_CHECKSUM, &offset))
        return (struct sighting){ SEED, 0 };
    return found;
}
