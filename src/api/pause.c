#include "api/pause.h"

#include <errno.h>

#include "base/fd.h"
#include "base/formats/json_text.h"

bool pause_is_on(const struct state *state)
{
    return faccessat(state->fd, PAUSE_FILE, F_OK, 0) == 0 || errno != ENOENT;
}

json_t *pause_read(const struct state *state)
{
    if (!pause_is_on(state))
        return NULL;
    json_t *facts = json_read_file(state->fd, PAUSE_FILE);
    return facts ? facts : json_object();
}

int pause_refuse(const struct state *state, const char *what, struct error *err)
{
    json_auto_t *facts = pause_read(state);
    const char *by = json_field(facts, "by"), *why = json_field(facts, "why");
    if (!facts)
        return 0;
    error_set(err, "refused %s, as %.80s has paused cordon%s%.200s%s", what, by ? by : "somebody",
              why ? " (" : "", why ? why : "", why ? ")" : "");
    return error_classify(err, ERROR_PAUSED, REMEDY_RESUME, NULL);
}
