/* The sockets in a job's network that lead to the broker. Failure is -1 with errno set. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>

int socket_for_resolver(void);
int socket_listening_at(const void *where, socklen_t size);
int socket_listening_v4(uint32_t address, uint16_t port);
