/* The inspector. It is built twice: cordon-gate starts quickly, and cordon-gate-full has the
 * libraries for archives and PDF. */
#include "helpers/inspect/serve.h"

int main(void)
{
    return inspector_main();
}
