/* What the files of the archive inspection share. */
#pragma once

#include "helpers/archive/reader.h"
#include "helpers/inspect/inspect.h"

/* archive_claim.c, which both inspectors have */

struct archive_source subject_source(const struct subject *subject);
/* A bit for each archive_kind that the subject is, by content or else by name. */
unsigned subject_archive_kinds(const struct subject *subject);

/* archive_members.c: what names, types and modes give */

struct roster_entry {
    char *name;        /* normal */
    char *hard_target; /* normal, or NULL */
    mode_t mode;
};

/* The members of one archive so far. */
struct roster {
    VECTOR(struct roster_entry) entries;
};

/* Adds the finding "NAME: WHAT". */
void member_find(struct inspection *inspection, enum finding_kind kind, const char *name,
                 const char *what);
/* False, with a finding, if the name is not one of a file inside the archive's own folder. */
bool judge_member_name(struct inspection *inspection, const char *name);
/* The same answer for a member and what it is a hard link to. If it is true, the member is the
 * roster's last entry. */
bool roster_add(struct inspection *inspection, struct roster *roster,
                const struct archive_member *member);
/* Finds what only members together show. */
void roster_judge(struct inspection *inspection, struct roster *roster);
void roster_free(struct roster *roster);
void judge_member_type(struct inspection *inspection, const struct archive_member *member);

/* archive_walk.c */

struct member_visitor {
    /* Gets each member that has a sound name, which is then normal. False ends the walk. */
    bool (*visit)(struct inspection *inspection, const struct member_visitor *visitor,
                  const struct archive_member *member, member_reader *read, void *context);
    bool sees_leftovers; /* bytes that belong to no member */
    int fd;
};

/* Charges the budget, and finds damage and bad names. */
void walk_archive(struct inspection *inspection, const struct subject *subject,
                  enum archive_kind kind, const struct member_visitor *visitor);
