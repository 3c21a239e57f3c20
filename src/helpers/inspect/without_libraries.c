/* cordon-gate starts in a millisecond because it lacks libarchive and qpdf. */
#include "helpers/inspect/inspect.h"

void inspect_with_libarchive(struct inspection *inspection, const struct subject *subject)
{
    (void)subject;
    inspection->reply.kind = REPLY_NEEDS_LIBRARIES;
}

void unpack_with_libarchive(struct inspection *inspection, const struct subject *subject,
                            int pipe_fd)
{
    (void)pipe_fd;
    inspect_with_libarchive(inspection, subject);
}

void inspect_with_qpdf(struct inspection *inspection, const struct subject *subject)
{
    inspect_with_libarchive(inspection, subject);
}

void inspect_git_object(struct inspection *inspection, const struct subject *subject)
{
    inspect_with_libarchive(inspection, subject);
}
