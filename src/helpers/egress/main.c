/* The broker: reads the job's DNS, TLS and HTTP, and can open nothing. */
#include "helpers/egress/broker.h"

int main(void)
{
    return broker_main();
}
