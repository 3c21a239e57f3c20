/* The broker: reads the job's DNS, TLS and HTTP, and can open nothing. */
#include "egress/broker/broker.h"

int main(void)
{
    return broker_main();
}
