/* The state folders of the commands that verify runs. */
#include "api/jobs.h"
#include "base/clock.h"
#include "base/formats/json_text.h"
#include "judges/verify/lab.h"

int lab_open_state(const struct lab *lab, const char *name, struct state *state)
{
    AUTO_FREE char *path = lab_path(lab, name);
    struct error err;
    setenv("CORDON_STATE", path, 1);
    return state_open(state, &err);
}

size_t lab_end_jobs(const struct state *state, uint64_t wait_ms)
{
    struct error err;
    json_auto_t *jobs = jobs_list(state, &err);
    for (uint64_t give_up = clock_steady_ms() + wait_ms;
         json_array_size(jobs) && clock_steady_ms() < give_up; sleep_ms(10)) {
        json_decref(jobs);
        jobs = jobs_list(state, &err);
    }
    for (size_t i = 0; i < json_array_size(jobs); i++)
        job_kill(state, json_field(json_array_get(jobs, i), "id"), &err);
    return json_array_size(jobs);
}
