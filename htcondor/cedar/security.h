/* A pool's SEC_*, ALLOW_* and DENY_* settings, read and checked once. Any thread may use them. */
#pragma once

#include "config/config.h"
#include "htcondor/cedar/kerberos-settings.h"
#include "htcondor/cedar/network.h"
#include "htcondor/cedar/tls.h"

#include <gio/gio.h>

typedef enum {
    LEVEL_READ,
    LEVEL_WRITE,
    LEVEL_NEGOTIATOR,
    LEVEL_ADMINISTRATOR,
    LEVEL_DAEMON,
    LEVEL_ADVERTISE_SCHEDD,
    LEVEL_CLIENT, /* what Haggle asks of the daemons that it calls */
    LEVEL_COUNT,
} AccessLevel;

typedef enum {
    NEED_NEVER,
    NEED_OPTIONAL,
    NEED_PREFERRED,
    NEED_REQUIRED,
} SecurityNeed;

/* In seconds. */
typedef struct {
    double duration;
    double lease; /* how long the session may be unused; 0 for no limit */
} SessionLifetime;

typedef struct SessionCache SessionCache;

typedef struct {
    SecurityNeed negotiation, authentication, encryption, integrity;
    GStrv methods;     /* of authentication, as configured */
    GStrv allow, deny; /* NULL if unset */
    SessionLifetime session;
} LevelPolicy;

typedef struct {
    Network *network; /* kept here, since each call needs both */
    LevelPolicy levels[LEVEL_COUNT];
    SessionCache *client_sessions; /* with the daemons that were called under these settings */
    SessionCache *server_sessions; /* with Haggle's own clients */
    char *identity_settings;       /* changes with all that decides who a client is; NULL in a tool */
    bool match_sessions;
    bool use_dns;
    bool root_is_daemon_user;
    bool pool_users_are_equivalent; /* condor and condor_pool, in ALLOW_* and DENY_* */
    char *uid_domain, *trust_domain;
    char *fs_folder;
    GStrv token_folders;
    GRegex *ignored_files;
    char *key_folder, *pool_key_file;
    bool pool_key_is_password;
    double token_max_age; /* 0 for none */
    const Expr *token_revocation;
    char *password_file;
    TlsSettings tls;
    KerberosSettings kerberos;
    GPtrArray *identity_map;
    GPtrArray *identity_map_files; /* the paths that it was read from */
    GPtrArray *warnings;           /* about what was passed over, each as "file:line: text" */
} Security;

/* Fails on what Haggle could only follow by being less strict. A tool also looks for its user's tokens. */
Security *security_new(const Config *config, bool is_tool, GError **error);
void security_unref(Security *security);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Security, security_unref)
/* Before anyone uses the new settings. Clients keep their sessions, unless they might now be someone else. */
void security_inherit_sessions(Security *security, const Security *previous);

const char *level_name(AccessLevel level);
/* LEVEL_COUNT if there is none of that name. */
AccessLevel level_from_name(const char *name);
/* The next level that comes with this one, or LEVEL_COUNT. */
AccessLevel level_implied(AccessLevel level);

const char *need_name(SecurityNeed need);
/* As in HTCondor, the first letter decides, and yes and no are synonyms. */
bool need_from_text(const char *text, SecurityNeed *need);
/* Whether a feature is used between two sides with these needs. They cannot agree if one requires it and
 * the answer is no. */
bool needs_agree_on(SecurityNeed a, SecurityNeed b);
bool level_needs_key(const LevelPolicy *level);
