/* In cordon-gate, a PDF is sent on to cordon-gate-full as an archive is. */
#include "gate/inspect/inspect.h"

void inspect_with_qpdf(struct inspection *inspection, const struct subject *subject)
{
    inspect_with_libarchive(inspection, subject);
}
