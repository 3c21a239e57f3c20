/* Decides how one change is shown, so that the diff is harmless and, where it can be, exact. */
#include <string.h>

#include "base/path.h"
#include "base/secrets/scanner.h"
#include "base/secrets/secrets.h"
#include "base/text.h"
#include "supervisor/gate/changes/diff.h"
#include "supervisor/gate/changes/patch.h"

void diff_note(struct buffer *text, const char *format, ...)
{
    FORMATTED(words, format);
    AUTO_FREE char *masked = secret_mask(words), *escaped = text_escape(masked);
    buffer_format(text, "# %s\n", escaped);
}

/* 0 for what git does not track. */
static unsigned git_mode(const struct diff_side *side)
{
    mode_t mode = side->state.mode;
    return S_ISLNK(mode) ? 0120000 : !S_ISREG(mode) ? 0 : mode & S_IXUSR ? 0100755 : 0100644;
}

/* Tabs and line ends pass. Returns whether anything else had to be spelled out. */
static bool add_escaped(struct buffer *text, const char *prefix, const struct buffer *lines)
{
    bool escaped = false;
    for (size_t at = 0; at < lines->size;) {
        const char *next = lines->data + at;
        uint32_t character;
        int length = utf8_decode(next, lines->size - at, &character);
        if (!at || next[-1] == '\n')
            buffer_add_text(text, prefix);
        if (*next == '\t' || *next == '\n' || (*next == '\r' && next[1] == '\n') ||
            (length > 0 && !character_hides(character))) {
            buffer_add(text, next, (size_t)length);
        } else {
            buffer_format(text, length > 1 ? "\\u%04x" : "\\x%02x", character);
            escaped = true;
        }
        at += length > 0 ? (size_t)length : 1;
    }
    return escaped;
}

static void add_name(struct buffer *text, const char *before, const char *prefix, const char *path,
                     const char *after)
{
    AUTO_FREE char *masked = secret_mask(path);
    buffer_add_text(text, before);
    patch_name(text, prefix, masked);
    buffer_add_text(text, after);
}

/* Either side may be NULL. */
static void add_header(struct buffer *text, const struct diff_side *before,
                       const struct diff_side *after)
{
    add_name(text, "diff --git ", "a/", (before ? before : after)->path, " ");
    add_name(text, "", "b/", (after ? after : before)->path, "\n");
    if (!before || !after) {
        buffer_format(text, "%s file mode %o\n", after ? "new" : "deleted",
                      git_mode(after ? after : before));
        return;
    }
    if (git_mode(before) != git_mode(after))
        buffer_format(text, "old mode %o\nnew mode %o\n", git_mode(before), git_mode(after));
    if (strcmp(before->path, after->path) != 0) {
        add_name(text, "similarity index 100%\nrename from ", "", before->path, "\n");
        add_name(text, "rename to ", "", after->path, "\n");
    }
}

/* One side of a diff, with its credentials masked. */
struct shown {
    struct buffer bytes;
    bool was_masked, is_binary, still_has_secret;
};

static struct shown mask(const struct diff_side *side)
{
    struct shown shown = { 0 };
    if (!side)
        return shown;
    struct secret_masker *masker = secret_masker_new();
    secret_masker_add(masker, buffer_text(&side->bytes), side->bytes.size, &shown.bytes);
    secret_masker_finish(masker, &shown.bytes);
    shown.was_masked =
        shown.bytes.size != side->bytes.size ||
        memcmp(buffer_text(&shown.bytes), buffer_text(&side->bytes), shown.bytes.size) != 0;
    shown.is_binary = memchr(buffer_text(&side->bytes), '\0', side->bytes.size);
    /* The scanner also sees base64 and UTF-16, which cannot be masked in part. */
    struct secret_scanner *scanner = secret_scanner_new(side->path);
    secret_scanner_add(scanner, buffer_text(&shown.bytes), shown.bytes.size);
    shown.still_has_secret = secret_scanner_finish(scanner).kind;
    return shown;
}

static void count_lines(struct file_diff *diff, const struct buffer *hunks)
{
    for (size_t at = 0; at < hunks->size; at++) {
        bool starts_line = !at || hunks->data[at - 1] == '\n';
        diff->added += starts_line && hunks->data[at] == '+';
        diff->removed += starts_line && hunks->data[at] == '-';
    }
}

struct pair {
    const struct diff_side *before, *after; /* either may be NULL */
    const char *path;
    struct shown old, new;
    bool for_reader, for_git; /* git refuses a patch to its own folder */
};

static void add_binary(struct file_diff *diff, const struct pair *pair)
{
    if (pair->for_reader || !pair->for_git || pair->old.was_masked || pair->new.was_masked) {
        diff_note(&diff->text, "%s: %s; it is not text%s", pair->path, file_diff_kind(diff),
                  pair->old.was_masked || pair->new.was_masked ? ", and holds a credential" : "");
        return;
    }
    add_header(&diff->text, pair->before, pair->after);
    patch_binary(&diff->text, pair->before ? &pair->before->bytes : NULL,
                 pair->after ? &pair->after->bytes : NULL);
}

