#include "config/builtins.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *const constants[][2] = {
    {"ActivityTimer", "(time() - EnteredCurrentActivity)"},
    {"ALLOW_CLIENT", "*"},
    {"AUTH_SSL_AUTOGENERATE_CERTFILE", "$(ETC)/hostcert.pem"},
    {"AUTH_SSL_AUTOGENERATE_KEYFILE", "$(ETC)/hostkey.pem"},
    {"BIN", "$(RELEASE_DIR)/bin"},
    {"COLLECTOR", "$(SBIN)/condor_collector"},
    {"COLLECTOR_ADDRESS_FILE", "$(LOG)/.collector_address"},
    {"COLLECTOR_HOST", "$(CONDOR_HOST)"},
    {"COLLECTOR_PORT", "9618"},
    {"CONDOR_VERSION", MACRO_LANGUAGE_VERSION},
    {"DAEMON_LIST", "MASTER"},
    {"DAEMON_SOCKET_DIR", "auto"},
    {"DETECTED_CORES", "$(DETECTED_CPUS)"},
    {"DETECTED_CPUS_LIMIT", "$(DETECTED_CPUS)"},
    {"DETECTED_PHYSICAL_CPUS", "$(DETECTED_CPUS)"},
    {"ETC", "$(LOCAL_DIR)"},
    {"EXECUTE", "$(LOCAL_DIR)/execute"},
    {"FILESYSTEM_DOMAIN", "$(FULL_HOSTNAME)"},
    {"HOUR", "3600"},
    {"IP_ADDRESS", "$(IPV4_ADDRESS:$(IPV6_ADDRESS))"},
    {"IP_ADDRESS_IS_V6", "$EVAL(\"$(IPV4_ADDRESS)\" == \"\")"},
    {"IsCollector", "false"},
    {"IsMaster", "false"},
    {"IsNegotiator", "true"},
    {"IsSchedd", "false"},
    {"IsShadow", "false"},
    {"IsStartd", "false"},
    {"IsStarter", "false"},
    {"IsTool", "false"},
    {"IsWindows", "false"},
    {"LIB", "$(RELEASE_DIR)/lib"},
    {"LIBEXEC", "$(RELEASE_DIR)/libexec"},
    {"LOCAL_DIR", "$(TILDE)"},
    {"LOCK", "$(LOG)"},
    {"LOG", "$(LOCAL_DIR)/log"},
    {"MINUTE", "60"},
    {"NEGOTIATOR", "$(SBIN)/condor_negotiator"},
    {"NETWORK_INTERFACE", "*"},
    {"OPSYS", "LINUX"},
    {"PRIVATE_NETWORK_NAME", "$(FULL_HOSTNAME)"},
    {"RELEASE_DIR", "/usr"},
    {"RUN", "$(LOCK)"},
    {"SBIN", "$(RELEASE_DIR)/sbin"},
    {"SEC_DEFAULT_AUTHENTICATION_METHODS", "FS,IDTOKENS,KERBEROS,SCITOKENS,SSL"},
    {"SEC_PASSWORD_DIRECTORY", "$(ETC)/passwords.d"},
    {"SEC_TOKEN_ISSUER_KEY", "POOL"},
    {"SEC_TOKEN_POOL_SIGNING_KEY_FILE", "$(SEC_PASSWORD_FILE)"},
    {"SEC_TOKEN_SYSTEM_DIRECTORY", "$(ETC)/tokens.d"},
    {"SHARED_PORT_DAEMON_AD_FILE", "$(LOCK)/shared_port_ad"},
    {"SHARED_PORT_PORT", "$(COLLECTOR_PORT)"},
    {"SPOOL", "$(LOCAL_DIR)/spool"},
    {"START", "True"},
    {"StateTimer", "(time() - EnteredCurrentState)"},
    {"SUBSYSTEM", "NEGOTIATOR"},
    {"TRUST_DOMAIN", "$(UID_DOMAIN)"},
    {"TRUST_DOMAIN_CAFILE", "$(ETC)/trust_domain_ca.pem"},
    {"UID_DOMAIN", "$(FULL_HOSTNAME)"},
    {"UNAME_OPSYS", "Linux"},
    {"USE_SHARED_PORT", "true"},
};

/* As written: expanding here would hide a cycle of references from the expansion that asks. */
static const char *setting(const Macros *macros, const char *name)
{
    const Macro *macro = macros_lookup(macros, name);
    return macro != NULL && *macro->value != '\0' ? macro->value : NULL;
}

static gpointer resolve_own_name(G_GNUC_UNUSED gpointer unused)
{
    const char *name = g_get_host_name();
    struct addrinfo *found = NULL;
    if (strchr(name, '.') != NULL ||
        getaddrinfo(name, NULL, &(struct addrinfo){.ai_flags = AI_CANONNAME}, &found) != 0)
        return g_strdup(name);
    char *canonical = g_strdup(found->ai_canonname);
    freeaddrinfo(found);
    return canonical;
}

