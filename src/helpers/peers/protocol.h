/* What cordon-peers and cordon-http say to each other. The first holds the replicas' key and knows
 * their addresses. The second knows a replica only by its name, so it cannot choose where a
 * connection goes, whatever a client makes it do. */
#pragma once

#include <stdint.h>

/* The helper's descriptors. The second is a file of JSON: {"key", "peers": [{"host", "port"}]} */
#define PEERS_HTTP_FD 3
#define PEERS_SETTINGS_FD 4

#define MOST_REPLICAS 1024

/* The helper first sends this replica's name, once the others know of it. It is never 0. From then
 * on it sends the name of each replica that has connected, with the connection. */
typedef uint32_t replica_name;

/* cordon-http sends a name, with a socket for the answer. For 0 the answer is a struct peer_list.
 * For any other it is a uint32_t of these, and with the first comes the connection. */
enum peer_state {
    PEER_GONE, /* or there never was one of that name */
    PEER_SILENT,
    PEER_ANSWERS,
};

/* The others. Only `count` of the names are sent. */
struct peer_list {
    uint32_t silent, count;
    replica_name names[MOST_REPLICAS];
};
