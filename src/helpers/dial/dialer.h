/* cordon-dial: resolves a granted name as the host does, judges the answer, and connects to that
 * very address. It trusts nothing that the broker asks. */
#pragma once

int dialer_main(void);
