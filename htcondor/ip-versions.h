/* A schedd can claim only a slot that it shares an IP version with. */
#pragma once

#include "classad/ad.h"

/* Set in the ads of those that have an IPv6 address. No job or slot brings it along. */
#define HAS_IPV6 "HaggleHasIPv6"

typedef enum {
    IP_ONLY_4, /* also an address that says nothing */
    IP_ONLY_6,
    IP_BOTH,
    IP_VERSIONS_COUNT,
} IpVersions;

/* Of a daemon's address, as ads have it. */
IpVersions ip_versions_of(const char *address);

/* Puts the rule into the ad of a slot at that address, or of a job whose schedd is there. One with IPv4 alone
 * stays as it is, and only one with IPv6 alone gets a further requirement: that the other side has IPv6. */
void ip_versions_require(AdBuilder *ad, IpVersions versions);
