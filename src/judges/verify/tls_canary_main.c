/* verify's HTTPS server and client, between which a probe carries one request. */
#include "judges/verify/tls_canary.h"

int main(void)
{
    return tls_canary_main();
}
