/* This machine's place in the pool's network, read and checked once. Any thread may use it. */
#pragma once

#include "config/config.h"

#include <gio/gio.h>

/* Each pointer may be NULL. */
typedef struct {
    char *host;            /* its IP address */
    char *alias;           /* the name that SSL clients look for in its certificate */
    char *forwarding_host; /* whose ports lead to the same ports here */
    char *private_name;    /* of the private network that it is in */
    char *private_host;    /* its address there */
    bool binds_everywhere;
    uint16_t low_port, high_port; /* to listen on; 0 for any */
    char *shared_port_ad;         /* the file with the shared port's address, if that is to be used */
    char *socket_folder;          /* of the daemons behind the shared port */
    bool is_tool;
    bool assumes_firewall; /* that nothing can connect to a port of its own */
} Network;

Network *network_new(const Config *config, bool is_tool, GError **error);
void network_free(Network *network);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Network, network_free)
