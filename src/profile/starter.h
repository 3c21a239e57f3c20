/* How the starter profile begins each text that its author must replace. */
#pragma once

#define STARTER_MARK "EDIT: "
