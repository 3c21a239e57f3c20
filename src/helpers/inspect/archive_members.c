/* The findings that members' names, types and modes give, alone and together. */
#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/secrets/secrets.h"
#include "helpers/inspect/archive.h"
#include "supervisor/gate/members.h"
#include "supervisor/gate/structure.h"

/* Names are masked before they are shortened: half of a credential would no longer be known. */
static void find_in_pair(struct inspection *inspection, enum finding_kind kind, const char *name,
                         const char *what, const char *other_name)
{
    if (inspection_found(inspection, kind))
        return;
    AUTO_FREE char *shown = secret_mask(name);
    AUTO_FREE char *other_shown = secret_mask(other_name);
    inspection_find(inspection, kind, "%.100s: %s%.100s", shown, what, other_shown);
}

void member_find(struct inspection *inspection, enum finding_kind kind, const char *name,
                 const char *what)
{
    find_in_pair(inspection, kind, name, what, "");
}

static bool has_parent_part(const char *name)
{
    for (const char *at = name; (at = strstr(at, "..")); at++)
        if ((at == name || at[-1] == '/') && (!at[2] || at[2] == '/'))
            return true;
    return false;
}

/* An archive may be unpacked on Windows, where these lead elsewhere. */
static const char *windows_fault(const char *name)
{
    if (isalpha((unsigned char)name[0]) && name[1] == ':')
        return "a drive in its name";
    return member_has_backslash(name) ? "a backslash in its name" : NULL;
}

static const char *name_fault(const char *name)
{
    if (*name == '/')
        return "an absolute name";
    if (has_parent_part(name))
        return "\"..\" in its name";
    if (strlen(name) >= PATH_MAX)
        return "a name that is too long";
    return windows_fault(name) ? windows_fault(name) : name_deceit(name);
}

bool judge_member_name(struct inspection *inspection, const char *name)
{
    const char *fault = name_fault(name);
    if (fault)
        member_find(inspection, FINDING_PATH, name, fault);
    return !fault;
}

bool roster_add(struct inspection *inspection, struct roster *roster,
                const struct archive_member *member)
{
    if (!judge_member_name(inspection, member->name))
        return false;
    if (member->is_hard_link && name_fault(member->target)) {
        member_find(inspection, FINDING_PATH, member->name, "a hard link out of the archive");
        return false;
    }
    AUTO_FREE char *name = path_normal(member->name);
    if (!name || (!*name && !S_ISDIR(member->mode))) {
        inspection_find(inspection, FINDING_PATH, "a member in the place of the destination");
        return false;
    }
    *VECTOR_ADD(&roster->entries) = (struct roster_entry){
        xstrdup(name), member->is_hard_link ? path_normal(member->target) : NULL, member->mode
    };
    return true;
}

/* A slash sorts first, so that what lies under a name comes right after it. */
static int compare_names(const void *first, const void *second)
{
    const char *a = ((const struct roster_entry *)first)->name;
    const char *b = ((const struct roster_entry *)second)->name;
    for (; *a && *a == *b; a++)
        b++;
    return (*a == '/' ? 1 : (unsigned char)*a * 2) - (*b == '/' ? 1 : (unsigned char)*b * 2);
}

static void judge_neighbours(struct inspection *inspection, const struct roster_entry *before,
                             const struct roster_entry *entry)
{
    if (strcmp(before->name, entry->name) == 0) {
        if (!S_ISDIR(before->mode) || !S_ISDIR(entry->mode))
            member_find(inspection, FINDING_PATH, entry->name, "two members have this name");
    } else if (!S_ISDIR(before->mode) && path_within(entry->name, before->name)) {
        find_in_pair(inspection, FINDING_PATH, entry->name, "it is written through ", before->name);
    }
}

static const char *extension(const char *name)
{
    const char *dot = strrchr(path_name(name), '.');
    return dot ? dot : "";
}

/* A second name for a symlink starts from another folder, and one for a file can change what opens
 * it. */
static void judge_hard_link(struct inspection *inspection, const struct roster *roster,
                            const struct roster_entry *link)
{
    const struct roster_entry wanted = { .name = link->hard_target };
    const struct roster_entry *target = bsearch(
        &wanted, roster->entries.items, roster->entries.count, sizeof(wanted), compare_names);
    if (!target || !S_ISREG(target->mode))
        member_find(inspection, FINDING_PATH, link->name, "a hard link to no file of the archive");
    else if (*extension(link->name) &&
             strcasecmp(extension(link->name), extension(target->name)) != 0)
        member_find(inspection, FINDING_UNINSPECTED, link->name,
                    "a hard link to a file of another type");
}

void roster_judge(struct inspection *inspection, struct roster *roster)
{
    VECTOR_SORT(&roster->entries, compare_names);
    VECTOR_EACH (entry, &roster->entries) {
        if (entry > roster->entries.items)
            judge_neighbours(inspection, entry - 1, entry);
        if (entry->hard_target)
            judge_hard_link(inspection, roster, entry);
    }
}

void roster_free(struct roster *roster)
{
    VECTOR_EACH (entry, &roster->entries) {
        free(entry->name);
        free(entry->hard_target);
    }
    free(roster->entries.items);
}

static const char *special_kind(const struct archive_member *member)
{
    if (S_ISDIR(member->mode) || S_ISLNK(member->mode))
        return NULL;
    if (!S_ISREG(member->mode))
        return S_ISFIFO(member->mode) ? "a FIFO" : S_ISSOCK(member->mode) ? "a socket" : "a device";
    if (member->mode & (S_ISUID | S_ISGID))
        return member->mode & S_ISUID ? "setuid" : "setgid";
    return member->has_capabilities ? "file capabilities" : NULL;
}

void judge_member_type(struct inspection *inspection, const struct archive_member *member)
{
    const char *name = member->name, *target = member->target, *special = special_kind(member);
    if (special)
        member_find(inspection, FINDING_SPECIAL, name, special);
    if (S_ISREG(member->mode) && member->mode & 0111)
        member_find(inspection, FINDING_EXECUTABLE, name, "it has an execute bit");
    if (!target || member->is_hard_link)
        return;
    if (link_may_escape(name, target) || windows_fault(target) || name_deceit(target))
        find_in_pair(inspection, FINDING_PATH, name, "a link out of the archive, to ", target);
    else
        find_in_pair(inspection, FINDING_SYMLINK, name, "a link to ", target);
}
