#include "profile/unbuilt.h"

#include <string.h>

#include "profile/draft.h"

#define NOT_BUILT "is not supported by this version of cordon"

int refuse_unbuilt(const struct plan *plan, struct error *err)
{
    if (strcmp(plan->image, "host") != 0)
        return error_refuse(err,
                            "image %s " NOT_BUILT "; use --image host, and add toolchains with "
                            "--mount",
                            plan->image);
    return 0;
}
