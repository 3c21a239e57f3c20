/* The findings and the budget of one file. */
#include <stdio.h>
#include <string.h>

#include "base/secrets/secrets.h"
#include "helpers/inspect/edit.h"

#define LONGEST_PLACE 120

void inspection_find(struct inspection *inspection, enum finding_kind kind, const char *format, ...)
{
    if (inspection_found(inspection, kind))
        return;
    FORMATTED(text, format);
    if (kind == FINDING_ACTIVE && construct_is_old(inspection, text))
        return;
    /* Masked first: a credential that has been cut short is no longer recognised. */
    AUTO_FREE char *where = secret_mask(buffer_text(&inspection->where));
    AUTO_FREE char *detail = secret_mask(text);
    size_t cut = strlen(where) > LONGEST_PLACE ? strlen(where) - LONGEST_PLACE : 0;
    inspection->reply.found |= 1U << kind;
    snprintf(inspection->reply.details[kind], FINDING_DETAIL, "%s%s%s", cut ? "..." : "",
             where + cut, detail);
}

bool inspection_found(const struct inspection *inspection, enum finding_kind kind)
{
    return inspection->reply.found & 1U << kind;
}

void inspection_progress(struct inspection *inspection, uint64_t bytes)
{
    inspection->unreported += bytes;
    if (inspection->unreported < HEARTBEAT_BYTES)
        return;
    inspection->unreported = 0;
    if (inspection->heartbeat)
        inspection->heartbeat();
}

bool inspection_affords(struct inspection *inspection, uint64_t bytes, uint64_t entries)
{
    if (bytes > inspection->budget.bytes)
        inspection_find(inspection, FINDING_BOMB, "it inflates past what is left of --max-size");
    else if (entries > inspection->budget.entries)
        inspection_find(inspection, FINDING_BOMB, "more entries than are left of --max-entries");
    else
        return true;
    return false;
}

bool inspection_spend(struct inspection *inspection, uint64_t bytes, uint64_t entries)
{
    if (!inspection_affords(inspection, bytes, entries))
        return false;
    inspection->budget.bytes -= bytes;
    inspection->budget.entries -= entries;
    inspection_progress(inspection, bytes + entries * 512);
    return true;
}