static char *full_hostname(const Macros *macros)
{
    static GOnce resolved = G_ONCE_INIT;
    const char *name = setting(macros, "NETWORK_HOSTNAME");
    if (name == NULL)
        name = g_once(&resolved, resolve_own_name, NULL);
    const char *domain = strpbrk(name, ".$") ? NULL : setting(macros, "DEFAULT_DOMAIN_NAME");
    return g_strjoin(".", name, domain, NULL);
}

static char *hostname(const Macros *macros)
{
    const char *name = setting(macros, "NETWORK_HOSTNAME");
    if (name == NULL)
        name = g_get_host_name();
    return g_strndup(name, strcspn(name, "."));
}

static bool interface_is_chosen(char **patterns, const char *interface, const char *address)
{
    for (char **pattern = patterns; *pattern != NULL; pattern++)
        if (g_pattern_match_simple(*pattern, interface) || g_pattern_match_simple(*pattern, address))
            return true;
    return false;
}

/* An address that NETWORK_INTERFACE allows: the loopback's only if there is no other. */
static char *own_address(const Macros *macros, int family)
{
    const char *choice = setting(macros, "NETWORK_INTERFACE");
    if (choice != NULL && g_hostname_is_ip_address(choice))
        return (strchr(choice, ':') != NULL) == (family == AF_INET6) ? g_strdup(choice) : NULL;
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) != 0)
        return NULL;
    g_auto(GStrv) patterns = macro_split_list(choice == NULL || strchr(choice, '$') ? "*" : choice);
    char *best = NULL;
    for (const struct ifaddrs *each = interfaces; each != NULL; each = each->ifa_next) {
        char text[NI_MAXHOST];
        socklen_t size = family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
        if (each->ifa_addr == NULL || each->ifa_addr->sa_family != family || !(each->ifa_flags & IFF_UP) ||
            getnameinfo(each->ifa_addr, size, text, sizeof text, NULL, 0, NI_NUMERICHOST) != 0 ||
            strchr(text, '%') != NULL || !interface_is_chosen(patterns, each->ifa_name, text))
            continue;
        g_free(best);
        best = g_strdup(text);
        if (!(each->ifa_flags & IFF_LOOPBACK))
            break;
    }
    freeifaddrs(interfaces);
    return best;
}

static char *condor_home(void)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char buffer[4096];
    getpwnam_r("condor", &entry, buffer, sizeof buffer, &found);
    return found ? g_strdup(found->pw_dir) : NULL;
}

static char *architecture(bool capitals)
{
    struct utsname system = {0};
    uname(&system);
    return capitals && strcmp(system.machine, "x86_64") == 0 ? g_strdup("X86_64") : g_strdup(system.machine);
}

static char *detect(const Macros *macros, const char *name)
{
    if (macro_name_equal(name, "FULL_HOSTNAME"))
        return full_hostname(macros);
    if (macro_name_equal(name, "HOSTNAME"))
        return hostname(macros);
    if (macro_name_equal(name, "IPV4_ADDRESS"))
        return own_address(macros, AF_INET);
    if (macro_name_equal(name, "IPV6_ADDRESS"))
        return own_address(macros, AF_INET6);
    if (macro_name_equal(name, "TILDE"))
        return condor_home();
    if (macro_name_equal(name, "ARCH") || macro_name_equal(name, "UNAME_ARCH"))
        return architecture(macro_name_equal(name, "ARCH"));
    if (macro_name_equal(name, "USERNAME"))
        return g_strdup(g_get_user_name());
    if (macro_name_equal(name, "CondorIsAdmin"))
        return g_strdup(getuid() == 0 ? "true" : "false");
    if (macro_name_equal(name, "DETECTED_CPUS"))
        return g_strdup_printf("%u", g_get_num_processors());
    if (macro_name_equal(name, "DETECTED_MEMORY"))
        return g_strdup_printf("%ld", sysconf(_SC_PHYS_PAGES) / ((1 << 20) / sysconf(_SC_PAGESIZE)));
    if (macro_name_equal(name, "PID"))
        return g_strdup_printf("%d", getpid());
    if (macro_name_equal(name, "PPID"))
        return g_strdup_printf("%d", getppid());
    if (macro_name_equal(name, "REAL_UID"))
        return g_strdup_printf("%u", getuid());
    if (macro_name_equal(name, "REAL_GID"))
        return g_strdup_printf("%u", getgid());
    return NULL;
}

const char *builtin_macro(const Macros *macros, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
        if (macro_name_equal(constants[i][0], name))
            return constants[i][1];
    g_autofree char *detected = detect(macros, name);
    return g_intern_string(detected);
}
