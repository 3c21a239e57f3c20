/* The dialer: makes the connections that the grants allow, and reads nothing of the job's. */
#include <nss.h>
#include <stdlib.h>

#include "base/spawn.h"
#include "helpers/dial/dialer.h"

int main(void)
{
    /* This machine's other name services are modules that were built for another C library. */
    if (getenv(BUNDLED_LIBC_VARIABLE) && __nss_configure_lookup("hosts", "files dns") < 0)
        return 2;
    return dialer_main();
}
