#include "supervisor/plan/publish.h"

#include <ctype.h>
#include <string.h>

#include "base/host/address.h"
#include "supervisor/plan/draft.h"
#include "supervisor/plan/fields.h"

#define MOST_PORTS 64

bool port_parse(const char *text, size_t size, uint16_t *port)
{
    unsigned number = 0;
    for (size_t i = 0; i < size; i++)
        if (!isdigit((unsigned char)text[i]) ||
            (number = number * 10 + (unsigned)(text[i] - '0')) > UINT16_MAX)
            return false;
    *port = (uint16_t)number;
    return number != 0;
}

static int draft_publish(struct plan *plan, struct published_port ports, const char *why,
                         struct error *err)
{
    VECTOR_EACH (earlier, &plan->network.published) {
        if (earlier->host_port != ports.host_port)
            continue;
        if (earlier->port == ports.port)
            return 0;
        return error_set(err,
                         "127.0.0.1:%u cannot show both port %u and port %u; give each its own",
                         ports.host_port, earlier->port, ports.port);
    }
    if (plan->network.published.count == MOST_PORTS)
        return error_set(err, "a job publishes at most %d ports", MOST_PORTS);
    *VECTOR_ADD(&plan->network.published) = ports;
    AUTO_FREE char *what = xformat("%u at 127.0.0.1:%u", ports.port, ports.host_port);
    draft_list(plan, "publish", what, why);
    return 0;
}

int draft_publish_word(struct plan *plan, const char *word, const char *why, struct error *err)
{
    struct published_port ports;
    size_t first = strcspn(word, ":");
    const char *last = word[first] ? word + first + 1 : word;
    if (!port_parse(word, first, &ports.host_port) || !port_parse(last, strlen(last), &ports.port))
        return error_set(
            err,
            "\"%.80s\" is no port; write PORT or HOST_PORT:PORT, each from 1 to 65535. It is "
            "always TCP, on 127.0.0.1",
            word);
    return draft_publish(plan, ports, why, err);
}

static int read_entry(void *plan, const struct node *item, struct error *err)
{
    static const char *const keys[] = { "port", "host_port", "why", NULL };
    static const struct limit_kind port_kind = { "port", NULL, UNIT_COUNT, 1, UINT16_MAX },
                                   host_kind = { "host_port", NULL, UNIT_COUNT, 1, UINT16_MAX };
    if (item->type != NODE_MAP)
        return node_check_text(item, "a port", err) < 0
                   ? -1
                   : located(draft_publish_word(plan, item->text, NULL, err), item, err);
    uint64_t port = 0, host_port = 0;
    const char *why = NULL;
    if (fields_check(item, "a published port", keys, err) < 0 ||
        field_amount(item, &port_kind, &port, err) < 0 ||
        field_amount(item, &host_kind, &host_port, err) < 0 ||
        field_text(item, "why", &why, err) < 0)
        return -1;
    if (!port)
        return error_at(err, item->at, "this entry needs a \"port\"");
    struct published_port ports = { (uint16_t)(host_port ? host_port : port), (uint16_t)port };
    return located(draft_publish(plan, ports, why, err), item, err);
}

int publish_read(const struct node *root, struct plan *plan, struct error *err)
{
    return field_each(root, "publish", read_entry, plan, err);
}

static bool is_loopback(const char *host)
{
    struct address address;
    return strcmp(host, "localhost") == 0 ||
           (address_parse(host, &address) && address_is_loopback(&address));
}

/* In the job, a granted port of localhost leads to the host, so a connection would go in a circle.
 */
int publish_settle(const struct plan *plan, struct error *err)
{
    VECTOR_EACH (ports, &plan->network.published) {
        VECTOR_EACH (grant, &plan->network.grants) {
            if (!grant->host || !network_grant_covers(grant, grant->host, ports->port))
                continue;
            if (is_loopback(grant->host) || strcmp(plan->isolation, "gvisor") == 0)
                return error_refuse(
                    err,
                    "the job's port %u cannot be published, as it leads to the granted host %s; "
                    "have the job listen on another",
                    ports->port, grant->host);
        }
    }
    return 0;
}

int publish_refuse(const struct plan *plan, const char *command, struct error *err)
{
    if (!plan->network.published.count)
        return 0;
    return error_refuse(
        err,
        "cordon %s runs many jobs, which cannot share 127.0.0.1:%u; publish a port with cordon run "
        "or cordon session start",
        command, plan->network.published.items[0].host_port);
}
