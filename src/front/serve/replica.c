/* A server as one of several: what it must show before it takes work, and its cordon-peers. */
#include <errno.h>

#include "base/fd.h"
#include "base/formats/json_text.h"
#include "base/spawn.h"
#include "front/common/cli.h"
#include "front/serve/serve.h"
#include "helpers/peers/protocol.h"
#include "judges/verify/verify.h"
#include "supervisor/plan/reference.h"

#define DEFAULT_PEER_PORT 7421

static int read_key(struct serving *serving, const char *path, struct error *err)
{
    struct keys keys = { 0 };
    int result = keys_load(path, &serving->state, &keys, err);
    if (result == 0 && keys.all.count > 1)
        result = error_set(err, "%s has several keys; the replicas share one", path);
    if (result == 0)
        serving->peer_key = keys.all.items[0].digest;
    keys_free(&keys);
    VECTOR_EACH (key, &serving->keys.all)
        if (strcmp(key->digest.text, serving->peer_key.text) == 0)
            return error_set(err,
                             "the key in %s is a client's too, who could then pose as a "
                             "replica; make another",
                             path);
    return result;
}

int replica_configure(struct serving *serving, const struct strings *peers, const char *key_file,
                      struct error *err)
{
    if (!peers->count)
        return key_file ? error_set(err, "--peer-key-file is for a replica; add --peers") : 0;
    if (!key_file || !serving->key_files.count)
        return error_set(err, "replicas share their clients' keys, and one key of their own; add "
                              "--key-file and --peer-key-file");
    VECTOR_EACH (given, peers) {
        struct peer_source *added = VECTOR_ADD(&serving->peers);
        added->port = DEFAULT_PEER_PORT;
        if (!host_and_port(*given, strlen(*given), added->host, &added->port))
            return error_set(err, "--peers takes a name or an address, and not \"%.80s\"", *given);
    }
    serving_note_key_file(serving, key_file);
    return read_key(serving, key_file, err);
}

static int verify_template(const struct serving *serving, const char *template, struct error *err)
{
    AUTO_PLAN struct plan plan = { 0 };
    AUTO_IMAGE struct image image = { 0 };
    enum verdict verdict;
    if (plan_for_verify(serving, template, &plan, err) < 0 ||
        (strcmp(plan.image, IMAGE_HOST) != 0 &&
         image_open(&serving->state, plan.image, &image, err) < 0) ||
        verify_admit(&plan, image.root ? &image : NULL, &verdict, err) < 0)
        return error_context(err, "this replica takes no work%s%s", template ? ": --template " : "",
                             template ? template : "");
    say("verify says %s for the profile %s", verdict_name(verdict), plan.profile_name);
    return 0;
}

int replica_verify(const struct serving *serving, struct error *err)
{
    VECTOR_EACH (name, &serving->templates)
        if (verify_template(serving, *name, err) < 0)
            return -1;
    return verify_template(serving, NULL, err);
}

static int start_helper(const struct serving *serving, int http_fd, struct error *err)
{
    json_auto_t *settings = json_pack("{ss s[]}", "key", serving->peer_key.text, "peers");
    VECTOR_EACH (peer, &serving->peers)
        json_array_append_new(json_object_get(settings, "peers"),
                              json_pack("{ss si}", "host", peer->host, "port", peer->port));
    AUTO_BUFFER struct buffer text = { 0 };
    json_write_line(settings, &text);
    AUTO_CLOSE int file = memory_file("settings", text.data, text.size);
    if (file < 0)
        return error_errno(err, "write the settings of cordon-peers");
    return helper_spawn((const char *[]){ "cordon-peers", NULL }, NULL,
                        (const int[]){ -1, -1, STDERR_FILENO, http_fd, file }, 5, err);
}

int replica_join(const struct serving *serving, json_t *settings, struct error *err)
{
    int pair[2];
    replica_name name;
    if (message_pair(pair) < 0)
        return error_errno(err, "make a socket for cordon-peers");
    AUTO_CLOSE int ours = pair[0], helper = start_helper(serving, pair[1], err);
    close(pair[1]);
    if (helper < 0)
        return -1;
    if (message_receive(ours, &name, sizeof(name), NULL) != sizeof(name))
        return error_set(err, "this replica could not join the others");
    json_object_set_new(settings, "replica", json_integer(name));
    VECTOR_EACH (key, &serving->keys.all) {
        if (key->quota) {
            say("a key's number of sandboxes holds for each replica, and not for all together");
            break;
        }
    }
    return take_fd(&ours);
}
