#include "profile/unbuilt.h"

#include <string.h>

#include "profile/draft.h"

#define NOT_BUILT "is not supported by this version of cordon"

static const struct {
    const char *kind, *what, *instead;
} unbuilt_grants[] = {
    { "network", "network access (network, --allow-host, --allow-private, --allow-registry)",
      "fetch what the job needs first, and give it with --in" },
    { "secret", "brokering a secret (secrets, --secret)",
      "do the step that needs it outside the job" },
    { "ca", "adding an authority (ca, --ca)", "drop it, since the job has no network" },
};

int refuse_unbuilt(const struct plan *plan, struct error *err)
{
    VECTOR_EACH (grant, &plan->grants)
        for (size_t i = 0; i < ARRAY_LEN(unbuilt_grants); i++)
            if (strcmp(grant->kind, unbuilt_grants[i].kind) == 0)
                return error_refuse(err, "cannot grant %s: %s " NOT_BUILT "; %s", grant->what,
                                    unbuilt_grants[i].what, unbuilt_grants[i].instead);
    if (strcmp(plan->isolation, "native") != 0)
        return error_refuse(err,
                            "isolation %s " NOT_BUILT "; if a shared kernel will do, use "
                            "--isolation native",
                            plan->isolation);
    if (strcmp(plan->image, "host") != 0)
        return error_refuse(err,
                            "image %s " NOT_BUILT "; use --image host, and add toolchains with "
                            "--mount",
                            plan->image);
    return 0;
}
