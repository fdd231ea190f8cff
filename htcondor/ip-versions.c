#include "htcondor/ip-versions.h"

#include <string.h>

/* An IPv6 endpoint is in brackets. */
static void note_endpoint(const char *endpoint, bool *has_4, bool *has_6)
{
    *has_4 |= g_ascii_isdigit(*endpoint);
    *has_6 |= *endpoint == '[';
}

/* Not by cedar_address_parse(), which would cost an allocation for each part of each slot's address. */
IpVersions ip_versions_of(const char *address)
{
    if (strchr(address, '[') == NULL)
        return IP_ONLY_4;
    bool has_4 = false, has_6 = false;
    note_endpoint(address + (*address == '<'), &has_4, &has_6);
    const char *list = strstr(address, "addrs=");
    for (const char *mark = list != NULL ? strchr(list, '=') : ""; *mark == '=' || *mark == '+';
         mark += 1 + strcspn(mark + 1, "+&;>"))
        note_endpoint(mark + 1, &has_4, &has_6);
    return !has_6 ? IP_ONLY_4 : has_4 ? IP_BOTH : IP_ONLY_6;
}

static void require_ipv6(AdBuilder *ad, const Name *name)
{
    const Expr *own = ad_builder_lookup(ad, name);
    if (own != NULL)
        ad_builder_take(
            ad, name,
            expr_new_binary(OP_AND, expr_parse_trusted("TARGET." HAS_IPV6 " =?= true"), expr_ref(own)));
}

void ip_versions_require(AdBuilder *ad, IpVersions versions)
{
    if (versions != IP_ONLY_4)
        ad_builder_set(ad, NAME(HAS_IPV6), value_boolean(true));
    if (versions == IP_ONLY_6) {
        require_ipv6(ad, NAME("Requirements"));
        require_ipv6(ad, NAME("NegotiatorRequirements"));
    }
}
