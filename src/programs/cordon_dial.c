/* The dialer: makes the connections that the grants allow, and reads nothing of the job's. */
#include "egress/dialer/dialer.h"

int main(void)
{
    return dialer_main();
}
