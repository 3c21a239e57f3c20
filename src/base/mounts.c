#include "base/mounts.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

/* The kernel writes space, tab, newline and backslash as three octal digits. */
static const char *next_field(char **line)
{
    char *field = strsep(line, " ");
    if (!field)
        return "";
    char *to = field;
    for (const char *from = field; *from; from++) {
        if (*from == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] & 7) << 6 | (from[2] & 7) << 3 | (from[3] & 7));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return field;
}

static void parse_line(char *line, struct mount_entry *entry)
{
    next_field(&line);
    next_field(&line);
    char *colon;
    unsigned first = (unsigned)strtoul(next_field(&line), &colon, 10);
    entry->device = makedev(first, *colon ? (unsigned)strtoul(colon + 1, NULL, 10) : 0);
    entry->root = next_field(&line);
    entry->path = next_field(&line);
    entry->writable = starts_with(next_field(&line), "rw");
    while (line && strcmp(next_field(&line), "-") != 0)
        continue;
    entry->type = next_field(&line);
    next_field(&line);
    entry->options = next_field(&line);
}

int mount_table_read(struct mount_table *table, struct error *err)
{
    if (read_file(AT_FDCWD, "/proc/self/mountinfo", (size_t)64 << 20, &table->text) < 0)
        return error_errno(err, "read the list of mounts in /proc/self/mountinfo");
    char *rest = table->text.data;
    for (char *line; (line = strsep(&rest, "\n")) && *line;)
        parse_line(line, VECTOR_ADD(&table->entries));
    return 0;
}

bool mount_table_has_below(const struct mount_table *table, const char *folder)
{
    VECTOR_EACH (entry, &table->entries) {
        const char *below = path_below(entry->path, folder);
        if (below && *below)
            return true;
    }
    return false;
}

void mount_table_free(struct mount_table *table)
{
    free(table->entries.items);
    buffer_free(&table->text);
    *table = (struct mount_table){ 0 };
}