/* Text with control characters is spelled out for the eye. git then needs it again, as binary. */
static int add_text(struct file_diff *diff, const struct pair *pair, struct error *err)
{
    AUTO_BUFFER struct buffer hunks = { 0 }, patch = { 0 }, harmless = { 0 };
    if (patch_hunks(&hunks, &pair->old.bytes, &pair->new.bytes, err) < 0)
        return -1;
    count_lines(diff, &hunks);
    if (!hunks.size && pair->before && pair->after) {
        diff_note(&diff->text, "%s: a credential in it has changed", pair->path);
        if (git_mode(pair->before) == git_mode(pair->after))
            return 0;
    }
    add_header(&patch, pair->before, pair->after);
    if (hunks.size) {
        add_name(&patch, "--- ", pair->before ? "a/" : "", pair->before ? pair->path : "/dev/null",
                 "\n");
        add_name(&patch, "+++ ", pair->after ? "b/" : "", pair->after ? pair->path : "/dev/null",
                 "\n");
        buffer_add(&patch, hunks.data, hunks.size);
    }
    bool is_exact = !add_escaped(&harmless, "", &patch);
    if (pair->for_reader || (is_exact && pair->for_git)) {
        buffer_add(&diff->text, harmless.data, harmless.size);
        return 0;
    }
    add_escaped(&diff->text, "# ", &patch);
    if (pair->for_git)
        add_binary(diff, pair);
    return 0;
}

static int add_pair(struct file_diff *diff, struct pair pair, struct error *err)
{
    int result = 0;
    pair.path = (pair.after ? pair.after : pair.before)->path;
    pair.for_git = !glob_matches(".git", pair.path);
    pair.old = mask(pair.before);
    pair.new = mask(pair.after);
    diff->is_binary |= pair.old.is_binary || pair.new.is_binary;
    if (pair.old.still_has_secret || pair.new.still_has_secret)
        diff_note(&diff->text, "%s: %s; not shown, as it holds a credential", pair.path,
                  file_diff_kind(diff));
    else if (pair.old.is_binary || pair.new.is_binary)
        add_binary(diff, &pair);
    else
        result = add_text(diff, &pair, err);
    buffer_free(&pair.old.bytes);
    buffer_free(&pair.new.bytes);
    return result;
}

/* git has no words for a folder, a time, or any permission but the owner's execute bit. */
static void note_the_rest(struct file_diff *diff)
{
    const struct diff_side *before = &diff->side[SIDE_BEFORE], *after = &diff->side[SIDE_AFTER];
    mode_t old = before->state.mode, new = after->state.mode;
    mode_t changed = (old ^ new) & 0777;
    bool same_type = (old & S_IFMT) == (new &S_IFMT);
    if (same_type && changed && (S_ISDIR(new) || changed != 0111))
        diff_note(&diff->text, "%s: mode %o becomes %o", after->path, old & 0777, new & 0777);
    else if (same_type && !changed && diff->only_attributes &&
             strcmp(before->path, after->path) == 0)
        diff_note(&diff->text, "%s: written again, with the same bytes", after->path);
    if (!same_type && S_ISDIR(old))
        diff_note(&diff->text, "%s: the folder is deleted", before->path);
    if (!same_type && new && !git_mode(after))
        diff_note(&diff->text, "%s: a new %s", after->path,
                  S_ISDIR(new) ? "folder" : "special file");
}

int diff_file(struct file_diff *diff, bool for_reader, struct error *err)
{
    const struct diff_side *sides = diff->side;
    const struct diff_side *before = git_mode(&sides[SIDE_BEFORE]) ? &sides[SIDE_BEFORE] : NULL;
    const struct diff_side *after = git_mode(&sides[SIDE_AFTER]) ? &sides[SIDE_AFTER] : NULL;
    const char *unavailable = sides[SIDE_AFTER].unavailable ? sides[SIDE_AFTER].unavailable
                                                            : sides[SIDE_BEFORE].unavailable;
    note_the_rest(diff);
    if (unavailable) {
        diff_note(&diff->text, "%s: %s; %s", sides[SIDE_AFTER].path, file_diff_kind(diff),
                  unavailable);
        return 0;
    }
    if (!before && !after)
        return 0;
    if (before && after && diff->only_attributes) {
        if (!glob_matches(".git", after->path) &&
            (git_mode(before) != git_mode(after) || strcmp(before->path, after->path) != 0))
            add_header(&diff->text, before, after);
        return 0;
    }
    /* To git, a file that becomes a link is one deletion and one new file. */
    if (before && after && S_ISLNK(before->state.mode) != S_ISLNK(after->state.mode)) {
        if (add_pair(diff, (struct pair){ before, .for_reader = for_reader }, err) < 0)
            return -1;
        before = NULL;
    }
    return add_pair(diff, (struct pair){ before, after, .for_reader = for_reader }, err);
}
