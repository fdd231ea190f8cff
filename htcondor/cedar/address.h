/* Where a daemon listens: "<host:port?sock=name&...>" as ads have it, or "host[:port][?sock=name]" as a
 * configuration does. */
#pragma once

#include "htcondor/cedar/stream.h"

enum {
    CEDAR_DEFAULT_PORT = 9618
};

typedef struct {
    GPtrArray *endpoints; /* of GNetworkAddress, to be tried in order */
    char *shared_port_id; /* the daemon behind the port, or NULL */
    bool brokered;        /* it expects to be reached through a connection broker */
} CedarAddress;

CedarAddress *cedar_address_parse(const char *text, uint16_t default_port, GError **error);
void cedar_address_free(CedarAddress *address);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CedarAddress, cedar_address_free)

/* A stream to the daemon itself, past any shared port. */
CedarStream *cedar_address_connect(const CedarAddress *address, double timeout, GError **error);

/* NULL unless the socket is an Internet one. IPv4 addresses come unmapped. */
GInetAddress *cedar_peer_host(const CedarStream *stream);
bool cedar_peer_is_local(const CedarStream *stream);
