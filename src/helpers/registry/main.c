/* cordon-registry. It reads the settings of the caller's package clients, and ends before the job
 * starts. supervisor/network/registry.h has what it is given and what it answers. */
#include <string.h>

#include "base/fd.h"
#include "base/formats/base64.h"
#include "base/formats/json_text.h"
#include "helpers/registry/lookup.h"

static const struct {
    const char *name;
    int (*look_up)(const struct lookup *lookup, struct error *err);
} clients[] = {
    { "npm", npm_look_up }, { "pip", pip_look_up }, { "cargo", cargo_look_up },
    { "go", go_look_up },   { "apt", apt_look_up },
};

static int look_up(const struct lookup *lookup, struct error *err)
{
    const char *name = lookup->grant->registry;
    for (size_t i = 0; i < ARRAY_LEN(clients); i++)
        if (strcmp(name, clients[i].name) == 0 && clients[i].look_up(lookup, err) < 0)
            return error_context(err, "registry %s", name);
    if (lookup->rules->all.count > lookup->first_rule)
        return 0;
    return error_set(err,
                     "your %s names no registry that is reached by HTTP or HTTPS; configure one, "
                     "or drop the grant",
                     name);
}

static void keep_notice(void *notices, const struct event *event)
{
    json_array_append_new(notices, json_text(event->text));
}

static json_t *describe(const struct rules *rules, const struct provisions *provisions)
{
    json_t *answer = rules_save(rules, true), *files = json_object();
    VECTOR_EACH (file, &provisions->files) {
        AUTO_FREE char *coded = base64_text(buffer_text(&file->content), file->content.size);
        json_object_set_new(files, file->path, json_string(coded));
    }
    json_object_set_new(answer, "files", files);
    json_object_set_new(answer, "variables", json_texts(&provisions->variables));
    json_object_set_new(answer, "trusted", json_text(provisions->authorities.data));
    return answer;
}

int main(void)
{
    static struct rules given, found;
    static struct provisions provisions;
    if (!rules_load(dup(STDIN_FILENO), &given))
        return 2;
    json_t *notices = json_array();
    const struct notifier notifier = { keep_notice, notices };
    struct error err;
    int result = 0;
    VECTOR_EACH (rule, &given.all) {
        const struct lookup lookup = { &rule->grant, &found,    found.all.count,
                                       &provisions,  &notifier, REGISTRY_SOCKET_FD };
        if (!rule->grant.registry)
            *VECTOR_ADD(&found.all) = *rule;
        else if ((result = look_up(&lookup, &err)) < 0)
            break;
    }
    json_auto_t *answer = result < 0 ? json_pack("{so}", "error", json_text(err.text))
                                     : describe(&found, &provisions);
    json_object_set_new(answer, "notices", notices);
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(answer, &text);
    return write_all(REGISTRY_SOCKET_FD, text.data, text.size) < 0;
}
