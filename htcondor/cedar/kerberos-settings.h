/* The KERBEROS_* knobs, and the users that principals stand for. */
#pragma once

#include "config/config.h"

typedef struct {
    bool uses_keytab; /* as a client; else the user's tickets */
    char *service;
    char *keytab, *principal, *user; /* NULL if unset */
    char *default_domain;            /* of hosts under NO_DNS; NULL if unset */
    GHashTable *domains;             /* by realm; NULL without KERBEROS_MAP_FILE */
    char *fault;                     /* in that file, with its name; or NULL */
} KerberosSettings;

bool kerberos_settings_read(KerberosSettings *settings, const Config *config, bool is_tool, GError **error);
void kerberos_settings_clear(KerberosSettings *settings);

/* name@domain, or NULL if KERBEROS_MAP_FILE lacks the principal's realm. Free with g_free(). */
char *kerberos_user(const KerberosSettings *settings, const char *principal);
