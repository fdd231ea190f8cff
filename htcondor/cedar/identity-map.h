/* CERTIFICATE_MAPFILE: which user a certificate's subject, a principal or a login name stands for. */
#pragma once

#include "htcondor/cedar/security.h"

/* Sets security->identity_map. Like HTCondor it passes over a bad line or a missing file, and adds why to
 * security->warnings. */
bool identity_map_load(Security *security, const Config *config, GError **error);
/* name@domain by the first line that fits, or NULL. Free with g_free(). */
char *identity_map_apply(const Security *security, const char *method, const char *name);
