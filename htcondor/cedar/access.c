#include "htcondor/cedar/access.h"

#include <netdb.h>
#include <string.h>

void peer_clear(CedarPeer *peer)
{
    g_clear_pointer(&peer->user, g_free);
    g_clear_object(&peer->host);
}

void peer_copy_identity(CedarPeer *to, const CedarPeer *from)
{
    GInetAddress *host = to->host;
    *to = *from;
    to->user = g_strdup(from->user);
    to->host = host;
}

const char *peer_user(const CedarPeer *peer)
{
    return peer->user != NULL ? peer->user : UNAUTHENTICATED_USER;
}

char *peer_describe(const CedarPeer *peer)
{
    g_autofree char *host = peer->host != NULL ? g_inet_address_to_string(peer->host) : NULL;
    return g_strdup_printf("%s from %s", peer_user(peer), host != NULL ? host : "this machine");
}

static bool wildcard_matches(const char *pattern, const char *text)
{
    g_autofree char *lower_pattern = g_ascii_strdown(pattern, -1), *lower_text = g_ascii_strdown(text, -1);
    return g_pattern_match_simple(lower_pattern, lower_text);
}

/* HTCondor has had two names for the pool's own identity, so an entry that names one stands for both. */
static bool user_matches(const Security *security, const char *pattern, const char *user)
{
    const char *twin = !security->pool_users_are_equivalent             ? NULL
                       : strcasestr(pattern, "condor@") == pattern      ? "condor_pool"
                       : strcasestr(pattern, "condor_pool@") == pattern ? "condor"
                                                                        : NULL;
    g_autofree char *alias = twin != NULL ? g_strconcat(twin, strchr(pattern, '@'), NULL) : NULL;
    return wildcard_matches(pattern, user) || (alias != NULL && wildcard_matches(alias, user));
}

/* ADDRESS, ADDRESS/BITS or ADDRESS/MASK, with or without brackets. False if the text is none of them. */
static bool read_network(const char *text, GInetAddress *host, bool *contains)
{
    g_autofree char *bare = g_strstrip(g_strdelimit(g_strdup(text), "[]", ' '));
    g_auto(GStrv) parts = g_strsplit(bare, "/", 2);
    g_autoptr(GInetAddress) base = *parts ? g_inet_address_new_from_string(g_strstrip(parts[0])) : NULL;
    if (base == NULL)
        return false;
    size_t size = g_inet_address_get_native_size(base);
    guint64 bits = 8 * size;
    if (parts[1] != NULL && !g_ascii_string_to_unsigned(parts[1], 10, 0, 8 * size, &bits, NULL)) {
        g_autoptr(GInetAddress) mask = g_inet_address_new_from_string(parts[1]);
        if (mask == NULL || g_inet_address_get_native_size(mask) != size)
            return false;
        bits = 0;
        for (size_t i = 0; i < size; i++)
            bits += (guint64)__builtin_popcount(g_inet_address_to_bytes(mask)[i]);
    }
    *contains = host != NULL && g_inet_address_get_native_size(host) == size;
    for (guint64 bit = 0; *contains && bit < bits; bit++) {
        unsigned difference = g_inet_address_to_bytes(base)[bit / 8] ^ g_inet_address_to_bytes(host)[bit / 8];
        *contains = (difference & 0x80U >> bit % 8) == 0;
    }
    return true;
}

static bool name_resolves_to(const char *name, GInetAddress *host)
{
    g_autoptr(GResolver) resolver = g_resolver_get_default();
    GList *addresses = g_resolver_lookup_by_name(resolver, name, NULL, NULL);
    bool found = false;
    for (const GList *address = addresses; address != NULL; address = address->next)
        found = found || g_inet_address_equal(address->data, host);
    g_resolver_free_addresses(addresses);
    return found;
}

typedef struct {
    const Security *security;
    const CedarPeer *peer;
    char *address;
    char *host_name;
    bool looked_up;
} AccessCheck;

/* Whoever owns an address chooses its reverse name, so the name has to lead back to the address. */
static const char *host_name(AccessCheck *check)
{
    if (!check->looked_up && check->security->use_dns && check->peer->host != NULL) {
        g_autoptr(GResolver) resolver = g_resolver_get_default();
        check->host_name = g_resolver_lookup_by_address(resolver, check->peer->host, NULL, NULL);
        if (check->host_name != NULL && !name_resolves_to(check->host_name, check->peer->host))
            g_clear_pointer(&check->host_name, g_free);
    }
    check->looked_up = true;
    return check->host_name != NULL ? check->host_name : check->address;
}

static bool host_matches(AccessCheck *check, const char *pattern)
{
    bool contains = false;
    if (g_str_equal(pattern, "*"))
        return true;
    if (read_network(pattern, check->peer->host, &contains) || check->peer->host == NULL)
        return contains;
    if (strchr(pattern, '*') != NULL) {
        bool numeric = strchr(pattern, ':') != NULL || pattern[strspn(pattern, "0123456789.*")] == '\0';
        return wildcard_matches(pattern, numeric ? check->address : host_name(check));
    }
    /* $(COLLECTOR_HOST) brings a port. */
    g_autofree char *name = g_strndup(pattern, strcspn(pattern, ":?"));
    if (read_network(name, check->peer->host, &contains))
        return contains;
    return check->security->use_dns && name_resolves_to(name, check->peer->host);
}

static bool in_netgroup(AccessCheck *check, const char *group)
{
    static GMutex lock;
    g_auto(GStrv) user = g_strsplit(peer_user(check->peer), "@", 2);
    const char *host = host_name(check);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    return user[0] != NULL && innetgr(group, host, user[0], user[1] != NULL ? user[1] : "") != 0;
}

/* USER@DOMAIN/HOST, either half alone, or +NETGROUP. */
static bool entry_matches(AccessCheck *check, const char *entry)
{
    if (entry[0] == '+')
        return in_netgroup(check, entry + 1);
    const char *user = peer_user(check->peer), *slash = strchr(entry, '/');
    bool contains = false;
    if (read_network(entry, check->peer->host, &contains))
        return contains;
    if (slash == NULL)
        return strchr(entry, '@') != NULL ? user_matches(check->security, entry, user)
                                          : host_matches(check, entry);
    g_autofree char *pattern = g_strndup(entry, (size_t)(slash - entry));
    return user_matches(check->security, pattern, user) && host_matches(check, slash + 1);
}

static bool list_matches(AccessCheck *check, GStrv list)
{
    for (char **entry = list; entry != NULL && *entry != NULL; entry++)
        if (entry_matches(check, *entry))
            return true;
    return false;
}

static bool level_allows(AccessCheck *check, AccessLevel level)
{
    const LevelPolicy *policy = &check->security->levels[level];
    if (list_matches(check, policy->deny))
        return false;
    if (list_matches(check, policy->allow))
        return true;
    for (AccessLevel wider = 0; wider < LEVEL_COUNT; wider++)
        if (level_implied(wider) == level && level_allows(check, wider))
            return true;
    return false;
}

bool access_allows(const Security *security, AccessLevel level, const CedarPeer *peer)
{
    AccessCheck check = {.security = security, .peer = peer};
    check.address = peer->host != NULL ? g_inet_address_to_string(peer->host) : g_strdup("");
    bool allowed = (peer->barred & 1U << level) == 0 && level_allows(&check, level);
    g_free(check.address);
    g_free(check.host_name);
    return allowed;
}
