/* What a profile or a flag can ask for that this version cannot give. It is refused, never ignored.
 */
#pragma once

#include "profile/plan.h"

int refuse_unbuilt(const struct plan *plan, struct error *err);
