#include "base/fd.h"
#include "supervisor/gate/gate.h"
#include "supervisor/gate/inspector.h"

/* The inspector reads the file while it is hashed here. */
int gate_judge_file(const struct gate_order *order, struct gate_result *result, struct error *err)
{
    const struct output_rules *rules = order->rules;
    struct stat status;
    AUTO_CLOSE int readable = open(fd_path(order->source_fd).text, O_RDONLY | O_CLOEXEC);
    if (readable < 0 || fstat(readable, &status) < 0)
        return error_errno(err, "read the copy of %s", order->only);
    struct output *output = VECTOR_ADD(&result->outputs);
    *output = (struct output){ .path = xstrdup(order->only),
                               .mode = S_IFREG | 0644,
                               .size = (uint64_t)status.st_size };
    gate_admit(order, result, output);
    struct inspector inspector;
    struct budget budget = { rules->max_size - result->bytes, rules->max_entries - result->entries,
                             rules->max_size, (uint32_t)rules->max_depth };
    inspector_prepare(&inspector, rules, budget, order->destination_fd, order->cancel_fd);
    inspector_submit(&inspector, (struct inspection_order){
                                     output, REQUEST_INSPECT, { take_fd(&readable), -1 } });
    output->hashed = digest_of_file(order->source_fd, &output->digest) == 0;
    if (!output->hashed)
        error_errno(err, "read the copy of %s", order->only);
    inspector_await(&inspector);
    inspector_stop(&inspector);
    if (output->failure)
        return error_set(err, "the inspection of %s was interrupted", order->only);
    if (output->hashed && !output_obstacle(output))
        output->verdict = OUTPUT_RELEASED;
    return output->hashed ? 0 : -1;
}
