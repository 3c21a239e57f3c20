#include "supervisor/network/registry.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "base/spawn.h"
#include "base/units.h"

static int ask(const struct rules *rules, const struct strings *variables, int cancel_fd,
               struct buffer *answer, struct error *err)
{
    json_auto_t *saved = rules_save(rules, false);
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(saved, &text);
    AUTO_CLOSE int request = memory_file("rules", text.data, text.size);
    int pair[2];
    if (request < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return error_errno(err, "start cordon-registry");
    AUTO_CLOSE int helper = helper_spawn(
        (const char *[]){ "cordon-registry", NULL }, (const char *const *)variables->items,
        (int[]){ request, -1, -1, pair[1] }, REGISTRY_SOCKET_FD + 1, err);
    close_fd(&pair[1]);
    struct pollfd waits[] = { { pair[0], POLLIN, 0 }, { cancel_fd, POLLIN, 0 } };
    bool answered = helper >= 0 && TEMP_FAILURE_RETRY(poll(waits, ARRAY_LEN(waits), -1)) > 0 &&
                    !waits[1].revents && read_all(pair[0], 256 * MIB, answer) == 0;
    close_fd(&pair[0]);
    if (helper < 0)
        return -1;
    if (process_wait(helper, -1) != 0 || !answered)
        return error_set(err, "looking up the registries did not finish");
    return 0;
}

static void take_provisions(const json_t *answer, struct provisions *provisions)
{
    json_add_texts(answer, "variables", &provisions->variables);
    const char *path;
    json_t *content;
    json_object_foreach (json_object_get(answer, "files"), path, content)
        base64_read(json_string_value(content), json_string_length(content),
                    provide_file(provisions, path));
    const char *authorities = json_field(answer, "trusted");
    if (authorities)
        buffer_add_text(&provisions->authorities, authorities);
}

int registries_look_up(struct rules *rules, const struct strings *variables,
                       struct provisions *provisions, const struct notifier *notifier,
                       int cancel_fd, struct error *err)
{
    AUTO_BUFFER struct buffer text = { 0 };
    if (ask(rules, variables, cancel_fd, &text, err) < 0)
        return -1;
    json_auto_t *answer = json_loadb(buffer_text(&text), text.size, 0, NULL);
    if (!answer)
        return error_set(err, "cordon-registry answered wrongly");
    explicit_bzero(text.data, text.size);
    AUTO_STRINGS struct strings notices = { 0 };
    json_add_texts(answer, "notices", &notices);
    VECTOR_EACH (notice, &notices)
        notify(notifier, "%s", *notice);
    if (json_field(answer, "error"))
        return error_set(err, "%s", json_field(answer, "error"));
    rules_free(rules);
    rules_from_json(answer, rules);
    take_provisions(answer, provisions);
    return 0;
}
