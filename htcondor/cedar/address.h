/* Where a daemon listens: "<host:port?sock=name&...>" as ads have it, or "host[:port][?sock=name]" as a
 * configuration does. */
#pragma once

#include "htcondor/cedar/stream.h"

enum {
    CEDAR_DEFAULT_PORT = 9618
};

typedef struct CedarAddress {
    GPtrArray *endpoints;                 /* of GNetworkAddress, to be tried in order */
    char *host_name;                      /* for SSL: the alias, or else the host as given */
    char *shared_port_id;                 /* the daemon behind the port, or NULL */
    GStrv brokers;                        /* each "BROKER#ID", of which any can have it call back; or NULL */
    char *private_name;                   /* of a network within which it needs no broker; or NULL */
    struct CedarAddress *private_address; /* to use within that network; or NULL for the same */
} CedarAddress;

CedarAddress *cedar_address_parse(const char *text, uint16_t default_port, GError **error);
void cedar_address_free(CedarAddress *address);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CedarAddress, cedar_address_free)

/* NULL unless the socket is an Internet one. IPv4 addresses come unmapped. */
GInetAddress *cedar_peer_host(const CedarStream *stream);
GInetAddress *cedar_own_host(const CedarStream *stream);
bool cedar_peer_is_local(const CedarStream *stream);
