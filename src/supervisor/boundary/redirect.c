/* One nftables chain in the job's own namespace sends every granted address and port to one
 * listener. Plain listeners would keep the job from binding those ports itself. */
#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "base/fd.h"
#include "base/netlink.h"
#include "supervisor/boundary/doors.h"

#define NAME "cordon"
#define DESTINATION_NAT_PRIORITY (-100)

struct expression {
    size_t element, data;
};

static void begin(struct netlink *netlink, uint16_t command, uint16_t flags)
{
    struct nfgenmsg header = { .nfgen_family = NFPROTO_IPV4 };
    netlink_begin(netlink, NFNL_SUBSYS_NFTABLES << 8 | command, NLM_F_CREATE | flags, &header,
                  sizeof(header));
}

static void mark_batch(struct netlink *netlink, uint16_t mark)
{
    struct nfgenmsg header = { .res_id = htons(NFNL_SUBSYS_NFTABLES) };
    netlink_begin(netlink, mark, 0, &header, sizeof(header));
}

static struct expression open_expression(struct netlink *netlink, const char *name)
{
    size_t element = netlink_open(netlink, NFTA_LIST_ELEM);
    netlink_add_text(netlink, NFTA_EXPR_NAME, name);
    return (struct expression){ element, netlink_open(netlink, NFTA_EXPR_DATA) };
}

static void close_expression(struct netlink *netlink, struct expression expression)
{
    netlink_close(netlink, expression.data);
    netlink_close(netlink, expression.element);
}

static void add_value(struct netlink *netlink, uint16_t type, const void *value, size_t size)
{
    size_t opened = netlink_open(netlink, type);
    netlink_add(netlink, NFTA_DATA_VALUE, value, size);
    netlink_close(netlink, opened);
}

static void match(struct netlink *netlink, uint32_t header, uint32_t offset, const void *value,
                  uint32_t size)
{
    struct expression load = open_expression(netlink, "payload");
    netlink_add_number(netlink, NFTA_PAYLOAD_DREG, NFT_REG_1);
    netlink_add_number(netlink, NFTA_PAYLOAD_BASE, header);
    netlink_add_number(netlink, NFTA_PAYLOAD_OFFSET, offset);
    netlink_add_number(netlink, NFTA_PAYLOAD_LEN, size);
    close_expression(netlink, load);
    struct expression compare = open_expression(netlink, "cmp");
    netlink_add_number(netlink, NFTA_CMP_SREG, NFT_REG_1);
    netlink_add_number(netlink, NFTA_CMP_OP, NFT_CMP_EQ);
    add_value(netlink, NFTA_CMP_DATA, value, size);
    close_expression(netlink, compare);
}

static void add_rule(struct netlink *netlink, const struct door *door, uint16_t listener)
{
    begin(netlink, NFT_MSG_NEWRULE, NLM_F_APPEND);
    netlink_add_text(netlink, NFTA_RULE_TABLE, NAME);
    netlink_add_text(netlink, NFTA_RULE_CHAIN, NAME);
    size_t list = netlink_open(netlink, NFTA_RULE_EXPRESSIONS);
    match(netlink, NFT_PAYLOAD_NETWORK_HEADER, 9, &(uint8_t){ IPPROTO_TCP }, 1);
    match(netlink, NFT_PAYLOAD_NETWORK_HEADER, 16, door->address + 12, door->is_range ? 2 : 4);
    match(netlink, NFT_PAYLOAD_TRANSPORT_HEADER, 2, &(uint16_t){ htons(door->port) }, 2);
    struct expression port = open_expression(netlink, "immediate");
    netlink_add_number(netlink, NFTA_IMMEDIATE_DREG, NFT_REG_1);
    add_value(netlink, NFTA_IMMEDIATE_DATA, &(uint16_t){ htons(listener) }, 2);
    close_expression(netlink, port);
    struct expression redirect = open_expression(netlink, "redir");
    netlink_add_number(netlink, NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1);
    close_expression(netlink, redirect);
    netlink_close(netlink, list);
}

static void add_chain(struct netlink *netlink)
{
    begin(netlink, NFT_MSG_NEWTABLE, NLM_F_ACK);
    netlink_add_text(netlink, NFTA_TABLE_NAME, NAME);
    begin(netlink, NFT_MSG_NEWCHAIN, 0);
    netlink_add_text(netlink, NFTA_CHAIN_TABLE, NAME);
    netlink_add_text(netlink, NFTA_CHAIN_NAME, NAME);
    netlink_add_text(netlink, NFTA_CHAIN_TYPE, "nat");
    size_t hook = netlink_open(netlink, NFTA_CHAIN_HOOK);
    netlink_add_number(netlink, NFTA_HOOK_HOOKNUM, NF_INET_LOCAL_OUT);
    netlink_add_number(netlink, NFTA_HOOK_PRIORITY, (uint32_t)DESTINATION_NAT_PRIORITY);
    netlink_close(netlink, hook);
}

/* A message that fails is answered whether or not it asked to be, and the batch is undone. */
int doors_redirect(const struct doors *doors, uint16_t listener)
{
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
    if (fd < 0)
        return -1;
    struct netlink netlink = { 0 };
    mark_batch(&netlink, NFNL_MSG_BATCH_BEGIN);
    add_chain(&netlink);
    for (size_t i = doors->opened; i < doors->all.count; i++)
        if (doors->all.items[i].is_v4)
            add_rule(&netlink, &doors->all.items[i], listener);
    mark_batch(&netlink, NFNL_MSG_BATCH_END);
    return netlink_send(&netlink, fd) < 0 || is_readable(fd) ? -1 : 0;
}
